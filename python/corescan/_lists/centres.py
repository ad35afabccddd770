"""HDBSCAN's cluster centres."""

from itertools import pairwise

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from .. import _arrays
from .._arrays import Doubles, Labels, Matrix
from .._metric import Metric
from . import chunks, features
from .search import Search


def centroids(X: Matrix, labels: Labels, strengths: Doubles) -> Doubles:
    """Each cluster's mean, with its rows weighted by their strengths."""
    members = _members(labels, strengths)
    sums = members @ _arrays.finite_doubles(X)
    means: Doubles = (sums.toarray() if sparse.issparse(sums) else sums) / members.sum(axis=1)[:, None]
    return means


def medoid_rows(
    X: Matrix, labels: Labels, strengths: Doubles, metric: Metric, threads: int
) -> NDArray[np.int64]:
    """Each cluster's row with the least weighted sum of distances to the others; the first on a tie."""
    members, medoids = _members(labels, strengths), []
    for start, end in pairwise(members.indptr):
        rows = members.indices[start:end]
        points = X[rows]
        # Every pair is needed, so a tree would not help.
        search = features.between(points, points, metric._replace(algorithm="brute"))
        medoids.append(rows[_medoid(search, strengths[rows], threads)])
    return np.array(medoids, np.int64)


def _members(labels: Labels, strengths: Doubles) -> Matrix:
    """A sparse matrix with a row for each cluster, which holds the strengths of its members."""
    rows = np.flatnonzero(labels >= 0)
    return sparse.csr_array((strengths[rows], (labels[rows], rows)), shape=(labels.max() + 1, len(labels)))


def _medoid(search: Search, weights: Doubles, threads: int) -> int:
    """Measures rows exactly in the order of their sums' lower bounds, until none is left that could win."""

    def sums(distances: Doubles) -> Doubles:
        terms = np.fmin(distances, np.inf).reshape(-1, len(weights)) * weights
        # A running sum adds in row order, as the library does.
        return np.cumsum(terms, axis=1)[:, -1]

    blocks = chunks.lower_bounds(search, len(weights), threads, None)
    bounds = np.concatenate([sums(distances) for _, _, distances in blocks])
    best = np.inf, 0
    for row in np.argsort(bounds, kind="stable").tolist():
        if (bounds[row], row) >= best:
            break
        exact = search.within(np.array([row]), np.array([np.inf]), True).distance
        best = min(best, (float(sums(exact)[0]), row))
    return best[1]
