"""The rule of src/algo/eps/worth.rs and agreement.rs, for many sets of constants at once.

The last axis of each array runs over those sets.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from tree import LEVELS_IN_E, Tree

Values = NDArray[np.float64]
DOMINANCE = 6
TOLERANCE = 0.005


class Constants(NamedTuple):
    """The Rust constants of the same names."""

    chance_scale: Values
    chance_decline: Values
    line_decline: Values
    discount: Values
    carry: Values
    line_carry: Values
    stake_power: Values
    line_stake_power: Values
    sharpness: Values
    noise_growth: Values
    noise_slope: Values
    place_in_range: Values
    larger_bonus: Values


class Outcome(NamedTuple):
    index: Values
    is_clear: NDArray[np.bool_]
    merit: Values


def _sum_by(keys: NDArray[np.int64], values: Values, count: int) -> Values:
    order = np.argsort(keys, kind="stable")
    present, starts = np.unique(keys[order], return_index=True)
    sums = np.zeros((count, *values.shape[1:]))
    sums[present] = np.add.reduceat(values[order], starts)
    return sums


def _before(branch: NDArray[np.int64], values: Values) -> Values:
    """For each step, the sum over the earlier steps of its branch."""
    sums = np.cumsum(values, 0) - values
    return sums - sums[np.searchsorted(branch, branch)]


def _totals(tree: Tree, own: Values, shares: Values | None = None) -> Values:
    """Each branch's own value, plus a share of its children's totals."""
    totals = own.copy()
    for child, parent in enumerate(tree.branches[:-1, 0].tolist()):
        totals[parent] += totals[child] if shares is None else totals[child] * shares[child]
    return totals


def _chances_of_being_whole(tree: Tree, constants: Constants) -> tuple[Values, NDArray[np.bool_], Values]:
    """By branch, the chance that it lies within one cluster. Also whether any is clear, and their worth."""
    (parent, start, end, inherited, size), (branch, level, rows) = tree.branches.T, tree.steps.T
    count, c = len(size), constants
    by_size = np.lexsort((-size, parent))
    rival = size[by_size[np.minimum(np.searchsorted(parent[by_size], parent) + 1, count - 1)]]
    stake = np.where(parent < 0, 1, np.minimum(size, rival))[:, None]
    thinness = max(2 - tree.dimension, 0)
    carry = np.abs(c.carry) ** (1 - thinness) * np.abs(c.line_carry) ** thinness
    own = inherited * (end - start) + np.bincount(branch, rows * (end[branch] - level), count)
    shares = np.minimum(size / np.maximum(inherited[parent], 1), 1)[:, None] ** carry
    life = _totals(tree, own[:, None] + 0 * c.carry, shares) / size[:, None] * tree.dimension / LEVELS_IN_E
    life[-1] = 0
    chance = c.chance_scale * np.log(tree.rows)
    beyond_chance = life - c.discount * chance * size[:, None] ** -c.chance_decline
    stake_power = c.stake_power + (c.line_stake_power - c.stake_power) * thinness
    worth = stake**stake_power * np.sqrt(np.maximum(beyond_chance, 0))
    is_clear = life > chance * stake ** -(c.chance_decline - c.line_decline * thinness**2)
    clear_below = _totals(tree, is_clear.astype(float)) - is_clear
    is_open = (clear_below > 0) | (size <= DOMINANCE * (tree.rows - size))[:, None]
    below = np.zeros_like(worth)
    for child, above in enumerate(parent[:-1].tolist()):
        below[above] += np.maximum(worth[child], below[child] * is_open[child])
    odds = (np.minimum(worth / np.maximum(below, 1e-9), 1e6)) ** np.clip(c.sharpness, 1, 30)
    split = is_open / (1 + odds)
    for child in range(count - 2, -1, -1):
        split[child] *= split[parent[child]]
    return 1 - split, clear_below[-1] > 0, below[-1]


def apply(tree: Tree, constants: Constants) -> Outcome:
    whole, is_clear, worth = _chances_of_being_whole(tree, constants)
    (parent, start, _, _, size), (branch, level, rows) = tree.branches.T, tree.steps.T
    count, levels, c = len(size), len(tree.index), constants

    def reached(values: Values) -> tuple[Values, Values, Values]:
        """Sums over a branch's rows: before each step, at its start and at its end."""
        own = _sum_by(branch, values, count)
        totals = _totals(tree, own)
        return (totals - own)[branch] + _before(branch, values), totals - own, totals

    def pairs_by_level(weights: Values, chances: Values) -> Values:
        before, at_start, at_end = reached(weights)
        in_steps = chances[branch] * weights * (before + weights / 2)
        apart = _sum_by(parent % count, at_end**2 * (parent >= 0)[:, None], count)
        in_starts = chances * (at_start**2 - apart) / 2
        return np.cumsum(_sum_by(level, in_steps, levels) + _sum_by(start, in_starts, levels), 0)

    mean_level = (reached(1.0 * rows * level)[0] + rows * level) / (reached(1.0 * rows)[0] + rows)

    def member_share(levels_late: Values) -> Values:
        growth = levels_late[:, None] * tree.dimension / LEVELS_IN_E
        excess = growth - c.noise_growth * np.sqrt(max(tree.dimension / 3, 1))
        return 1 / (1 + np.exp(np.minimum(c.noise_slope * excess, 50)))

    members = rows[:, None] * member_share(level - mean_level)
    outside = 1 - rows @ whole[branch] / tree.rows
    lost = np.maximum(outside, 1 - member_share(level - rows @ level / tree.rows))
    strays = _sum_by(level, rows[:, None] - members * (1 - lost * (1 - whole[branch])), levels)
    together = pairs_by_level(members, whole)
    true_pairs = together[-1] + strays.sum(0) ** 2 / 2
    noise = tree.rows - np.cumsum(np.bincount(level, rows, levels))[:, None]
    found_pairs = pairs_by_level(1.0 * rows[:, None], np.ones((count, 1))) + noise**2 / 2
    expected = found_pairs * true_pairs / (tree.rows**2 / 2)
    both = together + (strays.sum(0) - np.cumsum(strays, 0)) ** 2 / 2
    scores = (both - expected) / np.maximum((found_pairs + true_pairs) / 2 - expected, 1e-9)

    best, at = scores.argmax(0), np.arange(levels)[:, None]
    is_worse = scores < scores.max(0) - TOLERANCE
    low = np.where(is_worse & (at < best), at + 1, 0).max(0)
    high = np.where(is_worse & (at > best), at - 1, levels - 1).min(0)
    chosen = low + (np.clip(c.place_in_range, 0, 1) * (high - low)).astype(int)
    return Outcome(tree.index[chosen] * is_clear, is_clear, worth * scores.max(0) * is_clear)
