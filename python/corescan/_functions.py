"""Questions about points other than their clusters."""

from typing import Unpack

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _metric, _parameters
from ._arrays import Matrix
from ._kernels import KernelDataset
from ._options import Options, open_dataset
from ._parameters import RULES, Rule


def k_distances(
    X: Matrix, k: int = 4, *, prime: bool = False, **options: Unpack[Options]
) -> NDArray[np.float64]:
    """Each row's distance to its k-th nearest other row: the least eps that makes it core at k + 1.

    Parameters
    ----------
    X : array-like or sparse matrix of shape (n_samples, n_features)
        The points.
    k : int, default=4
        Which neighbour, from 1 to n_samples − 1.
    prime : bool, default=False
        Return k-dist′, which the eps rules read: the least k-dist among the rows whose k-dist reaches
        this one, itself included.
    **options
        `metric`, `metric_params`, `p`, `algorithm`, `leaf_size`, `n_jobs`, `backend`, `device` and
        `verbose`, as in `DBSCAN`.

    Examples
    --------
    >>> from corescan import k_distances
    >>> k_distances([[0], [1], [5]], 1)
    array([1., 1., 4.])
    """
    with open_dataset(X, options) as points:
        return points.k_distances(_parameters.count("k", k))[bool(prime)]


def find_eps(X: Matrix, k: int = 4, rule: Rule = "auto", **options: Unpack[Options]) -> float:
    """Choose the eps for min_samples = k + 1.

    Parameters
    ----------
    X : array-like or sparse matrix of shape (n_samples, n_features)
        The points.
    k : int, default=4
        Which neighbour's distance the rule reads.
    rule : {"auto", "empirical", "chebyshev"}, default="auto"
        "empirical" is mean + 3 SD of k-dist′, and "chebyshev" is mean + 10 SD. "auto" is the best
        rule of this release.
    **options
        As for `k_distances`.

    Examples
    --------
    >>> from corescan import find_eps
    >>> find_eps([[0], [2], [4], [6]], k=1, rule="empirical")
    2.0
    """
    with open_dataset(X, options) as points:
        return points.find_eps(_parameters.choice("rule", rule, RULES), _parameters.count("k", k))


def neighbor_counts(X: Matrix, radii: ArrayLike, **options: Unpack[Options]) -> NDArray[np.int64]:
    """The number of rows within each radius of each row, itself included.

    Parameters
    ----------
    X : array-like or sparse matrix of shape (n_samples, n_features)
        The points.
    radii : float or array-like of shape (n_radii,)
        Finite and not negative.
    **options
        As for `k_distances`.

    Returns
    -------
    counts : ndarray of shape (n_samples, n_radii), or (n_samples,) for a single number

    Examples
    --------
    >>> from corescan import neighbor_counts
    >>> neighbor_counts([[0], [1], [5]], [1, 4]).tolist()
    [[2, 2], [2, 3], [1, 2]]
    """
    given = np.asarray(radii)
    values = [_parameters.number(radius) for radius in given.flat]
    if given.ndim > 1 or not all(0 <= radius < np.inf for radius in values):
        raise _parameters.ParameterError.about(
            "radii", "one or a list of finite numbers, none negative", radii
        )
    with open_dataset(X, options) as points:
        points.metric.check_radius("a radius", max(values, default=0))
        counts = points.neighbor_counts(values).astype(np.int64)
    return counts if given.ndim else counts[:, 0]


def dbcv(X: Matrix, labels: ArrayLike, **options: Unpack[Options]) -> float:
    """Score a labelling from −1 to 1, by how much denser its clusters are inside than between them.

    This is density-based cluster validity (Moulavi and others, 2014). Negative labels and clusters of one
    row are noise, which lowers the score in proportion. With fewer than two clusters the score is 0. It
    takes quadratic time, on the CPU.

    Parameters
    ----------
    X : array-like of shape (n_samples, n_features)
        The points.
    labels : array-like of shape (n_samples,)
        Integers, from any method.
    **options
        As for `k_distances`. The metric must have a kernel.

    Examples
    --------
    >>> from corescan import dbcv
    >>> dbcv([[0], [1], [11], [12]], [0, 0, 1, 1])
    0.9
    """
    given = np.asarray(labels)
    if given.ndim != 1 or given.dtype.kind not in "iu":
        raise ValueError(f"labels must be 1-D integers, not {given.dtype} of shape {given.shape}")
    with open_dataset(X, options) as points:
        if not isinstance(points, KernelDataset):
            raise ValueError(f"dbcv needs dense coordinates, and the metric must be {_metric.WITH_KERNELS}")
        if len(given) != len(points.X):
            raise ValueError(f"there are {len(given)} labels for {len(points.X)} rows")
        return points.dbcv(np.require(given, np.int64, ["C", "A"]))
