"""How each library is called. Each gets the input that suits it best, converted before the timing."""

import importlib
import os
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

EARTH_RADIUS = 6_371_008.8
NEAREST = 8
CORES = len(os.sched_getaffinity(0))


@dataclass(frozen=True)
class Problem:
    points: np.ndarray
    eps: float
    min_samples: int
    metric: str
    weights: np.ndarray | None
    scratch: Path

    def flattened(self) -> tuple[np.ndarray, float, str]:
        """The same neighbours under a plain metric: cosine on unit vectors, haversine on chords."""
        if self.metric == "cosine":
            lengths = np.linalg.norm(self.points, axis=1, keepdims=True)
            return self.points / lengths, (2 * self.eps) ** 0.5, "euclidean"
        if self.metric == "haversine":
            latitude, longitude = np.radians(self.points.astype("f8")).T
            across = np.cos(latitude)
            vectors = np.stack([across * np.cos(longitude), across * np.sin(longitude), np.sin(latitude)], 1)
            return vectors, 2 * np.sin(self.eps / EARTH_RADIUS / 2), "euclidean"
        return self.points, self.eps, self.metric

    @property
    def our_metric(self) -> str:
        return "great_circle" if self.metric == "haversine" else self.metric


@dataclass(frozen=True)
class Timed:
    """The answer of a contender that runs as a program, and times itself."""

    answer: np.ndarray
    seconds: float
    megabytes: float


# The call to time, or None where the library cannot take the problem.
Call = Callable[[], Any] | None


def corescan(module: ModuleType, problem: Problem, threads: int | None = None) -> Call:
    settings = {"min_samples": problem.min_samples, "metric": problem.our_metric, "n_jobs": threads}
    estimator = partial(module.DBSCAN, problem.eps, backend="cpu", **settings)
    return lambda: estimator().fit(problem.points, sample_weight=problem.weights).labels_


def dbscan_torch(module: ModuleType, problem: Problem) -> Call:
    points, eps, metric = problem.flattened()
    if metric != "euclidean" or points.shape[1] != 2 or problem.weights is not None:
        return None
    tensor = module.torch.from_numpy(points.astype("f4"))
    return lambda: module.dbscan2d(tensor, eps, problem.min_samples).numpy()


def dbscan(module: ModuleType, problem: Problem) -> Call:
    points, eps, metric = problem.flattened()
    if metric != "euclidean" or not 2 <= points.shape[1] <= 20 or problem.weights is not None:
        return None
    points = points.astype("f8")
    return lambda: module.DBSCAN(points, eps, problem.min_samples)[0]


def scikit_learn(module: ModuleType, problem: Problem) -> Call:
    points, eps, metric = problem.flattened()
    estimator = partial(module.DBSCAN, eps, min_samples=problem.min_samples, metric=metric, n_jobs=-1)
    return lambda: estimator().fit(points, sample_weight=problem.weights).labels_


def linfa(_: ModuleType, problem: Problem) -> Call:
    points, eps, metric = problem.flattened()
    if metric != "euclidean" or problem.weights is not None:
        return None
    path, labels = problem.scratch / "linfa.npy", problem.scratch / "linfa-labels.npy"
    np.save(path, points.astype("f8"))
    command = [Path(sys.prefix, "bin", "linfa-dbscan"), path, str(eps), str(problem.min_samples), labels]

    def call() -> Timed:
        seconds, kilobytes = subprocess.run(command, check=True, capture_output=True).stdout.split()
        return Timed(np.load(labels), float(seconds), float(kilobytes) / 1024)

    return call


def corescan_k_dist(module: ModuleType, problem: Problem) -> Call:
    return lambda: module.k_distances(problem.points, 4, metric=problem.our_metric, backend="cpu")


def quitefastmst(module: ModuleType, problem: Problem) -> Call:
    points = problem.flattened()[0]
    return (lambda: module.knn_euclid(points, 4)[0][:, -1]) if points.shape[1] <= 20 else None


def ckdtree(module: ModuleType, problem: Problem) -> Call:
    points = problem.flattened()[0].astype("f8")
    if points.shape[1] > 20:
        return None
    return lambda: module.cKDTree(points).query(points, [5], workers=CORES)[0][:, 0]


def brute_search(module: ModuleType, problem: Problem) -> Call:
    points = problem.flattened()[0]
    search = partial(module.NearestNeighbors, n_neighbors=4, algorithm="brute", n_jobs=-1)
    return (lambda: search().fit(points).kneighbors()[0][:, -1]) if points.shape[1] > 20 else None


def corescan_tree(module: ModuleType, problem: Problem) -> Call:
    return lambda: module.Hierarchy(problem.points, 10, metric=problem.our_metric, backend="cpu").weights[-1:]


def quitefastmst_tree(module: ModuleType, problem: Problem) -> Call:
    points = problem.flattened()[0]
    return lambda: module.mst_euclid(points, 9)[0][-1:]


def corescan_hdbscan(module: ModuleType, problem: Problem) -> Call:
    return lambda: module.HDBSCAN(10, metric=problem.our_metric, backend="cpu").fit(problem.points).labels_


def fast_hdbscan(module: ModuleType, problem: Problem) -> Call:
    points = problem.flattened()[0]
    return lambda: module.HDBSCAN(min_cluster_size=10).fit(points).labels_


def split(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows to index, and every third row as a query."""
    is_query = np.arange(len(points)) % 3 == 0
    return points[~is_query], points[is_query]


def corescan_search(module: ModuleType, problem: Problem, by_radius: bool = False) -> Call:
    rows, queries = split(problem.points)
    search = partial(module.NearestNeighbors, metric=problem.our_metric, backend="cpu")
    if by_radius:
        return lambda: search().fit(rows).radius_neighbors_graph(queries, problem.eps).indptr
    return lambda: search().fit(rows).kneighbors(queries, NEAREST)[1]


def ckdtree_search(module: ModuleType, problem: Problem, by_radius: bool = False) -> Call:
    points, radius, _ = problem.flattened()
    rows, queries = split(points.astype("f8"))
    if points.shape[1] > 20:
        return None
    # These two settings about halve the time that it takes to build.
    tree = partial(module.cKDTree, rows, balanced_tree=False, compact_nodes=False)
    if by_radius:
        return lambda: len(tree().query_ball_point(queries, radius, workers=CORES))
    return lambda: tree().query(queries, NEAREST, workers=CORES)[1]


def nanoflann_search(module: ModuleType, problem: Problem, by_radius: bool = False) -> Call:
    points, radius, _ = problem.flattened()
    rows, queries = split(points)

    def call() -> Any:
        tree = module.KDTree(n_neighbors=NEAREST, radius=radius)
        tree.fit(rows)
        if by_radius:
            return len(tree.radius_neighbors(queries, return_distance=False, n_jobs=CORES))
        return tree.kneighbors(queries, n_jobs=CORES)[1]

    return call if points.shape[1] <= 20 else None


def faiss_search(module: ModuleType, problem: Problem, by_radius: bool = False) -> Call:
    points, radius, _ = problem.flattened()
    rows, queries = split(points.astype("f4"))

    def call() -> Any:
        index = module.IndexFlatL2(rows.shape[1])
        index.add(rows)
        return index.range_search(queries, radius**2)[0] if by_radius else index.search(queries, NEAREST)[1]

    return call if points.shape[1] > 20 else None


SEARCHES = {
    "corescan": ("corescan", corescan_search),
    "cKDTree": ("scipy.spatial", ckdtree_search),
    "pynanoflann": ("pynanoflann", nanoflann_search),
    "faiss": ("faiss", faiss_search),
}

CONTENDERS: dict[str, tuple[str, Callable[[ModuleType, Problem], Call]]] = {
    "corescan": ("corescan", corescan),
    "corescan, 1 thread": ("corescan", partial(corescan, threads=1)),
    "corescan, AVX2": ("corescan", corescan),
    "dbscan-torch": ("dbscan_torch", dbscan_torch),
    "dbscan": ("dbscan", dbscan),
    "scikit-learn-intelex": ("sklearnex.cluster", scikit_learn),
    "scikit-learn": ("sklearn.cluster", scikit_learn),
    "linfa": ("numpy", linfa),
    "corescan 4-dist": ("corescan", corescan_k_dist),
    "quitefastmst": ("quitefastmst", quitefastmst),
    "cKDTree": ("scipy.spatial", ckdtree),
    "scikit-learn brute": ("sklearn.neighbors", brute_search),
    "corescan tree": ("corescan", corescan_tree),
    "quitefastmst tree": ("quitefastmst", quitefastmst_tree),
    "corescan HDBSCAN": ("corescan", corescan_hdbscan),
    "fast_hdbscan": ("fast_hdbscan", fast_hdbscan),
    **{f"{name} nearest": search for name, search in SEARCHES.items()},
    **{
        f"{name} radius": (module, partial(call, by_radius=True)) for name, (module, call) in SEARCHES.items()
    },
}


def load(name: str) -> Callable[[Problem], Call]:
    if name == "corescan, AVX2":
        os.environ["CORESCAN_SIMD"] = "avx2"
    if name == "fast_hdbscan":
        # It computes as it is imported, and Numba's OpenMP threads would not survive the fork.
        os.environ["NUMBA_THREADING_LAYER"] = "forksafe"
    module, prepare = CONTENDERS[name]
    return partial(prepare, importlib.import_module(module))
