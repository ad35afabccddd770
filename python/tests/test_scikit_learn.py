"""scikit-learn's own checks and tests, run on this package."""

import inspect
import math
import pickle
import re
from xml.etree import ElementTree

import numpy as np
import pytest
import sklearn.cluster
from helpers import blobs, euclidean_oracle, run_python
from numpy.testing import assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.neighbors import BallTree
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import corescan
from corescan import DBSCAN, HDBSCAN


def test_check_estimator_passes_with_nothing_skipped():
    run_python(
        """
        from sklearn.utils.estimator_checks import check_dataframe_column_names_consistency, check_estimator
        from corescan import DBSCAN, HDBSCAN, NearestNeighbors

        for kind in DBSCAN, HDBSCAN, NearestNeighbors:
            results = check_estimator(kind())
            assert len(results) > 35 and {result["status"] for result in results} == {"passed"}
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


def core_share(model, X, y=None):
    return len(model.core_sample_indices_) / len(model.labels_)


@pytest.mark.parametrize("wrap", [lambda model: model, make_pipeline], ids=["bare", "pipeline"])
def test_routed_groups_go_to_the_splitter_alone(wrap):
    X, groups = blobs(), np.arange(300) % 6

    def scores(model):
        search = GridSearchCV(
            wrap(model),
            {"dbscan__eps" if wrap is make_pipeline else "eps": [0.3, 0.6]},
            scoring=lambda fitted, X: core_share(fitted[-1] if wrap is make_pipeline else fitted, X),
            cv=GroupKFold(3),
            error_score="raise",
        )
        return search.fit(X, groups=groups).cv_results_["mean_test_score"]

    with sklearn.config_context(enable_metadata_routing=True):
        expected = scores(sklearn.cluster.DBSCAN())
        assert_array_equal(scores(DBSCAN()), expected)
        assert (scores(DBSCAN().set_fit_request(groups=True)) < expected).all()


def test_requested_groups_reach_fit_and_predict():
    X, groups = blobs(), np.arange(300) % 2
    expected = DBSCAN().fit_predict(X, groups=groups)
    with sklearn.config_context(enable_metadata_routing=True):
        model = DBSCAN().set_fit_request(groups=True).set_predict_request(groups=True)
        pipeline = pickle.loads(pickle.dumps(make_pipeline(model)))
        assert_array_equal(pipeline.fit_predict(X, groups=groups), expected)
        assert_array_equal(pipeline.predict(X, groups=groups), expected)
        with pytest.raises(TypeError, match="groups"):
            make_pipeline(DBSCAN()).fit(X, groups=groups)


def test_every_metric_name_that_it_lists_is_taken():
    X = (blobs(60) > 0) + blobs(60) / 100
    # SciPy has dropped these two, so they fail in scikit-learn too.
    gone = {"kulsinski", "wminkowski"}
    names = {*BallTree.valid_metrics, *sklearn.metrics.pairwise._VALID_METRICS} - gone
    assert {"p", "infinity", "matching", "pyfunc"} <= names
    for name in names:
        params = {"func": math.dist} if name == "pyfunc" else None
        assert DBSCAN(3, metric=name, metric_params=params).fit_predict(X).max() >= 0
        assert len(HDBSCAN(metric=name, metric_params=params, store_centers="both").fit_predict(X)) == 60
