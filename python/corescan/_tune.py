"""Choosing eps and min_samples from rows whose clusters are known."""

from collections.abc import Iterable
from typing import Any, NamedTuple, Unpack

import numpy as np
from numpy.typing import ArrayLike

from . import _groups, _parameters
from ._arrays import Matrix
from ._groups import Codes
from ._options import Options, open_dataset


class Tuned(NamedTuple):
    """The parameters that best fit some known labels."""

    #: The middle, in ratio, of the widest range with the best score.
    eps: float
    #: The min_samples.
    min_samples: int
    #: The adjusted Rand index on the labelled rows.
    score: float


def _classes(y: Any, rows: int) -> Codes:
    """A number from 0 for each label, and -1 for a row with none."""
    # NumPy would turn the NaN in a list of strings into a string.
    labels = np.fromiter(y, object) if isinstance(y, list | tuple) else np.asarray(y)
    if labels.shape != (rows,):
        raise ValueError(f"y must have one label for each of the {rows} rows, not shape {labels.shape}")
    classes, is_known = np.full(rows, -1, np.int64), ~np.ma.getmaskarray(y if np.ma.isMA(y) else labels)
    if labels.dtype.hasobject:
        is_known &= ~np.fromiter(map(_groups.is_missing, labels), bool, rows)
        classes[is_known] = _groups.codes(labels[is_known])
    else:
        is_known &= labels == labels
        classes[is_known] = np.unique(labels[is_known], return_inverse=True)[1]
    return classes


def tune(
    X: Matrix,
    y: ArrayLike,
    *,
    min_samples: int | Iterable[int] | None = None,
    groups: ArrayLike | None = None,
    **options: Unpack[Options],
) -> Tuned:
    """Find the eps and min_samples whose clusters best fit the labelled rows, by adjusted Rand index.

    Every eps that gives a different clustering is scored, for each min_samples.

    Parameters
    ----------
    X : array-like or sparse matrix of shape (n_samples, n_features)
        The points, labelled or not.
    y : array-like of shape (n_samples,)
        Each row's known cluster, or None or NaN where it is not known. Rows known to be noise share a
        label, such as -1.
    min_samples : int or iterable of int, default=None
        The values to try. None is 14 values from 2 to 50.
    groups : array-like of shape (n_samples,), default=None
        One key a row. Each group is clustered alone.
    **options
        As for `k_distances`.

    Examples
    --------
    >>> from corescan import tune
    >>> tune([[0], [1], [2], [6], [7], [8]], ["a", None, "a", "b", None, "b"])
    Tuned(eps=2.0, min_samples=2, score=1.0)
    """
    values = None
    if min_samples is not None:
        given = min_samples if isinstance(min_samples, Iterable) else [min_samples]
        values = [_parameters.count("min_samples", value) for value in given]
    with open_dataset(X, options) as points:
        rows = points.X.shape[0]
        known, keys = (_classes(y, rows), values), _groups.checked(groups, rows)
        points.require_symmetric()
        return Tuned(*points.tune(known, None if keys is None else _groups.codes(keys)))
