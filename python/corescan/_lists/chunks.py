"""A search's answers as a stream of chunks, each small in memory and brief in time."""

import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from .._arrays import Doubles, RowNumbers
from .._progress import Progress
from .search import CHUNK_PAIRS, Pairs, Search

#: Consecutive rows' lists: their lengths, their neighbours end to end, and any distances to those.
Chunk: TypeAlias = tuple[NDArray[np.uint32], NDArray[np.uint32], Doubles]

#: Chunks are sized to take about this long, because Ctrl-C has to wait for those under way.
_SECONDS_A_CHUNK = 0.1
#: The most that a chunk may grow over the one before.
_MOST_GROWTH = 8


def within(
    search: Search, rows: RowNumbers, radius: float, threads: int, with_distances: bool = False
) -> Iterator[Chunk]:
    """Each row's targets within `radius`."""
    return _stream(
        search, lambda part: search.within(part, np.full(len(part), radius), with_distances), rows, threads
    )


def nearest(search: Search, rows: int, count: int, threads: int, progress: Progress) -> Iterator[Chunk]:
    """Each row's `count` nearest targets, their ties and perhaps more, with their distances."""
    chunks = _stream(
        search,
        lambda part: search.within(part, search.radii_holding(part, count), True),
        np.arange(rows),
        threads,
    )
    return _reported(chunks, "nearest", rows, progress)


def lower_bounds(search: Search, rows: int, threads: int, progress: Progress) -> Iterator[Chunk]:
    """Each row's distances to all the others, as `Search.lower_bounds` gives them."""
    return _reported(_stream(search, search.lower_bounds, np.arange(rows), threads), "span", rows, progress)


def _reported(chunks: Iterator[Chunk], phase: str, rows: int, progress: Progress) -> Iterator[Chunk]:
    done = 0
    for chunk in chunks:
        yield chunk
        done += len(chunk[0])
        if progress:
            progress(phase, done / rows)


def _stream(
    search: Search, find: Callable[[RowNumbers], Pairs], rows: RowNumbers, threads: int
) -> Iterator[Chunk]:
    def chunk(part: RowNumbers) -> Chunk:
        pairs = find(part)
        lengths = np.diff(np.searchsorted(pairs.row, np.arange(len(part) + 1)))
        return lengths.astype(np.uint32), pairs.target.astype(np.uint32), pairs.distance

    threads = threads if search.is_thread_safe else 1
    start, size, rows = 0, 1, rows.astype(np.intp)
    # The pool starts no thread until it is given work, and gets none until a chunk has been slow.
    with ThreadPoolExecutor(threads) as pool:
        is_slow = False
        while start < len(rows):
            end = min(start + size * (threads if is_slow else 1), len(rows))
            parts = [rows[at : min(at + size, end)] for at in range(start, end, size)]
            began = time.perf_counter()
            chunks = list(pool.map(chunk, parts)) if len(parts) > 1 else [chunk(parts[0])]
            seconds = time.perf_counter() - began
            yield from chunks
            pairs = max(len(targets) for _, targets, _ in chunks)
            growth = min(_SECONDS_A_CHUNK / max(seconds, 1e-6), CHUNK_PAIRS / max(pairs, 1), _MOST_GROWTH)
            is_slow = is_slow or seconds > 0.001
            start, size = end, max(min(int(size * growth), search.most_rows), 1)
