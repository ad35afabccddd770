"""Neighbours for the input that has no native kernel, a few rows at a time."""

import functools
from abc import ABC, abstractmethod
from collections.abc import Callable
from itertools import combinations_with_replacement
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.metrics.pairwise import PAIRWISE_BOOLEAN_FUNCTIONS, manhattan_distances, pairwise_distances
from sklearn.neighbors import BallTree, KDTree
from sklearn.utils.extmath import row_norms, safe_sparse_dot
from threadpoolctl import ThreadpoolController

from . import _inputs, _native
from ._inputs import Matrix
from ._metrics import Metric

Rows: TypeAlias = NDArray[np.integer[Any]]
Doubles: TypeAlias = NDArray[np.float64]

#: The most pairs in one chunk, unless a single row has more.
CHUNK_PAIRS = 1 << 21
#: A tree prunes by the triangle inequality, which these obey. Others would lose neighbours.
_TREE_METRICS = ("minkowski", "seuclidean", "mahalanobis", "canberra")
_MOST_TREE_COLUMNS = 15
_TILE = 512
_UNMEASURED = np.empty(0)


class Pairs(NamedTuple):
    """Neighbouring pairs, in order of `row`, which counts from the chunk's first."""

    row: Rows
    target: Rows
    distance: Doubles


class Search(ABC):
    """Finds the targets near each query row."""

    #: Whether several threads may search at once.
    is_thread_safe = True
    #: The most rows to ask for at once.
    most_rows: int

    @abstractmethod
    def within(self, rows: Rows, radii: Doubles, measure: bool) -> Pairs:
        """The targets within each row's radius; their distances may be left out unless `measure`."""

    def reach(self, rows: Rows, count: int) -> Doubles:
        """For each row, a radius that holds at least `count` targets, or all of them."""
        return np.full(len(rows), np.inf)

    def floors(self, rows: Rows) -> Pairs:
        """All targets with their distances, of which `SparseProducts` gives only lower bounds."""
        return self.within(rows, np.full(len(rows), np.inf), True)


def _all_pairs(block: NDArray[Any]) -> Pairs:
    rows, targets = (np.arange(size, dtype=np.uint32) for size in block.shape)
    return Pairs(rows.repeat(len(targets)), np.tile(targets, len(rows)), block.ravel())


def _nonzero(mask: NDArray[np.bool_]) -> tuple[Rows, Rows]:
    """Several times faster than `np.nonzero` on two axes."""
    flat = np.flatnonzero(mask)
    row = flat // mask.shape[1]
    return row, flat - row * mask.shape[1]


def _least(block: NDArray[Any], count: int) -> Doubles:
    """Each row's `count`-th least value, with NaN as infinity."""
    least: Doubles = np.partition(block, count - 1, axis=1)[:, count - 1].astype(np.float64)
    return np.where(np.isnan(least), np.inf, least)


class Blocks(Search):
    """Thresholds whole rows of the distance matrix."""

    def __init__(
        self, block: Callable[[Rows], NDArray[Any]], targets: int, is_thread_safe: bool = True
    ) -> None:
        self.block, self.is_thread_safe = block, is_thread_safe
        self.most_rows = max(CHUNK_PAIRS // targets, 1)

    def within(self, rows: Rows, radii: Doubles, measure: bool) -> Pairs:
        block = self.block(rows)
        row, target = _nonzero(block <= radii[:, None])
        return Pairs(row, target, block[row, target].astype(np.float64) if measure else _UNMEASURED)

    def reach(self, rows: Rows, count: int) -> Doubles:
        return _least(self.block(rows), count)

    def floors(self, rows: Rows) -> Pairs:
        # NaN is within no radius, and so is infinity.
        return _all_pairs(np.fmin(self.block(rows), np.inf, dtype=np.float64))


class Stored(Search):
    """Thresholds the stored entries of a sparse distance matrix."""

    def __init__(self, matrix: Matrix) -> None:
        self.matrix = matrix
        self.most_rows = max(CHUNK_PAIRS // max(int(np.diff(matrix.indptr).max()), 1), 1)

    def within(self, rows: Rows, radii: Doubles, measure: bool) -> Pairs:
        part = self.matrix[rows].tocoo()
        near = part.data <= radii[part.row]
        return Pairs(part.row[near], part.col[near], part.data[near])


class Tree(Search):
    """Asks one of scikit-learn's trees."""

    #: The tree's bounds round differently from its distances, so it is asked for a little more.
    MARGIN = 1 + 1e-9

    def __init__(self, queries: Doubles, targets: Doubles, metric: Metric) -> None:
        kind = KDTree if metric.name == "minkowski" and "w" not in metric.params else BallTree
        self.queries, self.tree = queries, kind(targets, metric.leaf_size, metric.name, **metric.params)
        # Mahalanobis trees share one scratch vector between queries.
        self.is_thread_safe = isinstance(metric.name, str) and metric.name != "mahalanobis"
        self.most_rows = max(CHUNK_PAIRS // len(targets), 128)

    def within(self, rows: Rows, radii: Doubles, measure: bool) -> Pairs:
        lists, distances = self.tree.query_radius(
            self.queries[rows], radii * self.MARGIN, return_distance=True
        )
        row = np.repeat(np.arange(len(rows)), list(map(len, lists)))
        distance = np.concatenate(distances)
        near = distance <= radii[row]
        return Pairs(row[near], np.concatenate(lists)[near], distance[near])

    def reach(self, rows: Rows, count: int) -> Doubles:
        distances: Doubles = self.tree.query(self.queries[rows], count)[0]
        return distances[:, -1] * self.MARGIN


class SparseProducts(Search):
    """Euclidean or cosine on sparse rows: dot products filter, and the library decides the unsure.

    With u = 2⁻⁵³, at most m values a row and N = |a|² + |b|², N − 2a·b is within (2m + 4)uN of the
    true sum of squares. So is the library's sum, within (4m + 4)uN. Scaling rows to unit length, here
    and there, adds (4m + 24)uN. The slack is three times their total.
    """

    #: Covers underflow.
    FLOOR = 1e-290

    def __init__(self, queries: Matrix, targets: Matrix, kernel: str) -> None:
        self.kernel, self.most_rows = kernel, max(CHUNK_PAIRS // targets.shape[0], 1)
        self.stored = [
            (X.indptr.astype(np.int64), X.indices.astype(np.int64), X.data) for X in (queries, targets)
        ]
        if kernel == "cosine":
            queries, targets = _unit_rows(queries), _unit_rows(targets)
        longest = max(int(np.diff(X.indptr).max()) for X in (queries, targets))
        self.slack = (32 * longest + 96) * 2.0**-53
        self.queries, self.columns = queries, targets.T.tocsr()
        # NaN leaves unsure every pair that could overflow.
        squares = [row_norms(X, squared=True) for X in (queries, targets)]
        self.query_squares, self.target_squares = (np.where(s < 1e300, s, np.nan) for s in squares)

    def _sums(self, rows: Rows, slack: float) -> Doubles:
        sums: Doubles = safe_sparse_dot(self.queries[rows] * -2.0, self.columns, dense_output=True)
        sums += self.target_squares * (1 + slack)
        sums += self.query_squares[rows, None] * (1 + slack)
        return sums

    def within(self, rows: Rows, radii: Doubles, measure: bool) -> Pairs:
        with np.errstate(all="ignore"):
            limits = 2 * radii if self.kernel == "cosine" else radii**2
            low = self._sums(rows, -self.slack)
            row, target = _nonzero(~(low > limits[:, None] + self.FLOOR))
            doubt = 2 * self.slack * (self.query_squares[rows[row]] + self.target_squares[target])
            near = (low[row, target] + doubt + self.FLOOR < limits[row]) & (not measure)
        unsure = np.flatnonzero(~near)
        queries, targets = self.stored
        distance = _native.sparse_distances(
            self.kernel, queries, rows[row[unsure]].astype(np.int64), targets, target[unsure].astype(np.int64)
        )
        near[unsure] = distance <= radii[row[unsure]]
        return Pairs(row[near], target[near], distance[near] if measure else _UNMEASURED)

    def reach(self, rows: Rows, count: int) -> Doubles:
        with np.errstate(all="ignore"):
            sums = _least(self._sums(rows, self.slack), count) + self.FLOOR
        return self._distances(sums)

    def floors(self, rows: Rows) -> Pairs:
        with np.errstate(all="ignore"):
            return _all_pairs(self._distances(np.fmax(self._sums(rows, -self.slack) - self.FLOOR, 0)))

    def _distances(self, sums: Doubles) -> Doubles:
        return sums / 2 if self.kernel == "cosine" else np.sqrt(sums)


class Grouped(Search):
    """Another search, less the pairs whose rows are in different groups."""

    def __init__(self, search: Search, query_groups: Rows, target_groups: Rows) -> None:
        self.search, self.query_groups, self.target_groups = search, query_groups, target_groups
        self.is_thread_safe, self.most_rows = search.is_thread_safe, search.most_rows

    def within(self, rows: Rows, radii: Doubles, measure: bool) -> Pairs:
        row, target, distance = self.search.within(rows, radii, measure)
        same = self.query_groups[rows[row]] == self.target_groups[target]
        return Pairs(row[same], target[same], distance[same] if measure else _UNMEASURED)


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
    """Both without the columns that neither uses: hashed features leave billions."""
    used, columns = np.unique(np.concatenate([queries.indices, targets.indices]), return_inverse=True)
    index = np.int32 if len(columns) < 2**31 - 1 else np.int64

    def narrowed(X: Matrix, indices: Rows) -> Matrix:
        parts = X.data.copy(), indices.astype(index), X.indptr.astype(index)
        return sparse.csr_array(parts, shape=(X.shape[0], len(used) + 1))

    return narrowed(queries, columns[: queries.nnz]), narrowed(targets, columns[queries.nnz :])


@functools.cache
def _openmp() -> Any:
    return ThreadpoolController().select(user_api="openmp")


def _sparse_manhattan(queries: Matrix, targets: Matrix, rows: Rows) -> Doubles:
    """Sums in column order, as the library does. A team of OpenMP threads would hang a forked child."""
    with _openmp().limit(limits=1):
        distances: Doubles = manhattan_distances(queries[rows], targets)
    return distances


def between(queries: Matrix, targets: Matrix, metric: Metric) -> Search:
    """The search for two sets of points, both dense or both sparse."""
    same = queries is targets
    queries = _inputs.doubles(queries)
    targets = queries if same else _inputs.doubles(targets)
    if metric.kernel:
        queries, targets = _in_used_columns(queries, targets)
    if metric.kernel == "manhattan":
        return Blocks(functools.partial(_sparse_manhattan, queries, targets), targets.shape[0])
    if metric.kernel:
        return SparseProducts(queries, targets, metric.kernel)
    if not sparse.issparse(targets) and _suits_a_tree(metric, targets.shape[1]):
        return Tree(queries, targets, metric)
    if metric.name in PAIRWISE_BOOLEAN_FUNCTIONS:
        queries, targets = queries != 0, targets != 0
    measure = functools.partial(pairwise_distances, metric=metric.name, **metric.params)
    return Blocks(
        lambda rows: measure(queries[rows], targets), targets.shape[0], isinstance(metric.name, str)
    )


def _suits_a_tree(metric: Metric, columns: int) -> bool:
    if callable(metric.name):
        return metric.algorithm == "ball_tree"
    is_wanted = columns <= _MOST_TREE_COLUMNS if metric.algorithm == "auto" else metric.algorithm != "brute"
    return is_wanted and metric.name in _TREE_METRICS and 1 <= metric.params.get("p", 2) < np.inf


def precomputed(matrix: Matrix, columns: Rows | None = None) -> Search:
    """The search in a matrix of distances: a square one, or the given columns of any."""
    if columns is None and matrix.shape[0] != matrix.shape[1]:
        raise ValueError(f"The precomputed distance matrix must be square, but has shape {matrix.shape}")
    if sparse.issparse(matrix):
        matrix = _inputs.doubles(matrix)
    values = matrix.data if sparse.issparse(matrix) else matrix
    if values.size and not values.min() >= 0:
        _inputs.require_finite(np.where(values == np.inf, 0, values))
        raise ValueError("Negative values in data passed as precomputed distances")
    if sparse.issparse(matrix):
        return Stored(_with_diagonal(matrix) if columns is None else matrix[:, columns])
    if columns is None:
        return Blocks(lambda rows: _rows_of(matrix, rows), matrix.shape[1])
    return Blocks(lambda rows: _rows_of(matrix, rows)[:, columns], matrix.shape[1])


def require_symmetric(matrix: Matrix) -> None:
    """Refuse a square matrix that gives a pair two distances, beyond rounding. One may be left unstored."""
    if sparse.issparse(matrix):
        entries = matrix.tocoo()
        mirrored = np.asarray(matrix[entries.col, entries.row]).ravel() if matrix.nnz else entries.data
        sides = [(entries.data[mirrored > 0], mirrored[mirrored > 0])]
    else:
        tiles = [slice(start, start + _TILE) for start in range(0, len(matrix), _TILE)]
        sides = [(matrix[a, b], matrix[b, a].T) for a, b in combinations_with_replacement(tiles, 2)]
    if not all(np.array_equal(a, b) or np.allclose(a, b, atol=0) for a, b in sides):
        raise ValueError(
            "The precomputed distance matrix must be symmetric, but holds different values for the two "
            "directions of a pair"
        )


def _rows_of(matrix: NDArray[Any], rows: Rows) -> NDArray[Any]:
    """A view where the rows, which ascend, are consecutive."""
    first, last = int(rows[0]), int(rows[-1])
    return matrix[first : last + 1] if last - first + 1 == len(rows) else matrix[rows]


def _with_diagonal(matrix: Matrix) -> Matrix:
    """A missing entry is no neighbour, except on the diagonal, where it is 0."""
    entries, diagonal = matrix.tocoo(), np.arange(matrix.shape[0], dtype=matrix.indices.dtype)
    data = np.append(entries.data, np.zeros(len(diagonal)))
    at = np.append(entries.row, diagonal), np.append(entries.col, diagonal)
    return sparse.csr_array((data, at), shape=matrix.shape)
