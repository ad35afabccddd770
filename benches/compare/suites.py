"""What is timed, and who takes part."""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path

import numpy as np
import points

PEERS = ["dbscan-torch", "dbscan", "scikit-learn-intelex", "scikit-learn"]
SEARCH_PEERS = ["cKDTree", "pynanoflann", "faiss"]


@dataclass(frozen=True)
class Case:
    name: str
    load: Callable[[], np.ndarray]
    # A function of the points, where it must be estimated from them.
    eps: float | Callable[[np.ndarray], float]
    min_samples: int
    metric: str = "euclidean"
    weighted: bool = False


@dataclass(frozen=True)
class Suite:
    cases: Callable[[Path | None], Iterator[Case]]
    ours: list[str]
    peers: list[str]
    # A peer is stopped at this multiple of our time, where only a lower bound on the ratio matters.
    enough: float | None = None
    # Each contender repeats its call for this many seconds, since the first few fault in fresh pages.
    window: float = 0.5


def workloads(folder: Path | None) -> Iterator[Case]:
    if folder is None:
        for rows, dims in [(2_000, 2), (2_000_000, 2), (1_000_000, 3), (200_000, 8), (20_000, 256)]:
            load = partial(points.clustered, rows, dims)
            yield Case(f"clustered {rows}x{dims}", load, partial(points.eps_for, neighbours=15), 10)
        return
    for name, settings in json.loads((folder / "workloads.json").read_text()).items():
        yield Case(name, partial(np.load, folder / f"{name}.npy"), **settings)


def for_trees(folder: Path | None) -> Iterator[Case]:
    """The peers' trees are made for few dimensions."""
    return (case for case in workloads(folder) if case.load().shape[1] <= 20)


def variants_of(case: Case) -> Iterator[Case]:
    load = cache(case.load)
    eps = case.eps(load()) if callable(case.eps) else case.eps

    def manhattan_eps(rows: np.ndarray) -> float:
        neighbours = np.median((points.sampled_distances(rows, case.metric) <= eps).sum(axis=1))
        return points.eps_for(rows, min(max(int(neighbours), 2), len(rows) - 1), "cityblock")

    def varied(name: str, **changes: object) -> Case:
        return replace(case, **{"name": f"{case.name}: {name}", "load": load, "eps": eps, **changes})

    yield varied("eps / 4", eps=eps / 4)
    yield varied("eps * 4", eps=eps * 4)
    yield varied("min_samples 2", min_samples=2)
    yield varied("min_samples 200", min_samples=200)
    yield varied("sorted", load=lambda: load()[np.lexsort(load().T[2::-1])])
    yield varied("other float", load=lambda: load().astype("f4" if load().dtype == "f8" else "f8"))
    if case.metric != "haversine":
        yield varied("manhattan", metric="manhattan", eps=manhattan_eps)
    yield varied("weights", weighted=True)


def variants(folder: Path | None) -> Iterator[Case]:
    for case in workloads(folder):
        yield from variants_of(case)


def dimensions(_: Path | None) -> Iterator[Case]:
    for dims in [1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 64, 128, 768, 1536]:
        rows = 200_000 if dims <= 8 else 50_000 if dims <= 64 else 20_000
        for make in [points.clustered, points.uniform, points.low_rank]:
            name = f"{rows}x{dims}: {make.__name__.replace('_', ' ')}"
            yield Case(name, partial(make, rows, dims), partial(points.eps_for, neighbours=12), 8)


def hard(_: Path | None) -> Iterator[Case]:
    for dims, eps in [(2, 1.25), (3, 1.05), (8, 1.0)]:
        for name, make in {
            "uniform": points.uniform,
            "copies of 7 points": points.few_points,
            "one ball within eps": partial(points.ball, radius=eps * 0.499),
            "two balls just apart": partial(points.two_balls, gap=eps * 1.001),
            "outlier at 1e15": points.with_outlier,
        }.items():
            yield Case(f"{dims}-D: {name}", partial(make, 1_000_000, dims), eps, 5)


def scaling(_: Path | None) -> Iterator[Case]:
    for dims, eps, powers in [(2, 1.25, [5, 6, 7, 8]), (3, 1.05, [5, 6, 7])]:
        for power in powers:
            yield Case(f"uniform {10**power:,} x {dims}", partial(points.uniform, 10**power, dims), eps, 5)


SUITES = {
    "main": Suite(
        workloads, ["corescan", "corescan, 1 thread", "corescan, AVX2"], [*PEERS, "linfa"], window=2
    ),
    "variants": Suite(variants, ["corescan"], PEERS, enough=5),
    "dimensions": Suite(dimensions, ["corescan"], PEERS, enough=5),
    "hard": Suite(hard, ["corescan"], [], window=1),
    "scaling": Suite(scaling, ["corescan"], [], window=4),
    "nearest": Suite(workloads, ["corescan 4-dist"], ["quitefastmst", "cKDTree", "scikit-learn brute"], 10),
    "queries": Suite(workloads, ["corescan nearest"], [f"{name} nearest" for name in SEARCH_PEERS]),
    "radius": Suite(workloads, ["corescan radius"], [f"{name} radius" for name in SEARCH_PEERS]),
    "tree": Suite(for_trees, ["corescan tree"], ["quitefastmst tree"]),
    "hdbscan": Suite(for_trees, ["corescan HDBSCAN"], ["fast_hdbscan"], enough=30),
}
