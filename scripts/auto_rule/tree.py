"""A set's clusters at every level of eps, as src/algo/eps/levels.rs makes them, and the index of each cut."""

from dataclasses import dataclass
from itertools import groupby

import numpy as np
from numpy.typing import NDArray
from sets import Labels, Points

import corescan

LEVELS_IN_E = 256


@dataclass
class Tree:
    """Branches are in the order of their starts, and steps in the order of their branches."""

    rows: int
    dimension: float
    #: The parent, start, end, inherited rows and size of each branch.
    branches: NDArray[np.int64]
    #: The branch, level and rows of each step.
    steps: NDArray[np.int64]
    #: By level, the adjusted Rand index against the set's labels.
    index: NDArray[np.float64]
    #: By level, the number of clusters.
    clusters: NDArray[np.int64]


def _stored_arrays(points: Points, min_samples: int) -> list[NDArray[np.generic]]:
    """The arrays of a hierarchy, read from the format that src/algo/hierarchy/stored.rs describes."""
    stored = corescan.Hierarchy(points, min_samples, n_jobs=1)._state.tree.to_bytes()
    # The header is 8 bytes, then one each for the version, the absent alpha and min_samples.
    at, arrays = 11, []
    for kind in ("u4", "f8", "u4", "f8", "f8", "u4"):
        size, shift = 0, 0
        while shift == 0 or stored[at - 1] & 128:
            size, shift, at = size | (stored[at] & 127) << shift, shift + 7, at + 1
        arrays.append(np.frombuffer(stored[at : at + size], "<" + kind))
        at += size
    return arrays


def build(points: Points, labels: Labels, min_samples: int) -> Tree:
    order, cores, neighbours, distances, weights, ends = _stored_arrays(points, min_samples)
    rows, k = len(order), min_samples - 1
    neighbours, distances, own = neighbours.reshape(rows, k), distances.reshape(rows, k), np.arange(rows)
    growths = np.log(cores[distances[:, 0] > 0] / distances[distances[:, 0] > 0, 0])
    dimension = -np.log(1 - 0.5 ** (1 / (k - 1))) / np.median(growths[growths > 1e-9])
    reaches = np.maximum(distances, cores[neighbours])
    positive = weights[weights > 0]
    floor = positive[len(positive) // 100]
    levels = np.log(np.maximum(np.r_[weights, reaches.min(1)], floor) / floor)
    firsts, seconds = np.r_[ends[::2], own], np.r_[ends[1::2], neighbours[own, reaches.argmin(1)]]
    edges = np.c_[np.rint(levels * LEVELS_IN_E), firsts, seconds].astype(int)
    classes = np.unique(labels, return_inverse=True)[1][order]
    condensed = _condense(sorted(edges.tolist()), classes, min_samples)
    return Tree(rows, float(np.clip(dimension, 1, 64)), *condensed)


def _pairs(counts: NDArray[np.int64]) -> float:
    return float(counts @ (counts - 1)) / 2


def _condense(edges: list[list[int]], classes: Labels, least: int) -> tuple[NDArray[np.generic], ...]:
    rows = len(classes)
    parents, sizes, branch_of = list(range(rows)), [1] * rows, {}
    counts = np.eye(classes.max() + 1, dtype=np.int64)[classes]
    true_pairs, branches, steps = _pairs(counts.sum(0)), [], []
    index, clusters = np.zeros(edges[-1][0] + 1), np.zeros(edges[-1][0] + 1, int)

    def find(at: int) -> int:
        while parents[at] != at:
            parents[at] = parents[parents[at]]
            at = parents[at]
        return at

    for level, tie in groupby(edges, lambda edge: edge[0]):
        touched, joined = set(), {}
        for _, first, second in tie:
            first, second = find(first), find(second)
            parents[max(first, second)] = min(first, second)
            touched.update((first, second) if first != second else ())
        for part in touched:
            joined.setdefault(find(part), []).append(part)
        for root, parts in joined.items():
            children = [branch_of.pop(part) for part in parts if part in branch_of]
            sizes[root], counts[root] = sum(sizes[part] for part in parts), counts[parts].sum(0)
            if sizes[root] < least:
                continue
            inherited = sum(branches[child][4] for child in children)
            if len(children) != 1:
                for child in children:
                    branches[child][0], branches[child][2] = len(branches), level
                children = [len(branches)]
                branches.append([-1, level, level, inherited, 0])
            branch_of[root], branches[children[0]][4] = children[0], sizes[root]
            steps.append([children[0], level, sizes[root] - inherited])
        table = counts[list(branch_of)]
        table = np.vstack([table, np.bincount(classes) - table.sum(0)])
        found_pairs = _pairs(table.sum(1))
        expected = found_pairs * true_pairs / (rows * (rows - 1) / 2)
        index[level:] = (_pairs(table.ravel()) - expected) / max((found_pairs + true_pairs) / 2 - expected, 1)
        clusters[level:] = len(branch_of)
    return np.array(branches), np.array(sorted(steps)), index, clusters
