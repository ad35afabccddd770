"""Reading one chunk of the input, in the same way in every pass."""

import zlib
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _arrays, _inputs


def points_of(chunk: Any, is_longitude_first: bool) -> NDArray[Any]:
    """A chunk as the kernels read it."""
    if chunk.shape[0] == 0:
        return np.empty(chunk.shape, np.float32)
    matrix = _inputs.checked(chunk)
    if not isinstance(matrix, np.ndarray):
        raise ValueError("corescan.dask takes dense chunks, not sparse ones")
    return _arrays.kernel_input(_arrays.row_major(matrix), is_longitude_first)


def checksum(values: NDArray[Any]) -> int:
    """A number that depends on a chunk's values and on their order."""
    return zlib.crc32(values.ravel().data)


def require_unchanged(name: str, index: int, values: NDArray[Any], checksums: tuple[int, ...] | None) -> None:
    """Refuse a chunk that is not what `fit` read, since its labels would go to the wrong rows."""
    if checksums is not None and checksum(values) != checksums[index]:
        raise ValueError(
            f"chunk {index} of {name} now has other rows than `fit` read, or has them in another order. Dask "
            f"does not keep the order after a sort, merge or shuffle: use `fit_assign`, or persist it first"
        )
