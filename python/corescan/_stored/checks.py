"""Checks on stored data. The native module and SciPy trust their indices, so nothing loads unchecked."""

import math
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from scipy import sparse

#: Passes a value by returning something true. It may fail by raising what a value of another type causes.
Check: TypeAlias = Callable[[Any], object]

#: NumPy's codes for the types that points can have. Release 0.1.0 also took times.
_POINT_KINDS = "biufmM"


def damage(subject: str) -> ValueError:
    """The error for a part of a pickle that fails its check."""
    return ValueError(f"this corescan pickle is damaged: {subject} is missing or not valid")


def passes(check: Check, value: Any) -> bool:
    """Whether a value of any type passes a check."""
    try:
        return bool(check(value))
    except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError):
        return False


class Record:
    """A stored dict, whose fields can be read only through a check."""

    def __init__(self, fields: object) -> None:
        self._fields = fields if isinstance(fields, dict) else {}

    def get(self, name: str, check: Check) -> Any:
        """A field's value."""
        if name not in self._fields or not passes(check, self._fields[name]):
            raise damage(repr(name))
        return self._fields[name]


def instance_of(kind: type) -> Check:
    """Any value of a type."""
    return lambda value: isinstance(value, kind)


def optional(check: Check) -> Check:
    """None, or what passes another check."""
    return lambda value: value is None or check(value)


def equal_to(expected: int) -> Check:
    """One integer."""
    return lambda value: type(value) is int and value == expected


def is_count(value: Any) -> bool:
    """A positive integer."""
    return type(value) is int and 0 < value < 2**63


def is_positive(value: Any) -> bool:
    """A finite float above 0."""
    return isinstance(value, float) and 0 < value < math.inf


def array(kinds: str, *shape: int | None) -> Check:
    """An array of one of NumPy's kinds of type. A size of None stands for any."""
    return lambda value: (
        type(value) in (np.ndarray, np.memmap)
        and value.dtype.kind in kinds
        and all(size in (None, found) for size, found in zip(shape, value.shape, strict=True))
    )


def integers(length: int | None, least: int, most: int) -> Check:
    """A vector of integers in a range."""
    return lambda value: (
        array("i", length)(value) and (len(value) == 0 or least <= value.min() <= value.max() <= most)
    )


def labels(length: int | None, least: int, rows: int) -> Check:
    """Cluster numbers for so many rows, as the native module reads them."""
    return lambda value: integers(length, least, rows - 1)(value) and value.dtype == np.int64


def is_flags(value: Any) -> bool:
    """A vector of booleans. Rust must never see one that is neither 0 nor 1."""
    return bool(array("b", None)(value) and len(value) and value.view(np.uint8).max() <= 1)


def matrix(rows: int, columns: int) -> Check:
    """A dense or CSR matrix of numbers."""

    def check(value: Any) -> object:
        if not sparse.issparse(value):
            return array(_POINT_KINDS, rows, columns)(value)
        stored = len(value.data)
        return (
            value.format == "csr"
            and value.shape == (rows, columns)
            and array(_POINT_KINDS, stored)(value.data)
            and integers(stored, 0, columns - 1)(value.indices)
            and integers(rows + 1, 0, stored)(value.indptr)
            and (value.indptr[0], value.indptr[-1]) == (0, stored)
            and (np.diff(value.indptr) >= 0).all()
        )

    return check


def feature_checks(columns: int) -> dict[str, Check]:
    """The checks for what scikit-learn records about the columns of X."""
    return {
        "n_features_in_": equal_to(columns),
        "feature_names_in_": lambda names: (
            array("O", columns)(names) and all(isinstance(name, str) for name in names)
        ),
    }
