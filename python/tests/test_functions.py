"""k-dist, eps, neighbour counts, devices, the plot and the docstrings."""

import doctest
import importlib
import re
from pathlib import Path

import matplotlib
import numpy as np
import pytest
from helpers import BACKENDS, HAS_GPU, blobs
from matplotlib.figure import Figure
from numpy.testing import assert_array_equal
from scipy.spatial.distance import cdist

from corescan import devices, find_eps, k_distances, neighbor_counts, plot_k_distances

X = np.round(blobs(), 1)
DISTANCES = cdist(X, X)
K_DIST = np.sort(DISTANCES)[:, 4]
K_DIST_PRIME = np.where(K_DIST[:, None] >= DISTANCES, K_DIST[:, None], np.inf).min(axis=0)


@pytest.mark.parametrize("backend", BACKENDS)
def test_k_distances(backend):
    assert_array_equal(k_distances(X, 4, backend=backend), K_DIST)
    assert_array_equal(k_distances(X, 4, prime=True, backend=backend), K_DIST_PRIME)


@pytest.mark.parametrize(("rule", "deviations"), [("empirical", 3), ("chebyshev", 10)])
def test_find_eps(rule, deviations):
    expected = K_DIST_PRIME.mean() + deviations * K_DIST_PRIME.std()
    assert find_eps(X, rule=rule) == pytest.approx(expected, rel=1e-12)


@pytest.mark.parametrize(
    "options", [{}, {"metric": "minkowski", "p": 3}, {"metric": lambda a, b: abs(a - b)[0]}]
)
def test_duplicates_still_give_an_eps(options):
    with pytest.warns(UserWarning, match="half the smallest positive distance"):
        assert find_eps([[0], [2], [7]] * 5, rule="empirical", **options) == 1
    with pytest.warns(UserWarning, match="all rows are identical"):
        assert find_eps([[3]] * 5, rule="empirical", **options) == 1


@pytest.mark.parametrize("backend", BACKENDS)
def test_neighbor_counts(backend):
    radii = [1, 0, 0.5]
    expected = (DISTANCES[:, :, None] <= radii).sum(axis=1)
    assert_array_equal(neighbor_counts(X, radii, backend=backend), expected, strict=True)
    assert_array_equal(neighbor_counts(X, 1, backend=backend), expected[:, 0], strict=True)
    assert neighbor_counts(X, [], backend=backend).shape == (len(X), 0)


@pytest.mark.parametrize("metric", ["euclidean", "canberra"])
@pytest.mark.parametrize(
    ("function", "arguments", "message"),
    [
        (k_distances, [0], "'k' parameter"),
        (k_distances, [300], "k must be below 300"),
        (find_eps, [10**9], "k must be from 1"),
        (find_eps, [4, "knee"], "'rule' parameter"),
        (neighbor_counts, [-1], "'radii' parameter"),
        (neighbor_counts, [[[1]]], "'radii' parameter"),
        (neighbor_counts, ["1"], "'radii' parameter"),
    ],
)
def test_bad_arguments_are_refused(function, arguments, message, metric):
    with pytest.raises(ValueError, match=message):
        function(X, *arguments, metric=metric)


def test_an_unknown_keyword_is_refused():
    with pytest.raises(TypeError, match="'sample_weight'"):
        find_eps(X, sample_weight=[1] * len(X))


def test_a_haversine_radius_is_in_radians():
    with pytest.raises(ValueError, match="like degrees"):
        neighbor_counts([[0, 0]], [1, 50], metric="haversine")


@pytest.mark.skipif(not HAS_GPU, reason="CORESCAN_SKIP_GPU_TESTS is set")
def test_devices_lists_an_adapter():
    first = devices()[0]
    assert first.name and first.api and isinstance(first.is_software, bool)


def test_the_plot_shows_sorted_k_dist_and_eps():
    ax = Figure().subplots()
    assert plot_k_distances(X, ax=ax) is ax
    curve, line = ax.lines
    assert_array_equal(curve.get_ydata(), np.sort(K_DIST)[::-1])
    assert line.get_ydata()[0] == find_eps(X)


def test_a_long_curve_is_thinned_and_keeps_its_ends():
    matplotlib.use("agg")
    many = blobs(5000)
    (curve,) = plot_k_distances(many, eps=None).lines
    k_dist = k_distances(many)
    assert len(curve.get_xdata()) < 5000
    assert curve.get_xydata()[[0, -1]].tolist() == [[0, k_dist.max()], [4999, k_dist.min()]]


@pytest.mark.parametrize("module", ["", "._dbscan", "._functions", ".dask"])
def test_docstring_examples(module):
    failed, attempted = doctest.testmod(importlib.import_module("corescan" + module))
    assert attempted and not failed


@pytest.mark.parametrize("page", ["../README.md", "python.md", "scikit-learn.md"])
def test_the_manuals_examples_run(page):
    matplotlib.use("agg")
    text = (Path(__file__).parents[2] / "docs" / page).read_text(encoding="utf-8")
    examples = re.findall(r"```python\n(.*?)```", text, re.DOTALL)
    assert examples
    exec("\n".join(examples), {})
