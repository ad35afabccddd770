"""Input with no native kernel: other metrics, and large sparse features."""

import math
import pickle

import numpy as np
import pytest
from helpers import assert_same_fit, blobs, euclidean_oracle, oracle, telling_eps
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist, pdist, squareform

from corescan import DBSCAN, HDBSCAN, find_eps, k_distances, neighbor_counts
from corescan._lists import chunks, precomputed, search

WEIGHTS = np.array([1.0, 0.5, 2.0])
COVARIANCE = np.array([[2.0, 0.5, 0.0], [0.5, 1.0, 0.0], [0.0, 0.0, 3.0]])


@pytest.fixture(autouse=True)
def small_chunks(monkeypatch):
    monkeypatch.setattr(search, "CHUNK_PAIRS", 20_000)


@pytest.mark.parametrize("algorithm", ["auto", "brute", "ball_tree"])
@pytest.mark.parametrize(
    ("metric", "params"),
    [
        *((name, {}) for name in ("braycurtis", "canberra", "correlation", "sqeuclidean")),
        *(("minkowski", {"p": p}) for p in (0.5, 1.5, 3)),
        *(("minkowski", {"p": p, "w": WEIGHTS}) for p in (1, 2, 3)),
        ("seuclidean", {}),
        ("seuclidean", {"V": WEIGHTS}),
        ("mahalanobis", {}),
        ("mahalanobis", {"VI": COVARIANCE}),
    ],
)
def test_other_metrics_follow_the_definition(metric, params, algorithm):
    X = blobs(300, 3)
    distances = squareform(pdist(X, metric, **params))
    eps, options = telling_eps(distances), {"metric": metric, "metric_params": params, "algorithm": algorithm}
    model = DBSCAN(eps, **options).fit(X)
    assert_same_fit(model, oracle(distances, eps))
    # A subset has other variances, which prediction must not use.
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict(X[:40]), model.labels_[:40])
    assert_allclose(k_distances(X, 4, **options), np.sort(distances)[:, 4], atol=1e-14)
    assert_array_equal(neighbor_counts(X, eps, **options), (distances <= eps).sum(axis=1))


@pytest.mark.parametrize(
    "metric", ["dice", "hamming", "jaccard", "rogerstanimoto", "russellrao", "sokalsneath", "yule"]
)
@pytest.mark.parametrize("min_samples", [2, 5])
def test_boolean_metrics_follow_the_definition(metric, min_samples):
    X = np.random.default_rng(0).random((200, 14)) < 0.5
    distances = cdist(X, X, metric)
    eps = np.sort(np.sort(distances)[:, min_samples - 1])[100] or 0.01
    model = DBSCAN(eps, min_samples=min_samples, metric=metric).fit(X)
    assert_same_fit(model, oracle(distances, eps, min_samples))


@pytest.mark.parametrize(
    ("options", "same"),
    [
        ({"metric": "p"}, {}),
        ({"metric": "p", "metric_params": {"p": 3}}, {"metric": "minkowski", "metric_params": {"p": 3}}),
        ({"metric": "infinity"}, {"metric": "chebyshev"}),
        ({"metric": "matching"}, {"metric": "hamming"}),
        ({"metric": "sokalmichener"}, {"metric": "rogerstanimoto"}),
        ({"metric": "pyfunc", "metric_params": {"func": math.dist}}, {"metric": math.dist}),
    ],
    ids=str,
)
def test_a_metrics_second_name_means_the_same(options, same):
    X = np.round(blobs(80, 12) / 4)
    assert_array_equal(k_distances(X, **options), k_distances(X, **same))
    labels = HDBSCAN(**options).fit_predict(X)
    assert labels.max() > 0
    assert_array_equal(labels, HDBSCAN(**same).fit_predict(X))


def test_pyfunc_needs_its_function():
    with pytest.raises(ValueError, match="needs a callable under 'func'"):
        DBSCAN(metric="pyfunc").fit([[0.0]])


def test_mahalanobis_takes_a_covariance():
    X = blobs(300, 3)
    distances = cdist(X, X, "mahalanobis", VI=np.linalg.inv(COVARIANCE))
    model = DBSCAN(telling_eps(distances), metric="mahalanobis", metric_params={"V": COVARIANCE})
    assert_same_fit(model.fit(X), oracle(distances, model.eps))


@pytest.mark.parametrize(
    ("metric", "X", "message"),
    [
        ("seuclidean", [[0, 0.1], [1, 0.1], [2, 0.1]], "column 1 is constant"),
        ("mahalanobis", [[0, 0.1], [1, 0.1], [3, 0.1]], "column 1 is constant"),
        ("mahalanobis", [[0, 0], [1, 0.1], [3, 0.3]], "singular"),
    ],
)
def test_a_metric_that_would_divide_by_zero_is_refused(metric, X, message):
    with pytest.raises(ValueError, match=message):
        DBSCAN(metric=metric).fit(X)


def test_a_callable_need_not_obey_the_triangle_inequality():
    X = blobs(150)
    model = DBSCAN(0.25, metric=lambda a, b, power: math.dist(a, b) ** power, metric_params={"power": 2})
    assert_same_fit(model.fit(X), euclidean_oracle(X, 0.5))
    assert_same_fit(DBSCAN(0.5, metric=math.dist, algorithm="ball_tree").fit(X), model)


@pytest.mark.parametrize("error", [KeyError, KeyboardInterrupt])
def test_a_callables_exception_is_raised_as_it_is(error):
    def metric(a, b):
        raise error("mine")

    for eps in 0.5, "auto":
        with pytest.raises(error, match="mine"):
            DBSCAN(eps, metric=metric).fit(blobs())


def test_asking_for_the_gpu_without_a_kernel_warns():
    with pytest.warns(UserWarning, match="runs on the CPU") as caught:
        assert DBSCAN(metric="canberra", backend="gpu").fit(blobs()).backend_ == "cpu"
    assert caught[0].filename == __file__


def test_chunks_are_bounded_and_in_order():
    X = np.arange(1000.0)[:, None]
    found = list(chunks.within(precomputed.among_rows(cdist(X, X)), np.arange(1000), 600, threads=3))
    assert max(len(targets) for _, targets, _ in found) <= search.CHUNK_PAIRS
    assert_array_equal(
        np.concatenate([targets for _, targets, _ in found]), np.nonzero(cdist(X, X) <= 600)[1]
    )


def spread_out(X):
    """The same columns among 2**40, so that making them dense would need petabytes."""
    X = sparse.csr_array(X)
    return sparse.csr_array((X.data, X.indices.astype(np.int64) << 30, X.indptr), shape=(X.shape[0], 1 << 40))


def sparse_points(kind):
    rng = np.random.default_rng(1)
    counts = rng.integers(1, 4, (250, 8)) * (rng.random((250, 8)) < 0.3)
    return {
        "ties": counts,
        "tenths": counts / 10,
        "f32": (counts * rng.normal(size=counts.shape)).astype(np.float32),
        "far": counts + np.eye(8)[0] * 1e9,
        "huge": counts * 1e200,
        "tiny": counts * 1e-200,
    }[kind]


@pytest.mark.filterwarnings("ignore:no split of the points stands out")
@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "cosine"])
@pytest.mark.parametrize("kind", ["ties", "tenths", "f32", "far", "huge", "tiny"])
def test_large_sparse_input_gives_exactly_the_dense_results(metric, kind):
    dense = sparse_points(kind)
    X = spread_out(dense)
    k_dist = k_distances(dense, 4, metric=metric)
    # A k-dist is a distance that occurs, so some pairs lie exactly at eps.
    tie = np.sort(k_dist)[150]
    for eps in tie, np.nextafter(tie, 0):
        expected = DBSCAN(eps, metric=metric).fit(dense)
        model = DBSCAN(eps, metric=metric).fit(X)
        assert_same_fit(model, expected)
        assert_array_equal(model.predict(X), expected.labels_)
    assert_array_equal(k_distances(X, 4, metric=metric), k_dist)
    assert find_eps(X, metric=metric) == find_eps(dense, metric=metric)


def test_sparse_and_dense_mix_in_predict(monkeypatch):
    monkeypatch.setattr("corescan._arrays.SMALL_SPARSE", 0)
    dense = sparse_points("tenths")
    for fitted, new in (dense, sparse.csr_array(dense)), (sparse.csr_matrix(dense), dense):
        model = DBSCAN(0.15).fit(fitted)
        assert_array_equal(model.predict(new), model.labels_)


def test_repeated_and_unsorted_entries_add_up_in_a_copy():
    X = sparse.csr_array(([1.0, 2.0, 1.0, 2.0, 2.0], [1, 0, 1, 0, 1], [0, 3, 5]), shape=(2, 1 << 30))
    assert DBSCAN(0.1, min_samples=2).fit_predict(X).tolist() == [0, 0]
    assert X.indices.tolist() == [1, 0, 1, 0, 1]


def test_a_sparse_value_that_is_not_finite_is_named():
    with pytest.raises(ValueError, match="row 2, column 0 is inf"):
        DBSCAN().fit(spread_out([[1.0], [0.0], [np.inf]]))
