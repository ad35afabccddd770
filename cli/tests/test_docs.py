"""The commands in the README, the docs and the help run as written."""

import re
import shlex
import shutil
import subprocess

import laspy
import numpy as np
import pandas as pd
import pytest

from command_line import BINARY, ROOT, run

FROM_SOURCE = "cargo run --release -p corescan-cli --"
# These take minutes or write outside the folder, so only their options are checked.
NOT_RUN = ("corescan bench", "corescan devices --", "corescan completions")


def commands(text: str) -> list[str]:
    lines = [line.strip() for line in text.replace("\\\n", " ").replace(FROM_SOURCE, "corescan").splitlines()]
    return [line for line in lines if re.match(r"(.* \| )?corescan [a-z]", line)]


def write_inputs() -> None:
    """The files that the examples name, all made from the bundled points."""
    shutil.copytree(ROOT / "examples", "examples")
    points = pd.read_csv(shutil.copy("examples/points.csv", "."))
    points.to_csv("points.csv.gz", index=False)
    x, y = points.x, points.y
    known = pd.Series(np.where(x > x.median(), "east", "west")).where(points.index % 10 == 0)
    pings = pd.DataFrame({"user": points.index % 2, "lat": 48 + y / 1e3, "lon": 2 + x / 1e3, "place": known})
    pings.to_parquet("pings.parquet")
    pd.DataFrame({"length": x, "width": y, "species": known}).to_csv("flowers.csv", index=False)
    pd.DataFrame({"id": points.index, "a": x, "b": y * 100, "c": x + y}).to_csv("table.csv", index=False)
    np.save("vectors.npy", np.cos(points.to_numpy() @ np.random.default_rng(1).normal(size=(2, 32))))
    scan = laspy.create(point_format=1)
    scan.xyz = np.column_stack([x, y, x / 10])
    scan.write("scan.laz")


def assert_all_run(lines: list[str]) -> None:
    write_inputs()
    for line in lines:
        script = re.split(" [>|#]", line)[0] + " --help" if line.startswith(NOT_RUN) else line
        script = f'set -o pipefail; corescan() {{ {shlex.quote(str(BINARY))} "$@"; }}; {script}'
        done = subprocess.run(["bash", "-c", script], capture_output=True, text=True, check=False)
        assert done.returncode == 0, (line, done.stderr)


def shown_in(page: str) -> list[str]:
    return commands("".join(re.findall(r"```(?:sh|bash)\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)))


PAGES = sorted(str(page.relative_to(ROOT)) for page in [*ROOT.glob("README.md"), *ROOT.glob("docs/*.md")])


@pytest.mark.parametrize("page", [page for page in PAGES if shown_in(page)])
def test_the_commands_on_a_page_run(page: str) -> None:
    assert_all_run(shown_in(page))


@pytest.mark.parametrize("subcommand", ["cluster", "hdbscan", "eps", "sweep", "tune"])
def test_the_help_has_examples_that_run_and_no_option_that_the_docs_lack(subcommand: str) -> None:
    options, examples = run(f"{subcommand} --help").stdout.split("Examples:")
    assert len(commands(examples)) >= 2
    assert_all_run(commands(examples))
    manual = (ROOT / "docs/command.md").read_text() + (ROOT / "docs/files.md").read_text()
    assert set(re.findall(r"--[a-z-]+", options)) <= set(re.findall(r"--[a-z-]+", manual))
