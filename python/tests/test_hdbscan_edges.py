"""HDBSCAN and DBCV at the edges of their definitions."""

import itertools
import math

import numpy as np
import pytest
from helpers import BACKENDS, blobs, wide
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.datasets import load_digits
from sklearn.naive_bayes import GaussianNB

from corescan import DBSCAN, HDBSCAN, Hierarchy, dbcv, find_eps, k_distances


def column(*values):
    return np.array(values, float)[:, None]


@pytest.mark.parametrize(
    ("form", "options"),
    [
        (np.asarray, {}),
        (sparse.csr_array, {}),
        (lambda X: wide(X, 1 << 18), {}),
        (lambda X: wide(X, 1 << 18), {"metric": "manhattan"}),
        (np.asarray, {"metric": "minkowski", "metric_params": {"p": 3}}),
        (np.asarray, {"metric": "seuclidean"}),
        (np.asarray, {"metric": math.dist}),
    ],
)
def test_medoids_far_from_the_origin(form, options):
    X = 1.7e9 + column(*range(21), *range(100, 121))
    model = HDBSCAN(15, 2, store_centers="medoid", **options).fit(form(X))
    assert (model.medoids_[:, 0] - 1.7e9).tolist() == [10, 110]


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "cosine"])
def test_large_sparse_input_has_the_dense_centres(metric):
    X = np.round(blobs(150, 3))
    dense, found = (
        HDBSCAN(15, metric=metric, store_centers="both").fit(given) for given in (X, wide(X, 1 << 16))
    )
    assert len(dense.medoids_) > 1
    assert_array_equal(found.medoids_[:, :3], dense.medoids_)
    assert_allclose(found.centroids_[:, :3], dense.centroids_, atol=1e-12)


@pytest.mark.parametrize("metric", ["chebyshev", "canberra", "braycurtis"])
def test_a_medoid_has_the_least_weighted_sum_of_distances(metric):
    X = blobs(200, 3) + 10
    model = HDBSCAN(15, metric=metric, store_centers="medoid").fit(X)
    assert len(model.medoids_) > 1
    for label, medoid in enumerate(model.medoids_):
        points, weights = X[model.labels_ == label], model.probabilities_[model.labels_ == label]
        assert_array_equal(medoid, points[(cdist(points, points, metric) @ weights).argmin()])


@pytest.mark.parametrize("metric", ["euclidean", "canberra"])
def test_no_clusters_have_no_centres(metric):
    model = HDBSCAN(5, metric=metric, store_centers="both").fit(np.arange(1.0, 13).reshape(6, 2))
    assert model.centroids_.shape == model.medoids_.shape == (0, 2)


@pytest.mark.parametrize(("metric", "unit"), [("great_circle", 1), ("haversine", np.pi / 180)])
def test_a_centroid_crosses_the_antimeridian(metric, unit):
    steps = np.linspace(-0.05, 0.05, 10)
    longitudes = np.concatenate([(steps + 360) % 360 - 180, steps + 20])
    places = np.column_stack([np.full(20, 10), longitudes]) * unit
    model = HDBSCAN(8, 2, metric=metric, store_centers="centroid").fit(places)
    assert_allclose(abs(model.centroids_) / unit, [[10, 180], [10, 20]], atol=1e-4)


@pytest.mark.parametrize("method", ["eom", "leaf"])
@pytest.mark.parametrize("matrix", [sparse.csr_array((6, 6)), np.where(np.eye(6), 0, np.inf)])
def test_rows_that_nothing_connects_are_never_one_cluster(matrix, method):
    model = HDBSCAN(metric="precomputed", allow_single_cluster=True, cluster_selection_method=method).fit(
        matrix
    )
    assert model.labels_.tolist() == [-1] * 6
    assert model.probabilities_.tolist() == [0] * 6


def test_a_single_cluster_obeys_the_maximum_size():
    labels = HDBSCAN(min_samples=2, max_cluster_size=10, allow_single_cluster=True).fit_predict(
        column(*range(100))
    )
    assert np.bincount(labels + 1, minlength=2)[1:].max() <= 10


@pytest.mark.parametrize("method", ["eom", "leaf"])
def test_the_root_is_the_single_cluster_when_it_has_no_children(method):
    model = HDBSCAN(5, 2, cluster_selection_method=method, allow_single_cluster=True)
    assert model.fit_predict(column(*range(8))).tolist() == [0] * 8


@pytest.mark.parametrize(
    ("metric", "angle", "length"), [("haversine", 1, 1), ("great_circle", 180 / np.pi, 6_371_008.8)]
)
def test_alpha_leaves_core_distances_alone_on_the_sphere(metric, angle, length):
    model = HDBSCAN(2, metric=metric, alpha=4).fit([[0, 0], [0, 0.9 * angle]])
    assert model.dbscan_clustering(0.8 * length, 2).tolist() == [-1, -1]
    assert model.dbscan_clustering(0.91 * length, 2).tolist() == [0, 0]


@pytest.mark.parametrize("exponent", [-1060, -500, 0, 1000])
@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "precomputed"])
def test_the_scale_changes_nothing(metric, exponent):
    X = np.ldexp(column(0, 1, 2, 50, 51, 52), exponent)
    model = HDBSCAN(3, 2, metric=metric).fit(abs(X - X.T) if metric == "precomputed" else X)
    assert model.labels_.tolist() == [0, 0, 0, 1, 1, 1]
    assert model.probabilities_.tolist() == [1] * 6


@pytest.mark.parametrize("backend", BACKENDS)
def test_values_of_very_different_sizes_get_an_answer(backend):
    X = column(0, 1e-145, 1)
    assert HDBSCAN(2, backend=backend).fit_predict(X).tolist() == [-1] * 3
    assert k_distances(X, 1, backend=backend).tolist() == [1e-145, 1e-145, 1]
    assert Hierarchy(X, 2, backend=backend).labels(1e-100).tolist() == [0, 0, -1]


@pytest.mark.filterwarnings("ignore:no split of the points", "ignore:duplicate rows")
def test_class_probabilities_get_an_answer():
    digits, classes = load_digits(return_X_y=True)
    X = GaussianNB().fit(digits, classes).predict_proba(digits)
    assert HDBSCAN(30).fit_predict(X).max() >= 9
    assert_allclose(k_distances(X), np.sort(cdist(X, X))[:, 4], atol=1e-150)
    assert DBSCAN("auto").fit(X).eps_ == find_eps(X) > 0


def test_dbcv_gives_one_score_in_every_row_order():
    X, labels = column(1, 3, 4, 6, 11, 20, 21, 22), np.repeat([0, 1], [5, 3])
    orders = [[*order, 7, 6, 5] for order in itertools.permutations(range(5))]
    assert {dbcv(X[order], labels[order]) for order in [*orders, slice(None, None, -1)]} == {dbcv(X, labels)}


@pytest.mark.parametrize(("rows", "metric"), [(10, "euclidean"), (10, "canberra"), (70_001, "euclidean")])
def test_an_error_names_what_the_user_gave(rows, metric):
    X = column(*range(rows))
    with pytest.raises(ValueError, match="min_cluster_size"):
        HDBSCAN(70_000, metric=metric).fit(X)
    with pytest.raises(ValueError, match="min_samples"):
        HDBSCAN(5, 70_000, metric=metric).fit(X)
    with pytest.raises(ValueError, match="min_samples"):
        Hierarchy(X, 70_000, metric=metric)


def test_a_sweep_of_too_many_values_is_a_memory_error():
    with pytest.raises(MemoryError):
        Hierarchy(blobs()).sweep(10**13)


def test_an_error_counts_the_rows_that_were_left_out():
    with pytest.raises(ValueError, match="row 2"):
        HDBSCAN(2, metric="great_circle").fit([[np.nan, 0], [0, 0], [91, 0]])
