"""Runs each suite's contenders on each case, one at a time, and checks their answers."""

import argparse
import json
import re
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import report
from report import Outcome, Row
from suites import SUITES, Case, Suite


class Worker(subprocess.Popen[str]):
    def __init__(self, name: str) -> None:
        command = [sys.executable, str(Path(__file__).with_name("worker.py")), name]
        super().__init__(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, bufsize=1)
        if self.reply() != "ready":
            sys.exit(f"{name} could not be imported")

    def reply(self) -> str:
        assert self.stdout
        return self.stdout.readline().strip()

    def run(self, order: dict[str, Any]) -> Outcome:
        result = Path(order["scratch"], "result.json")
        result.unlink(missing_ok=True)
        print(json.dumps(order), file=self.stdin)
        ending = self.reply()
        if result.exists():
            return Outcome(**json.loads(result.read_text()))
        return Outcome(seconds=order["seconds"], fault="time") if ending == "time" else Outcome(fault=ending)


def verdict(labels: np.ndarray, exact: np.ndarray, cores: np.ndarray) -> str:
    """How labels compare with the exact ones. Any right DBSCAN has their noise and core clusters."""
    if np.array_equal(labels, exact):
        return "equal"
    pairs, counts = np.unique(np.stack([labels[cores], exact[cores]]), axis=1, return_counts=True)
    wrong = int(((labels < 0) != (exact < 0)).sum())
    for side in pairs:
        largest = np.zeros(side.max(initial=0) + 2, dtype=int)
        np.maximum.at(largest, side, counts)
        wrong = max(wrong, int(counts.sum() - largest.sum()))
    return f"{wrong} wrong" if wrong else "renumbered"


def core_rows(points: np.ndarray, order: dict[str, Any]) -> np.ndarray:
    import corescan

    metric = "great_circle" if order["metric"] == "haversine" else order["metric"]
    return corescan.dbscan(points, order["eps"], min_samples=order["min_samples"], metric=metric)[0]


def run_case(case: Case, suite: Suite, workers: dict[str, Worker], order: dict[str, Any]) -> Row:
    scratch, points = Path(order["scratch"]), case.load()
    np.save(scratch / "points.npy", points)
    eps = case.eps(points) if callable(case.eps) else case.eps
    order = {
        **order,
        "eps": eps,
        "min_samples": case.min_samples,
        "metric": case.metric,
        "weighted": case.weighted,
        "window": suite.window,
    }
    outcomes: dict[str, Outcome] = {}
    exact = cores = None
    for name, worker in workers.items():
        outcome = worker.run(order)
        if suite.enough and outcome.seconds and not outcomes:
            order["seconds"] = min(order["seconds"], max(0.1, suite.enough * outcome.seconds))
        if suite is SUITES["main"] and not outcome.fault:
            labels = np.load(scratch / "answer.npy")
            if exact is None or cores is None:
                exact, cores = labels, core_rows(points, order)
            outcome = replace(outcome, labels=verdict(labels, exact, cores))
        outcomes[name] = outcome
    return Row(case.name, points.shape, outcomes, suite.peers)


def run(options: argparse.Namespace, docs: Path) -> None:
    for name in options.suite:
        suite, rows = SUITES[name], []
        with ExitStack() as stack:
            scratch = stack.enter_context(tempfile.TemporaryDirectory())
            workers = {name: stack.enter_context(Worker(name)) for name in suite.ours + suite.peers}
            order = {"scratch": scratch, "seconds": options.seconds, "gigabytes": options.gigabytes}
            for case in suite.cases(options.workloads):
                if re.search(options.only, case.name):
                    rows.append(run_case(case, suite, workers, order))
                    print(rows[-1], file=sys.stderr)
        tables = report.tables(name, rows)
        print(tables)
        if options.write:
            report.replace_section(docs / "benchmarks.md", name, tables)
            if name == "main":
                report.chart(rows, docs / "images" / "speedup.svg")
