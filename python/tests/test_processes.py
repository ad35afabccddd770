"""Threads, signals and forks."""

import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from helpers import BACKENDS, HAS_GPU, blobs, run_python
from numpy.testing import assert_array_equal

from corescan import DBSCAN

posix = pytest.mark.skipif(sys.platform == "win32", reason="needs fork and POSIX signals")


@pytest.mark.parametrize(
    "options", [*({"backend": name} for name in BACKENDS), {"metric": "minkowski", "p": 3}]
)
def test_fits_from_several_threads(options):
    sets = [blobs(1800, 5, seed) for seed in range(4)]
    expected = [DBSCAN(**options).fit_predict(X) for X in sets]
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(lambda X: DBSCAN(**options).fit_predict(X), sets * 2))
    assert_array_equal(found, expected * 2)


def test_other_threads_run_during_a_fit():
    X, model, started = blobs(6000), DBSCAN(backend="reference"), threading.Event()
    model.fit(X[:10])
    worker = threading.Thread(target=lambda: (started.set(), model.fit(X)))
    interval = sys.getswitchinterval()
    # With no forced switches, this thread wakes before the fit ends only if the fit lets go of the GIL.
    sys.setswitchinterval(1000)
    try:
        worker.start()
        started.wait()
        rows_labelled = len(model.labels_)
    finally:
        sys.setswitchinterval(interval)
    worker.join()
    assert (rows_labelled, len(model.labels_)) == (10, 6000)


@posix
def test_ctrl_c_stops_a_fit_that_would_take_hours():
    run_python(
        f"""
        import os, signal, threading, numpy as np, corescan
        signal.signal(signal.SIGINT, signal.default_int_handler)
        X = np.random.default_rng(0).random((400_000, 48), np.float32)
        for options in [*({{"backend": name}} for name in {BACKENDS}), {{"metric": "braycurtis"}}]:
            model = corescan.DBSCAN(1.8, **options)
            threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT)).start()
            try:
                model.fit(X)
            except KeyboardInterrupt:
                assert not hasattr(model, "n_features_in_")
            else:
                raise AssertionError("the fit ended by itself")
            assert model.fit_predict(np.ones((5, 2))).tolist() == [0] * 5
        """
    )


@posix
def test_ctrl_c_stops_the_other_long_calls():
    run_python(
        """
        import os, signal, threading, numpy as np, pytest, corescan
        signal.signal(signal.SIGINT, signal.default_int_handler)
        X = np.random.default_rng(0).random((600_000, 48), np.float32)
        search = corescan.NearestNeighbors(metric="manhattan").fit(X)
        for call in search.kneighbors, lambda: corescan.dbcv(X, np.arange(len(X)) % 2):
            threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT)).start()
            with pytest.raises(KeyboardInterrupt):
                call()
        """
    )


@posix
def test_a_forked_child_fits_after_its_parent():
    run_python(
        f"""
        import multiprocessing, numpy as np, pytest, scipy.sparse, sklearn.cluster, corescan
        X = np.random.default_rng(0).random((5000, 2))
        wide = scipy.sparse.random(300, 100_000, 1e-4, "csr", random_state=np.random.default_rng(0))
        fits = [
            lambda: corescan.DBSCAN(0.015).fit_predict(X),
            lambda: corescan.DBSCAN(0.015, backend="cpu").fit_predict(X),
            lambda: corescan.DBSCAN(0.015, metric="minkowski", p=3).fit_predict(X),
            lambda: corescan.DBSCAN(6, metric="manhattan").fit_predict(wide),
        ]
        expected = [fit() for fit in fits]
        # This starts OpenMP's threads.
        assert (sklearn.cluster.DBSCAN(6, metric="manhattan").fit_predict(wide) == expected[3]).all()
        if {HAS_GPU}:
            assert (corescan.DBSCAN(0.015, backend="gpu").fit_predict(X) == expected[0]).all()

        def in_child(generations):
            child = multiprocessing.get_context("fork").Process(target=check, args=(generations,))
            child.start()
            child.join(60)
            child.kill()
            assert child.exitcode == 0

        def check(generations):
            assert all((fit() == labels).all() for fit, labels in zip(fits, expected))
            if {HAS_GPU}:
                for call in corescan.devices, lambda: corescan.DBSCAN(backend="gpu").fit(X):
                    with pytest.raises(ValueError, match="forked"):
                        call()
            if generations:
                in_child(generations - 1)

        in_child(1)
        assert (fits[0]() == expected[0]).all()
        """
    )


@posix
@pytest.mark.skipif(not HAS_GPU, reason="CORESCAN_SKIP_GPU_TESTS is set")
def test_a_forked_child_gets_the_gpu_if_its_parent_opened_no_driver():
    run_python(
        """
        import multiprocessing, corescan
        corescan.DBSCAN().fit([[0.0]]).predict([[0.0]])
        corescan.HDBSCAN(2).fit([[0.0], [1.0]])

        def check():
            assert corescan.devices()
            assert corescan.DBSCAN(backend="gpu").fit([[0.0]]).backend_ == "gpu"

        child = multiprocessing.get_context("fork").Process(target=check)
        child.start()
        child.join(120)
        child.kill()
        assert child.exitcode == 0
        """
    )


def test_a_large_fit_with_no_desktop_is_silent():
    printed = run_python(
        """
        import os, numpy as np
        for name in "XDG_RUNTIME_DIR", "NODEVICE_SELECT", "DISPLAY", "WAYLAND_DISPLAY":
            os.environ.pop(name, None)
        os.dup2(1, 2)
        import corescan
        corescan.DBSCAN().fit(np.zeros((4_000_000, 4), np.float32))
        corescan.devices()
        """
    )
    assert printed == ""


def test_the_interpreter_exits_while_a_daemon_thread_fits():
    run_python(
        """
        import threading, time, numpy as np, corescan
        X = np.random.default_rng(0).random((1_000_000, 2))
        threading.Thread(target=corescan.DBSCAN(backend="reference").fit, args=(X,), daemon=True).start()
        time.sleep(0.2)
        """
    )
