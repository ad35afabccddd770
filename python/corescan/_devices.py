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
    """The GPU adapters on this machine. backend="gpu" uses the first."""
    return [Device(*fields) for fields in _native.devices()]
