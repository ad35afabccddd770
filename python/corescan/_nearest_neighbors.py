"""The estimator that stands in for scikit-learn's NearestNeighbors."""

import math
import sys
from typing import Any, Literal, Self, TypeAlias

import numpy as np
from scipy import sparse

from . import _inputs, _metric, _native, _parameters
from ._arrays import Matrix
from ._base import Estimator
from ._dispatch import Dataset, dataset
from ._kernels import KernelDataset
from ._metric import MetricLike
from ._parameters import Backend, ParameterError
from ._records import NeighborLists, RadiusRequest
from ._targets import Targets

Mode: TypeAlias = Literal["connectivity", "distance"]
_MODES = ("connectivity", "distance")


class NearestNeighbors(Estimator):
    """Exact neighbour search, with the interface of `sklearn.neighbors.NearestNeighbors`.

    Distances are those that `DBSCAN` compares with eps. Among equally near rows, the first comes first.
    A method given no X searches for the fitted rows, and leaves each out of its own neighbours.

    Parameters
    ----------
    n_neighbors : int, default=5
        The default for `kneighbors` and `kneighbors_graph`.
    radius : float, default=1.0
        The default for `radius_neighbors` and `radius_neighbors_graph`.
    algorithm, leaf_size, metric, p, metric_params, n_jobs, backend, device
        As in `DBSCAN`.

    Attributes
    ----------
    n_samples_fit_ : int
        The number of fitted rows.
    effective_metric_ : str or callable
        The metric in use, such as "euclidean" for "minkowski" with p=2.
    effective_metric_params_ : dict
        Its keyword arguments.
    n_features_in_ : int
        The number of columns.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The column names, if X had names that are all strings.

    Examples
    --------
    >>> from corescan import NearestNeighbors
    >>> search = NearestNeighbors(n_neighbors=2).fit([[0.0], [1.0], [5.0]])
    >>> search.kneighbors([[4.0]])
    (array([[1., 3.]]), array([[2, 1]]))
    """

    n_samples_fit_: int
    _state: Targets
    _state_class = Targets

    def __init__(
        self,
        *,
        n_neighbors: int = 5,
        radius: float = 1.0,
        algorithm: str = "auto",
        leaf_size: int = 30,
        metric: MetricLike = "minkowski",
        p: float | None = 2,
        metric_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
        backend: Backend = "auto",
        device: int | str | None = None,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.radius = radius
        self.algorithm = algorithm
        self.leaf_size = leaf_size
        self.metric = metric
        self.p = p
        self.metric_params = metric_params
        self.n_jobs = n_jobs
        self.backend = backend
        self.device = device

    def fit(self, X: Matrix, y: object = None) -> Self:
        """Keep the rows of X, to search among.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The points, or with metric="precomputed" their square matrix of distances. As with
            scikit-learn, an array must not be changed afterwards.
        y : None
            Ignored.

        Returns
        -------
        self : NearestNeighbors
            The fitted estimator. A fit that fails or is interrupted leaves it as it was.
        """
        return self._all_or_nothing(self._fit, X)

    def _fit(self, X: Matrix) -> None:
        if self.n_neighbors is not None:
            _parameters.count("n_neighbors", self.n_neighbors)
        if self.radius is not None:
            _checked_radius(self.radius)
        metric = _metric.resolve(self.metric, self.p, self.metric_params, self.algorithm, self.leaf_size)
        execution = self._execution()
        X, metric = _inputs.checked(X, self), metric.for_columns_of(X)
        points = dataset(X, metric, execution)
        self._state, self.n_samples_fit_ = Targets(X, points.metric), X.shape[0]
        if isinstance(points, KernelDataset):
            self._state.index(execution)
        else:
            points.require_searchable()

    @property
    def effective_metric_(self) -> MetricLike:
        """The metric in use."""
        self._require_fitted()
        return self._state.metric.name

    @property
    def effective_metric_params_(self) -> dict[str, Any]:
        """The keyword arguments of the metric in use."""
        self._require_fitted()
        return dict(self._state.metric.params)

    def _queries(self, X: Matrix) -> Dataset:
        self._require_fitted()
        targets, metric = self._state.points, self._state.metric
        if X is None:
            return dataset(targets, metric, self._execution())
        X, metric = _inputs.checked(X, self, reset=False), metric.for_columns_of(X)
        return dataset(X, metric, self._execution(), targets)

    def kneighbors(
        self, X: Matrix = None, n_neighbors: int | None = None, return_distance: bool = True
    ) -> Any:
        """Find the nearest fitted rows to each row of X, nearest first.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_queries, n_features), default=None
            The queries, or with metric="precomputed" their distances to the fitted rows.
        n_neighbors : int, default=None
            How many. None is the estimator's.
        return_distance : bool, default=True
            Whether to return the distances too.

        Returns
        -------
        distances : ndarray of shape (n_queries, n_neighbors)
            Only with `return_distance`.
        rows : ndarray of shape (n_queries, n_neighbors)
        """
        queries = self._queries(X)
        k = _parameters.count("n_neighbors", self.n_neighbors if n_neighbors is None else n_neighbors)
        if k > self.n_samples_fit_ - (X is None):
            raise ValueError(
                f"Expected n_neighbors {'<' if X is None else '<='} n_samples_fit, but n_neighbors = {k}, "
                f"n_samples_fit = {self.n_samples_fit_}, n_samples = {queries.X.shape[0]}"
            )
        distances, rows = queries.nearest(self._state, k, X is None)
        return (distances, rows) if return_distance else rows

    def kneighbors_graph(
        self, X: Matrix = None, n_neighbors: int | None = None, mode: Mode = "connectivity"
    ) -> sparse.csr_matrix:
        """The answer of `kneighbors`, as a matrix of shape (n_queries, n_samples_fit_).

        It stores 1 for each neighbour, or with mode="distance" the distance, even where that is 0.
        """
        _parameters.choice("mode", mode, _MODES)
        distances, rows = self.kneighbors(X, n_neighbors)
        starts = np.arange(0, rows.size + 1, rows.shape[1])
        return self._graph(NeighborLists(starts, rows.ravel(), distances.ravel()), mode)

    def radius_neighbors(
        self,
        X: Matrix = None,
        radius: float | None = None,
        return_distance: bool = True,
        sort_results: bool = False,
    ) -> Any:
        """Find the fitted rows at a radius or less from each row of X.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_queries, n_features), default=None
            The queries, or with metric="precomputed" their distances to the fitted rows.
        radius : float, default=None
            None is the estimator's.
        return_distance : bool, default=True
            Whether to return the distances too.
        sort_results : bool, default=False
            Whether each query's neighbours come nearest first, and not in row order.

        Returns
        -------
        distances : ndarray of shape (n_queries,), of arrays
            Only with `return_distance`.
        rows : ndarray of shape (n_queries,), of arrays
        """
        found = self._within(X, radius, bool(return_distance), bool(sort_results))
        rows = _native.split(found.rows, found.starts)
        return (_native.split(found.distances, found.starts), rows) if return_distance else rows

    def radius_neighbors_graph(
        self,
        X: Matrix = None,
        radius: float | None = None,
        mode: Mode = "connectivity",
        sort_results: bool = False,
    ) -> sparse.csr_matrix:
        """The answer of `radius_neighbors`, as a matrix like that of `kneighbors_graph`."""
        _parameters.choice("mode", mode, _MODES)
        return self._graph(self._within(X, radius, mode == "distance", bool(sort_results)), mode)

    def _within(self, X: Matrix, radius: float | None, has_distances: bool, is_sorted: bool) -> NeighborLists:
        queries, radius = self._queries(X), _checked_radius(self.radius if radius is None else radius)
        if radius == math.inf:
            radius = sys.float_info.max
        else:
            queries.metric.check_radius("radius", radius)
        return queries.within(self._state, RadiusRequest(radius, has_distances, is_sorted), X is None)

    def _graph(self, lists: NeighborLists, mode: Mode) -> sparse.csr_matrix:
        values = lists.distances if mode == "distance" else np.ones(len(lists.rows))
        shape = len(lists.starts) - 1, self.n_samples_fit_
        return sparse.csr_matrix((values, lists.rows, lists.starts), shape=shape)


def _checked_radius(value: object) -> float:
    if (radius := _parameters.number(value)) >= 0:
        return radius
    raise ParameterError.about("radius", "a number that is not negative", value)
