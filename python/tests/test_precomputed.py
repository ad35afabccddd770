"""Precomputed distances, dense and sparse."""

import numpy as np
import pytest
from helpers import assert_same_fit, blobs, euclidean_oracle
from numpy.testing import assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.neighbors import kneighbors_graph, radius_neighbors_graph

from corescan import DBSCAN, HDBSCAN, Hierarchy, k_distances, neighbor_counts


@pytest.mark.parametrize("form", [np.asarray, np.asfortranarray, sparse.csr_array, sparse.coo_matrix])
def test_precomputed_distances_give_the_points_results(form):
    X, new = np.split(blobs(400), [300])
    weights = np.random.default_rng(0).uniform(-0.5, 2, 300)
    distances = form(cdist(X, X))
    model, expected = DBSCAN(0.4, metric="precomputed"), DBSCAN(0.4)
    assert_same_fit(model.fit(distances, sample_weight=weights), expected.fit(X, sample_weight=weights))
    assert_array_equal(model.predict(form(cdist(new, X))), expected.predict(new))
    assert_array_equal(
        k_distances(distances, 3, prime=True, metric="precomputed"), k_distances(X, 3, prime=True)
    )
    assert_same_fit(model.set_params(eps="auto").fit(distances), DBSCAN("auto").fit(X))


def test_stored_zeros_are_neighbours_and_missing_entries_are_not():
    X = np.repeat([[0.0], [5.0], [9.0]], [3, 3, 1], axis=0)
    graph = radius_neighbors_graph(X, 1, mode="distance")
    model = DBSCAN(min_samples=3, metric="precomputed").fit(graph)
    assert model.labels_.tolist() == [0, 0, 0, 1, 1, 1, -1]
    assert_array_equal(model.predict(graph), model.labels_)
    assert graph.nnz == 12


def test_precomputed_f32_is_widened_before_it_is_compared():
    distances = np.array([[0, 0.1], [0.1, 0]], np.float32)
    assert DBSCAN(0.1, min_samples=2, metric="precomputed").fit_predict(distances).tolist() == [-1, -1]


def test_asymmetric_distances_warn_and_do_not_depend_on_the_row_order():
    distances = np.array([[0, 0, 9, 9], [0, 0, 0, 9], [9, 9, 0, 0], [9, 9, 0, 0]])
    for matrix in distances, distances[::-1, ::-1]:
        with pytest.warns(UserWarning, match="not symmetric"):
            assert DBSCAN(min_samples=2, metric="precomputed").fit_predict(matrix).tolist() == [0] * 4


def test_a_nearest_neighbour_graph_gives_the_true_cores_and_noise():
    X = blobs()
    with pytest.warns(UserWarning, match="not symmetric"):
        model = DBSCAN(0.5, metric="precomputed").fit(kneighbors_graph(X, 12, mode="distance"))
    assert_same_fit(model, euclidean_oracle(X, 0.5))


def test_similarities_warn():
    with pytest.warns(UserWarning, match="not similarities"):
        DBSCAN(metric="precomputed").fit(np.eye(3))


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
@pytest.mark.parametrize(
    ("matrix", "message"),
    [
        ([[0, 1.0]], "square"),
        ([[0, -1.0], [1, 0]], "Negative"),
        ([[0, 1], [np.nan, 0]], "row 1, column 0 is NaN"),
    ],
)
def test_bad_distances_are_refused(matrix, message, form):
    with pytest.raises(ValueError, match=message):
        DBSCAN(metric="precomputed").fit(form(matrix))


def test_k_dist_needs_k_stored_distances():
    with pytest.raises(ValueError, match="row 0 has distances to only 2 other rows"):
        k_distances(kneighbors_graph(blobs(), 2, mode="distance"), 3, metric="precomputed")


def every_answer(matrix, eps):
    """What each estimator and function makes of a matrix."""
    options = {"metric": "precomputed"}
    hdbscan, hierarchy = HDBSCAN(**options).fit(matrix), Hierarchy(matrix, **options)
    return {
        "DBSCAN": DBSCAN(eps, **options).fit_predict(matrix),
        "HDBSCAN": hdbscan.labels_,
        "probabilities": hdbscan.probabilities_,
        "cut": hierarchy.labels(eps),
        "weights": hierarchy.weights,
        "k-dist": k_distances(matrix, 1, **options),
        "counts": neighbor_counts(matrix, eps, **options),
    }


def assert_same_answers(matrix, expected, eps):
    wanted = every_answer(expected, eps)
    assert wanted["DBSCAN"].max() > 0 and wanted["HDBSCAN"].max() > 0
    for name, found in every_answer(matrix, eps).items():
        assert_array_equal(found, wanted[name], name)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(("computed", "stored"), [("f8", "f8"), ("f4", "f4"), ("f4", "f8")])
def test_a_distance_rounded_below_zero_is_zero(computed, stored, form):
    U = np.repeat(blobs(100, 16), 2, axis=0).astype(computed)
    U /= np.linalg.norm(U, axis=1, keepdims=True)
    distances = form((1 - U @ U.T).astype(stored))
    clipped = distances.copy()
    values = clipped.data if sparse.issparse(clipped) else clipped
    assert values.min() < 0
    values[values < 0] = 0
    assert_same_answers(distances, clipped, 0.02)
    model = DBSCAN(0.02, metric="precomputed").fit(distances)
    assert_array_equal(model.predict(distances), model.labels_)
    assert distances.min() < 0


def test_negative_zero_is_zero():
    distances = cdist(*[np.repeat(blobs(60), 3, axis=0)] * 2)
    assert_same_answers(np.where(distances == 0, -0.0, distances), distances, 0.5)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_an_entry_may_differ_from_its_mirror_by_rounding(form):
    X = blobs(100)
    X[1] = X[0]
    distances = cdist(X, X) + 1e-300
    nudged = distances.copy()
    nudged[0, 1] = 1e-16
    for build in (
        lambda D: HDBSCAN(metric="precomputed").fit_predict(D),
        lambda D: Hierarchy(D, metric="precomputed").weights,
    ):
        assert_array_equal(build(form(nudged)), build(distances))
        assert_array_equal(build(form(nudged.T)), build(distances))


@pytest.mark.parametrize(
    ("matrix", "message"),
    [
        ([[0, -1e-4, 1], [-1e-4, 0, 1], [1, 1, 0]], "Negative.*-0.0001"),
        ([[0, -1, 1e300], [-1, 0, 1], [1e300, 1, 0]], "Negative"),
        ([[0, -1e-9, 1e-9], [-1e-9, 0, 1e-9], [1e-9, 1e-9, 0]], "Negative"),
        ([[0, -np.inf, 1], [-np.inf, 0, 1], [1, 1, 0]], "row 0, column 1 is -inf"),
        ([[0, 1e-9, 1e-9], [2e-9, 0, 1e-9], [1e-9, 1e-9, 0]], "symmetric"),
        ([[0, 1, 1e300], [2, 0, 1], [1e300, 1, 0]], "symmetric"),
    ],
)
def test_more_than_rounding_is_refused_at_any_scale(matrix, message):
    with pytest.raises(ValueError, match=message):
        HDBSCAN(2, metric="precomputed").fit(matrix)


def either_way(graph):
    """Each pair once, in a random direction, as in a list of edges."""
    upper = sparse.triu(graph, 1).tocoo()
    turn = np.random.default_rng(0).random(upper.nnz) < 0.5
    ends = np.where(turn, [upper.col, upper.row], [upper.row, upper.col])
    return sparse.coo_array((upper.data, tuple(ends)), shape=graph.shape)


@pytest.mark.parametrize("half", [sparse.triu, sparse.tril, lambda graph: sparse.triu(graph, 1), either_way])
def test_a_distance_stored_one_way_holds_both_ways(half):
    X = blobs()
    X[1:3] = X[3]
    graph = radius_neighbors_graph(X, 4, mode="distance", include_self=True)
    assert_same_answers(half(graph), graph, 0.4)
    eps = [
        DBSCAN("empirical", min_samples=2, metric="precomputed").fit(given).eps_
        for given in (half(graph), graph)
    ]
    assert eps[0] == eps[1]


def test_a_large_graph_with_one_mutual_pair_is_not_mirrored():
    graph = sparse.coo_array(([1.0] * 3, ([0, 4998, 4999], [1, 4999, 4998])), shape=(5000, 5000))
    assert neighbor_counts(graph, 1, metric="precomputed")[[0, 1, -2, -1]].tolist() == [2, 1, 2, 2]


@pytest.mark.parametrize("half", [np.triu, np.tril])
def test_a_dense_triangle_is_refused(half):
    distances = half(cdist(*[blobs(30)] * 2))
    for call in (
        DBSCAN(metric="precomputed").fit,
        HDBSCAN(metric="precomputed").fit,
        lambda D: k_distances(D, metric="precomputed"),
    ):
        with pytest.raises(ValueError, match="triangles holds only zeros"):
            call(distances)
    assert DBSCAN(metric="precomputed").fit_predict(np.zeros((5, 5))).tolist() == [0] * 5
