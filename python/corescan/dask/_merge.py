"""The tasks that join clusters across parts, number them, and return the labels to the input's chunks.

A cluster is known by its first core row, and its number is that row's rank among all such rows. There
may be nearly as many clusters as rows, so each chunk ranks those that it holds.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .. import _native
from ._graph import Inbox, Outbox
from ._parts import Cores, Job, Members, Rows, aligned

_NO_ROWS = np.empty(0, np.int64)


class Names(NamedTuple):
    """A part's clusters after the merge."""

    #: Their distinct first rows, in order.
    firsts: Rows
    #: For each of the part's own clusters, an index into those.
    places: NDArray[np.int64]


def merge(links: list[Rows]) -> Rows:
    """Pairs each linked row with the lowest row that it is linked to. The pairs can be merged again."""
    pairs = np.concatenate([_NO_ROWS.reshape(0, 2), *links])
    return _native.first_rows(pairs.view(np.uint64)).view(np.int64)


def claim(claims: Rows, job: Job) -> Outbox:
    """Tells each shared core row's chunk which cluster it is in here."""
    return {chunk: claims[rows] for chunk, rows in job.by_chunk(claims[:, 0])}


def match(inbox: Inbox) -> Rows:
    """Links the clusters that claim the same row."""
    rows, firsts = np.concatenate([_NO_ROWS.reshape(0, 2), *inbox.values()]).T
    order = np.argsort(rows, kind="stable")
    again = np.flatnonzero(np.diff(rows[order]) == 0)
    return merge([np.column_stack([firsts[order[again]], firsts[order[again + 1]]])])


def link(first: Cores, second: Cores, job: Job) -> Rows:
    """Links the clusters of two parts of one region."""
    labels = job.cluster(np.concatenate([first.points, second.points]), 1)[0]
    firsts = np.concatenate([first.firsts[first.clusters], second.firsts[second.clusters]])
    joined = np.full(labels.max(initial=-1) + 1, np.iinfo(np.int64).max)
    np.minimum.at(joined, labels, firsts)
    moved, at = np.unique(firsts, return_index=True)
    return merge([np.column_stack([moved, joined[labels[at]]])])


def rename(firsts: Rows, merged: Rows) -> Names:
    """Gives each of a part's clusters the first row of the cluster that it has merged into."""
    at = np.searchsorted(merged[:, 0], firsts)
    moved = np.flatnonzero(at < len(merged))
    moved = moved[merged[at[moved], 0] == firsts[moved]]
    firsts = firsts.copy()
    firsts[moved] = merged[at[moved], 1]
    return Names(*np.unique(firsts, return_inverse=True))


def ask(names: Names, job: Job) -> Outbox:
    """Asks each first row's chunk for its cluster's number."""
    return {chunk: names.firsts[rows] for chunk, rows in job.by_chunk(names.firsts)}


def rank(inbox: Inbox) -> tuple[int, Outbox]:
    """The number of clusters that start in a chunk, and the ranks among them that each part asked for."""
    firsts, ranks = np.unique(np.concatenate([_NO_ROWS, *inbox.values()]), return_inverse=True)
    ends = np.cumsum([len(asked) for asked in inbox.values()], dtype=np.intp)
    return len(firsts), dict(zip(inbox, np.split(ranks, ends), strict=False))


def answer(ranked: tuple[int, Outbox], totals: NDArray[np.int64], chunk: int) -> Outbox:
    """Adds the clusters that start in earlier chunks. `totals` count up to the end of each."""
    return {part: ranks + (totals[chunk] - ranked[0]) for part, ranks in ranked[1].items()}


def number(inbox: Inbox) -> NDArray[np.int64]:
    """The number of each of `Names.firsts`, and a last entry so that the index -1 gives -1."""
    return np.concatenate([*inbox.values(), [-1]], dtype=np.int64)


def border(
    lowest: NDArray[np.int64] | None,
    candidates: NDArray[Any],
    cores: Cores,
    names: Names,
    numbers: NDArray[np.int64],
    job: Job,
) -> NDArray[np.int64]:
    """The lowest cluster that reaches each candidate from this part or an earlier one, or -1."""
    found = np.full(len(candidates), -1)
    if len(candidates) and len(cores.points):
        points, kernel, execution = job.on(candidates)
        clusters = names.places[cores.clusters]
        model = _native.Model(aligned(cores.points), kernel, clusters, job.eps, None, None, execution.threads)
        found = numbers[model.predict(points, None, execution)]
    return found if lowest is None else _lower(found, lowest)


def _lower(first: NDArray[np.int64], second: NDArray[np.int64]) -> NDArray[np.int64]:
    """The lower of two labels. Unsigned, -1 is above every number."""
    return np.minimum(first.view(np.uint64), second.view(np.uint64)).view(np.int64)


def label(
    members: Members, names: Names, numbers: NDArray[np.int64], borders: NDArray[np.int64], job: Job
) -> Outbox:
    """Sends a part's labels to their chunks."""
    narrow = np.int32 if max(numbers.max(), borders.max(initial=0)) < 2**31 else np.int64
    labels = numbers[np.append(names.places, -1)].astype(narrow)[members.clusters]
    candidates = np.flatnonzero(members.may_be_border)
    labels[candidates] = _lower(labels[candidates].astype(np.int64), borders)
    return {
        chunk: ((members.rows[rows] - job.starts[chunk]).astype(np.uint32), labels[rows])
        for chunk, rows in job.by_chunk(members.rows)
    }


def assemble(inbox: Inbox, rows: int) -> NDArray[np.int64]:
    """A chunk's labels."""
    labels = np.empty(rows, np.int64)
    for offsets, found in inbox.values():
        labels[offsets] = found
    return labels
