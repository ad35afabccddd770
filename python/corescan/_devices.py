"""The GPU adapters."""

from typing import NamedTuple

from . import _native


class Device(NamedTuple):
    """A GPU adapter, real or emulated."""

    #: The adapter's own name.
    name: str
    #: The graphics API that reaches it, such as "vulkan".
    api: str
    #: The driver's name and version.
    driver: str
    #: Whether it is a program that emulates a GPU on the CPU. backend="auto" never uses one.
    is_software: bool


def devices() -> list[Device]:
    """The usable GPU adapters on this machine, best first. `device=n` takes the one at index n."""
    return [Device(*fields) for fields in _native.devices()[0]]


def refused_devices() -> list[tuple[Device, str]]:
    """The adapters that corescan will not use, each with the reason."""
    return [(Device(*fields), reason) for fields, reason in _native.devices()[1]]


def release_gpu_memory() -> None:
    """Give back the GPU memory that is kept for later calls. A fitted estimator keeps its own."""
    _native.release_gpu_memory()
