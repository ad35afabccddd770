"""Checks on scalar arguments. scikit-learn's own take longer than a small fit."""

import functools
import inspect
import math
import sys
import warnings
from collections.abc import Collection
from numbers import Integral, Real
from typing import Literal, TypeAlias, TypeGuard

import joblib
import numpy as np

Backend: TypeAlias = Literal["auto", "gpu", "cpu", "reference"]
Rule: TypeAlias = Literal["auto", "empirical", "chebyshev"]

BACKENDS = ("auto", "gpu", "cpu", "reference")
RULES = ("auto", "empirical", "chebyshev")
ALGORITHMS = ("auto", "ball_tree", "kd_tree", "brute")


class ParameterError(ValueError, TypeError):
    """An argument of the wrong value or type. Like scikit-learn's, it is caught as either."""

    @classmethod
    def about(cls, name: str, expected: str, value: object) -> "ParameterError":
        """The error for an argument that is not as expected."""
        return cls(f"The {name!r} parameter must be {expected}. Got {value!r} instead.")


def choice(name: str, value: object, choices: Collection[str]) -> str:
    """One of a few names."""
    if isinstance(value, str) and value in choices:
        return value
    raise ParameterError.about(name, "one of " + ", ".join(map(repr, choices)), value)


def flag(name: str, value: object) -> bool:
    """True or False."""
    if isinstance(value, bool | np.bool_):
        return bool(value)
    raise ParameterError.about(name, "True or False", value)


def _is_integer(value: object) -> TypeGuard[int]:
    # NumPy counts its durations among the integers.
    return isinstance(value, int | Integral) and not isinstance(value, np.timedelta64)


def count(name: str, value: object, least: int = 1) -> int:
    """An integer that is `least` or more."""
    if _is_integer(value) and least <= int(value) <= sys.maxsize:
        return int(value)
    raise ParameterError.about(name, f"an integer from {least} to 2**63 - 1", value)


def number(value: object) -> float:
    """A real number as a float, and anything else as NaN, which fails every range check."""
    if isinstance(value, np.timedelta64):
        return math.nan
    try:
        return float(value) if isinstance(value, float | Real) else math.nan
    except OverflowError:
        return math.nan


def positive(name: str, value: object) -> float:
    """A finite number above 0."""
    if 0 < (found := number(value)) < math.inf:
        return found
    raise ParameterError.about(name, "a finite positive number", value)


def eps_or_rule(value: object) -> float | str:
    """A usable eps, or the name of the rule that finds one."""
    if isinstance(value, str) and value in RULES:
        return value
    if 0 < (eps := number(value)) < math.inf:
        return eps
    raise ParameterError.about("eps", "a finite positive number, 'auto', 'empirical' or 'chebyshev'", value)


def min_samples_or_auto(value: object, eps: float | str) -> int | None:
    """A min_samples, or None if it is to be chosen along with eps."""
    if not isinstance(value, str):
        return count("min_samples", value)
    if value != "auto":
        raise ParameterError.about("min_samples", "an integer or 'auto'", value)
    if eps != "auto":
        raise ParameterError(
            f"min_samples='auto' is chosen along with eps, so eps must be 'auto', not {eps!r}"
        )
    return None


@functools.cache
def _cpu_count() -> int:
    return int(joblib.cpu_count())


def threads(n_jobs: object) -> int:
    """The thread count for `n_jobs`: None and -1 are every core, and -2 is all but one."""
    if n_jobs is None:
        return _cpu_count()
    if not _is_integer(n_jobs) or int(n_jobs) == 0:
        raise ParameterError.about("n_jobs", "None or an integer other than 0", n_jobs)
    jobs = int(n_jobs)
    return min(jobs, _cpu_count()) if jobs > 0 else max(_cpu_count() + 1 + jobs, 1)


def device(value: object) -> str | None:
    """A GPU's number or a part of its name, as text. None is the library's default."""
    if value is None or isinstance(value, str):
        return value
    if _is_integer(value) and not isinstance(value, bool) and value >= 0:
        return str(value)
    raise ParameterError.about("device", "None, an index into devices(), or a part of a GPU's name", value)


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """Warn at the first line outside this package."""
    frame, level = inspect.currentframe(), 1
    while frame and str(frame.f_globals.get("__package__")).partition(".")[0] == __package__:
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)
