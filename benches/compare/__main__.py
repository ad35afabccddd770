"""Runs corescan and its peers side by side: `python3 benches/compare [WORKLOADS] [options]`.

The first run installs everything into an environment of its own. It needs Linux.
"""

import argparse
import os
import subprocess
import sys
import venv
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent.parent
SUITES = [
    "main",
    "variants",
    "dimensions",
    "hard",
    "scaling",
    "nearest",
    "queries",
    "radius",
    "tree",
    "hdbscan",
]
PACKAGES = [
    *("dbscan==1.0.0", "quitefastmst==0.9.2", "scikit-learn==1.9.1", "scikit-learn-intelex==2026.2.0"),
    *("torch==2.7.1", "fast_hdbscan", "matplotlib", "ninja", "scipy", "setuptools", "wheel"),
    *("faiss-cpu==1.16.1", "pynanoflann==0.10.0"),
]


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="benches/compare", description=__doc__)
    add = parser.add_argument
    add("workloads", nargs="?", type=Path, help="NAME.npy files and workloads.json; default: generated")
    add("--suite", nargs="+", choices=SUITES, default=["main"])
    add("--only", default="", help="a regular expression for the cases to run")
    add("--seconds", type=float, default=20, help="the time cap on one call")
    add("--gigabytes", type=float, default=16, help="the memory cap on one process")
    add("--env", type=Path, default=ROOT / "target" / "compare", help="where the peers are installed")
    add("--installed", action="store_true", help="use the environment as it is")
    add("--write", action="store_true", help="put the results into docs/benchmarks.md")
    return parser.parse_args()


def install(env: Path) -> None:
    if not (env / "bin" / "python").exists():
        venv.create(env, with_pip=True)
    pip = [str(env / "bin" / "python"), "-m", "pip", "install", "--quiet"]
    subprocess.run([*pip, *PACKAGES], check=True)
    # It compiles against the torch that is installed.
    subprocess.run([*pip, "--no-build-isolation", "dbscan-torch==0.2.0"], check=True)
    subprocess.run([*pip, "--force-reinstall", "--no-deps", str(ROOT)], check=True)
    linfa = ["--path", str(HERE.parent / "linfa"), "--target-dir", str(env / "build")]
    subprocess.run(["cargo", "install", "--quiet", "--locked", "--root", str(env), *linfa], check=True)


def main() -> None:
    options = parse()
    env = options.env.resolve()
    if not options.installed:
        install(env)
    if Path(sys.prefix).resolve() != env:
        python = str(env / "bin" / "python")
        os.execv(python, [python, str(HERE), *sys.argv[1:], "--installed"])

    # Only now is NumPy there to import.
    import race

    race.run(options, ROOT / "docs")


main()
