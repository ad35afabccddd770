"""Runs each public call in forked children, under ever looser caps on memory. Arguments choose calls."""

import hashlib
import os
import pickle
import resource
import sys
from functools import partial
from pathlib import Path

import dask
import dask.array as da
import numpy as np
from scipy import sparse

import corescan
import corescan.dask
from corescan import DBSCAN, HDBSCAN, Hierarchy, NearestNeighbors

ROWS = 60_000
#: Each cap is this much above the one before.
GROWTH = float(os.environ.get("CORESCAN_CAP_GROWTH", "1.6"))
CPU = {"backend": "cpu"}


def points(rows=ROWS, columns=2):
    return np.random.default_rng(0).random((rows, columns))


def fit(X, *arguments, **options):
    return partial(DBSCAN(*arguments, **CPU, **options).fit_predict, X)


def fitted():
    return DBSCAN(0.006, **CPU).fit(points())


def search(columns=2):
    return NearestNeighbors(radius=0.006, **CPU).fit(points(ROWS * 2 // columns, columns))


def tree():
    return Hierarchy(points(), **CPU)


def wide():
    values, columns = points(3000, 3).ravel(), np.arange(9000) % 300 * 1000
    return sparse.csr_array((values, columns, np.arange(0, 9001, 3)), shape=(3000, 10**6))


def in_parts(X):
    with dask.config.set(scheduler="synchronous"):
        return corescan.dask.DBSCAN(0.006, part_size=40_000, **CPU).fit_predict(X).compute()


#: Each makes its input, and returns the call.
CALLS = {
    "fit": lambda: fit(points(), 0.006, min_cluster_size=10),
    "fit of integers": lambda: fit((points() * 1000).astype(int), 6),
    "fit on the Earth": lambda: fit(points(), 600, metric="great_circle"),
    "fit in 8-D": lambda: fit(points(20_000, 8), 0.2),
    "fit in 100-D": lambda: fit(points(4000, 100), 0.15, metric="cosine"),
    "fit with weights": lambda: partial(fit(points(), 0.006), sample_weight=points()[:, 0]),
    "fit in groups of 3": lambda: partial(fit(points(), 0.5, min_samples=2), groups=np.arange(ROWS) // 3),
    "fit with automatic eps": lambda: fit(np.vstack([points(15_000), points(15_000) + 2]), "auto"),
    "fit of a graph": lambda: fit(search().radius_neighbors_graph(mode="distance"), metric="precomputed"),
    "fit of sparse points": lambda: fit(wide(), 0.2),
    "fit with no kernel": lambda: fit(points(10_000), 0.02, metric="minkowski", p=3),
    "predict": lambda: partial(fitted().predict, points()),
    "summarize": lambda: partial(DBSCAN(1e-9, min_samples=1, **CPU).fit(points()).summarize, points()),
    "k_distances": lambda: partial(corescan.k_distances, points(), **CPU),
    "find_eps": lambda: partial(corescan.find_eps, points(), rule="empirical", **CPU),
    "neighbor_counts": lambda: partial(corescan.neighbor_counts, points(), [0.002, 0.006], **CPU),
    "dbcv": lambda: partial(corescan.dbcv, points(300, 2000), np.arange(300) % 3, **CPU),
    "HDBSCAN": lambda: partial(HDBSCAN(store_centers="both", **CPU).fit_predict, points(30_000)),
    "HDBSCAN of many neighbours": lambda: partial(HDBSCAN(300, **CPU).fit_predict, points(3000)),
    "dbscan_clustering": lambda: partial(HDBSCAN(**CPU).fit(points()).dbscan_clustering, 0.006),
    "Hierarchy": lambda: lambda: Hierarchy(points(30_000), **CPU).weights,
    "Hierarchy.labels": lambda: partial(tree().labels, 0.006),
    "Hierarchy.sweep": lambda: partial(tree().sweep, 3),
    "pickling": lambda: partial(pickle.dumps, tree()),
    "unpickling": lambda: partial(lambda stored: pickle.loads(stored).weights, pickle.dumps(tree())),
    "kneighbors": lambda: partial(search().kneighbors, points()),
    "kneighbors in 100-D": lambda: search(100).kneighbors_graph,
    "radius_neighbors": lambda: (
        lambda: np.concatenate(search().radius_neighbors(points(), sort_results=True)[1])
    ),
    "Dask": lambda: partial(in_parts, da.from_array(points(), (20_000, 2))),
    "radius_neighbors_graph": lambda: search().radius_neighbors_graph,
}


def digest(result):
    parts = (
        (result.indices,) if sparse.issparse(result) else result if isinstance(result, tuple) else (result,)
    )
    return [hashlib.sha256(np.ascontiguousarray(part)).digest() for part in parts]


def in_child(work):
    """What `work` returns, or the child's exit status if it returns nothing."""
    reading, writing = os.pipe()
    if (child := os.fork()) == 0:
        try:
            os.write(writing, pickle.dumps(work()))
        finally:
            os._exit(0)
    os.close(writing)
    with os.fdopen(reading, "rb") as pipe:
        answer, status = pipe.read(), os.waitpid(child, 0)[1]
    return pickle.loads(answer) if answer else f"status {os.waitstatus_to_exitcode(status)}"


def attempt(call, spare_bytes):
    # The threads are started first. Without room for their stacks, no call can do anything.
    DBSCAN(0.006, **CPU).fit(points(20_000))
    used = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    limits = resource.getrlimit(resource.RLIMIT_AS)
    resource.setrlimit(resource.RLIMIT_AS, (used + int(spare_bytes), limits[1]))
    try:
        result = call()
    except BaseException as error:
        resource.setrlimit(resource.RLIMIT_AS, limits)
        return "MemoryError" if isinstance(error, MemoryError) else repr(error).replace(": ", " ")
    resource.setrlimit(resource.RLIMIT_AS, limits)
    return digest(result)


def outcome(make):
    call, spare_bytes, has_failed = make(), 2**17, False
    expected = in_child(lambda: digest(call()))
    while (found := in_child(partial(attempt, call, spare_bytes))) == "MemoryError" and spare_bytes < 2**31:
        spare_bytes, has_failed = spare_bytes * GROWTH, True
    if isinstance(found, str) or found != expected:
        return (
            f"{found if isinstance(found, str) else 'another result'} with {spare_bytes:.0f} bytes to spare"
        )
    return "MemoryError, then the result" if has_failed else "never short of memory"


if __name__ == "__main__":
    for name in sys.argv[1:] or CALLS:
        print(f"{name}: {outcome(CALLS[name])}", flush=True)
