"""Searches among points under scikit-learn's metrics and callables."""

import functools

import numpy as np
from scipy import sparse
from sklearn.metrics.pairwise import PAIRWISE_BOOLEAN_FUNCTIONS, pairwise_distances
from sklearn.neighbors import BallTree, KDTree

from .. import _arrays
from .._arrays import Doubles, Matrix, RowNumbers
from .._metric import Metric
from . import sparse_features
from .search import BlockSearch, Pairs, Search, rows_a_chunk

#: A tree prunes by the triangle inequality, which these obey. Others would lose neighbours.
_TREE_METRICS = ("minkowski", "seuclidean", "mahalanobis", "canberra")
_MOST_TREE_COLUMNS = 15


class TreeSearch(Search):
    """Asks one of scikit-learn's trees."""

    #: The tree's bounds round differently from its distances, so it is asked for a little more.
    MARGIN = 1 + 1e-9

    def __init__(self, queries: Doubles, targets: Doubles, metric: Metric) -> None:
        kind = KDTree if metric.name == "minkowski" and "w" not in metric.params else BallTree
        self.queries, self.tree = queries, kind(targets, metric.leaf_size, metric.name, **metric.params)
        # Mahalanobis trees share one scratch vector between queries.
        self.is_thread_safe = isinstance(metric.name, str) and metric.name != "mahalanobis"
        self.most_rows = max(rows_a_chunk(len(targets)), 128)

    def within(self, rows: RowNumbers, radii: Doubles, with_distances: bool) -> Pairs:
        lists, distances = self.tree.query_radius(
            self.queries[rows], radii * self.MARGIN, return_distance=True
        )
        row = np.repeat(np.arange(len(rows)), list(map(len, lists)))
        distance = np.concatenate(distances)
        near = distance <= radii[row]
        return Pairs(row[near], np.concatenate(lists)[near], distance[near])

    def radii_holding(self, rows: RowNumbers, count: int) -> Doubles:
        distances: Doubles = self.tree.query(self.queries[rows], count)[0]
        return distances[:, -1] * self.MARGIN


def between(queries: Matrix, targets: Matrix, metric: Metric) -> Search:
    """The search for two sets of points, both dense or both sparse."""
    same = queries is targets
    queries = _arrays.finite_doubles(queries)
    targets = queries if same else _arrays.finite_doubles(targets)
    if metric.kernel:
        return sparse_features.between(queries, targets, metric.kernel)
    if not sparse.issparse(targets) and _suits_a_tree(metric, targets.shape[1]):
        return TreeSearch(queries, targets, metric)
    if metric.name in PAIRWISE_BOOLEAN_FUNCTIONS:
        queries, targets = queries != 0, targets != 0
    measure = functools.partial(pairwise_distances, metric=metric.name, **metric.params)
    return BlockSearch(
        lambda rows: measure(queries[rows], targets), targets.shape[0], isinstance(metric.name, str)
    )


def _suits_a_tree(metric: Metric, columns: int) -> bool:
    if callable(metric.name):
        return metric.algorithm == "ball_tree"
    is_wanted = columns <= _MOST_TREE_COLUMNS if metric.algorithm == "auto" else metric.algorithm != "brute"
    return is_wanted and metric.name in _TREE_METRICS and 1 <= metric.params.get("p", 2) < np.inf
