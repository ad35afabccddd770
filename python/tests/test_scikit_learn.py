"""scikit-learn's own checks and tests, run on this package."""

import inspect
import pickle
import re
from xml.etree import ElementTree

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
        from corescan import DBSCAN, HDBSCAN

        for kind in DBSCAN, HDBSCAN:
            results = check_estimator(kind())
            assert len(results) > 40 and {result["status"] for result in results} == {"passed"}
            check_dataframe_column_names_consistency(kind.__name__, kind())
        """,
        SCIPY_ARRAY_API="1",
    )


#: Its HDBSCAN tests that cannot apply, with how they fail. docs/scikit-learn.md gives the reasons.
INAPPLICABLE = {
    "test_hdbscan_algorithms": "DID NOT RAISE|like degrees",
    "test_hdbscan_precomputed_non_brute": "DID NOT RAISE|must be square",
    "test_hdbscan_tree_invalid_metric": "takes 1 positional argument",
    "test_hdbscan_cosine_metric_invalid_algorithm": "DID NOT RAISE",
    "test_hdbscan_sparse": "DID NOT RAISE",
    "test_hdbscan_sparse_distances_too_few_nonzero": "DID NOT RAISE",
    "test_hdbscan_sparse_distances_disconnected_graph": "DID NOT RAISE",
    "test_hdbscan_precomputed_dense_nan": "must be square",
    "test_hdbscan_default_copy_warning": "DID NOT WARN",
    "test_labelling_distinct": "_single_linkage_tree_",
}


def test_the_tests_in_its_wheel_pass_with_ours_swapped_in(tmp_path):
    (tmp_path / "pytest.ini").touch()
    run_python(
        f"""
        import sys, pytest, sklearn.cluster, corescan
        for name in "DBSCAN", "dbscan", "HDBSCAN":
            setattr(sklearn.cluster, name, getattr(corescan, name))
        pytest.main([
            "-q", "-c", {str(tmp_path / "pytest.ini")!r}, "-p", "no:cacheprovider", "--tb=line",
            "--junitxml", {str(tmp_path / "report.xml")!r},
            "-p", "sklearn.conftest", "--noconftest", "--pyargs",
            "sklearn.cluster.tests.test_dbscan",
            "sklearn.cluster.tests.test_hdbscan",
            "sklearn.neighbors.tests.test_neighbors_pipeline::test_dbscan",
            "sklearn.cluster.tests.test_optics::test_dbscan_optics_parity",
        ])
        tests = sys.modules["sklearn.cluster.tests.test_dbscan"]
        assert tests.DBSCAN is corescan.DBSCAN and tests.dbscan is corescan.dbscan
        assert sys.modules["sklearn.cluster.tests.test_hdbscan"].HDBSCAN is corescan.HDBSCAN
        """,
        SKLEARN_RUN_FLOAT32_TESTS="1",
    )
    cases = list(ElementTree.parse(tmp_path / "report.xml").iter("testcase"))
    unexpected = [
        (case.get("name"), outcome.get("message"))
        for case in cases
        for outcome in case
        if not re.search(INAPPLICABLE.get(case.get("name").partition("[")[0], "$^"), outcome.get("message"))
    ]
    assert len(cases) > 150 and not unexpected


@pytest.mark.parametrize(
    "name",
    [
        *("DBSCAN", "dbscan", "DBSCAN.fit", "DBSCAN.fit_predict"),
        *("HDBSCAN", "HDBSCAN.fit", "HDBSCAN.fit_predict", "HDBSCAN.dbscan_clustering"),
    ],
)
def test_arguments_and_defaults_are_the_same(name):
    def arguments(owner):
        for part in name.split("."):
            owner = getattr(owner, part)
        parameters = inspect.signature(owner).parameters.values()
        # Its default for `copy` is on the way from False to True.
        return [(each.name, each.kind, each.name == "copy" or each.default) for each in parameters]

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
