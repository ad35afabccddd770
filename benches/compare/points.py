"""Seeded point sets."""

import numpy as np
from scipy.spatial.distance import cdist


def uniform(rows: int, dims: int) -> np.ndarray:
    """One point per unit of volume."""
    return np.random.default_rng(1).random((rows, dims), dtype="f4") * np.float32(rows ** (1 / dims))


def clustered(rows: int, dims: int) -> np.ndarray:
    """Forty Gaussian clusters of uneven size and width; one row in twenty is noise."""
    rng = np.random.default_rng(2)
    side = 8 * 40 ** (1 / dims)
    cluster = rng.choice(40, size=rows, p=rng.dirichlet(np.full(40, 3)))
    points = rng.standard_normal((rows, dims), dtype="f4") * rng.uniform(0.6, 1.4, 40)[cluster, None]
    points += rng.uniform(0, side, (40, dims))[cluster]
    points[::20] = rng.uniform(0, side, points[::20].shape)
    return points.astype("f4")


def low_rank(rows: int, dims: int) -> np.ndarray:
    """Clusters in at most five dimensions, turned into `dims` and slightly blurred."""
    rng = np.random.default_rng(3)
    rank = min(5, (dims + 1) // 2)
    axes = np.linalg.qr(rng.standard_normal((dims, rank)))[0].T
    blur = rng.standard_normal((rows, dims), dtype="f4") * (0.02 / dims**0.5)
    return (clustered(rows, rank) @ axes + blur).astype("f4")


def ball(rows: int, dims: int, radius: float) -> np.ndarray:
    rng = np.random.default_rng(4)
    points = rng.standard_normal((rows, dims))
    lengths = radius * rng.random(rows) ** (1 / dims)
    return (points * (lengths / np.linalg.norm(points, axis=1))[:, None]).astype("f4")


def two_balls(rows: int, dims: int, gap: float) -> np.ndarray:
    """Dense balls that face each other along a diagonal, where boxes prune worst."""
    points = ball(rows, dims, gap / 2)
    points[::2] += 2 * gap / dims**0.5
    return points


def few_points(rows: int, dims: int) -> np.ndarray:
    return uniform(7, dims)[np.random.default_rng(5).integers(7, size=rows)]


def with_outlier(rows: int, dims: int) -> np.ndarray:
    points = uniform(rows, dims)
    points[rows // 2] = 1e15
    return points


def sampled_distances(points: np.ndarray, metric: str) -> np.ndarray:
    """From 51 rows to all rows."""
    picked = points[np.random.default_rng(6).integers(len(points), size=51)]
    return np.array([cdist(row[None], points, metric)[0].astype("f4") for row in picked])


def eps_for(points: np.ndarray, neighbours: int, metric: str = "euclidean") -> float:
    """The eps that gives the median row this many neighbours."""
    ranked = np.partition(sampled_distances(points, metric), neighbours, axis=1)
    return float(np.median(ranked[:, neighbours]))
