"""Searches among sparse points that are too many to make dense. They give the kernels' exact results."""

import functools
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.metrics.pairwise import manhattan_distances
from sklearn.utils.extmath import row_norms, safe_sparse_dot
from threadpoolctl import ThreadpoolController

from .. import _native
from .._arrays import Doubles, Matrix, RowNumbers
from .search import UNMEASURED, BlockSearch, Pairs, Search, all_pairs, kth_least, rows_a_chunk, true_cells

#: The metrics that these searches take.
KERNELS = ("euclidean", "manhattan", "cosine")


def between(queries: Matrix, targets: Matrix, kernel: str) -> Search:
    """The search for two CSR arrays of finite f64."""
    queries, targets = _in_used_columns(queries, targets)
    if kernel == "manhattan":
        return BlockSearch(functools.partial(_sparse_manhattan, queries, targets), targets.shape[0])
    return SparseProductSearch(queries, targets, kernel)


class SparseProductSearch(Search):
    """Euclidean or cosine on sparse rows: dot products settle most pairs, and the library the rest.

    With u = 2⁻⁵³, at most m values a row and N = |a|² + |b|², N − 2a·b is within (2m + 4)uN of the
    true sum of squares. So is the library's sum, within (4m + 4)uN. Scaling rows to unit length, here
    and there, adds (4m + 24)uN. The slack is three times their total.
    """

    #: An absolute margin, for products so small that the relative bound fails.
    UNDERFLOW = 1e-290

    def __init__(self, queries: Matrix, targets: Matrix, kernel: str) -> None:
        self.kernel, self.most_rows = kernel, rows_a_chunk(targets.shape[0])
        self.csr_parts = [
            (X.indptr.astype(np.int64), X.indices.astype(np.int64), X.data) for X in (queries, targets)
        ]
        if kernel == "cosine":
            queries, targets = _unit_rows(queries), _unit_rows(targets)
        longest = max(int(np.diff(X.indptr).max()) for X in (queries, targets))
        self.slack = (32 * longest + 96) * 2.0**-53
        self.queries, self.columns = queries, targets.T.tocsr()
        # A row whose sums could overflow gets NaN, which sends all its pairs to the library.
        squares = [row_norms(X, squared=True) for X in (queries, targets)]
        self.query_squares, self.target_squares = (np.where(s < 1e300, s, np.nan) for s in squares)

    def _squared_distances(self, rows: RowNumbers, slack: float) -> Doubles:
        sums: Doubles = safe_sparse_dot(self.queries[rows] * -2.0, self.columns, dense_output=True)
        sums += self.target_squares * (1 + slack)
        sums += self.query_squares[rows, None] * (1 + slack)
        return sums

    def within(self, rows: RowNumbers, radii: Doubles, with_distances: bool) -> Pairs:
        with np.errstate(all="ignore"):
            limits = 2 * radii if self.kernel == "cosine" else radii**2
            low = self._squared_distances(rows, -self.slack)
            row, target = true_cells(~(low > limits[:, None] + self.UNDERFLOW))
            width = 2 * self.slack * (self.query_squares[rows[row]] + self.target_squares[target])
            near = (low[row, target] + width + self.UNDERFLOW < limits[row]) & (not with_distances)
        unsure = np.flatnonzero(~near)
        queries, targets = self.csr_parts
        distance = _native.sparse_distances(
            self.kernel, queries, rows[row[unsure]].astype(np.int64), targets, target[unsure].astype(np.int64)
        )
        near[unsure] = distance <= radii[row[unsure]]
        return Pairs(row[near], target[near], distance[near] if with_distances else UNMEASURED)

    def radii_holding(self, rows: RowNumbers, count: int) -> Doubles:
        with np.errstate(all="ignore"):
            sums = kth_least(self._squared_distances(rows, self.slack), count) + self.UNDERFLOW
        return self._distances(sums)

    def lower_bounds(self, rows: RowNumbers) -> Pairs:
        with np.errstate(all="ignore"):
            return all_pairs(
                self._distances(np.fmax(self._squared_distances(rows, -self.slack) - self.UNDERFLOW, 0))
            )

    def _distances(self, sums: Doubles) -> Doubles:
        return sums / 2 if self.kernel == "cosine" else np.sqrt(sums)


def _unit_rows(X: Matrix) -> Matrix:
    """Rows of length 1. Zero rows point along one extra axis, as in the library."""
    lengths = np.diff(X.indptr)
    largest = abs(X).max(axis=1).toarray().ravel()
    is_zero = largest == 0
    unit = X.copy()
    unit.data /= np.repeat(largest + is_zero, lengths)
    unit.data /= np.repeat(row_norms(unit) + is_zero, lengths)
    return sparse.hstack([unit, sparse.csr_array(is_zero[:, None].astype(np.float64))], format="csr")


def _in_used_columns(queries: Matrix, targets: Matrix) -> tuple[Matrix, Matrix]:
    """Both without the columns that neither uses, of which hashed features have billions."""
    used, columns = np.unique(np.concatenate([queries.indices, targets.indices]), return_inverse=True)
    index = np.int32 if len(columns) < 2**31 - 1 else np.int64

    def narrowed(X: Matrix, indices: RowNumbers) -> Matrix:
        parts = X.data.copy(), indices.astype(index), X.indptr.astype(index)
        return sparse.csr_array(parts, shape=(X.shape[0], len(used) + 1))

    return narrowed(queries, columns[: queries.nnz]), narrowed(targets, columns[queries.nnz :])


@functools.cache
def _openmp() -> Any:
    return ThreadpoolController().select(user_api="openmp")


def _sparse_manhattan(queries: Matrix, targets: Matrix, rows: RowNumbers) -> Doubles:
    """Sums in column order, as the library does. A team of OpenMP threads would hang a forked child."""
    with _openmp().limit(limits=1):
        distances: Doubles = manhattan_distances(queries[rows], targets)
    return distances
