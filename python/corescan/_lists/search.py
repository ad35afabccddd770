"""What every search answers, and the two searches that suit any kind of input."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._arrays import Doubles, Flags, RowNumbers

#: The most pairs in one chunk, unless a single row has more.
CHUNK_PAIRS = 1 << 21
#: Stands for the distances of pairs when they were not asked for.
UNMEASURED = np.empty(0)


class Pairs(NamedTuple):
    """Neighbouring pairs, sorted by `row`, which is an index into the rows that were asked about."""

    row: RowNumbers
    target: RowNumbers
    distance: Doubles

    def where(self, keep: Flags) -> "Pairs":
        """The pairs that `keep` marks."""
        return Pairs(
            self.row[keep], self.target[keep], self.distance[keep] if len(self.distance) else UNMEASURED
        )


class Search(ABC):
    """Finds the targets near each query row."""

    #: Whether several threads may search at once.
    is_thread_safe = True
    #: The most rows to ask for at once.
    most_rows: int

    @abstractmethod
    def within(self, rows: RowNumbers, radii: Doubles, with_distances: bool) -> Pairs:
        """The targets within each row's radius; their distances may be left out unless asked for."""

    def radii_holding(self, rows: RowNumbers, count: int) -> Doubles:
        """For each row, a radius that holds at least `count` targets, or all of them."""
        return np.full(len(rows), np.inf)

    def lower_bounds(self, rows: RowNumbers) -> Pairs:
        """All targets, each with its distance or, where that is much cheaper, a close lower bound."""
        return self.within(rows, np.full(len(rows), np.inf), True)


def rows_a_chunk(pairs_a_row: int) -> int:
    """How many rows fit in a chunk."""
    return max(CHUNK_PAIRS // max(pairs_a_row, 1), 1)


def all_pairs(block: NDArray[Any]) -> Pairs:
    """Every cell of a block of distances."""
    rows, targets = (np.arange(size, dtype=np.uint32) for size in block.shape)
    return Pairs(rows.repeat(len(targets)), np.tile(targets, len(rows)), block.ravel())


def true_cells(mask: Flags) -> tuple[RowNumbers, RowNumbers]:
    """The rows and columns that `np.nonzero` gives, several times faster."""
    flat = np.flatnonzero(mask)
    row = flat // mask.shape[1]
    return row, flat - row * mask.shape[1]


def kth_least(block: NDArray[Any], count: int) -> Doubles:
    """Each row's `count`-th least value, with NaN as infinity."""
    least: Doubles = np.partition(block, count - 1, axis=1)[:, count - 1].astype(np.float64)
    return np.where(np.isnan(least), np.inf, least)


class BlockSearch(Search):
    """Computes or reads whole rows of the distance matrix, and compares them with the radius."""

    def __init__(
        self, block: Callable[[RowNumbers], NDArray[Any]], targets: int, is_thread_safe: bool = True
    ) -> None:
        self.block, self.is_thread_safe = block, is_thread_safe
        self.most_rows = rows_a_chunk(targets)

    def within(self, rows: RowNumbers, radii: Doubles, with_distances: bool) -> Pairs:
        block = self.block(rows)
        row, target = true_cells(block <= radii[:, None])
        return Pairs(row, target, block[row, target].astype(np.float64) if with_distances else UNMEASURED)

    def radii_holding(self, rows: RowNumbers, count: int) -> Doubles:
        return kth_least(self.block(rows), count)

    def lower_bounds(self, rows: RowNumbers) -> Pairs:
        # The library refuses NaN, so it becomes infinity: neither is ever a neighbour's distance.
        return all_pairs(np.fmin(self.block(rows), np.inf, dtype=np.float64))


class GroupedSearch(Search):
    """Another search, less the pairs whose rows are in different groups."""

    def __init__(self, search: Search, query_groups: RowNumbers, target_groups: RowNumbers) -> None:
        self.search, self.query_groups, self.target_groups = search, query_groups, target_groups
        self.is_thread_safe, self.most_rows = search.is_thread_safe, search.most_rows

    def within(self, rows: RowNumbers, radii: Doubles, with_distances: bool) -> Pairs:
        pairs = self.search.within(rows, radii, with_distances)
        return pairs.where(self.query_groups[rows[pairs.row]] == self.target_groups[pairs.target])


class WithoutOwnRows(Search):
    """A search of some points among themselves, in which no row finds itself."""

    def __init__(self, search: Search) -> None:
        self.search, self.is_thread_safe, self.most_rows = search, search.is_thread_safe, search.most_rows

    def within(self, rows: RowNumbers, radii: Doubles, with_distances: bool) -> Pairs:
        pairs = self.search.within(rows, radii, with_distances)
        return pairs.where(rows[pairs.row] != pairs.target)

    def radii_holding(self, rows: RowNumbers, count: int) -> Doubles:
        return self.search.radii_holding(rows, count + 1)
