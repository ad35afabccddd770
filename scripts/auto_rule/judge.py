"""Prints the mean adjusted Rand index of the installed corescan, on each kind of set."""

import warnings
from pathlib import Path

import numpy as np
import sets
from sets import Labels, Points
from sklearn.datasets import load_digits
from sklearn.metrics import adjusted_rand_score

import corescan


def _index(points: Points, labels: Labels, eps: float | str, min_samples: int | str = 5) -> float:
    return adjusted_rand_score(labels, corescan.DBSCAN(eps, min_samples=min_samples).fit_predict(points))


def _eps_with_most_clusters(points: Points) -> float:
    """The rule of Nir, Tenenbaum and Shamir. There are as many clusters as core points less edges."""
    tree = corescan.Hierarchy(points, 5)
    cores = np.sort(tree.core_distances[tree.core_distances > 0])
    counts = np.searchsorted(cores, cores, "right") - np.searchsorted(tree.weights, cores, "right")
    return float(cores[counts.argmax()])


def _tuned_on_a_tenth(points: Points, labels: Labels) -> float:
    """The index on all rows."""
    known = np.where(np.random.default_rng(0).permutation(len(labels)) % 10 == 0, labels, np.nan)
    eps, min_samples, _ = corescan.tune(points, known)
    return _index(points, labels, eps, min_samples)


def judge(folder: Path) -> None:
    warnings.simplefilter("ignore")
    digits = load_digits()
    kinds = {
        "half 0, fitted": sets.public_half(folder, 0),
        "half 1, held out": sets.public_half(folder, 1),
        "shapes": sets.shapes(folder),
        "generated": sets.generated(),
        "generated embeddings": sets.generated_embeddings(),
        "digits": [("digits", digits.data, digits.target)],
    }
    columns = {
        "empirical": lambda points, labels: _index(points, labels, "empirical"),
        "most clusters": lambda points, labels: _index(points, labels, _eps_with_most_clusters(points)),
        "auto at 5": lambda points, labels: _index(points, labels, "auto"),
        "best at 5": lambda points, labels: corescan.tune(points, labels, min_samples=5).score,
        "auto, both": lambda points, labels: _index(points, labels, "auto", "auto"),
        "tune, a tenth": _tuned_on_a_tenth,
        "tune, all": lambda points, labels: corescan.tune(points, labels).score,
    }
    print("sets", *columns, sep=" | ")
    for name, kind in kinds.items():
        indices = [[column(points, labels) for column in columns.values()] for _, points, labels in kind]
        print(
            f"{len(indices)} {name}", *(f"{mean:.3f}" for mean in np.mean(indices, 0)), sep=" | ", flush=True
        )
