"""A tiled PyTorch count pass, as a yardstick for the GPU back end on the same card.

    python3 benches/torch_baseline.py FOLDER [NAME ...]

FOLDER is what `corescan bench` takes. This times only DBSCAN's first step, counting each row's
neighbours over all pairs, from a host array to host counts. It expands |a − b|² into a matrix product
with no error bound, so pairs near eps may be misjudged.
"""

import argparse
import json
import math
import time
from pathlib import Path

import numpy as np
import torch

EARTH_RADIUS = 6_371_008.8
NORMS = {"manhattan": 1.0, "chebyshev": math.inf}
PRECISIONS = {"f32": "highest", "tf32": "high"}


def as_vectors(points: torch.Tensor, metric: str, eps: float) -> tuple[torch.Tensor, float]:
    """Returns centred f32 vectors, and the length between two that stands for eps."""
    if metric == "cosine":
        points, eps = torch.nn.functional.normalize(points), math.sqrt(2 * eps)
    elif metric == "haversine":
        latitude, longitude = points.deg2rad().T
        across = latitude.cos()
        points = torch.stack([across * longitude.cos(), across * longitude.sin(), latitude.sin()], dim=1)
        eps = 2 * math.sin(eps / EARTH_RADIUS / 2)
    elif metric != "euclidean" and metric not in NORMS:
        raise SystemExit(f"error: there is no baseline for the metric '{metric}'")
    return (points - points.mean(dim=0)).float(), eps


def count_neighbours(array: np.ndarray, metric: str, eps: float, device: str, tile: int) -> np.ndarray:
    """Counts over the upper triangle, one tile of `tile` × `tile` pairs at a time."""
    points, length = as_vectors(torch.from_numpy(array).to(device), metric, eps)
    squares = points.square().sum(dim=1)
    counts = torch.zeros(len(points), dtype=torch.int32, device=device)
    for top in range(0, len(points), tile):
        rows = slice(top, top + tile)
        for left in range(top, len(points), tile):
            columns = slice(left, left + tile)
            if metric in NORMS:
                near = torch.cdist(points[rows], points[columns], p=NORMS[metric]) <= length
            else:
                partial = torch.addmm(squares[columns], points[rows], points[columns].T, alpha=-2)
                near = partial <= (length**2 - squares[rows])[:, None]
            counts[rows] += near.sum(dim=1, dtype=torch.int32)
            if left > top:
                counts[columns] += near.sum(dim=0, dtype=torch.int32)
    return counts.cpu().numpy()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*", help="the workloads to run [default: all]")
    parser.add_argument("--device", default="cuda", help="cuda, mps or cpu [default: cuda]")
    parser.add_argument("--precision", choices=PRECISIONS, default="tf32", help="[default: tf32]")
    parser.add_argument("--tile", type=int, default=16_384, help="the side of a tile [default: 16384]")
    parser.add_argument("--repeats", type=int, default=3, help="warm calls; the fastest counts [default: 3]")
    args = parser.parse_args()
    if args.device == "cuda" and not torch.cuda.is_available():
        parser.error("PyTorch sees no CUDA device; name another with --device")
    if min(args.tile, args.repeats) < 1:
        parser.error("--tile and --repeats must be at least 1")
    torch.set_float32_matmul_precision(PRECISIONS[args.precision])
    workloads = json.loads((args.folder / "workloads.json").read_text(encoding="utf-8"))
    if unknown := set(args.names) - set(workloads):
        parser.error(f"there is no workload {', '.join(sorted(unknown))}; choose from {', '.join(workloads)}")
    for name in args.names or workloads:
        settings, array, seconds = workloads[name], np.load(args.folder / f"{name}.npy"), []
        for _ in range(1 + args.repeats):
            started = time.perf_counter()
            counts = count_neighbours(array, settings["metric"], settings["eps"], args.device, args.tile)
            seconds.append(time.perf_counter() - started)
        result = {
            "name": name,
            "device": torch.cuda.get_device_name() if args.device == "cuda" else args.device,
            "precision": args.precision,
            "cold_seconds": seconds[0],
            "warm_seconds": min(seconds[1:]),
            "core_points": int((counts >= settings["min_samples"]).sum()),
        }
        print(json.dumps(result), flush=True)


if __name__ == "__main__":
    main()
