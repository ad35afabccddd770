"""Questions about points other than their clusters."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple, TypedDict, Unpack

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _inputs, _metrics, _native, _parameters
from ._datasets import Lists, Points, Settings, dataset
from ._inputs import Matrix
from ._metrics import MetricLike
from ._parameters import BACKENDS, RULES, Backend, Rule
from ._progress import progress_bar


class Options(TypedDict, total=False):
    """The keyword arguments that these functions share with `DBSCAN`, with the same defaults."""

    metric: MetricLike
    metric_params: dict[str, Any] | None
    algorithm: str
    leaf_size: int
    p: float | None
    n_jobs: int | None
    backend: Backend
    verbose: bool


@contextmanager
def opened(X: Matrix, options: Options) -> Iterator[Points | Lists]:
    """The dataset for X under some options, with a progress bar while it is open."""
    if unknown := options.keys() - Options.__annotations__:
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
    metric = _metrics.resolve(
        options.get("metric", "euclidean"),
        options.get("p"),
        options.get("metric_params"),
        options.get("algorithm", "auto"),
        options.get("leaf_size", 30),
    )
    backend = _parameters.choice("backend", options.get("backend", "auto"), BACKENDS)
    threads = _parameters.threads(options.get("n_jobs"))
    X = _inputs.checked(X)
    with progress_bar(options.get("verbose", False)) as progress:
        yield dataset(X, metric, Settings(backend, threads, progress))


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
        `metric`, `metric_params`, `p`, `algorithm`, `leaf_size`, `n_jobs`, `backend` and `verbose`, as
        in `DBSCAN`.

    Examples
    --------
    >>> from corescan import k_distances
    >>> k_distances([[0], [1], [5]], 1)
    array([1., 1., 4.])
    """
    with opened(X, options) as points:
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
    with opened(X, options) as points:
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
    with opened(X, options) as points:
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
    with opened(X, options) as points:
        if not isinstance(points, Points):
            raise ValueError(f"dbcv needs dense coordinates, and the metric must be {_metrics.WITH_KERNELS}")
        if len(given) != len(points.job[0]):
            raise ValueError(f"there are {len(given)} labels for {len(points.job[0])} rows")
        return _native.dbcv(points.job, np.require(given, np.int64, ["C", "A"]))


class Device(NamedTuple):
    """A GPU adapter, real or emulated."""

    #: The adapter's own name.
    name: str
    #: The graphics API that reaches it, such as "vulkan".
    api: str
    #: The driver's name and version.
    driver: str
    #: Whether it is a program that emulates a GPU on the CPU. backend="auto" never uses one.
    is_software: bool


def devices() -> list[Device]:
    """The GPU adapters on this machine. backend="gpu" uses the first."""
    return [Device(*fields) for fields in _native.devices()]
