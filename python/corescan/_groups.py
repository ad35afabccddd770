"""Group keys: rows with different keys are never neighbours."""

from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Keys: TypeAlias = NDArray[Any]
Codes: TypeAlias = NDArray[np.int64]


def checked(groups: Any, rows: int) -> Keys | None:
    """One key a row, as integers or Python objects."""
    if groups is None:
        return None
    if np.ma.isMaskedArray(groups) and np.ma.is_masked(groups):
        raise ValueError("groups has masked values; every row needs a key")
    # NumPy would turn a list of mixed keys into strings or floats, and so merge some.
    is_mixed = isinstance(groups, list | tuple) and set(map(type, groups)) != {np.datetime64}
    keys = np.fromiter(groups, object) if is_mixed else np.asarray(groups)
    if keys.shape != (rows,):
        raise ValueError(f"groups must have one key for each of the {rows} rows, not shape {keys.shape}")
    if keys.dtype.kind in "mM" and not np.isnat(keys).any():
        if keys.dtype.kind == "m" and np.datetime_data(keys.dtype)[0] in ("Y", "M"):
            # Months have no length in microseconds.
            return np.fromiter(keys.astype("m8[M]"), object)
        # Older NumPy gives equal times different hashes if their units differ, so they get one unit.
        # `astype(object)` will not do, because it turns nanoseconds into plain integers.
        micro = keys.astype(f"{keys.dtype.kind}8[us]")
        return np.fromiter(micro if (micro == keys).all() else keys, object)
    return keys if keys.dtype.kind in "biu" else keys.astype(object)


def codes(keys: Keys) -> Codes:
    """Integers that are equal where the keys are."""
    if not keys.dtype.hasobject:
        return keys.astype(np.int64)
    numbers: dict[object, int] = {}
    found = np.fromiter((numbers.setdefault(key, len(numbers)) for key in keys), np.int64, len(keys))
    for key, number in numbers.items():
        if is_missing(key):
            raise ValueError(f"the group of row {np.argmax(found == number)} is {key}; every row needs a key")
    return found


def is_missing(key: object) -> bool:
    """None, or what is not equal to itself: NaN, NaT and pandas' NA."""
    is_itself = key == key
    return key is None or not (isinstance(is_itself, bool | np.bool_) and is_itself)


class Codebook:
    """Numbers some keys once, so that a few new ones can be looked up quickly."""

    #: The code of a key that was not among them.
    UNSEEN = -1

    def __init__(self, keys: Keys) -> None:
        self.codes: Codes
        if keys.dtype.hasobject:
            self.codes = codes(keys)
            self._known = keys[np.unique(self.codes, return_index=True)[1]]
        else:
            self._known, inverse = np.unique(keys, return_inverse=True)
            self.codes = inverse.astype(np.int64, copy=False)

    @cached_property
    def _numbers(self) -> dict[object, int]:
        return {key: number for number, key in enumerate(self._known.tolist())}

    def look_up(self, keys: Keys) -> Codes:
        """The codes of new keys."""
        if keys.dtype.hasobject:
            codes(keys)  # Refuses a missing key.
        elif keys.dtype == self._known.dtype and len(self._known):
            places = np.searchsorted(self._known, keys).clip(max=len(self._known) - 1)
            return np.where(self._known[places] == keys, places, self.UNSEEN).astype(np.int64, copy=False)
        return np.fromiter(
            (self._numbers.get(key, self.UNSEEN) for key in keys.tolist()), np.int64, len(keys)
        )
