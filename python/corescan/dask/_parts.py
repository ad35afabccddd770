"""The tasks that find each part's core rows and clusters. `corescan::parts` in Rust gives the outline.

Fitted estimators that release 0.1.0 pickled hold graphs of the tasks in this module, `_merge` and `_graph`.
So those keep their names and arguments, and a new field of `Job` needs a default.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .. import _arrays, _native, _weights
from .._arrays import Flags
from .._records import Execution
from . import _chunks, _workers
from ._graph import Inbox, Outbox

#: Row numbers in the whole input.
Rows: TypeAlias = NDArray[np.int64]

#: The library numbers a row's zone from the inside of a region outwards. Up to SHARED, the region owns the
#: row. Up to INNER, the region and its halo hold all the row's neighbours.
SHARED, INNER = 1, 2


def aligned(array: NDArray[Any]) -> NDArray[Any]:
    """An array as the native module needs it. One from another worker may start at any byte."""
    return array if array.flags.aligned and array.size else array.copy()


class Job(NamedTuple):
    """What every task of one run knows."""

    kernel: str
    eps: float
    min_samples: int
    backend: str
    n_jobs: int | None
    has_negative_weight: bool
    #: Each chunk's first row, then the number of all rows.
    starts: Rows
    is_longitude_first: bool = False
    #: What `fit` read in each chunk.
    point_checksums: tuple[int, ...] | None = None
    weight_checksums: tuple[int, ...] | None = None

    def on(self, points: NDArray[Any]) -> tuple[NDArray[Any], str, Execution]:
        """The native job for some points."""
        return aligned(points), self.kernel, _workers.execution(self.backend, self.n_jobs)

    def cluster(
        self, points: NDArray[Any], min_samples: int, weights: NDArray[np.float64] | None = None
    ) -> tuple[NDArray[np.int64], Flags]:
        """The labels and core flags of some points, taken alone."""
        given = None if weights is None else aligned(weights)
        return _native.cluster(self.on(points), self.eps, min_samples, 1, given, None)[0][0]

    def by_chunk(self, rows: Rows) -> Iterator[tuple[int, slice]]:
        """For ascending rows, each chunk that holds any, with the slice of them that it holds."""
        ends = np.searchsorted(rows, self.starts)
        return ((int(chunk), slice(ends[chunk], ends[chunk + 1])) for chunk in np.flatnonzero(np.diff(ends)))


class Part(NamedTuple):
    """A region's rows and halo, or a consecutive share of those, in row order."""

    points: NDArray[Any]
    rows: Rows
    zones: NDArray[np.uint8]
    weights: NDArray[np.float64] | None

    def points_at(self, keep: Flags) -> NDArray[Any]:
        """A copy of some points."""
        taken: NDArray[Any] = _arrays.take_rows(self.points, keep, 1)
        return taken


class Cores(NamedTuple):
    """The core rows, own or in the inner halo, that the steps after the merge need."""

    points: NDArray[Any]
    clusters: NDArray[np.int32]
    #: Each cluster's first row.
    firsts: Rows


class Members(NamedTuple):
    """A part's own rows."""

    rows: Rows
    #: An index into `Cores.firsts`, or -1. A border row's may be missing, or give way to another.
    clusters: NDArray[np.int32]
    may_be_border: Flags


class Settled(NamedTuple):
    """A part once its core rows are known. Later tasks need different fields, at different times."""

    cores: Cores
    firsts: Rows
    members: Members
    #: The points of the rows that may be border rows.
    candidates: NDArray[Any]
    #: The core rows that other regions have too, each with its cluster's first row.
    claims: Rows
    size: int


class Counting(NamedTuple):
    """The search for a part's core rows, partway through its region's parts."""

    is_core: Flags
    #: The rows that their own part does not make core, their points, and their neighbours' weight so far.
    is_undecided: Flags
    points: NDArray[Any]
    sums: NDArray[np.float64]


def route(chunk: Any, weights: Any, index: int, plan: "_native._Plan", job: Job) -> Outbox:
    """Sends a chunk's rows to the parts that need them."""
    points = _chunks.points_of(chunk, job.is_longitude_first)
    _chunks.require_unchanged("X", index, points, job.point_checksums)
    start, end = job.starts[index : index + 2].tolist()
    if len(points) != end - start:
        raise ValueError(f"chunk {index} had {end - start} rows and now has {len(points)}; X must not change")
    if weights is not None:
        weights = _weights.as_doubles(weights)
        _chunks.require_unchanged("sample_weight", index, weights, job.weight_checksums)
    return {
        part: (points.take(rows, axis=0), rows, zones, None if weights is None else weights[rows])
        for part, rows, zones in _native.route(plan, points, start)
    }


def gather(inbox: Inbox, job: Job) -> Part:
    """Joins what the chunks sent. Every part gets at least the sampled rows that it was planned for."""
    points, offsets, zones, weights = zip(*inbox.values(), strict=True)
    rows = np.concatenate(offsets, dtype=np.int64)
    ends = np.cumsum([len(piece) for piece in offsets])
    for chunk, piece in zip(inbox, np.split(rows, ends[:-1]), strict=True):
        piece += job.starts[chunk]
    joined = None if weights[0] is None else np.concatenate(weights)
    return Part(np.concatenate(points), rows, np.concatenate(zones), joined)


def cluster(inbox: Inbox, job: Job) -> Settled:
    """Finds the core rows and clusters of a region that is one part."""
    part = gather(inbox, job)
    labels, is_core = job.cluster(part.points, job.min_samples, part.weights)
    may_be_border = (labels >= 0) & ~is_core
    is_core &= part.zones <= INNER
    # A row in the outer halo lacks some neighbours. With negative weights it may then seem core and link
    # two clusters wrongly, so the true core rows are linked again.
    if job.has_negative_weight:
        labels = _link(part, is_core, job)
    return _settled(part, is_core, labels, may_be_border, has_borders=not job.has_negative_weight)


def start_count(part: Part, job: Job) -> Counting:
    """Finds the rows that are core whatever the other parts hold."""
    is_inner, is_core = part.zones <= INNER, np.zeros(len(part.rows), bool)
    if not job.has_negative_weight:
        is_core = is_inner & job.cluster(part.points, job.min_samples, part.weights)[1]
    is_undecided = is_inner & ~is_core
    points = part.points_at(is_undecided)
    return Counting(is_core, is_undecided, points, np.zeros(len(points)))


def count(counting: Counting, other: Part, job: Job) -> Counting:
    """Adds the neighbours in the region's next part."""
    weights = np.ones(len(other.rows)) if other.weights is None else other.weights
    density = job.eps, job.min_samples, not job.has_negative_weight
    sums = _native.add_neighbors(
        job.on(counting.points), aligned(counting.sums), aligned(other.points), aligned(weights), density
    )
    return counting._replace(sums=sums)


def end_count(part: Part, counting: Counting, job: Job) -> Settled:
    """Finds a part's core rows and clusters, once it has counted in every part of its region."""
    is_core = counting.is_core.copy()
    is_core[counting.is_undecided] = counting.sums >= job.min_samples
    return _settled(part, is_core, _link(part, is_core, job), ~is_core, has_borders=False)


def _link(part: Part, is_core: Flags, job: Job) -> NDArray[np.int64]:
    """The labels of the core rows taken alone, and -1 for the others."""
    labels = np.full(len(is_core), -1)
    labels[is_core] = job.cluster(part.points_at(is_core), 1)[0]
    return labels


def _settled(
    part: Part, is_core: Flags, labels: NDArray[np.int64], may_be_border: Flags, has_borders: bool
) -> Settled:
    """`labels` may leave numbers unused. If it `has_borders`, the part's own border rows have theirs."""
    none, cores = np.iinfo(np.int64).max, np.flatnonzero(is_core)
    # One entry more than there are clusters, for the label -1 to index.
    firsts = np.full(labels.max(initial=-1) + 2, none)
    np.minimum.at(firsts, labels[cores], part.rows[cores])
    is_used = firsts < none
    clusters = np.where(is_used, np.cumsum(is_used, dtype=np.int32) - 1, -1)[labels]
    firsts = firsts[is_used]

    is_own, shared = part.zones <= SHARED, np.flatnonzero(is_core & (part.zones >= SHARED))
    may_be_border, is_needed = may_be_border & is_own, is_core
    if has_borders:
        # A border row takes its lowest cluster. The merge can lower only the clusters that other regions
        # share, so only their core rows are needed again.
        can_move = np.zeros(len(firsts) + 1, bool)
        can_move[clusters[shared]] = may_be_border.any()
        is_needed = is_core & can_move[clusters]
    return Settled(
        Cores(part.points_at(is_needed), clusters[np.flatnonzero(is_needed)], firsts),
        firsts,
        Members(part.rows[is_own], clusters[is_own], may_be_border[is_own]),
        part.points_at(may_be_border),
        np.column_stack([part.rows[shared], firsts[clusters[shared]]]),
        len(part.rows),
    )
