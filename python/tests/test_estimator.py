"""The estimator on dense points with a native kernel."""

import math

import numpy as np
import pytest
from helpers import BACKENDS, assert_same_fit, blobs, euclidean_oracle, oracle, telling_eps
from numpy.testing import assert_array_equal
from scipy.spatial.distance import cdist
from sklearn.metrics.pairwise import haversine_distances

from corescan import DBSCAN, dbscan, find_eps

KERNELS = [
    ({"metric": "euclidean"}, "euclidean"),
    ({"metric": "l2"}, "euclidean"),
    ({"metric": "nan_euclidean"}, "euclidean"),
    ({"metric": "minkowski"}, "euclidean"),
    ({"metric": "l1"}, "cityblock"),
    ({"metric": "manhattan"}, "cityblock"),
    ({"metric": "cityblock"}, "cityblock"),
    ({"metric": "minkowski", "p": 1}, "cityblock"),
    ({"metric": "p", "metric_params": {"p": 1}}, "cityblock"),
    ({"metric": "chebyshev"}, "chebyshev"),
    ({"metric": "infinity"}, "chebyshev"),
    ({"metric": "minkowski", "p": math.inf}, "chebyshev"),
    ({"metric": "cosine"}, "cosine"),
]


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize(("options", "name"), KERNELS)
def test_fit_and_predict_follow_the_definition(options, name, backend):
    X, new = np.split(blobs(500, 3), [400])
    distances = cdist(X, X, name)
    eps = telling_eps(distances)
    model = DBSCAN(eps, backend=backend, **options).fit(X)
    assert_same_fit(model, oracle(distances, eps))
    assert_array_equal(model.components_, X[model.core_sample_indices_], strict=True)
    assert model.eps_ == eps
    assert model.backend_ == backend.replace("auto", "cpu")
    assert_array_equal(model.predict(X), model.labels_)
    reached = [
        model.labels_[model.core_sample_indices_][row <= eps] for row in cdist(new, model.components_, name)
    ]
    assert model.predict(new).tolist() == [min(labels, default=-1) for labels in reached]


@pytest.mark.parametrize("seed", range(20))
def test_lattices_with_ties_and_weights(seed):
    rng = np.random.default_rng(seed)
    X = rng.integers(12, size=(rng.integers(1, 200), rng.integers(1, 5)))
    eps, min_samples = math.sqrt(rng.integers(1, 14)), rng.integers(1, 9)
    weights = rng.integers(-2, 9, len(X)) / 4 if seed % 2 else None
    core, labels = dbscan(X, eps, min_samples=min_samples, sample_weight=weights)
    expected = euclidean_oracle(X, eps, min_samples, weights)
    assert_array_equal(labels, expected.labels_)
    assert_array_equal(core, expected.core_sample_indices_)


@pytest.mark.parametrize("columns", [1, 2, 3, 4, 6, 40])
@pytest.mark.parametrize("n_jobs", [None, 1, -2, 1000])
def test_components_are_a_copy_of_the_core_rows(columns, n_jobs):
    rng = np.random.default_rng(0)
    X = rng.random((2000, columns), np.float32)
    X[rng.random(len(X)) < 0.6] = 7
    original = X.copy()
    model = DBSCAN(1e-9, n_jobs=n_jobs).fit(X)
    X[:] = 0
    assert_array_equal(model.core_sample_indices_, np.flatnonzero(original[:, 0] == 7))
    assert_array_equal(model.components_, original[model.core_sample_indices_], strict=True)


@pytest.mark.parametrize("columns", [1, 2, 3, 5])
@pytest.mark.parametrize("share", [0, 0.7, 1])
def test_large_components_are_copied_by_several_threads(columns, share):
    from corescan._arrays import take_rows

    rng = np.random.default_rng(0)
    X, keep = rng.random((600_001, columns)), rng.random(600_001) < share
    assert_array_equal(take_rows(X, keep, 3), X[keep], strict=True)


def test_a_second_fit_replaces_the_first():
    model = DBSCAN(0.4)
    for seed in range(2):
        assert_same_fit(model.fit(blobs(seed=seed)), euclidean_oracle(blobs(seed=seed), 0.4))


def test_a_failed_fit_keeps_the_previous_one():
    X = blobs()
    model = DBSCAN(0.4).fit(X)
    with pytest.raises(ValueError, match="row 1, column 2 is NaN"):
        model.fit(np.array([[0, 0, 0], [0, 0, np.nan]]))
    assert_array_equal(model.predict(X), model.labels_)


def test_predict_uses_the_fitted_metric_and_eps():
    X = blobs()
    model = DBSCAN(0.4).fit(X).set_params(eps=9, metric="cosine")
    assert_array_equal(model.predict(X), model.labels_)


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "great_circle", "canberra", "precomputed"])
def test_predict_without_core_points_is_noise(metric):
    X = np.array([[0.0, 5.0], [5.0, 0.0]])
    assert DBSCAN(metric=metric).fit(X).predict(X).tolist() == [-1, -1]


@pytest.mark.parametrize("rule", ["auto", "empirical", "chebyshev"])
@pytest.mark.parametrize(("min_samples", "k"), [(1, 1), (5, 4), (9, 8)])
def test_eps_can_be_a_rule(rule, min_samples, k):
    X = blobs()
    model = DBSCAN(rule, min_samples=min_samples).fit(X)
    assert model.eps == rule and model.eps_ == find_eps(X, k, rule)
    assert_same_fit(model, euclidean_oracle(X, model.eps_, min_samples))


@pytest.mark.parametrize("metric", ["euclidean", "canberra"])
def test_automatic_eps_refuses_weights(metric):
    with pytest.raises(ValueError, match="weights work only"):
        DBSCAN("auto", metric=metric).fit(blobs(), sample_weight=2)


def test_haversine_is_in_radians_and_great_circle_in_degrees_and_metres():
    degrees = blobs() + np.array([45, 179])
    angles = haversine_distances(np.radians(degrees))
    eps = telling_eps(angles)
    assert_same_fit(DBSCAN(eps, metric="haversine").fit(np.radians(degrees)), oracle(angles, eps))
    model = DBSCAN(eps * 6_371_008.8, metric="great_circle").fit(degrees)
    assert_same_fit(model, oracle(angles, eps))
    assert_array_equal(model.predict(degrees), model.labels_)


@pytest.mark.parametrize(("point", "eps"), [([48.8, 2.3], 0.1), ([0.5, -73.9], 0.1), ([0.5, 0.5], 500)])
def test_haversine_refuses_degrees(point, eps):
    with pytest.raises(ValueError, match=r"like degrees.*great_circle"):
        DBSCAN(eps, metric="haversine").fit([point])


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *(("eps", value) for value in (0, -1, math.nan, math.inf, 10**400, "0.5", "baseline", None, [1])),
        *(("min_samples", value) for value in (0, -1, 2.0, "5", None, 10**30)),
        *(("metric", value) for value in ("haversine-radians", "Euclidean", None, [])),
        *(("p", value) for value in (0, -1, math.nan, "2")),
        *(("n_jobs", value) for value in (0, 1.5, "all")),
        ("backend", "cuda"),
        ("algorithm", "grid"),
        ("leaf_size", 0),
        ("metric_params", [1]),
    ],
    ids=lambda value: str(value)[:12],
)
def test_a_bad_parameter_is_named(name, value):
    with pytest.raises(ValueError, match=f"The '{name}' parameter must be") as raised:
        DBSCAN(**{name: value}).fit([[0.0]])
    assert isinstance(raised.value, TypeError)


def test_metric_params_are_never_ignored():
    with pytest.raises(ValueError, match=r"does not take the metric_params \['w'\]"):
        DBSCAN(metric_params={"w": [2]}).fit([[0.0]])


@pytest.mark.parametrize("metric", ["euclidean", "canberra"])
def test_verbose_draws_a_bar_on_standard_error(metric, capsys):
    DBSCAN(metric=metric).fit(blobs())
    assert capsys.readouterr() == ("", "")
    DBSCAN(metric=metric, verbose=True).fit(blobs())
    out, err = capsys.readouterr()
    assert out == "" and err.count("corescan: ") > 2 and "corescan: done: 100%" in err
