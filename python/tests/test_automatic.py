"""Choosing min_samples, the range of eps, and `tune`."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score

from corescan import DBSCAN, tune

X, Y = make_blobs(300, centers=[[0, 0], [7, 0], [0, 9]], random_state=0)


@pytest.mark.parametrize("copies", [1, 3])
@pytest.mark.parametrize("min_samples", ["auto", 5])
def test_points_and_distances_get_the_same_choice(copies: int, min_samples: int | str) -> None:
    points = np.tile(X, (copies, 1))
    model = pickle.loads(pickle.dumps(DBSCAN("auto", min_samples=min_samples).fit(points)))
    assert adjusted_rand_score(Y, model.labels_[:300]) > 0.9
    assert model.min_samples_ in ([5 * copies, 20 * copies] if min_samples == "auto" else [5])
    for eps in model.eps_, *model.eps_range_:
        assert DBSCAN(eps, min_samples=model.min_samples_).fit_predict(points).max() == model.labels_.max()
    supplied = DBSCAN("auto", min_samples=min_samples, metric="precomputed").fit(cdist(points, points))
    assert supplied.min_samples_ == model.min_samples_
    assert (supplied.eps_, *supplied.eps_range_) == pytest.approx((model.eps_, *model.eps_range_))


@pytest.mark.parametrize("eps", [0.5, "empirical"])
def test_only_an_eps_of_auto_chooses_min_samples_or_has_a_range(eps: float | str) -> None:
    model = DBSCAN(eps, min_samples=7).fit(X)
    assert (model.min_samples_, model.eps_range_) == (7, None)
    with pytest.raises(ValueError, match="eps must be 'auto'"):
        DBSCAN(eps, min_samples="auto").fit(X)


@pytest.mark.parametrize("groups", [None, np.arange(300) % 2])
def test_tune_gives_the_score_of_its_parameters(groups: np.ndarray | None) -> None:
    is_known = np.arange(300) % 5 == 0
    y = np.where(is_known, Y, np.nan)
    eps, min_samples, score = found = tune(X, y, groups=groups)
    labels = DBSCAN(eps, min_samples=min_samples).fit_predict(X, groups=groups)
    assert score == pytest.approx(adjusted_rand_score(Y[is_known], labels[is_known]))
    assert tune(cdist(X, X), y, groups=groups, metric="precomputed") == pytest.approx(found)
    names = [None if np.isnan(label) else f"kind {label}" for label in y]
    for same in names, pd.Series(y).astype("Int64"), np.ma.masked_array(Y, ~is_known):
        assert tune(X, same, groups=groups) == found


def test_tune_refuses_bad_arguments() -> None:
    with pytest.raises(ValueError, match="one label for each of the 300 rows"):
        tune(X, Y[1:])
    with pytest.raises(ValueError, match="0 labelled rows"):
        tune(X, [None] * 300)
    with pytest.raises(ValueError, match="'min_samples' parameter"):
        tune(X, Y, min_samples=[5, 0])
