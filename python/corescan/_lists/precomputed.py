"""Searches in a matrix of distances, and the checks on it."""

from collections.abc import Iterator
from itertools import combinations_with_replacement
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from .. import _arrays
from .._arrays import Doubles, Matrix, RowNumbers
from .search import BlockSearch, Pairs, Search, rows_a_chunk

#: A matrix is compared with its transpose in squares of this side, which fit the cache.
_TILE = 512
#: The bounds on what counts as rounding. `1 - U @ U.T` is off by up to 1e-6 in f32, and 1e-15 in f64.
_MOST_ROUNDING, _LEAST_ROUNDING = 1e-5, 1e-14


class GraphSearch(Search):
    """Compares the stored entries of a sparse distance matrix with the radius."""

    def __init__(self, matrix: Matrix) -> None:
        self.matrix = matrix
        self.most_rows = rows_a_chunk(int(np.diff(matrix.indptr).max()))

    def within(self, rows: RowNumbers, radii: Doubles, with_distances: bool) -> Pairs:
        part = self.matrix[rows].tocoo()
        distances = np.maximum(part.data, 0)
        near = distances <= radii[part.row]
        return Pairs(part.row[near], part.col[near], distances[near])


def among_rows(matrix: Matrix) -> Search:
    """The search in a square matrix of the distances among some points."""
    if matrix.shape[0] != matrix.shape[1]:
        raise ValueError(f"The precomputed distance matrix must be square, but has shape {matrix.shape}")
    if sparse.issparse(matrix):
        return GraphSearch(_completed(_checked_graph(matrix)))
    search = _dense_search(matrix, slice(None))
    _refuse_empty_triangle(matrix)
    return search


def to_columns(matrix: Matrix, columns: RowNumbers | slice) -> Search:
    """The search in some columns of a matrix of the distances from new points."""
    if sparse.issparse(matrix):
        return GraphSearch(_checked_graph(matrix)[:, columns])
    return _dense_search(matrix, columns)


def require_symmetric(matrix: Matrix) -> None:
    """Refuse a square matrix that gives a pair two distances, beyond rounding. One may be left unstored."""
    if sparse.issparse(matrix):
        entries = matrix.tocoo()
        mirrored = np.asarray(matrix[entries.col, entries.row]).ravel() if matrix.nnz else entries.data
        sides = [(entries.data[mirrored > 0], mirrored[mirrored > 0])]
    else:
        tiles = [slice(start, start + _TILE) for start in range(0, len(matrix), _TILE)]
        sides = [(matrix[a, b], matrix[b, a].T) for a, b in combinations_with_replacement(tiles, 2)]
    if all(np.array_equal(a, b) for a, b in sides):
        return
    rounding = _rounding(_arrays.stored_values(matrix))
    if not all(np.allclose(a, b, atol=rounding) for a, b in sides):
        raise ValueError(
            "The precomputed distance matrix must be symmetric, but holds different values for the two "
            "directions of a pair"
        )


def _rounding(distances: NDArray[Any]) -> float:
    """The largest error that is put down to rounding. It is less where all the distances are tiny."""
    if (largest := float(distances.max())) == np.inf:
        largest = float(distances.max(where=distances < np.inf, initial=0))
    return min(max(largest / 100, _LEAST_ROUNDING), _MOST_ROUNDING)


def _has_rounded_negatives(distances: NDArray[Any]) -> bool:
    """Whether any distance is just below 0. NaN, and one that is further below, are refused."""
    if distances.size == 0 or (least := float(distances.min())) >= 0:
        return False
    if least >= -_rounding(distances):
        return True
    _arrays.require_finite(np.where(distances == np.inf, 0, distances))
    raise ValueError(f"Negative values in data passed as precomputed distances: the least is {least:.3g}")


def _checked_graph(matrix: Matrix) -> Matrix:
    graph = _arrays.finite_doubles(matrix)
    _has_rounded_negatives(graph.data)
    return graph


def _dense_search(matrix: NDArray[Any], columns: RowNumbers | slice) -> Search:
    has_negatives = _has_rounded_negatives(matrix)

    def block(rows: RowNumbers) -> NDArray[Any]:
        # The rows ascend, and a slice of consecutive ones needs no copy.
        first, last = int(rows[0]), int(rows[-1])
        distances = (matrix[first : last + 1] if last - first + 1 == len(rows) else matrix[rows])[:, columns]
        return np.maximum(distances, 0) if has_negatives else distances

    return BlockSearch(block, matrix.shape[1])


def _refuse_empty_triangle(matrix: NDArray[Any]) -> None:
    """A dense zero is a distance, so what `np.triu` gives would make every row a neighbour of the last."""

    def below_diagonal(side: NDArray[Any]) -> Iterator[NDArray[Any]]:
        # The longest row comes first, and nearly always settles the question.
        return (side[row, :row] for row in range(len(side) - 1, 0, -1))

    for side in matrix, matrix.T:
        if any(row.any() for row in below_diagonal(side)):
            continue
        rounding = _rounding(matrix)
        if any(row.max() > rounding for row in below_diagonal(side.T)):
            raise ValueError(
                "The precomputed distance matrix must be symmetric, but one of its triangles holds only "
                "zeros, which are distances in a dense matrix. Add its transpose first: X + X.T"
            )


def _completed(graph: Matrix) -> Matrix:
    """With the entries that a graph implies: a diagonal of 0, and the way back if it stores none."""
    entries, diagonal = graph.tocoo(), np.arange(graph.shape[0], dtype=graph.indices.dtype)
    parts = [(entries.data, entries.row, entries.col), (np.zeros(len(diagonal)), diagonal, diagonal)]
    # A corner is enough to tell for most symmetric graphs, and much cheaper.
    if not (_stores_a_pair_twice(graph[: 4 * _TILE, : 4 * _TILE]) or _stores_a_pair_twice(graph)):
        apart = entries.row != entries.col
        parts.append((entries.data[apart], entries.col[apart], entries.row[apart]))
    data, rows, columns = map(np.concatenate, zip(*parts, strict=True))
    return sparse.csr_array((data, (rows, columns)), shape=graph.shape)


def _stores_a_pair_twice(graph: Matrix) -> bool:
    """False for one triangle of a matrix, even after its rows and columns have been shuffled."""
    is_stored = sparse.csr_array((np.ones(graph.nnz, bool), graph.indices, graph.indptr), shape=graph.shape)
    return bool(is_stored.multiply(is_stored.T).nnz > np.count_nonzero(is_stored.diagonal()))
