"""Searches for the constants with the best mean adjusted Rand index, by the cross-entropy method."""

from pathlib import Path

import numpy as np
import rule
import sets
import tree
from rule import Constants, Values

#: The two values that an automatic min_samples chooses between.
MIN_SAMPLES = (5, 20)
#: Where the search starts, and its first spread.
START = Constants(*np.array([3.2, 0.82, 0.35, 0.5, 11, 2, 0.52, 0.8, 8, 2.95, 2, 0.75, 1.13]))
SPREAD = Constants(*np.array([0.15, 0.015, 0.05, 0.1, 3, 0.7, 0.04, 0.15, 2, 0.3, 0.3, 0.1, 0.05]))
ROUNDS, TRIES, KEPT = 7, 32, 8
#: What each kind of set counts for. For unstructured sets, the value is the share that is not split.
WEIGHTS = {"generated": 1, "half 0": 1, "embeddings": 0.2, "unstructured": 1}


def _means(pairs: list[list[tree.Tree]], constants: Constants, is_unstructured: bool) -> Values:
    """The mean value at min_samples 5, and with both chosen."""
    values = []
    for pair in pairs:
        small, large = (rule.apply(built, constants) for built in pair)
        if is_unstructured:
            values.append([~small.is_clear, ~small.is_clear & ~large.is_clear])
        else:
            is_larger = large.merit * constants.larger_bonus > small.merit
            values.append([small.index, np.where(is_larger, large.index, small.index)])
    return np.mean(values, 0)


def fit(folder: Path) -> None:
    kinds = sets.generated(), sets.public_half(folder, 0), sets.generated_embeddings(), sets.unstructured()
    trees = {
        name: [[tree.build(points, labels, count) for count in MIN_SAMPLES] for _, points, labels in kind]
        for name, kind in zip(WEIGHTS, kinds, strict=True)
    }
    rng, centre, spread = np.random.default_rng(0), np.array(START), np.array(SPREAD)
    for _ in range(ROUNDS):
        tries = centre + spread * rng.normal(size=(TRIES, len(centre)))
        tries[0] = centre
        means = {name: _means(trees[name], Constants(*tries.T), name == "unstructured") for name in trees}
        print({name: mean[:, 0].round(3).tolist() for name, mean in means.items()}, flush=True)
        kept = tries[np.argsort(-sum(WEIGHTS[name] * means[name].sum(0) for name in means))[:KEPT]]
        centre, spread = kept.mean(0), 0.7 * spread + 0.3 * np.sqrt(((kept - centre) ** 2).mean(0))
    for name, value in zip(Constants._fields, centre, strict=True):
        print(f"{name.upper()} = {value:.3g}")
