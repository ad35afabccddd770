"""The estimator and the function that stand in for scikit-learn's DBSCAN."""

from functools import cached_property
from typing import Any, ClassVar, Literal, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _arrays, _groups, _inputs, _metric, _native, _parameters, _weights
from ._arrays import Labels, Matrix
from ._base import Clusterer
from ._dbscan_state import DbscanState
from ._dispatch import dataset
from ._metric import MetricLike
from ._parameters import Backend, Rule
from ._progress import progress_bar
from ._records import CorePoints, DbscanRequest
from ._summary import Summary


class DBSCAN(Clusterer):
    """Exact DBSCAN in linear memory, with the interface of `sklearn.cluster.DBSCAN`.

    Parameters
    ----------
    eps : float, "auto", "empirical" or "chebyshev", default=0.5
        Points at this distance or less are neighbours. A name is a rule of `find_eps`, applied
        with k = min_samples − 1, or 1 if that is 0.
    min_samples : int or "auto", default=5
        The number or total weight of neighbours, itself included, that makes a point core. "auto"
        chooses it along with eps, which must then be "auto" too.
    metric : str or callable, default="euclidean"
        Any of scikit-learn's, or "great_circle": latitude and longitude in degrees, with eps in
        metres. "haversine" takes radians for both. Latitude comes first, unless a data frame's column
        names say otherwise. With "precomputed", X holds distances.
    metric_params : dict, default=None
        Keyword arguments for the metric.
    algorithm : {"auto", "ball_tree", "kd_tree", "brute"}, default="auto"
        How scikit-learn searches under a metric with no native kernel. A callable is given a tree
        only by "ball_tree", and must then obey the triangle inequality.
    leaf_size : int, default=30
        The leaf size of such a tree.
    p : float, default=None
        The power of metric="minkowski". None is 2.
    n_jobs : int, default=None
        The number of threads. None and -1 are every core, and -2 is all but one.
    backend : {"auto", "gpu", "cpu", "reference"}, default="auto"
        Where distances are computed. Each gives the same labels.
    verbose : bool, default=False
        Whether to draw a progress bar on standard error.
    min_cluster_size : int, default=1
        Clusters of fewer rows become noise, and the rest are renumbered in order.
    device : int or str, default=None
        The GPU, as an index into `devices()` or a part of its name. None is the one that the environment
        variable CORESCAN_DEVICE names, or else the first.

    Attributes
    ----------
    labels_ : ndarray of shape (n_samples,)
        Each row's cluster, numbered from 0 by first core row, or -1 for noise.
    core_sample_indices_ : ndarray of shape (n_core_samples,)
        The core rows, in order.
    components_ : ndarray or sparse matrix of shape (n_core_samples, n_features)
        A copy of the core rows.
    eps_ : float
        The eps that was used.
    min_samples_ : int
        The min_samples that was used.
    eps_range_ : tuple of two floats, or None
        With eps="auto", the least and greatest eps with the same answer: as many clusters, with at most
        5% of the rows becoming or ceasing to be core. A narrow range means that the choice is not sure.
    backend_ : str
        The back end that ran.
    n_features_in_ : int
        The number of columns.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The column names, if X had names that are all strings.

    Examples
    --------
    >>> from corescan import DBSCAN
    >>> model = DBSCAN(eps=0.5, min_samples=3).fit([[0.0], [0.4], [0.8], [6.0]])
    >>> model.labels_
    array([ 0,  0,  0, -1])
    >>> model.predict([[0.7], [1.2]])
    array([ 0, -1])
    """

    components_: Matrix
    eps_: float
    min_samples_: int
    eps_range_: tuple[float, float] | None
    backend_: str
    _state: DbscanState
    _state_class = DbscanState

    # Under metadata routing, `groups` is usually meant for a splitter such as GroupKFold. It reaches this
    # estimator only after `set_fit_request(groups=True)`.
    __metadata_request__fit: ClassVar = {"groups": False}
    __metadata_request__predict: ClassVar = {"groups": False}

    def __init__(
        self,
        eps: float | Rule = 0.5,
        *,
        min_samples: int | Literal["auto"] = 5,
        metric: MetricLike = "euclidean",
        metric_params: dict[str, Any] | None = None,
        algorithm: str = "auto",
        leaf_size: int = 30,
        p: float | None = None,
        n_jobs: int | None = None,
        backend: Backend = "auto",
        verbose: bool = False,
        min_cluster_size: int = 1,
        device: int | str | None = None,
    ) -> None:
        self.eps = eps
        self.min_samples = min_samples
        self.metric = metric
        self.metric_params = metric_params
        self.algorithm = algorithm
        self.leaf_size = leaf_size
        self.p = p
        self.n_jobs = n_jobs
        self.backend = backend
        self.verbose = verbose
        self.min_cluster_size = min_cluster_size
        self.device = device

    def fit(
        self,
        X: Matrix,
        y: object = None,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Cluster the rows of X.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The points, or with metric="precomputed" their square matrix of distances.
        y : None
            Ignored.
        sample_weight : array-like of shape (n_samples,), default=None
            What each row counts towards min_samples. Weights may be zero or negative.
        groups : array-like of shape (n_samples,), default=None
            One key a row. Each group is clustered alone, and cluster numbers are unique across groups.

        Returns
        -------
        self : DBSCAN
            The fitted estimator. A fit that fails or is interrupted leaves it as it was.
        """
        return self._all_or_nothing(self._fit, X, sample_weight, groups)

    def _fit(self, X: Matrix, sample_weight: ArrayLike | None, groups: ArrayLike | None) -> None:
        eps = _parameters.eps_or_rule(self.eps)
        min_samples = _parameters.min_samples_or_auto(self.min_samples, eps)
        min_cluster_size = _parameters.count("min_cluster_size", self.min_cluster_size)
        metric = _metric.resolve(self.metric, self.p, self.metric_params, self.algorithm, self.leaf_size)
        if isinstance(eps, float):
            metric.check_radius("eps", eps)
        execution = self._execution()
        X, metric = _inputs.checked(X, self), metric.for_columns_of(X)
        if metric.kernel:
            X = _arrays.row_major(X)
        weights, keys = _weights.checked(sample_weight, X.shape[0]), _groups.checked(groups, X.shape[0])
        codes = None if keys is None else _groups.codes(keys)
        with progress_bar(self.verbose) as progress:
            points = dataset(X, metric, execution.reporting_to(progress))
            result = points.cluster(DbscanRequest(eps, min_samples, min_cluster_size, weights, codes))
        self.labels_, is_core = result.final
        self.eps_, self.min_samples_, self.eps_range_ = result.density
        self.backend_ = result.backend
        self.components_ = _arrays.take_rows(X, is_core, execution.threads)
        all_cores, (labels, was_core) = None, result.before_dropping or result.final
        if result.before_dropping:
            taken = _arrays.take_rows(X, was_core, execution.threads)
            all_cores = CorePoints(taken, points.metric, np.flatnonzero(was_core), labels[was_core])
        core_keys = None if keys is None else keys[was_core]
        self._state = DbscanState(points.metric, X.shape[1], is_core, all_cores, core_keys)
        self.__dict__.pop("core_sample_indices_", None)

    @cached_property
    def core_sample_indices_(self) -> NDArray[np.intp]:
        """The core rows, in order. They are listed on first use, at 8 bytes each."""
        self._require_fitted()
        return np.flatnonzero(self._state.is_core)

    def fit_predict(
        self,
        X: Matrix,
        y: object = None,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Labels:
        """Cluster the rows of X, as `fit` does, and return `labels_`."""
        return self.fit(X, sample_weight=sample_weight, groups=groups).labels_

    def predict(self, X: Matrix, groups: ArrayLike | None = None) -> Labels:
        """Give each row the lowest-numbered cluster that has a core point within `eps_`, or -1.

        On the training data this returns `labels_`. The first call indexes the core points, and later
        ones use that index.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_queries, n_features)
            The new points, or with metric="precomputed" their distances to the training rows.
        groups : array-like of shape (n_queries,), default=None
            Each row's group, if the fit had groups. A key that it did not see gives -1.

        Returns
        -------
        labels : ndarray of shape (n_queries,)
            One label a row.
        """
        self._require_fitted()
        state = self._state
        X, metric = _inputs.checked(X, self, reset=False), state.metric_for(X)
        keys, predictor = (
            _groups.checked(groups, X.shape[0]),
            state.predictor(self.components_, self.labels_, self.eps_),
        )
        if (keys is None) != (predictor.groups is None):
            raise ValueError("predict needs groups if the fit had them, and takes none otherwise")
        codes = None if keys is None or predictor.groups is None else predictor.groups.look_up(keys)
        with progress_bar(self.verbose) as progress:
            execution = self._execution().reporting_to(progress)
            return dataset(X, metric, execution, predictor.cores.points).predict(predictor, codes)

    def summarize(self, X: Matrix) -> Summary:
        """Describe each cluster: its size, core count, centre, bounding box and most central row.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The points that were fitted. The estimator keeps only the core ones.

        Returns
        -------
        summary : Summary
            Arrays with one entry a cluster.
        """
        self._require_fitted()
        state = self._state
        X, metric = _inputs.checked(X, self, reset=False), state.metric_for(X)
        if metric.name == "precomputed" or not _arrays.may_be_dense(X):
            raise ValueError("summarize needs dense coordinates, not distances or a large sparse matrix")
        points, threads = metric.kernel_input(X), self._execution().threads
        if len(points) != len(state.is_core) or not np.array_equal(
            _arrays.take_rows(points, state.is_core, threads), state.metric.kernel_input(self.components_)
        ):
            raise ValueError("summarize needs the points that were fitted, in the same order")
        size, core_count, centre, low, high, nearest_row = _native.summarize(
            points, metric.kernel or "euclidean", threads, self.labels_, state.is_core
        )
        centre, low, high = map(metric.in_input_order, (centre, low, high))
        return Summary(size, core_count, centre, low, high, nearest_row)


def dbscan(
    X: Matrix,
    eps: float | Rule = 0.5,
    *,
    min_samples: int | Literal["auto"] = 5,
    metric: MetricLike = "minkowski",
    metric_params: dict[str, Any] | None = None,
    algorithm: str = "auto",
    leaf_size: int = 30,
    p: float | None = 2,
    sample_weight: ArrayLike | None = None,
    n_jobs: int | None = None,
    backend: Backend = "auto",
    verbose: bool = False,
    min_cluster_size: int = 1,
    groups: ArrayLike | None = None,
    device: int | str | None = None,
) -> tuple[NDArray[np.intp], Labels]:
    """Run DBSCAN, as `sklearn.cluster.dbscan` does. The arguments are those of `DBSCAN` and its `fit`.

    Returns
    -------
    core_samples : ndarray of shape (n_core_samples,)
        The core rows, in order.
    labels : ndarray of shape (n_samples,)
        Each row's cluster, or -1 for noise.

    Examples
    --------
    >>> from corescan import dbscan
    >>> dbscan([[0.0], [0.4], [0.8], [6.0]], eps=0.5, min_samples=3)
    (array([1]), array([ 0,  0,  0, -1]))
    """
    model = DBSCAN(
        eps,
        min_samples=min_samples,
        metric=metric,
        metric_params=metric_params,
        algorithm=algorithm,
        leaf_size=leaf_size,
        p=p,
        n_jobs=n_jobs,
        backend=backend,
        verbose=verbose,
        min_cluster_size=min_cluster_size,
        device=device,
    ).fit(X, sample_weight=sample_weight, groups=groups)
    return model.core_sample_indices_, model.labels_
