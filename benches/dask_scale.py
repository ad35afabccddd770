"""Clusters 3-D points from a folder of Parquet files, on two Dask workers of 1.5 GB each.

    python3 benches/dask_scale.py [--millions 100] [--single]

It needs Linux, and `corescan[dask]` installed.
"""

import argparse
import json
import re
import tempfile
import time
from pathlib import Path

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
from distributed import Client, LocalCluster

import corescan
import corescan.dask

EPS, MIN_SAMPLES, FILE_ROWS = 0.7, 5, 2_000_000


def write_points(folder: Path, rows: int) -> None:
    """One point per unit of volume: half in clumps of about 500, and half spread evenly.

    Every file covers all of space, which is the worst case for the shuffle.
    """
    rng, side = np.random.default_rng(1), rows ** (1 / 3)
    centres = rng.random((rows // 1000, 3), dtype="f4") * side
    for index, first in enumerate(range(0, rows, FILE_ROWS)):
        points = rng.random((min(FILE_ROWS, rows - first), 3), dtype="f4") * side
        points[::2] = rng.choice(centres, len(points[::2])) + rng.standard_normal(points[::2].shape, "f4")
        pd.DataFrame(points, columns=list("xyz")).to_parquet(folder / f"{index:05}.parquet")


def peak_megabytes() -> int:
    return int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) // 1000


def checksum(labels: np.ndarray) -> int:
    """Depends on each label and on its place in its file."""
    return int((labels * (np.arange(len(labels)) % FILE_ROWS % 1009 + 1)).sum())


def on_dask(folder: Path) -> dict[str, float]:
    started, model = time.perf_counter(), corescan.dask.DBSCAN(EPS, MIN_SAMPLES, backend="cpu")
    labels = model.fit_predict(dd.read_parquet(folder))
    sums = labels.map_blocks(lambda block: np.array([checksum(block)]), chunks=(1,), dtype=np.int64)
    sums, clusters, sizes, links = dask.compute(sums, model.n_clusters_, model.part_sizes_, model.n_links_)
    return {
        "seconds": round(time.perf_counter() - started, 2),
        "checksum": int(sums.sum()),
        "clusters": int(clusters),
        "parts": len(sizes),
        "largest_part": int(sizes.max()),
        "halo_share": round(float(sizes.sum()) / len(labels) - 1, 4),
        "links": int(links),
    }


def on_one_machine(folder: Path) -> dict[str, float]:
    started = time.perf_counter()
    table = pd.read_parquet(folder)
    read = time.perf_counter()
    labels = corescan.DBSCAN(EPS, min_samples=MIN_SAMPLES, backend="cpu").fit_predict(table)
    ended = time.perf_counter()
    return {
        "seconds": round(ended - started, 2),
        "reading_seconds": round(read - started, 2),
        "checksum": checksum(labels),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--millions", type=int, default=100, help="of points [default: 100]")
    parser.add_argument("--single", action="store_true", help="also run on one machine, and compare")
    parser.add_argument("--repeats", type=int, default=1, help="the fastest counts [default: 1]")
    options = parser.parse_args()
    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}
    with tempfile.TemporaryDirectory() as name:

        def fastest(run):
            return min((run(Path(name)) for _ in range(options.repeats)), key=lambda found: found["seconds"])

        write_points(Path(name), options.millions * 10**6)
        with LocalCluster(n_workers=2, memory_limit="1.5GB", **local) as cluster, Client(cluster) as client:
            workers = set(client.nthreads())
            result = {"dask": fastest(on_dask), "workers_lost": len(workers - set(client.nthreads()))}
            result["worker_peak_megabytes"] = list(client.run(peak_megabytes).values())
            result["client_peak_megabytes"] = peak_megabytes()
        if options.single:
            result["single"] = fastest(on_one_machine)
    print(json.dumps(result, indent=2))
    if options.single and result["single"]["checksum"] != result["dask"]["checksum"]:
        raise SystemExit("the labels differ")


if __name__ == "__main__":
    main()
