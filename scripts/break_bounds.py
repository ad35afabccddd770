"""Breaks each error bound in turn, in a copy of the tree, and checks that the ordinary tests fail."""

import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
COPY = ROOT / "target" / "broken"

# A name, a file, some of its text, and what takes its place.
BREAKS = [
    ("narrowing to f32", "src/index/frame.rs", "1.01 * f64::from(f32::EPSILON) * radius", "0.0 * radius"),
    ("f32 arithmetic", "src/index/frame.rs", "(space.dims() + 8) as f64 * f64::from(f32::EPSILON)", "0.0"),
    (
        "near ties in k-dist",
        "src/index/frame.rs",
        "self.longest(self.longest(self.norm.length(reduced)))",
        "self.norm.length(reduced)",
    ),
    ("zero rows under cosine", "src/index/frame.rs", "(limit - 2.0).abs() <= 8.0 * self.relative", "false"),
    (
        "the square root",
        "src/geometry/exact.rs",
        "self.distance_of(f64::from_bits(bits)) <= radius",
        "self.distance_of(f64::from_bits(bits + 1)) <= radius",
    ),
    ("sums of weights", "src/geometry/density.rs", "2.0 * rows as f64 * f64::EPSILON", "0.0"),
    ("rounding to int8", "src/backend/screen/codes.rs", " + self.error + searched.error", ""),
    (
        "stretch of principal axes",
        "src/backend/screen/codes.rs",
        "gain: stretch * f64::from(encoding.unit)",
        "gain: 0.9 * stretch * f64::from(encoding.unit)",
    ),
    ("gpu: fixed point", "src/index/frame.rs", "let slack = 1.01 * space", "let slack = 0.0 * space"),
    ("gpu: f32 arithmetic", "src/index/frame.rs", "relative: 2.0 * self.relative", "relative: 0.0"),
    (
        "gpu: rows scaled on the device",
        "src/backend/gpu/placement.rs",
        "with_slack_times(3.0)",
        "with_slack_times(0.0)",
    ),
    ("gpu: denormals", "shaders/index/place.wgsl", "f32(bits & 0x7fffffu)", "0.0"),
    ("gpu: sums of weights", "src/backend/gpu/weigh.rs", "f64::from(count) * self.largest", "0.0"),
    (
        "gpu: gap between slabs",
        "src/backend/gpu/placement.rs",
        "let factor = 1.0 - (self",
        "let factor = 1.0 + 8.0 * (self",
    ),
    (
        "gpu: leaf within eps",
        "src/backend/gpu/walk.rs",
        "Component, walk.bounds.inside",
        "Component, walk.bounds.outside",
    ),
    (
        "gpu: distance matrix",
        "src/backend/gpu/matrix.rs",
        "frame.unscaled(frame.longest(longest) - longest)",
        "0.0",
    ),
    ("gpu: near ties in k-dist", "src/backend/gpu/nearest.rs", "entry.0 < beyond", "entry.0 <= kth"),
    (
        "gpu: reach of an edge",
        "src/backend/gpu/placement.rs",
        "self.bounds(limit).outside",
        "self.bounds(limit).inside",
    ),
    ("gpu: rounding to int8", "shaders/screen/encode.wgsl", "1.01 * sqrt(sum.x)", "0.5 * sqrt(sum.x)"),
    (
        "gpu: rounding of a projection",
        "shaders/screen/encode.wgsl",
        "rounding + projecting * params.unit",
        "rounding",
    ),
    (
        "gpu: stretch of principal axes",
        "src/backend/gpu/screen.rs",
        "(basis.stretch() as f32).next_up()",
        "0.8 * basis.stretch() as f32",
    ),
    (
        "gpu: box within eps",
        "shaders/walk/tree.wgsl",
        "is_inside(finish(total))",
        "less(finish(total), reach)",
    ),
    ("gpu: tiny edges", "shaders/numbers/double.wgsl", "max(reduced.y, TINY_WORD)", "reduced.y"),
    ("gpu: ties to even", "shaders/numbers/double.wgsl", "0x1ffu + ((aligned.x >> 10u) & 1u)", "0x200u"),
    ("gpu: sticky bit", "shaders/numbers/double.wgsl", "Wide(min(low.x | middle.x, 1u), 0u)", "Wide()"),
]


def tests_pass(name: str) -> bool:
    """Stops at the first failure, and starts with the tests that are likeliest to give one."""
    features = [] if name.startswith("gpu") else ["--no-default-features"]
    command = ["cargo", "test", "--package", "corescan", "--lib", "--test", "engine", *features]
    subprocess.run([*command, "--no-run"], cwd=COPY, check=True, capture_output=True)
    for choice in ["gpu::", "--skip", "recovery"], []:
        quiet = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL, "text": True}
        with subprocess.Popen([*command, "--", *choice], cwd=COPY, process_group=0, **quiet) as tests:
            if any(line.endswith("FAILED\n") for line in tests.stdout):
                os.killpg(tests.pid, signal.SIGKILL)
        if tests.returncode:
            return False
    return True


def main() -> None:
    shutil.copytree(
        ROOT,
        COPY,
        ignore=shutil.ignore_patterns("target", ".*"),
        dirs_exist_ok=True,
        copy_function=shutil.copy,
    )
    if not tests_pass("cpu"):
        sys.exit("the tests fail with nothing broken")
    missed = 0
    for name, file, old, new in BREAKS:
        if not re.search(sys.argv[1] if len(sys.argv) > 1 else "", name):
            continue
        text = (ROOT / file).read_text()
        if text.count(old) != 1:
            sys.exit(f"{name}: {file} does not hold {old!r} exactly once")
        (COPY / file).write_text(text.replace(old, new))
        is_missed = tests_pass(name)
        (COPY / file).write_text(text)
        print(f"{name}: {'MISSED' if is_missed else 'noticed'}", flush=True)
        missed += is_missed
    sys.exit(missed)


main()
