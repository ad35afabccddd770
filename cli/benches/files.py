"""Times the whole command beside what Polars needs just to read and write the same file.

Usage: python cli/benches/files.py target/release/corescan SCRATCH_FOLDER [CASE ...]
"""

import json
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

REPEATS = 5
PINGS = "--lat lat --lon lon --eps 50m"
Run = Callable[[], dict[str, float]]


def write_inputs(folder: Path) -> None:
    """Pings of 10,000 users, in random order, around 5 places each; and 10 million points in blobs."""
    rng, rows = np.random.default_rng(1), 5_000_000
    places = rng.uniform([47, 6], [55, 15], (50_000, 2))
    place = rng.permutation(rows) % len(places)
    position = (places[place] + rng.normal(0, 3e-4, (rows, 2))).round(6)
    pings = pl.DataFrame(
        {
            "id": np.arange(rows),
            "user": pl.select("u" + pl.lit(pl.Series(place % 10_000)).cast(pl.String)).to_series(),
            "time": 1_700_000_000 + np.arange(rows) * 3,
            "lat": position[:, 0],
            "lon": position[:, 1],
            "speed": rng.exponential(3, rows).round(2),
        }
    )
    pings.write_csv(folder / "pings.csv")
    pings.write_parquet(folder / "pings.parquet")
    pings.filter(pl.int_range(pl.len()).over("user") < 100).write_parquet(folder / "million.parquet")
    centres = rng.uniform(0, 100, (40, 2))
    np.save(folder / "blobs.npy", centres[rng.integers(40, size=10**7)] + rng.normal(size=(10**7, 2)))


def corescan(binary: Path, folder: Path, arguments: str) -> dict[str, float]:
    command = [str(binary), *arguments.split(), "--backend", "cpu", "--json"]
    started = time.perf_counter()
    report = subprocess.run(command, cwd=folder, stdout=subprocess.PIPE, check=True).stdout
    return {"whole": time.perf_counter() - started, "computing": json.loads(report)["compute_seconds"]}


def polars(folder: Path, source: str, target: str, is_streaming: bool) -> dict[str, float]:
    """In this process, so that Python's start and the import are not counted."""
    read, write = ("scan", "sink") if is_streaming else ("read", "write")
    started = time.perf_counter()
    frame = getattr(pl, f"{read}_{source}")(folder / f"pings.{source}")
    getattr(frame, f"{write}_{target}")(folder / f"out.{target}")
    return {"whole": time.perf_counter() - started}


def race(folder: Path, runs: dict[str, Run]) -> None:
    """Takes turns, and prints the median times after one round to warm up."""
    times: dict[str, list[dict[str, float]]] = {name: [] for name in runs}
    for _ in range(1 + REPEATS):
        for name, run in runs.items():
            for old in folder.glob("out.*"):
                old.unlink()
            times[name].append(run())
    for name, (_, *rounds) in times.items():
        medians = (f"{part} {statistics.median(r[part] for r in rounds):.3f} s" for part in rounds[0])
        print(f"  {name:18}{', '.join(medians)}")


def main() -> None:
    binary, folder = (Path(argument).resolve() for argument in sys.argv[1:3])
    folder.mkdir(exist_ok=True)
    if not (folder / "blobs.npy").exists():
        write_inputs(folder)
    ours = partial(partial, corescan, binary, folder)
    cases: dict[str, dict[str, Run]] = {
        f"{source}-{target}": {
            "corescan": ours(f"cluster pings.{source} {PINGS} -o out.{target}"),
            "Polars": partial(polars, folder, source, target, False),
            "Polars, streaming": partial(polars, folder, source, target, True),
        }
        for source in ("csv", "parquet")
        for target in ("csv", "parquet")
    }
    cases["groups"] = {
        "10,000 groups": ours(f"cluster million.parquet {PINGS} --group-by user -o out.npy"),
        "one set": ours(f"cluster million.parquet {PINGS} -o out.npy"),
    }
    blobs = "cluster blobs.npy --eps 0.05 --min-samples 10 -o out.npy"
    cases["plot"] = {"no plot": ours(blobs), "PNG": ours(f"{blobs} --plot plot.png")}
    cases["subcommands"] = {
        command.split()[0]: ours(f"{command} million.parquet --lat lat --lon lon")
        for command in ["cluster -o out.npy", "eps", "sweep", "hdbscan -o out.npy"]
    }
    for name in sys.argv[3:] or cases:
        print(name)
        race(folder, cases[name])


if __name__ == "__main__":
    main()
