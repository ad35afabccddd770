"""The first pass over the input: checking it, counting its rows, and planning from a sample."""

import re
from numbers import Real
from typing import Any, NamedTuple

import dask.array as da
import dask.dataframe as dd
import numpy as np
from dask.base import tokenize
from numpy.typing import NDArray

from .. import _inputs, _native
from ._graph import Graph

#: A part's size is then known to within about a twentieth.
_SAMPLE_A_PART = 512


class Chunk(NamedTuple):
    """What the first pass saw in one chunk."""

    rows: int
    sampled: NDArray[np.int64]
    sample: NDArray[Any]


class Survey(NamedTuple):
    """Each chunk's first row, then the number of all rows; and the plan."""

    starts: NDArray[np.int64]
    plan: "_native._Plan"


def by_rows(X: Any) -> Any:
    """X as a Dask collection whose chunks hold whole rows."""
    if isinstance(X, dd.DataFrame):
        return X
    if not isinstance(X, da.Array):
        raise TypeError(
            f"X must be a Dask array or data frame, not {type(X).__name__}; corescan.DBSCAN takes data "
            "that is in memory"
        )
    if X.ndim != 2:
        raise ValueError(f"Expected a 2D array with one row a point, got a {X.ndim}D array instead")
    return X if X.numblocks[1] == 1 else X.rechunk({1: -1})


def points_of(chunk: Any) -> NDArray[Any]:
    """A chunk as the kernels read it."""
    if chunk.shape[0] == 0:
        return np.empty(chunk.shape, np.float32)
    matrix = _inputs.checked(chunk)
    if not isinstance(matrix, np.ndarray):
        raise ValueError("corescan.dask takes dense chunks, not sparse ones")
    return _inputs.floats(_inputs.row_major(matrix))


def _renumbered(error: ValueError, first_row: int) -> ValueError:
    """An error about a chunk's row as one about the whole input's."""
    return ValueError(re.sub(r"(?<=\brow )\d+", lambda row: str(first_row + int(row[0])), str(error)))


def look(chunk: Any, index: int, kernel: str, share: float) -> Chunk | ValueError:
    """Samples a chunk. An error is returned, since only the chunks before it can give its row's number."""
    try:
        points = points_of(chunk)
        _native.check(points, kernel, None)
    except ValueError as error:
        return error
    rng = np.random.default_rng(index)
    sampled = np.sort(rng.choice(len(points), rng.binomial(len(points), share), replace=False))
    return Chunk(len(points), sampled, points[sampled])


def plan(chunks: list[Chunk | ValueError], kernel: str, eps: float, capacity: int) -> Survey | ValueError:
    """Joins the samples, or gives the first error."""
    starts, rows, samples = [0], [], []
    for chunk in chunks:
        if isinstance(chunk, ValueError):
            return _renumbered(chunk, starts[-1])
        rows.append(chunk.sampled + starts[-1])
        samples.append(chunk.sample)
        starts.append(starts[-1] + chunk.rows)
    if starts[-1] == 0:
        return ValueError("Found array with 0 sample(s) while a minimum of 1 is required by DBSCAN.")
    found = _native.plan(np.concatenate(samples), np.concatenate(rows).view(np.uint64), kernel, eps, capacity)
    return Survey(np.array(starts), found)


def survey(X: Any, kernel: str, eps: float, part_size: int) -> Survey:
    """Reads X once, on the workers."""
    capacity, graph = min(_SAMPLE_A_PART, max(part_size // 4, 1)), Graph(tokenize(X, kernel, eps, part_size))
    chunks = [
        graph.call(look, chunk, index, kernel, capacity / part_size)
        for index, chunk in enumerate(graph.chunks(X))
    ]
    found: Survey | ValueError = graph.compute(graph.call(plan, chunks, kernel, eps, capacity))
    if isinstance(found, ValueError):
        raise found
    return found


def weigh(chunk: Any, first_row: int) -> tuple[float, float] | ValueError:
    """The least and greatest of some weights and 0."""
    try:
        values = _inputs.weight_values(chunk)
        _native.check(np.zeros((len(values), 1), np.float32), "euclidean", values)
    except ValueError as error:
        return _renumbered(error, first_row)
    return values.min(initial=0), values.max(initial=0)


def weights(sample_weight: Any, starts: NDArray[np.int64]) -> tuple[da.Array, bool]:
    """Checked weights in the points' chunks, and whether any is negative."""
    sizes, rows = tuple(np.diff(starts).tolist()), int(starts[-1])
    if isinstance(sample_weight, Real):
        values = da.full(rows, sample_weight, chunks=(sizes,))
    elif isinstance(sample_weight, dd.Series | dd.DataFrame | da.Array):
        values = sample_weight.copy() if isinstance(sample_weight, da.Array) else sample_weight.values
        values = values.compute_chunk_sizes() if np.isnan(values.size) else values
    else:
        values = da.from_array(_inputs.weight_values(sample_weight))
    if values.ndim != 1:
        raise ValueError(f"sample_weight must be 1-D and real, not {values.dtype} of shape {values.shape}")
    if len(values) != rows:
        raise ValueError(f"there are {len(values)} weights for {rows} rows")
    values = values.rechunk((sizes,))
    graph = Graph(tokenize(values))
    chunks = [graph.call(weigh, *pair) for pair in zip(graph.chunks(values), starts.tolist(), strict=False)]
    ranges = graph.compute(graph.call(tuple, chunks))
    for found in ranges:
        if isinstance(found, ValueError):
            raise found
    _inputs.require_some_weight(np.array(ranges))
    return values, bool(np.min(ranges) < 0)
