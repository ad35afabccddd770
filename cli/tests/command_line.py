"""Runs the binary that `cargo test` or `cargo build` made, or the one that CORESCAN names."""

import json
import os
import shlex
import subprocess
from pathlib import Path
from typing import Any

import numpy as np

ROOT = Path(__file__).resolve().parents[2]
BINARY = ROOT / os.environ.get(
    "CORESCAN", Path(os.environ.get("CARGO_TARGET_DIR", "target"), "debug/corescan")
)
SETTINGS = "--eps 1.25 --min-samples 3"


def run(arguments: str, megabytes: int | None = None) -> subprocess.CompletedProcess[str]:
    """`megabytes` caps the memory, and then the processor time is capped too."""
    caps = f"ulimit -d {megabytes << 10}; ulimit -t 20; RAYON_NUM_THREADS=2 " if megabytes else ""
    command = ["sh", "-c", f'{caps}exec "$0" "$@"', BINARY, *shlex.split(arguments)]
    return subprocess.run(command, capture_output=True, errors="replace", check=False)


def cluster(arguments: str) -> None:
    done = run(f"cluster {SETTINGS} {arguments}")
    assert done.returncode == 0, done.stderr


def labels(arguments: str) -> list[int]:
    cluster(f"{arguments} -o labels.npy")
    found = np.load("labels.npy")
    assert found.dtype == np.int64
    return found.tolist()


def report(arguments: str) -> dict[str, Any]:
    """The JSON summary of a whole command line."""
    done = run(f"{arguments} --json")
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def refusal(arguments: str, megabytes: int | None = None) -> str:
    done = run(f"cluster {SETTINGS} {arguments}", megabytes)
    assert done.returncode == 1, done.stderr
    return done.stderr
