"""A search's chunks, gathered into the answers of `NearestNeighbors`."""

import numpy as np

from .._arrays import Doubles, RowNumbers
from .._records import NeighborLists, RadiusRequest
from . import chunks
from .search import UNMEASURED, Search


def nearest(search: Search, rows: int, k: int, threads: int) -> tuple[Doubles, RowNumbers]:
    """The distances to each row's k nearest targets, and those targets."""
    distances, targets, done = np.empty((rows, k)), np.empty((rows, k), np.intp), 0
    for chunk in chunks.nearest(search, rows, k, threads, None):
        lengths, found, measured = _ordered(chunk, is_nearest_first=True)
        if (is_short := lengths < k).any():
            raise ValueError(
                f"{k} neighbors per sample are required, but row {done + is_short.argmax()} has a "
                f"distance to only {lengths[is_short][0]}"
            )
        places = (np.cumsum(lengths, dtype=np.intp) - lengths)[:, None] + np.arange(k)
        part = slice(done, done + len(lengths))
        distances[part], targets[part], done = measured[places], found[places], part.stop
    return distances, targets


def within(search: Search, rows: int, request: RadiusRequest, threads: int) -> NeighborLists:
    """Each row's targets within a radius."""
    radius, has_distances, is_nearest_first = request
    found = chunks.within(search, np.arange(rows), radius, threads, has_distances or is_nearest_first)
    lengths, targets, distances = zip(*(_ordered(chunk, is_nearest_first) for chunk in found), strict=True)
    starts = np.cumsum(np.concatenate([[0], *lengths]), dtype=np.intp)
    measured = np.concatenate(distances) if has_distances else UNMEASURED
    return NeighborLists(starts, np.concatenate(targets, dtype=np.intp), measured)


def _ordered(chunk: chunks.Chunk, is_nearest_first: bool) -> chunks.Chunk:
    lengths, targets, distances = chunk
    rows = np.repeat(np.arange(len(lengths)), lengths)
    order = np.lexsort((targets, distances, rows) if is_nearest_first else (targets, rows))
    return lengths, targets[order], distances[order] if len(distances) else distances
