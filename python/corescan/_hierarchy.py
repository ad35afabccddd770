"""DBSCAN at every eps, from one search."""

from numbers import Integral
from typing import Any, NamedTuple, Unpack

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _metric, _native, _parameters
from ._arrays import Labels, Matrix
from ._options import Options, open_dataset
from ._stored import Storable
from ._stored.checks import Check, Record, equal_to, instance_of, optional


class Sweep(NamedTuple):
    """The clustering in brief, with one entry for each eps."""

    #: The eps.
    eps: NDArray[np.float64]
    #: The number of clusters.
    clusters: NDArray[np.int64]
    #: The share of rows that are noise, from 0 to 1.
    noise_share: NDArray[np.float64]
    #: The share of rows in the largest cluster, from 0 to 1.
    largest_share: NDArray[np.float64]


class HierarchyState(NamedTuple):
    """What a `Hierarchy` keeps in private."""

    tree: "_native.DbscanTree"
    #: Whether eps is an angle. Nothing else about the metric is needed, and a callable might not pickle.
    is_in_radians: bool
    n_jobs: int | None

    def to_plain(self) -> dict[str, Any]:
        return {**self._asdict(), "tree": self.tree.to_bytes()}

    @classmethod
    def from_plain(cls, record: Record) -> "HierarchyState":
        return cls(
            _native.DbscanTree.from_bytes(record.get("tree", instance_of(bytes))),
            record.get("is_in_radians", instance_of(bool)),
            record.get("n_jobs", optional(_parameters.threads)),
        )

    def result_checks(self) -> dict[str, Check]:
        return {"min_samples": equal_to(self.tree.min_samples())}


class Hierarchy(Storable):
    """The DBSCAN clusterings of X at every eps: its minimum spanning tree under mutual reachability.

    It keeps about 12 × min_samples + 16 bytes a row, and not X.

    Parameters
    ----------
    X : array-like or sparse matrix of shape (n_samples, n_features)
        The points.
    min_samples : int, default=5
        The number of neighbours, itself included, that makes a point core. At most n_samples.
    **options
        As for `k_distances`.

    Examples
    --------
    >>> from corescan import Hierarchy
    >>> hierarchy = Hierarchy([[0], [1], [2], [5], [6], [7]], min_samples=3)
    >>> hierarchy.labels(1), hierarchy.labels(3)
    (array([0, 0, 0, 1, 1, 1]), array([0, 0, 0, 0, 0, 0]))
    >>> hierarchy.sweep([0.5, 1, 3]).clusters
    array([0, 2, 1])
    """

    _state: HierarchyState
    _state_class = HierarchyState
    _is_always_fitted = True

    def __init__(self, X: Matrix, min_samples: int = 5, **options: Unpack[Options]) -> None:
        self.min_samples = _parameters.count("min_samples", min_samples)
        with open_dataset(X, options) as points:
            points.require_symmetric()
            tree = points.dbscan_tree(self.min_samples)
        self._state = HierarchyState(tree, points.metric.name == "haversine", options.get("n_jobs"))

    def _eps(self, value: object) -> float:
        eps = _parameters.positive("eps", value)
        if self._state.is_in_radians:
            _metric.resolve("haversine").check_radius("eps", eps)
        return eps

    def labels(self, eps: float) -> Labels:
        """The labels of `DBSCAN(eps, min_samples=min_samples)`, border points included."""
        return self._state.tree.cut(self._eps(eps), _parameters.threads(self._state.n_jobs))[0]

    def sweep(self, eps: int | ArrayLike = 20) -> Sweep:
        """Sum up the clustering at several eps.

        Parameters
        ----------
        eps : int or array-like of shape (n_values,), default=20
            The values, or how many to take in equal ratios, from nearly all noise to nearly one cluster.
        """
        if isinstance(eps, Integral):
            values = self._state.tree.eps_range(_parameters.count("eps", eps))
        else:
            values = np.array([self._eps(value) for value in np.ravel(eps)])
        points = [
            self._state.tree.sweep_point(value, _parameters.threads(self._state.n_jobs)) for value in values
        ]
        clusters, noise, largest = np.array(points).reshape(-1, 3).T
        return Sweep(values, clusters.astype(np.int64), noise, largest)

    @property
    def weights(self) -> NDArray[np.float64]:
        """The tree's n_samples − 1 edge weights, rising: each eps at which two groups of cores join."""
        return self._state.tree.weights()

    @property
    def core_distances(self) -> NDArray[np.float64]:
        """The least eps at which each row is core."""
        return self._state.tree.core_distances()
