"""Checks on `sample_weight`."""

from numbers import Real
from typing import Any

import numpy as np

from . import _inputs, _times
from ._arrays import Doubles


def checked(sample_weight: Any, rows: int) -> Doubles | None:
    """One f64 a row. The library checks their number and that they are finite."""
    if sample_weight is None:
        return None
    if isinstance(sample_weight, Real):
        sample_weight = [sample_weight] * rows
    values = as_doubles(sample_weight)
    if len(values) == rows:
        refuse_all_zero(values)
    return values


def as_doubles(sample_weight: Any) -> Doubles:
    """An array-like of weights as f64."""
    _inputs.refuse_masked("sample_weight", sample_weight)
    values = np.asarray(_inputs.from_tensor(sample_weight))
    _times.refuse("sample_weight", values)
    if values.ndim != 1 or values.dtype.kind == "c":
        raise ValueError(f"sample_weight must be 1-D and real, not {values.dtype} of shape {values.shape}")
    return np.require(values, np.float64, ["C", "A"])


def refuse_all_zero(values: Doubles) -> None:
    """Refuse weights that are all zero, as scikit-learn does."""
    if not values.any():
        raise ValueError("Sample weights must contain at least one non-zero number.")
