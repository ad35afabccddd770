"""scikit-learn's own checks and tests, run on this package."""

import inspect
import pickle

import pytest
import sklearn.cluster
from helpers import assert_same_fit, blobs, euclidean_oracle, run_python
from numpy.testing import assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import corescan
from corescan import DBSCAN


def test_check_estimator_passes_with_nothing_skipped():
    run_python(
        """
        from sklearn.utils.estimator_checks import check_dataframe_column_names_consistency, check_estimator
        from corescan import DBSCAN

        results = check_estimator(DBSCAN())
        assert len(results) > 40 and {result["status"] for result in results} == {"passed"}
        check_dataframe_column_names_consistency("DBSCAN", DBSCAN())
        """,
        SCIPY_ARRAY_API="1",
    )


def test_the_tests_in_its_wheel_pass_with_ours_swapped_in(tmp_path):
    (tmp_path / "pytest.ini").touch()
    output = run_python(
        f"""
        import sys, pytest, sklearn.cluster, corescan
        sklearn.cluster.DBSCAN, sklearn.cluster.dbscan = corescan.DBSCAN, corescan.dbscan
        status = pytest.main([
            "-q", "-c", {str(tmp_path / "pytest.ini")!r}, "-p", "no:cacheprovider",
            "-p", "sklearn.conftest", "--noconftest", "--pyargs",
            "sklearn.cluster.tests.test_dbscan",
            "sklearn.neighbors.tests.test_neighbors_pipeline::test_dbscan",
            "sklearn.cluster.tests.test_optics::test_dbscan_optics_parity",
        ])
        tests = sys.modules["sklearn.cluster.tests.test_dbscan"]
        assert tests.DBSCAN is corescan.DBSCAN and tests.dbscan is corescan.dbscan
        sys.exit(status)
        """,
        SKLEARN_RUN_FLOAT32_TESTS="1",
    )
    print(output)
    assert " passed" in output and "skipped" not in output


@pytest.mark.parametrize("name", ["DBSCAN", "dbscan", "DBSCAN.fit", "DBSCAN.fit_predict"])
def test_arguments_and_defaults_are_the_same(name):
    def arguments(owner):
        for part in name.split("."):
            owner = getattr(owner, part)
        return [(each.name, each.kind, each.default) for each in inspect.signature(owner).parameters.values()]

    theirs = arguments(sklearn.cluster)
    assert arguments(corescan)[: len(theirs)] == theirs


def test_pipeline_and_clone():
    X, weights = blobs(), [1, 2, 3] * 100
    pipeline = clone(make_pipeline(StandardScaler(), DBSCAN(0.1, backend="cpu")))
    labels = pipeline.fit_predict(X, dbscan__sample_weight=weights)
    assert_array_equal(labels, euclidean_oracle(StandardScaler().fit_transform(X), 0.1, 5, weights).labels_)
    assert_array_equal(pipeline.predict(X), labels)
    assert "DBSCAN" in pipeline._repr_html_()
    assert not hasattr(clone(pipeline[-1]), "labels_")


def test_an_unfitted_estimator_says_so():
    assert not hasattr(DBSCAN(), "core_sample_indices_")
    with pytest.raises(NotFittedError):
        DBSCAN().predict([[0.0]])


def test_a_pickle_keeps_the_fit():
    X = blobs()
    model = DBSCAN(0.4).fit(X)
    loaded = pickle.loads(pickle.dumps(model))
    assert_same_fit(loaded, model)
    assert_array_equal(loaded.components_, model.components_)
    assert_array_equal(loaded.predict(X), model.labels_)


def test_a_pickle_from_another_release_warns(monkeypatch):
    saved = pickle.dumps(DBSCAN())
    monkeypatch.setattr(corescan._native, "VERSION", "99.0.0")
    with pytest.warns(UserWarning, match=f"pickled by corescan {corescan.__version__}"):
        pickle.loads(saved)
