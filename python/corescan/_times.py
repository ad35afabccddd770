"""Dates and durations are refused as numbers: their values would depend on the unit they are stored in."""

import datetime
import re
from typing import Any

import numpy as np

from ._frames import column_names, column_types

_SCALARS = (np.datetime64, np.timedelta64, datetime.date, datetime.time, datetime.timedelta)
#: How pandas, Polars and Arrow print their types for times, bare or in a wrapper such as `Sparse[...]`.
_TYPE_NAME = re.compile(r"(\w+[\[(<](values=)?)?(date|time|duration|period)", re.IGNORECASE)


def refuse(name: str, values: Any) -> None:
    """Raise an error if an array, or a column of a data frame, holds times."""
    if isinstance(values, np.ndarray):
        if _holds_times(values):
            raise _error(name)
    else:
        for index, dtype in enumerate(column_types(values)):
            kind = getattr(dtype, "kind", None)
            if kind in ("f", "i", "u", "b"):
                continue
            # The type of a pandas column of objects or categories does not say what they are.
            if _TYPE_NAME.match(str(dtype)) or (
                kind == "O" and hasattr(values, "iloc") and _holds_times(np.asarray(values.iloc[:, index]))
            ):
                label = column_names(values)[index]
                raise _error(f"column {label!r} of {name}")


def _holds_times(array: np.ndarray[Any, Any]) -> bool:
    if array.dtype == object:
        return any(issubclass(kind, _SCALARS) for kind in set(map(type, array.flat)))
    return array.dtype.kind in "mM"


def _error(subject: str) -> ValueError:
    return ValueError(
        f"{subject} holds dates or durations, which have no unit as plain numbers. Convert them to the unit "
        "that you mean: (t - t.min()) / np.timedelta64(1, 's') gives seconds since the first date"
    )
