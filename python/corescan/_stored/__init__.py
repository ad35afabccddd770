"""Pickles that later releases can load.

The pickled state is the object's attributes, with its private state as plain data under one key:

    {"eps": 0.5, ..., "_corescan": {"format": 2, "state": {...}, "results": {"labels_": ..., ...}}}

To change the format, raise `FORMAT`, add a migration, and write new fixtures with tests/stored/write.py.
"""

import inspect
from typing import Any, ClassVar, Protocol, Self

from . import version_1
from .checks import Check, Record, damage, instance_of, optional, passes

FORMAT = 2
_KEY = "_corescan"


class State(Protocol):
    """What a fit keeps in private. Only what `to_plain` gives is stored, so it may also hold caches."""

    def to_plain(self) -> dict[str, Any]:
        """The state as built-in types and arrays."""

    @classmethod
    def from_plain(cls, record: Record) -> Self:
        """The state that `to_plain` gave, checked."""

    def result_checks(self) -> dict[str, Check]:
        """A check for each public attribute that the fit may have set."""


class Storable:
    """Pickles an object whose private state is all in the attribute `_state`."""

    _state_class: ClassVar[type[State]]
    #: Whether the constructor fits, so that the object has no parameters and never lacks a state.
    _is_always_fitted: ClassVar[bool] = False

    def __getstate__(self) -> dict[str, Any]:
        attributes, results = dict(vars(self)), {}
        if (state := attributes.pop("_state", None)) is not None:
            # A result that fails its check was changed by the user. It is kept among their own attributes,
            # which are not checked, so that whatever is written can be loaded.
            for name, check in state.result_checks().items():
                if name in attributes and passes(check, attributes[name]):
                    results[name] = attributes.pop(name)
        plain = None if state is None else state.to_plain()
        return {**attributes, _KEY: {"format": FORMAT, "state": plain, "results": results}}

    def __setstate__(self, stored: Any) -> None:
        if not (isinstance(stored, dict) and all(isinstance(name, str) for name in stored)):
            raise damage("its attributes")
        attributes, owner = dict(stored), self._public_class()
        if _KEY in attributes:
            record = Record(attributes.pop(_KEY))
            _require_known_format(record)
        else:
            record = version_1.take_record(f"{owner.__module__}.{owner.__name__}", attributes)
        for name in () if self._is_always_fitted else inspect.signature(owner).parameters:
            if name not in attributes:
                raise damage(f"the parameter {name!r}")
        results = record.get("results", instance_of(dict))
        plain = record.get("state", optional(instance_of(dict)))
        if plain is not None:
            state = attributes["_state"] = self._state_class.from_plain(Record(plain))
            checks = state.result_checks()
            for name, value in results.items():
                if name not in checks or not passes(checks[name], value):
                    raise damage(repr(name))
        elif results or self._is_always_fitted:
            raise damage("its state")
        vars(self).update(attributes, **results)

    @classmethod
    def _public_class(cls) -> type:
        """The class of this package that a user's subclass derives from."""
        return [base for base in cls.__mro__ if "_state_class" in vars(base)][-1]


def _require_known_format(record: Record) -> None:
    number = record.get("format", lambda number: type(number) is int and number >= FORMAT)
    if number > FORMAT:
        raise ValueError(
            f"this object was pickled by a later corescan, in format {number}, and this release reads "
            f"formats up to {FORMAT}; upgrade corescan"
        )
