"""`NearestNeighbors`, and the index that `predict` keeps."""

import math
import pickle

import numpy as np
import pandas as pd
import pytest
import sklearn.neighbors
from helpers import BACKENDS, blobs, wide
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.exceptions import NotFittedError

from corescan import DBSCAN, NearestNeighbors, _native, k_distances


def lattice(rows, seed):
    """Small integers, which give ties and duplicates."""
    return np.random.default_rng(seed).integers(0, 6, (rows, 3)).astype(float)


#: Each kind of input: the estimator's options, SciPy's name for the metric, and the form of some points.
KINDS = {
    **{name: ({"backend": name}, "euclidean", lambda X, _: X) for name in BACKENDS},
    "f32": ({"metric": "chebyshev"}, "chebyshev", lambda X, _: X.astype("f4")),
    "integers": ({"p": 1}, "cityblock", lambda X, _: X.astype(int)),
    "sparse": ({}, "euclidean", lambda X, _: sparse.csr_array(X)),
    "wide": ({}, "euclidean", lambda X, _: wide(X)),
    "wide manhattan": ({"metric": "manhattan"}, "cityblock", lambda X, _: wide(X)),
    "no kernel": ({"metric": "sqeuclidean"}, "sqeuclidean", lambda X, _: X),
    "precomputed": ({"metric": "precomputed"}, "euclidean", cdist),
}


@pytest.mark.parametrize("are_own_rows", [False, True])
@pytest.mark.parametrize("kind", KINDS)
def test_every_method_equals_brute_force_with_ties_to_the_first_row(kind, are_own_rows):
    options, metric, form = KINDS[kind]
    fitted = lattice(150, 0)
    points = fitted if are_own_rows else np.vstack([lattice(40, 1), [[1000, 0, 0]]])
    distances = cdist(points, fitted, metric)
    if are_own_rows:
        np.fill_diagonal(distances, np.inf)
    order = np.argsort(distances, axis=1, kind="stable")
    search = NearestNeighbors(n_neighbors=7, radius=2, **options).fit(form(fitted, fitted))
    queries = None if are_own_rows else form(points, fitted)

    found, rows = search.kneighbors(queries)
    assert_array_equal(rows, order[:, :7], strict=True)
    assert_array_equal(found, np.take_along_axis(distances, rows, 1), strict=True)
    graph = search.kneighbors_graph(queries, mode="distance")
    assert graph.shape == distances.shape
    assert (graph.indices.tolist(), graph.data.tolist()) == (rows.ravel().tolist(), found.ravel().tolist())

    is_near = distances <= 2
    for is_sorted in False, True:
        found, rows = search.radius_neighbors(queries, sort_results=is_sorted)
        for query, near in enumerate(is_near):
            expected = order[query, : near.sum()] if is_sorted else np.flatnonzero(near)
            assert_array_equal(rows[query], expected, strict=True)
            assert_array_equal(found[query], distances[query, expected], strict=True)
    assert_array_equal(search.radius_neighbors_graph(queries).toarray(), is_near)
    assert search.radius_neighbors_graph(queries, mode="distance").nnz == is_near.sum()
    assert list(map(len, search.radius_neighbors(queries, 0, False))) == (distances == 0).sum(1).tolist()
    assert search.radius_neighbors_graph(queries, math.inf).nnz == np.isfinite(distances).sum()


@pytest.mark.parametrize("options", [{"metric": "cosine"}, {"metric": "haversine"}, {"p": 3}])
def test_other_metrics_give_scikit_learns_answers(options):
    fitted, queries = np.split(blobs(400) / 10, [300])
    ours = NearestNeighbors(radius=0.02, **options).fit(fitted)
    theirs = sklearn.neighbors.NearestNeighbors(radius=0.02, **options).fit(fitted)
    assert_array_equal(ours.kneighbors(queries)[1], theirs.kneighbors(queries)[1])
    assert_allclose(ours.kneighbors(queries)[0], theirs.kneighbors(queries)[0], atol=1e-12)
    assert (ours.radius_neighbors_graph() != theirs.radius_neighbors_graph()).nnz == 0
    assert ours.effective_metric_ == theirs.effective_metric_


def test_distances_are_those_that_dbscan_compares_with_eps():
    X = blobs(500, 4).astype("f4")
    search = NearestNeighbors(n_neighbors=4).fit(X)
    assert_array_equal(search.kneighbors()[0][:, -1], k_distances(X, 4))
    eps = float(np.sort(k_distances(X, 4))[250])
    graph = search.radius_neighbors_graph(X, eps, "distance")
    assert_array_equal(DBSCAN(eps, metric="precomputed").fit_predict(graph), DBSCAN(eps).fit_predict(X))


def test_scikit_learn_takes_the_graph():
    X = blobs(100)
    graph = NearestNeighbors(n_neighbors=12).fit(X).kneighbors_graph(X, mode="distance")
    regressor = sklearn.neighbors.KNeighborsRegressor(3, metric="precomputed").fit(graph, X[:, 0])
    assert_allclose(
        regressor.predict(graph), sklearn.neighbors.KNeighborsRegressor(3).fit(X, X[:, 0]).predict(X)
    )


def test_named_places_are_measured_in_metres():
    places = pd.DataFrame({"lon": [2.3522, -0.1276, 13.405], "lat": [48.8566, 51.5072, 52.52]})
    search = NearestNeighbors(n_neighbors=1, metric="great_circle").fit(places)
    distances, rows = pickle.loads(pickle.dumps(search)).kneighbors()
    assert rows.ravel().tolist() == [1, 0, 0]
    assert distances[0, 0] == pytest.approx(343_500, rel=1e-3)


def test_bad_questions_name_their_cause():
    with pytest.raises(NotFittedError):
        NearestNeighbors().kneighbors([[0.0]])
    search = NearestNeighbors().fit(np.eye(5))
    graph = NearestNeighbors(metric="precomputed").fit(sparse.csr_array(np.eye(5)[::-1]))
    for call, message in [
        (search.kneighbors, "n_neighbors < n_samples_fit"),
        (lambda: search.kneighbors(np.eye(5), 6), "n_neighbors <= n_samples_fit"),
        (lambda: search.kneighbors(np.eye(4)), "5 features"),
        (lambda: search.kneighbors(np.full((1, 5), np.nan)), "row 0, column 0 is NaN"),
        (lambda: search.radius_neighbors(radius=-1), "'radius'"),
        (lambda: search.kneighbors_graph(mode="weights"), "'mode'"),
        (lambda: graph.kneighbors(None, 2), "row 0 has a distance to only 1"),
        (lambda: search.fit([[np.inf]]), "finite"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()
    assert search.kneighbors(np.eye(5), 1, False).ravel().tolist() == [0, 1, 2, 3, 4]


def test_a_result_too_large_for_memory_is_refused():
    search = NearestNeighbors().fit(np.random.default_rng(0).random((1_000_000, 2)))
    with pytest.raises(MemoryError):
        search.kneighbors(None, 900_000)
    with pytest.raises(MemoryError):
        search.radius_neighbors(None, 2)


@pytest.mark.parametrize("groups", [None, np.arange(300) % 2, np.array(["a", "b"] * 150)])
def test_predict_indexes_the_core_points_once(monkeypatch, groups):
    built, build = [], _native.Model
    monkeypatch.setattr(_native, "Model", lambda *arguments: built.append(1) or build(*arguments))
    X, model = blobs(), DBSCAN(0.6)
    stored = pickle.dumps(model.fit(X, groups=groups))
    for row in range(20):
        key = None if groups is None else groups[row : row + 1]
        assert model.predict(X[row : row + 1], key) == model.labels_[row]
    assert len(built) == 1
    assert len(pickle.dumps(model)) == len(stored)
    assert_array_equal(model.fit(-X, groups=groups).predict(-X, groups), model.labels_)
    model.labels_ = np.where(model.labels_ < 0, -1, 0)
    assert_array_equal(model.predict(-X, groups), model.labels_)
