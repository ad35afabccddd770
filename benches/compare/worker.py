"""Imports one contender, then forks a capped process for each problem named on standard input."""

import contextlib
import json
import os
import re
import resource
import signal
import sys
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import contenders
import numpy as np


def megabytes(field: str) -> float:
    found = re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())
    assert found
    return int(found[1]) / 1024


def measure(prepare: Callable[[contenders.Problem], contenders.Call], order: dict[str, Any]) -> None:
    """Writes the best time so far after each call, since the time cap kills without warning."""
    scratch = Path(order["scratch"])
    points = np.load(scratch / "points.npy")
    weights = np.random.default_rng(7).uniform(0.5, 1.5, len(points)) if order["weighted"] else None
    problem = contenders.Problem(
        points, order["eps"], order["min_samples"], order["metric"], weights, scratch
    )
    warm_up = prepare(
        replace(problem, points=points[:5000], weights=weights if weights is None else weights[:5000])
    )
    if warm_up is None:
        (scratch / "result.json").write_text('{"fault": "-"}')
        return
    warm_up()
    call = prepare(problem)
    assert call
    resource.setrlimit(resource.RLIMIT_DATA, (int(order["gigabytes"] * 2**30),) * 2)
    Path("/proc/self/clear_refs").write_text("5")
    before, times, result = megabytes("VmRSS"), [], {}
    while len(times) < 5000 and sum(times) < order["window"] * (3 if len(times) < 3 else 1):
        signal.setitimer(signal.ITIMER_REAL, order["seconds"])
        started = time.perf_counter()
        answer = call()
        times.append(time.perf_counter() - started)
        signal.setitimer(signal.ITIMER_REAL, 0)
        if isinstance(answer, contenders.Timed):
            result.setdefault("megabytes", answer.megabytes)
            times[-1], answer = answer.seconds, answer.answer
        if len(times) == 1:
            result.setdefault("megabytes", megabytes("VmHWM") - before)
            np.save(scratch / "answer.npy", answer)
        del answer
        if times[-1] == min(times):
            (scratch / "result.json").write_text(json.dumps({**result, "seconds": times[-1]}))


def main() -> None:
    replies = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)
    prepare = contenders.load(sys.argv[1])
    print("ready", file=replies)
    for line in sys.stdin:
        child = os.fork()
        if child == 0:
            os.setpgid(0, 0)
            try:
                measure(prepare, json.loads(line))
            except MemoryError:
                os._exit(2)
            os._exit(0)
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        # A contender that is a program of its own outlives a child that the time cap killed.
        with contextlib.suppress(ProcessLookupError):
            os.killpg(child, signal.SIGKILL)
        print({-signal.SIGALRM: "time", 2: "memory"}.get(status, "failed"), file=replies)


if __name__ == "__main__":
    main()
