"""Choosing a GPU."""

import pytest
from helpers import HAS_GPU, blobs, run_python
from numpy.testing import assert_array_equal

import corescan
from corescan import DBSCAN, HDBSCAN, NearestNeighbors
from corescan.dask._workers import turn

needs_gpu = pytest.mark.skipif(not HAS_GPU, reason="CORESCAN_SKIP_GPU_TESTS is set")


@needs_gpu
def test_a_device_is_chosen_by_number_or_name():
    X = blobs()
    for device in 0, corescan.devices()[0].name[:5].upper():
        assert_array_equal(DBSCAN(backend="gpu", device=device).fit_predict(X), DBSCAN().fit_predict(X))
        corescan.release_gpu_memory()
    for kind in DBSCAN, HDBSCAN, NearestNeighbors:
        with pytest.raises(ValueError, match=r"no such card.* 0 \("):
            kind(backend="gpu", device="no such card").fit(X)
    with pytest.raises(ValueError, match="99"):
        corescan.k_distances(X, backend="gpu", device=99)


@needs_gpu
def test_the_environment_gives_the_default_device():
    run_python(
        """
        import pytest, corescan
        with pytest.raises(ValueError, match="no such card"):
            corescan.DBSCAN(backend="gpu").fit([[0.0]])
        assert corescan.DBSCAN(backend="gpu", device=0).fit([[0.0]]).backend_ == "gpu"
        assert all(reason for _, reason in corescan.refused_devices())
        """,
        CORESCAN_DEVICE="no such card",
    )


@pytest.mark.parametrize("device", [-1, 0.5, True])
def test_a_device_of_another_kind_is_refused(device):
    with pytest.raises(ValueError, match="'device'"):
        DBSCAN(device=device).fit([[0.0]])


def test_dask_workers_take_turns_on_each_machine():
    workers = ["tcp://10.0.0.1:9", "tcp://10.0.0.2:5", "tcp://10.0.0.1:3", "tcp://10.0.0.1:7"]
    assert [turn(worker, workers) for worker in workers] == [2, 0, 0, 1]
