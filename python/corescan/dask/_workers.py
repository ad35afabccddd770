"""The threads and the GPU that a worker's tasks use."""

import functools
import os
from collections.abc import Iterable

from distributed import get_client, get_worker
from distributed.comm import get_address_host

from .._records import Execution


def execution(backend: str, n_jobs: int | None) -> Execution:
    """By default a task has as many threads as its worker, and the workers on a machine share its cards."""
    try:
        worker = get_worker()
    except ValueError:
        return Execution.checked(backend, None, n_jobs)
    takes_turns = backend in ("auto", "gpu") and not os.environ.get("CORESCAN_DEVICE")
    device = f"turn:{_own_turn(worker.address)}" if takes_turns else None
    return Execution.checked(backend, device, n_jobs or worker.state.nthreads)


@functools.cache
def _own_turn(address: str) -> int:
    return turn(address, get_client().nthreads())


def turn(address: str, all_addresses: Iterable[str]) -> int:
    """A worker's place among those on its machine."""
    host = get_address_host(address)
    return sum(other < address for other in all_addresses if get_address_host(other) == host)
