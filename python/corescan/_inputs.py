"""From whatever scikit-learn accepts as X to a checked array or sparse matrix."""

import re
from collections.abc import Callable
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.utils import check_array
from sklearn.utils.validation import validate_data

from . import _times
from ._arrays import KERNEL_DTYPES, Matrix

_LARGEST_EXACT_INTEGER = 2**53


def checked(X: Matrix, estimator: Any = None, *, reset: bool = True) -> Matrix:
    """X as a non-empty numeric array or canonical CSR matrix, of its own dtype.

    The estimator's feature count and names are set, or with `reset=False` compared. Values that are
    not finite are found later, in a pass that reads them anyway.
    """
    X = from_tensor(X)
    if _needs_no_check(X):
        if estimator is None:
            return X
        if reset:
            estimator.n_features_in_ = X.shape[1]
            vars(estimator).pop("feature_names_in_", None)
            return X
        if X.shape[1] == estimator.n_features_in_ and not hasattr(estimator, "feature_names_in_"):
            return X
    refuse_masked("X", X)
    _times.refuse("X", X)
    options = {"accept_sparse": "csr", "ensure_all_finite": False}
    try:
        if estimator is None:
            matrix = check_array(X, input_name="X", **options)
        else:
            matrix = validate_data(estimator, X, reset=reset, **options)
        if matrix is not X:
            # A list shows its types only now that it is an array.
            _times.refuse("X", matrix)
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


def _needs_no_check(X: Matrix) -> bool:
    return type(X) is np.ndarray and X.ndim == 2 and X.size > 0 and X.dtype in KERNEL_DTYPES


def from_tensor(X: Any) -> Any:
    """A PyTorch tensor as an array. NumPy reads none that tracks gradients or holds bfloat16."""
    if not isinstance(getattr(X, "requires_grad", None), bool):
        return X
    X = X.detach()
    return np.asarray(X.float() if str(X.dtype) == "torch.bfloat16" else X)


def refuse_masked(name: str, values: Any) -> None:
    """Refuse masked values, since NumPy would read the numbers that the mask hides."""
    if np.ma.isMaskedArray(values) and np.ma.is_masked(values):
        raise ValueError(f"{name} has masked values; fill them or drop their rows")


def renumbered(error: ValueError, row_in_input: Callable[[int], int]) -> ValueError:
    """An error about a row of some part of the input, with that row's number in the whole."""
    return ValueError(re.sub(r"(?<=\brow )\d+", lambda row: str(row_in_input(int(row[0]))), str(error)))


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
