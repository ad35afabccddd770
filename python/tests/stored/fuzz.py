"""Fuzzes the loading of stored state. It stays out of CI, and needs `pip install atheris`.

    python python/tests/stored/fuzz.py -max_total_time=120

It changes the state inside each fixture, and not the pickle's own bytes, which could then call anything.
Loading must succeed or raise ValueError. What loads in today's format must then answer, or raise
an ordinary error such as a metric's wrong parameters cause.
"""

import contextlib
import copy
import io
import pickle
import sys
import warnings
from pathlib import Path

import atheris
import numpy as np
from scipy import sparse

with atheris.instrument_imports(include=["corescan"]):
    import write

    import corescan

FOLDER = Path(__file__).parent
INPUTS = write.forms(np.load(FOLDER / "v1/points.npy"))
DTYPES = ["?", "i1", "u1", "i4", "i8", ">i8", "u8", "f4", "f8", "O", "U2", "m8[s]", "c16"]
ODD_VALUES = [None, True, False, 0, 1, -1, 2, 80, 2**63, 0.5, np.nan, np.inf, b"", "", (), [], {}, [0] * 80]
ODD_VALUES += ["euclidean", "precomputed", "haversine", "minkowski", "mahalanobis", {"p": 3}, {"x": 1}, abs]


class Opened:
    """Holds a stored object's state in place of the object."""

    def __setstate__(self, state):
        self.state = state


class Opener(pickle.Unpickler):
    def find_class(self, module, name):
        found = super().find_class(module, name)
        if found in (corescan.DBSCAN, corescan.HDBSCAN, corescan.Hierarchy):
            self.kind = found
            return Opened
        return found


def seeds():
    for path in sorted(FOLDER.glob("v*/*.pickle")):
        if path.stem.startswith(("dbscan", "hdbscan", "hierarchy")):
            opener = Opener(io.BytesIO(path.read_bytes()))
            state = opener.load().state
            yield path.stem, opener.kind, state, INPUTS[str(np.load(path.with_suffix(".npz"))["form"])]


def changed(value, data):
    """The value with one change, at any depth."""

    def pick(choices):
        return choices[data.ConsumeIntInRange(0, len(choices) - 1)]

    action = data.ConsumeIntInRange(0, 7)
    if action == 7:
        return pick(ODD_VALUES)
    if isinstance(value, dict) and value:
        key, value = pick(list(value)), dict(value)
        if action == 6:
            del value[key]
        else:
            value[key] = changed(value[key], data)
        return value
    if hasattr(value, "_asdict"):
        field = pick(value._fields)
        return value._replace(**{field: changed(getattr(value, field), data)})
    if sparse.issparse(value):
        value = copy.copy(value)
        value.__dict__ = changed(vars(value), data) if action else vars(value)
        return value
    if isinstance(value, bytes) and value:
        return changed_bytes(value, data)
    if isinstance(value, np.ndarray) and value.size and value.ndim:
        if action < 3 and not value.dtype.hasobject:
            return np.frombuffer(changed_bytes(value.tobytes(), data), value.dtype).reshape(value.shape)
        return pick([value[1:], value[::-1], value[:0], value.T, value[None], value.astype(pick(DTYPES))])
    return pick(ODD_VALUES)


def changed_bytes(old, data):
    new = bytearray(old)
    new[data.ConsumeIntInRange(0, len(old) - 1)] = data.ConsumeIntInRange(0, 255)
    return bytes(new)


def try_one(raw):
    data = atheris.FuzzedDataProvider(raw)
    case, kind, state, X = SEEDS[data.ConsumeIntInRange(0, len(SEEDS) - 1)]
    is_current = "_corescan" in state
    try:
        for _ in range(data.ConsumeIntInRange(1, 2)):
            state = (
                {**state, "_corescan": changed(state["_corescan"], data)}
                if is_current
                else changed(state, data)
            )
    except (TypeError, ValueError, AttributeError, OverflowError):
        return
    loaded = kind.__new__(kind)
    try:
        loaded.__setstate__(state)
    except ValueError:
        return
    # A user may delete a result, so the lack of one is not damage.
    if is_current and case != "dbscan_unfitted":
        with contextlib.suppress(ValueError, TypeError, AttributeError):
            write.answers(case, loaded, X)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    SEEDS = list(seeds())
    atheris.Setup(sys.argv, try_one)
    atheris.Fuzz()
