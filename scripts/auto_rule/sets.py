"""The labelled sets that the auto rule is fitted to and judged on. A label of -1 is noise."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

Points = NDArray[np.float64]
Labels = NDArray[np.int64]
Labelled = tuple[str, Points, Labels]


def public_half(folder: Path, half: int) -> Iterator[Labelled]:
    """Every other set of labelled.npz, in order of name. Half 0 is fitted to, and half 1 is held out."""
    with np.load(folder / "labelled.npz") as sets:
        for name in sorted(sets)[half::2]:
            yield name, sets[name][:, :-1].astype(float), sets[name][:, -1].astype(np.int64)


def shapes(folder: Path) -> Iterator[Labelled]:
    for path in sorted((folder / "shapes").glob("*.csv")):
        table = np.loadtxt(path, delimiter=",", skiprows=1)
        yield path.stem, table[:, :-1], table[:, -1].astype(np.int64)


def _spread_out(rng: np.random.Generator, count: int, dims: int, gap: float) -> Points:
    """Centres that are at least `gap` apart, and not much more."""
    centres, side = np.zeros((1, dims)), gap * 0.5 * count ** (1 / dims)
    while len(centres) < count:
        centre, side = rng.uniform(-side, side, dims), side * 1.002
        if np.linalg.norm(centres - centre, axis=1).min() >= gap:
            centres = np.vstack([centres, centre])
    return centres


def _blobs(rng: np.random.Generator, rows: int) -> list[Points]:
    dims = rng.choice([2, 2, 2, 2, 3, 3, 5, 10])
    count = max(2, min(rows // 35, int(np.exp(rng.uniform(0.7, 3.7)))))
    shares = np.exp(rng.normal(0, rng.choice([0, 0.3, 0.8]), count))
    unevenness, parts = rng.choice([0, 0.15, 0.35]), []
    for centre, share in zip(_spread_out(rng, count, dims, rng.uniform(3.5, 8)), shares, strict=True):
        axes = np.exp(rng.normal(0, unevenness, dims) + rng.normal(0, unevenness))
        turn = np.linalg.qr(rng.normal(size=(dims, dims)))[0]
        parts.append(centre + rng.normal(size=(12 + int(rows * share / shares.sum()), dims)) * axes @ turn)
    return parts


def _curves(rng: np.random.Generator, rows: int) -> list[Points]:
    """Rings, spirals, waves or moons, one unit apart."""
    kind, count, blur, parts = rng.integers(4), rng.integers(2, 5), rng.uniform(0.02, 0.16), []
    count, is_even = 2 if kind == 3 else count, rng.random() < 0.3
    for at in range(count):
        size = max(rows // count, 100)
        t = np.linspace(0, 1, size) if is_even else rng.random(size)
        if kind == 0:
            curve = (at + 1) * np.exp(2j * np.pi * t)
        elif kind == 1:
            curve = count * (0.4 + t) * np.exp(2j * np.pi * (t + at / count))
        elif kind == 2:
            curve = 10 * t + 1j * (1.2 * at + 0.7 * np.sin(10 * t))
        else:
            curve = 2 * (1 - 2 * at) * np.exp(1j * np.pi * t) + at * (2 + 1j)
        parts.append(np.c_[curve.real, curve.imag] + rng.normal(0, blur, (size, 2)))
    return parts


def _slabs(rng: np.random.Generator, rows: int) -> list[Points]:
    """Evenly filled rectangles with narrow gaps between them."""
    boxes = [np.array([[0.0, 0.0], [1.0, 1.0]])]
    for _ in range(rng.integers(1, max(2, min(9, rows // 100)))):
        boxes.sort(key=lambda box: np.prod(box[1] - box[0]))
        first, second = boxes[-1].copy(), boxes.pop()
        axis = rng.integers(2)
        first[1, axis] = second[0, axis] = np.interp(rng.uniform(0.3, 0.7), [0, 1], first[:, axis])
        boxes += [first, second]
    gap, unevenness = rng.uniform(1.5, 4) / np.sqrt(rows), rng.choice([0, 0.3, 0.7])
    sizes = [rows * np.prod(box[1] - box[0]) * np.exp(rng.normal(0, unevenness)) for box in boxes]
    return [
        rng.uniform(low, np.maximum(high - gap, (low + high) / 2), (12 + int(size), 2))
        for (low, high), size in zip(boxes, sizes, strict=True)
    ]


def _figures(rng: np.random.Generator, rows: int) -> list[Points]:
    """Strokes, rings, discs and blobs of unlike widths and densities, which do not touch."""
    count, unevenness = max(2, min(rows // 80, rng.integers(2, 9))), rng.choice([0.2, 0.6, 1])
    shares, parts = np.exp(rng.normal(0, unevenness, count)), []
    gap = rng.uniform(0.15, 0.6)
    for share in shares:
        size, kind = 25 + int(rows * share / shares.sum()), rng.integers(5)
        t = rng.random(size) ** rng.choice([1, 1, 1.6])
        blur = np.exp(rng.uniform(-5, -2)) * rng.normal(size=(size, 2)) @ [1, 1j]
        if kind < 2:
            figure = rng.uniform(1, 5) * t + 1j * rng.uniform(0, 0.7) * np.sin(rng.uniform(2, 9) * t) + blur
        elif kind == 2:
            figure = np.exp(2j * np.pi * t) + blur
        elif kind == 3:
            figure = np.sqrt(t) * np.exp(2j * np.pi * rng.random(size))
        else:
            figure = rng.normal(0, 0.3, (size, 2)) @ [1, 1j]
        figure = figure * rng.uniform(0.5, 1.5) * np.exp(2j * np.pi * rng.random())
        figure, away = np.c_[figure.real, figure.imag], rng.normal(size=2)
        placed = KDTree(np.vstack(parts)) if parts else None
        while placed and placed.query(figure[:300])[0].min() < gap:
            figure = figure + 0.1 * away / np.linalg.norm(away)
        parts.append(figure)
    return parts


def _coils(rng: np.random.Generator, rows: int) -> list[Points]:
    """Long thin spirals, which have chance gaps along them and grow sparser outwards."""
    count, turns, size = rng.integers(2, 4), rng.uniform(1, 3), max(rows // 2, 250)
    blur, parts = np.exp(rng.uniform(-5, -2)), []
    for at in range(count):
        t = turns * rng.random(size) ** rng.choice([0.6, 1])
        coil = count * (0.3 + t) * np.exp(2j * np.pi * (t + at / count))
        parts.append(np.c_[coil.real, coil.imag] + rng.normal(0, blur, (size, 2)))
    return parts


def _stacked(parts: list[Points], noise: Points) -> tuple[Points, Labels]:
    labels = np.repeat([*range(len(parts)), -1], [*map(len, parts), len(noise)])
    return np.vstack([*parts, noise]), labels


def generated() -> Iterator[Labelled]:
    """A few are large, since chance makes more and longer-lived clusters there."""
    for seed in range(218):
        rng = np.random.default_rng(seed)
        make = [_blobs, _curves, _blobs, _slabs][seed % 4]
        if seed >= 128:
            make = [_figures, _figures, _coils][seed % 3]
        rows = int(np.exp(rng.uniform(np.log(150), np.log(6000)))) if seed // 8 != 15 else 30_000
        parts = make(rng, rows)
        low, high = np.vstack(parts).min(0), np.vstack(parts).max(0)
        size = int(rows * rng.choice([0, 0, 0, 0.05, 0.2]))
        noise = rng.uniform(1.2 * low - 0.2 * high, 1.2 * high - 0.2 * low, (size, len(low)))
        yield f"{make.__name__[1:]}-{seed}", *_stacked(parts, noise)


def generated_embeddings(count: int = 12) -> Iterator[Labelled]:
    """Unit vectors round topics, each of which varies along a few directions of its own."""
    for seed in range(count):
        rng = np.random.default_rng(1000 + seed)
        dims, topics, width = rng.choice([64, 128, 256]), rng.integers(5, 40), rng.uniform(0.5, 1.2)
        themes, parts = rng.normal(size=(4, dims)), []
        for _ in range(topics):
            size, rank = int(np.exp(rng.uniform(2.7, 4.6))), rng.integers(4, 20)
            within = rng.normal(size=(size, rank)) @ rng.normal(size=(rank, dims)) / np.sqrt(rank)
            centre = themes[rng.integers(4)] + 0.8 * rng.normal(size=dims)
            parts.append(centre + width * rng.uniform(0.7, 1.3) * within + rng.normal(0, 0.2, within.shape))
        points, labels = _stacked(parts, rng.normal(size=(rng.choice([0, 100]), dims)))
        yield f"topics-{seed}", points / np.linalg.norm(points, axis=1, keepdims=True), labels


def unstructured() -> Iterator[Labelled]:
    """One uniform or Gaussian cluster."""
    rng = np.random.default_rng(2000)
    for rows in (60, 200, 600, 2000, 6000):
        for dims in (2, 2, 2, 3, 3, 5, 10, 40):
            for draw in (rng.uniform, rng.normal):
                yield f"{draw.__name__}-{rows}x{dims}", draw(size=(rows, dims)), np.zeros(rows, np.int64)
        yield f"uniform-{rows}x1", rng.random((rows, 1)), np.zeros(rows, np.int64)
    for dims in (2, 2, 2, 2, 3) * 2:
        yield f"normal-20000x{dims}", rng.normal(size=(20_000, dims)), np.zeros(20_000, np.int64)
