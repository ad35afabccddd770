"""The hierarchy, HDBSCAN and DBCV."""

import pickle

import numpy as np
import pytest
import sklearn.cluster
from helpers import BACKENDS, blobs, wide
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.sparse.csgraph import minimum_spanning_tree
from scipy.spatial.distance import cdist
from sklearn.neighbors import radius_neighbors_graph

from corescan import DBSCAN, HDBSCAN, Hierarchy, dbcv

X = blobs(250, 3)
TIED = np.round(X * 2)


def renumbered(labels):
    """Clusters numbered by their first rows."""
    numbers = {}
    return [label if label < 0 else numbers.setdefault(label, len(numbers)) for label in labels]


@pytest.mark.parametrize("min_samples", [1, 2, 6])
@pytest.mark.parametrize(
    ("points", "options"),
    [
        *((TIED, {"backend": name}) for name in BACKENDS),
        (X, {"metric": "great_circle"}),
        (X, {"metric": "minkowski", "p": 3}),
        (X, {"metric": "braycurtis"}),
        (TIED[:50], {"metric": lambda a, b: abs(a - b).max()}),
        (cdist(TIED, TIED), {"metric": "precomputed"}),
        (radius_neighbors_graph(TIED, 3, mode="distance"), {"metric": "precomputed"}),
        *((wide(TIED), {"metric": name}) for name in ("euclidean", "manhattan", "cosine")),
    ],
)
def test_a_cut_gives_the_labels_of_a_direct_run(points, options, min_samples):
    points = points[:, :2] if options.get("metric") == "great_circle" else points
    hierarchy = pickle.loads(pickle.dumps(Hierarchy(points, min_samples, **options)))
    weights = hierarchy.weights
    assert len(weights) == points.shape[0] - 1
    edges = np.quantile(weights[(weights > 0) & (weights < np.inf)], [0.1, 0.6, 1], method="lower")
    for eps in *edges, *np.nextafter(edges, 0):
        assert_array_equal(
            hierarchy.labels(eps), DBSCAN(eps, min_samples=min_samples, **options).fit_predict(points)
        )


@pytest.mark.parametrize("form", [np.asarray, wide, "precomputed"])
def test_weights_and_core_distances_equal_brute_force(form):
    distances = cdist(X, X)
    cores = np.sort(distances)[:, 3]
    tree = minimum_spanning_tree(np.maximum(distances, np.maximum.outer(cores, cores)))
    hierarchy = Hierarchy(distances, 4, metric=form) if isinstance(form, str) else Hierarchy(form(X), 4)
    assert_array_equal(hierarchy.core_distances, cores)
    assert_array_equal(hierarchy.weights, np.sort(tree.data))


def test_a_sweep_sums_up_each_cut():
    hierarchy = Hierarchy(X)
    sweep = hierarchy.sweep(7)
    assert len(sweep.eps) == 7 and sweep.noise_share[0] > 0.9 and sweep.largest_share[-1] > 0.9
    assert_array_equal(hierarchy.sweep(sweep.eps), sweep)
    for eps, clusters, noise, largest in zip(*sweep, strict=True):
        sizes = np.bincount(hierarchy.labels(eps) + 1, minlength=2)
        assert (clusters, noise, largest) == (
            np.count_nonzero(sizes[1:]),
            sizes[0] / 250,
            sizes[1:].max() / 250,
        )


def test_a_graph_in_pieces_has_a_sweep_and_an_eps():
    graph = radius_neighbors_graph(X, 1.5, mode="distance")
    assert Hierarchy(graph, metric="precomputed").sweep().eps.max() < 3
    model = DBSCAN("auto", metric="precomputed").fit(sparse.csr_array(cdist(X, X)))
    assert model.eps_ == DBSCAN("auto").fit(X).eps_


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"min_cluster_size": 2},
        {"min_cluster_size": 15, "cluster_selection_method": "leaf"},
        {"max_cluster_size": 30},
        {"min_cluster_size": 100, "allow_single_cluster": True},
        {"alpha": 1.5},
        {"metric": "manhattan"},
        {"metric": "minkowski", "metric_params": {"p": 3}},
        {"metric": "canberra"},
    ],
    ids=str,
)
@pytest.mark.parametrize("seed", range(3))
def test_without_ties_the_results_are_scikit_learns(options, seed):
    points, options = (
        blobs(250, 3, seed),
        {"min_samples": 1, "store_centers": "both", "copy": True, **options},
    )
    found, expected = HDBSCAN(**options).fit(points), sklearn.cluster.HDBSCAN(**options).fit(points)
    assert found.labels_.tolist() == renumbered(expected.labels_)
    assert_allclose(found.probabilities_, expected.probabilities_, rtol=1e-12)
    theirs = [expected.labels_[found.labels_ == label][0] for label in range(found.labels_.max() + 1)]
    assert_allclose(found.centroids_, expected.centroids_[theirs])
    if found.min_cluster_size > 2:
        assert_array_equal(found.medoids_, expected.medoids_[theirs])


def test_selection_epsilon_joins_near_clusters():
    points = np.add.outer([0, 2, 20, 22], [0, 0.1, 0.2]).reshape(-1, 1)
    for epsilon, expected in (1.7, [0, 1, 2, 3]), (1.9, [0, 0, 1, 1]):
        assert HDBSCAN(3, 1, epsilon).fit_predict(points).tolist() == np.repeat(expected, 3).tolist()


@pytest.mark.parametrize("alpha", [1, 0.7, 1.5])
@pytest.mark.parametrize("min_samples", [1, 2, 5])
def test_dbscan_clustering_is_scikit_learns(min_samples, alpha):
    options = {"min_samples": min_samples, "alpha": alpha, "copy": True}
    found, expected = HDBSCAN(**options).fit(X), sklearn.cluster.HDBSCAN(**options).fit(X)
    for cut, size in (0.3, 1), (0.5, 5), (2, 2):
        assert found.dbscan_clustering(cut, size).tolist() == renumbered(
            expected.dbscan_clustering(cut, size)
        )


@pytest.mark.parametrize("alpha", [1, 0.5, 2])
def test_ties_fall_alike_for_every_back_end_form_and_row_order(alpha):
    expected, order = HDBSCAN(alpha=alpha).fit(TIED), np.random.default_rng(0).permutation(len(TIED))
    assert expected.labels_.max() > 1
    points = TIED[order]
    for given, options in [
        *((points, {"backend": name}) for name in BACKENDS),
        (wide(points), {}),
        (cdist(points, points), {"metric": "precomputed"}),
    ]:
        found = HDBSCAN(alpha=alpha, **options).fit(given)
        assert found.labels_.tolist() == renumbered(expected.labels_[order])
        assert_array_equal(found.probabilities_, expected.probabilities_[order])


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_rows_that_are_not_finite_are_left_out(form):
    points = np.vstack([[np.inf, -np.inf, 0], X, [np.nan, np.inf, 0]])
    found, clean = (HDBSCAN(store_centers="both").fit(given) for given in (form(points), X))
    assert found.labels_.tolist() == [-2, *clean.labels_, -3]
    assert_array_equal(found.probabilities_, [0, *clean.probabilities_, np.nan])
    assert_array_equal(found.medoids_, clean.medoids_)
    assert found.dbscan_clustering(0.7).tolist() == [-2, *clean.dbscan_clustering(0.7), -3]


@pytest.mark.parametrize("missing", [np.inf, None])
def test_missing_distances_are_beyond_every_eps(missing):
    distances = cdist(*[np.arange(12.0)[:, None]] * 2)
    distances[:6, 6:] = distances[6:, :6] = distances[11, :11] = distances[:11, 11] = missing or 0
    model = HDBSCAN(4, 3, metric="precomputed").fit(distances if missing else sparse.csr_array(distances))
    assert model.labels_.tolist() == [0] * 6 + [1] * 5 + [-1]
    assert np.isfinite(model.probabilities_).all()


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
def test_a_pair_with_two_distances_is_refused(form):
    for build in Hierarchy, lambda matrix, _, **options: HDBSCAN(2, **options).fit(matrix):
        with pytest.raises(ValueError, match="must be symmetric"):
            build(form([[0, 1.0], [2, 0]]), 2, metric="precomputed")


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("min_cluster_size", 1),
        ("min_samples", 0),
        ("max_cluster_size", 0),
        ("cluster_selection_epsilon", -1),
        ("cluster_selection_method", "best"),
        ("allow_single_cluster", "no"),
        ("alpha", 0),
        ("store_centers", True),
    ],
)
def test_a_bad_parameter_is_named(name, value):
    with pytest.raises(ValueError, match=f"The '{name}' parameter must be"):
        HDBSCAN(**{name: value}).fit(X)


def test_bad_arguments_to_a_hierarchy_are_refused():
    for metric in "euclidean", "canberra":
        with pytest.raises(ValueError, match="only 250 rows"):
            Hierarchy(X, 251, metric=metric)
    with pytest.raises(TypeError, match="sample_weight"):
        Hierarchy(X, sample_weight=2)
    with pytest.raises(ValueError, match="'eps' parameter"):
        Hierarchy(X).labels(0)
    with pytest.raises(ValueError, match="like degrees"):
        Hierarchy([[0, 0]], 1, metric="haversine").sweep([500])


def test_dbcv_prefers_the_right_labels():
    labels = HDBSCAN(15).fit_predict(X)
    assert dbcv(X, labels) > 0.4 > 0 > dbcv(X, np.random.default_rng(0).permutation(labels))
    assert dbcv([[0], [1], [11], [12], [40]], [0, 0, 1, 1, -1], metric="manhattan") == pytest.approx(
        0.9 * 4 / 5
    )
    for given, options, message in [
        (labels[1:], {}, "249 labels for 250 rows"),
        (labels / 2, {}, "1-D integers"),
        (labels, {"metric": "canberra"}, "with a kernel"),
    ]:
        with pytest.raises(ValueError, match=message):
            dbcv(X, given, **options)
