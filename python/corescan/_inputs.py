"""From whatever scikit-learn accepts to the arrays that the native module reads."""

from numbers import Integral, Real
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.utils import check_array
from sklearn.utils.validation import validate_data

from . import _native

#: A 2-D NumPy array or a SciPy CSR matrix. Callers may pass any array-like or sparse matrix.
Matrix: TypeAlias = Any

_FLOATS = (np.dtype(np.float64), np.dtype(np.float32))
_LARGEST_EXACT_INTEGER = 2**53


def checked(X: Matrix, estimator: Any = None, *, reset: bool = True) -> Matrix:
    """X as a non-empty numeric array or canonical CSR matrix, of its own dtype.

    The estimator's feature count and names are set, or with `reset=False` compared. Values that are
    not finite are found later, in a pass that reads them anyway.
    """
    X = _from_tensor(X)
    if _is_plain(X):
        if estimator is None:
            return X
        if reset:
            estimator.n_features_in_ = X.shape[1]
            vars(estimator).pop("feature_names_in_", None)
            return X
        if X.shape[1] == estimator.n_features_in_ and not hasattr(estimator, "feature_names_in_"):
            return X
    if np.ma.isMaskedArray(X) and np.ma.is_masked(X):
        raise ValueError("X has masked values; fill them or drop their rows")
    options = {"accept_sparse": "csr", "ensure_all_finite": False}
    try:
        if estimator is None:
            matrix = check_array(X, input_name="X", **options)
        else:
            matrix = validate_data(estimator, X, reset=reset, **options)
        if matrix.dtype == object:
            matrix = matrix.astype(np.float64)
    except OverflowError as error:
        raise ValueError(f"X holds a number beyond the range of f64: {error}") from None
    if sparse.issparse(matrix):
        if not matrix.has_canonical_format:
            matrix = matrix.copy()
            matrix.sum_duplicates()
    elif matrix.dtype.kind == "f" and _may_mix_types(X):
        _refuse_rounded_integers(X, matrix)
    return matrix


def _is_plain(X: Matrix) -> bool:
    return type(X) is np.ndarray and X.ndim == 2 and X.size > 0 and X.dtype in _FLOATS


def _from_tensor(X: Any) -> Any:
    """A PyTorch tensor as an array. NumPy reads none that tracks gradients or holds bfloat16."""
    if not isinstance(getattr(X, "requires_grad", None), bool):
        return X
    X = X.detach()
    return np.asarray(X.float() if str(X.dtype) == "torch.bfloat16" else X)


def _may_mix_types(X: Any) -> bool:
    if isinstance(X, np.ndarray):
        return bool(X.dtype.hasobject)
    return isinstance(X, list | tuple) or hasattr(X, "columns")


def _refuse_rounded_integers(source: Any, matrix: NDArray[Any]) -> None:
    """Lists and data frames that mix integers with floats reach NumPy already rounded."""
    if not max(float(matrix.max()), -float(matrix.min())) >= _LARGEST_EXACT_INTEGER:
        return
    if hasattr(source, "iloc"):
        values = source.astype(object).to_numpy()
    else:
        values = np.array(source.rows() if hasattr(source, "rows") else source, dtype=object)
    for row, column in np.argwhere(np.abs(matrix) >= _LARGEST_EXACT_INTEGER):
        value = values[row, column]
        if isinstance(value, Integral) and int(value) != int(matrix[row, column]):
            raise ValueError(f"row {row}, column {column} is {value}, which f64 cannot hold exactly")


def floats(array: NDArray[Any]) -> NDArray[Any]:
    """The same values as aligned row-major f32 or f64, copied only if they are not so already."""
    if array.dtype in _FLOATS and array.flags.c_contiguous and array.flags.aligned:
        return array
    kind, size = array.dtype.kind, array.dtype.itemsize
    if kind in "mM":
        if np.isnat(array).any():
            raise ValueError("X contains NaT; every value must be finite")
        return floats(array.astype(np.int64))
    if kind in "iu" and size == 8:
        return _native.widen_integers(np.require(array, f"{kind}8", ["C", "A"]))
    return np.require(array, np.float32 if np.can_cast(array.dtype, np.float32) else np.float64, ["C", "A"])


def row_major(X: Matrix) -> Matrix:
    """X itself, unless it is a dense array in another layout, as a data frame's values are."""
    if not isinstance(X, np.ndarray) or X.flags.c_contiguous:
        return X
    if X.shape[1] > 4:
        return np.ascontiguousarray(X)
    # NumPy's loop over a short row is mostly overhead.
    copy = np.empty(X.shape, X.dtype)
    for column in range(X.shape[1]):
        copy[:, column] = X[:, column]
    return copy


def doubles(X: Matrix) -> Matrix:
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


def require_finite(X: Matrix) -> None:
    """Name the first value that is NaN or infinite."""
    values = X.data if sparse.issparse(X) else X
    if values.size == 0 or (np.isfinite(values.min()) and np.isfinite(values.max())):
        return
    at = int(np.argmin(np.isfinite(values)))
    if sparse.issparse(X):
        row, column = np.searchsorted(X.indptr, at, side="right") - 1, X.indices[at]
    else:
        row, column = divmod(at, X.shape[1])
    value = "NaN" if np.isnan(values.flat[at]) else values.flat[at]
    raise ValueError(f"row {row}, column {column} is {value}; every value must be finite")


def weights(sample_weight: Any, rows: int) -> NDArray[np.float64] | None:
    """One f64 a row. The library checks their number and that they are finite."""
    if sample_weight is None:
        return None
    if isinstance(sample_weight, Real):
        sample_weight = [sample_weight] * rows
    values = weight_values(sample_weight)
    if len(values) == rows:
        require_some_weight(values)
    return values


def weight_values(sample_weight: Any) -> NDArray[np.float64]:
    """An array-like of weights as f64."""
    if np.ma.isMaskedArray(sample_weight) and np.ma.is_masked(sample_weight):
        raise ValueError("sample_weight has masked values; fill them or drop their rows")
    values = np.asarray(_from_tensor(sample_weight))
    if values.ndim != 1 or values.dtype.kind == "c":
        raise ValueError(f"sample_weight must be 1-D and real, not {values.dtype} of shape {values.shape}")
    return np.require(values, np.float64, ["C", "A"])


def require_some_weight(values: NDArray[np.float64]) -> None:
    """Refuse weights that are all zero, as scikit-learn does."""
    if not values.any():
        raise ValueError("Sample weights must contain at least one non-zero number.")


def take_rows(X: Matrix, keep: NDArray[np.bool_], threads: int) -> Matrix:
    """A copy of the rows that `keep` marks."""
    if not (isinstance(X, np.ndarray) and X.flags.c_contiguous):
        return X[keep] if keep.any() else np.empty((0, X.shape[1]), X.dtype)
    taken = np.empty((np.count_nonzero(keep), X.shape[1]), X.dtype)
    _native.take_rows(X.view(np.uint8), keep, taken.view(np.uint8), threads)
    return taken
