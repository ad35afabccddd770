"""Conversions of checked input to the layouts and types that the native module reads."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from . import _native

#: A 2-D NumPy array or a SciPy CSR matrix. Callers may pass any array-like or sparse matrix.
Matrix: TypeAlias = Any
Doubles: TypeAlias = NDArray[np.float64]
Flags: TypeAlias = NDArray[np.bool_]
Labels: TypeAlias = NDArray[np.int64]
RowNumbers: TypeAlias = NDArray[np.integer[Any]]

KERNEL_DTYPES = (np.dtype(np.float64), np.dtype(np.float32))
#: Sparse input with up to this many cells is made dense, for the kernels.
SMALL_SPARSE = 1 << 22
_MOST_DENSE_COLUMNS = 1 << 20


def floats(array: NDArray[Any]) -> NDArray[Any]:
    """The same values as aligned row-major f32 or f64, copied only if they are not so already."""
    if array.dtype in KERNEL_DTYPES and array.flags.c_contiguous and array.flags.aligned:
        return array
    kind, size = array.dtype.kind, array.dtype.itemsize
    if kind in "iu" and size == 8:
        return _native.widen_integers(np.require(array, f"{kind}8", ["C", "A"]))
    return np.require(array, np.float32 if np.can_cast(array.dtype, np.float32) else np.float64, ["C", "A"])


def kernel_input(X: Matrix, swap_columns: bool) -> NDArray[Any]:
    """As `floats`, for a matrix that may be sparse, or whose two columns are the wrong way round."""
    points = floats(X.toarray() if sparse.issparse(X) else X)
    if not swap_columns:
        return points
    # After the swap, an error would give the wrong column's number.
    require_finite(points)
    swapped: NDArray[Any] = row_major(points[:, ::-1])
    return swapped


def may_be_dense(X: Matrix) -> bool:
    """Whether the dense form is small, or no larger than the sparse one."""
    if isinstance(X, np.ndarray):
        return True
    rows, columns = map(int, X.shape)
    is_compact = rows * columns * X.dtype.itemsize <= X.data.nbytes + X.indices.nbytes + X.indptr.nbytes
    return columns <= _MOST_DENSE_COLUMNS and (rows * columns <= SMALL_SPARSE or is_compact)


def row_major(X: Matrix) -> Matrix:
    """X itself, or a row-major copy if it is a dense array in another layout, as a frame's values are."""
    if not isinstance(X, np.ndarray) or X.flags.c_contiguous:
        return X
    if X.shape[1] > 4:
        return np.ascontiguousarray(X)
    # NumPy copies row by row, which is slow for short rows.
    copy = np.empty(X.shape, X.dtype)
    for column in range(X.shape[1]):
        copy[:, column] = X[:, column]
    return copy


def finite_doubles(X: Matrix) -> Matrix:
    """The same values as finite f64, in a row-major array or a CSR array."""
    if not sparse.issparse(X):
        values = floats(X).astype(np.float64, copy=False)
        require_finite(values)
        return values
    try:
        values = floats(X.data.reshape(-1, 1)).astype(np.float64, copy=False).ravel()
    except ValueError:
        raise ValueError("X holds an integer that f64 cannot hold exactly") from None
    X = sparse.csr_array((values, X.indices, X.indptr), shape=X.shape)
    require_finite(X)
    return X


def stored_values(X: Matrix) -> NDArray[Any]:
    """A dense array itself, or the entries that a sparse matrix stores."""
    values: NDArray[Any] = X.data if sparse.issparse(X) else X
    return values


def require_finite(X: Matrix) -> None:
    """Raise an error that names the first value which is NaN or infinite."""
    values = stored_values(X)
    if values.size == 0 or (np.isfinite(values.min()) and np.isfinite(values.max())):
        return
    at = int(np.argmin(np.isfinite(values)))
    if sparse.issparse(X):
        row, column = np.searchsorted(X.indptr, at, side="right") - 1, X.indices[at]
    else:
        row, column = divmod(at, X.shape[1])
    value = "NaN" if np.isnan(values.flat[at]) else values.flat[at]
    raise ValueError(f"row {row}, column {column} is {value}; every value must be finite")


def take_rows(X: Matrix, keep: Flags, threads: int) -> Matrix:
    """A copy of the rows that `keep` marks."""
    if not (isinstance(X, np.ndarray) and X.flags.c_contiguous):
        return X[keep] if keep.any() else np.empty((0, X.shape[1]), X.dtype)
    taken = np.empty((np.count_nonzero(keep), X.shape[1]), X.dtype)
    _native.take_rows(X.view(np.uint8), keep, taken.view(np.uint8), threads)
    return taken
