"""Groups, the minimum cluster size and summaries."""

import pickle

import numpy as np
import pandas as pd
import pytest
from helpers import BACKENDS, assert_same_fit, blobs, euclidean_oracle, oracle
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist

from corescan import DBSCAN, dbscan, k_distances

X = blobs(600)
GROUPS = np.random.default_rng(0).integers(3, size=600)
APART = cdist(X, X) + 100 * (GROUPS[:, None] != GROUPS)
EXPECTED = oracle(APART, 0.5)


@pytest.mark.parametrize(
    ("data", "options"),
    [
        *((X, {"backend": name}) for name in BACKENDS),
        (X, {"metric": "seuclidean", "metric_params": {"V": np.ones(2)}}),
        (cdist(X, X), {"metric": "precomputed"}),
    ],
)
def test_rows_of_different_groups_are_never_neighbours(data, options):
    weights = np.arange(600) % 4 / 2
    model = DBSCAN(**options).fit(data, sample_weight=weights, groups=GROUPS)
    assert_same_fit(model, oracle(APART, 0.5, 5, weights))
    assert_array_equal(model.predict(data[::-1], groups=GROUPS[::-1]), model.labels_[::-1])
    assert (model.predict(data, groups=GROUPS + 3) == -1).all()


@pytest.mark.parametrize(
    "keys",
    [
        np.array(["ann", "bob", ""])[GROUPS],
        np.array([2**64 - 1, 2**64 - 2, 0], np.uint64)[GROUPS],
        GROUPS / 2,
        GROUPS.astype("M8[D]"),
        [[1, "1", ("a", 2)][group] for group in GROUPS],
        pd.Series(GROUPS.astype(str), dtype="category"),
    ],
)
def test_keys_take_any_form(keys):
    model = pickle.loads(pickle.dumps(DBSCAN().fit(X, groups=keys)))
    assert_same_fit(model, EXPECTED)
    assert_array_equal(model.predict(X, groups=list(keys)), EXPECTED.labels_)


def test_times_match_across_units():
    days = GROUPS.astype("M8[D]")
    assert_array_equal(DBSCAN().fit(X, groups=days).predict(X, days.astype("M8[ns]")), EXPECTED.labels_)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ([1], "one key for each of the 2 rows"),
        (np.zeros((2, 2)), "one key for each"),
        (["a", None], "group of row 1 is None"),
        (np.array([1, np.nan]), "group of row 1 is nan"),
        (np.array([0, "NaT"], "M8[s]"), "group of row 1"),
        (pd.array(["a", None], "string"), "group of row 1"),
    ],
)
def test_bad_keys_are_refused(keys, message):
    with pytest.raises(ValueError, match=message):
        DBSCAN().fit([[0], [1]], groups=keys)


def test_predict_needs_groups_just_when_the_fit_had_them():
    for fitted, new in (GROUPS, None), (None, GROUPS):
        with pytest.raises(ValueError, match="needs groups"):
            DBSCAN().fit(X, groups=fitted).predict(X, groups=new)


def test_an_automatic_eps_reads_k_dist_within_groups():
    values = np.concatenate([k_distances(X[group == GROUPS], prime=True) for group in range(3)])
    assert DBSCAN("empirical").fit(X, groups=GROUPS).eps_ == pytest.approx(values.mean() + 3 * values.std())
    with pytest.raises(ValueError, match="with groups"):
        DBSCAN("auto", metric="canberra").fit(X, groups=GROUPS)


@pytest.mark.parametrize("size", [2, 8, 30, 1000])
@pytest.mark.parametrize(("data", "metric"), [(X, "euclidean"), (cdist(X, X), "precomputed")])
def test_small_clusters_become_noise(data, metric, size):
    whole = euclidean_oracle(X, 0.2)
    kept = np.flatnonzero(np.bincount(whole.labels_ + 1)[1:] >= size).tolist()
    labels = np.array([kept.index(label) if label in kept else -1 for label in whole.labels_])
    model = DBSCAN(0.2, metric=metric, min_cluster_size=size).fit(data)
    assert_array_equal(model.labels_, labels)
    assert model.core_sample_indices_.tolist() == [
        row for row in whole.core_sample_indices_ if labels[row] >= 0
    ]
    assert_array_equal(model.components_, data[model.core_sample_indices_])
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict(data), labels)


def test_a_dropped_clusters_border_stays_noise_in_predict():
    line = [[x] for x in (-2, -1, 0, 4, 8, 9, 10, 11, 12)]
    model = DBSCAN(4, min_samples=4, min_cluster_size=5).fit(line)
    assert model.labels_.tolist() == model.predict(line).tolist() == [-1] * 4 + [0] * 5


def test_the_function_takes_both():
    expected = DBSCAN(min_cluster_size=30).fit_predict(X, groups=GROUPS)
    assert_array_equal(dbscan(X, min_cluster_size=30, groups=GROUPS)[1], expected)


def test_a_summary_describes_each_cluster():
    model = DBSCAN().fit(X)
    summary = model.summarize(X)
    assert len(summary.size) == model.labels_.max() + 1 > 1
    for cluster, (size, cores, centre, low, high, nearest) in enumerate(zip(*summary, strict=True)):
        rows = np.flatnonzero(model.labels_ == cluster)
        assert (size, cores) == (len(rows), np.isin(rows, model.core_sample_indices_).sum())
        assert_allclose(centre, X[rows].mean(axis=0))
        assert_array_equal([low, high], [X[rows].min(axis=0), X[rows].max(axis=0)])
        assert nearest == rows[cdist(X[rows], [centre]).argmin()]
    assert DBSCAN(1e-9).fit(X).summarize(X).centre.shape == (0, 2)


def test_a_summary_crosses_the_antimeridian():
    places = [[0, 179], [0, -178]]
    summary = DBSCAN(400_000, min_samples=2, metric="great_circle").fit(places).summarize(places)
    assert_allclose([summary.centre, summary.min, summary.max], [[[0, -179.5]], [[0, 179]], [[0, -178]]])


def test_a_summary_needs_the_fitted_points():
    for other in X[1:], X[::-1]:
        with pytest.raises(ValueError, match="points that were fitted"):
            DBSCAN().fit(X).summarize(other)
    with pytest.raises(ValueError, match="not distances"):
        DBSCAN(metric="precomputed").fit(APART).summarize(APART)
