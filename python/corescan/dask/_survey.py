"""The first pass over the input: checking it, counting its rows, and planning from a sample."""

from numbers import Real
from typing import Any, NamedTuple

import dask.array as da
import dask.dataframe as dd
import numpy as np
from dask.base import tokenize
from numpy.typing import NDArray

from .. import _inputs, _native, _weights
from .._metric import Metric
from . import _chunks
from ._graph import Graph, keeping_partitions

#: The rows sampled for each part, which are enough to know its size to within about a twentieth.
_SAMPLE_A_PART = 512


class Chunk(NamedTuple):
    """What the first pass saw in one chunk."""

    rows: int
    sampled: NDArray[np.int64]
    sample: NDArray[Any]
    checksum: int


class Survey(NamedTuple):
    """What the first pass found."""

    #: Each chunk's first row, then the number of all rows.
    starts: NDArray[np.int64]
    checksums: tuple[int, ...]
    plan: "_native._Plan"


class Weights(NamedTuple):
    """Checked weights, in the chunks of the points."""

    values: da.Array | None = None
    has_negative: bool = False
    checksums: tuple[int, ...] | None = None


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


def sample_chunk(
    chunk: Any, index: int, kernel: str, is_longitude_first: bool, share: float
) -> Chunk | ValueError:
    """Samples a chunk. An error is returned, since only the chunks before it can give its row's number."""
    try:
        points = _chunks.points_of(chunk, is_longitude_first)
        _native.check(points, kernel, None)
    except ValueError as error:
        return error
    rng = np.random.default_rng(index)
    sampled = np.sort(rng.choice(len(points), rng.binomial(len(points), share), replace=False))
    return Chunk(len(points), sampled, points[sampled], _chunks.checksum(points))


def plan(chunks: list[Chunk | ValueError], kernel: str, eps: float, capacity: int) -> Survey | ValueError:
    """Joins the samples, or gives the first error."""
    starts, rows, samples, checksums = [0], [], [], []
    for chunk in chunks:
        if isinstance(chunk, ValueError):
            return _inputs.renumbered(chunk, lambda row: starts[-1] + row)
        rows.append(chunk.sampled + starts[-1])
        samples.append(chunk.sample)
        checksums.append(chunk.checksum)
        starts.append(starts[-1] + chunk.rows)
    if starts[-1] == 0:
        return ValueError("Found array with 0 sample(s) while a minimum of 1 is required by DBSCAN.")
    found = _native.plan(np.concatenate(samples), np.concatenate(rows).view(np.uint64), kernel, eps, capacity)
    return Survey(np.array(starts), tuple(checksums), found)


def survey(X: Any, metric: Metric, eps: float, part_size: int) -> Survey:
    """Reads X once, on the workers."""
    kernel = str(metric.kernel)
    capacity, graph = min(_SAMPLE_A_PART, max(part_size // 4, 1)), Graph(tokenize(X, kernel, eps, part_size))
    chunks = [
        graph.call(sample_chunk, chunk, index, kernel, metric.is_longitude_first, capacity / part_size)
        for index, chunk in enumerate(graph.chunks(X))
    ]
    found: Survey | ValueError = graph.compute(graph.call(plan, chunks, kernel, eps, capacity))
    if isinstance(found, ValueError):
        raise found
    return found


def check_weights(chunk: Any, first_row: int) -> tuple[float, float, int] | ValueError:
    """The least and greatest of some weights and 0, and their checksum."""
    try:
        values = _weights.as_doubles(chunk)
        _native.check(np.zeros((len(values), 1), np.float32), "euclidean", values)
    except ValueError as error:
        return _inputs.renumbered(error, lambda row: first_row + row)
    return values.min(initial=0), values.max(initial=0), _chunks.checksum(values)


def weights(sample_weight: Any, starts: NDArray[np.int64]) -> Weights:
    """Reads the weights once, on the workers."""
    if sample_weight is None:
        return Weights()
    sizes, rows = tuple(np.diff(starts).tolist()), int(starts[-1])
    if isinstance(sample_weight, Real):
        values = da.full(rows, _weights.as_doubles([sample_weight])[0], chunks=(sizes,))
    elif isinstance(sample_weight, dd.Series | dd.DataFrame | da.Array):
        # A merge orders rows within each partition, so joined partitions would not line up with the points.
        with keeping_partitions():
            values = sample_weight.copy() if isinstance(sample_weight, da.Array) else sample_weight.values
        values = values.compute_chunk_sizes() if np.isnan(values.size) else values
    else:
        values = da.from_array(_weights.as_doubles(sample_weight))
    if values.ndim != 1:
        raise ValueError(f"sample_weight must be 1-D and real, not {values.dtype} of shape {values.shape}")
    if len(values) != rows:
        raise ValueError(f"there are {len(values)} weights for {rows} rows")
    values = values.rechunk((sizes,))
    graph = Graph(tokenize(values))
    chunks = [
        graph.call(check_weights, *pair) for pair in zip(graph.chunks(values), starts.tolist(), strict=False)
    ]
    checked = graph.compute(graph.call(tuple, chunks))
    for found in checked:
        if isinstance(found, ValueError):
            raise found
    least, greatest, checksums = zip(*checked, strict=True)
    _weights.refuse_all_zero(np.array(least + greatest))
    return Weights(values, bool(min(least) < 0), checksums)
