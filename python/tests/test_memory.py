"""Under any cap on memory, a call gives its result or a MemoryError. It never ends the process."""

import sys

import capped
import pytest
from helpers import run_python


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's cap on address space")
def test_every_call_ends_in_its_result_or_a_memory_error():
    # One arena, and large blocks given back at once, so that the cap is not met from freed memory.
    environment = {"MALLOC_ARENA_MAX": "1", "MALLOC_MMAP_THRESHOLD_": "65536", "OPENBLAS_NUM_THREADS": "1"}
    script = f"import runpy; runpy.run_path({capped.__file__!r}, run_name='__main__')"
    printed = run_python(script, **environment)
    outcomes = dict(line.split(": ") for line in printed.splitlines())
    assert outcomes.keys() == capped.CALLS.keys()
    others = {
        name: outcome for name, outcome in outcomes.items() if outcome != "MemoryError, then the result"
    }
    # A small call can find all that it needs in memory that the process has freed before.
    assert set(others.values()) <= {"never short of memory"} and len(others) < len(outcomes) / 2, others
