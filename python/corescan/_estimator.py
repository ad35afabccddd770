"""The estimator and the function that stand in for scikit-learn's."""

from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.utils.validation import check_is_fitted

from . import _groups, _inputs, _metrics, _native, _parameters
from ._base import Clusterer
from ._datasets import Cores, Labels, Request, Settings, dataset, dense, may_be_dense
from ._inputs import Matrix
from ._metrics import MetricLike
from ._parameters import Backend, Rule
from ._progress import progress_bar


class Summary(NamedTuple):
    """Each cluster in brief, in cluster order. Every row counts once, whatever its weight."""

    #: The number of rows.
    size: NDArray[np.int64]
    #: The number of core rows.
    core_count: NDArray[np.int64]
    #: The mean; for cosine the mean direction, and on the sphere the place above the centre of mass.
    centre: NDArray[np.float64]
    #: Each column's least value; on the sphere, the south and west edges.
    min: NDArray[np.float64]
    #: Each column's greatest value; on the sphere, the north and east edges.
    max: NDArray[np.float64]
    #: The cluster's row nearest the centre: by Euclidean distance, if the metric has no kernel.
    nearest_row: NDArray[np.int64]


class DBSCAN(Clusterer):
    """Exact DBSCAN in linear memory, with the interface of `sklearn.cluster.DBSCAN`.

    Parameters
    ----------
    eps : float, "auto", "empirical" or "chebyshev", default=0.5
        Points at this distance or less are neighbours. A name is a rule of `find_eps`, applied
        with k = min_samples − 1, or 1 if that is 0.
    min_samples : int, default=5
        The number or total weight of neighbours, itself included, that makes a point core.
    metric : str or callable, default="euclidean"
        Any of scikit-learn's, or "great_circle": latitude and longitude in degrees, with eps in
        metres. "haversine" takes radians for both. With "precomputed", X holds distances.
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
    backend_: str

    def __init__(
        self,
        eps: float | Rule = 0.5,
        *,
        min_samples: int = 5,
        metric: MetricLike = "euclidean",
        metric_params: dict[str, Any] | None = None,
        algorithm: str = "auto",
        leaf_size: int = 30,
        p: float | None = None,
        n_jobs: int | None = None,
        backend: Backend = "auto",
        verbose: bool = False,
        min_cluster_size: int = 1,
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
        eps, min_samples = (
            _parameters.eps_or_rule(self.eps),
            _parameters.count("min_samples", self.min_samples),
        )
        min_cluster_size = _parameters.count("min_cluster_size", self.min_cluster_size)
        metric = _metrics.resolve(self.metric, self.p, self.metric_params, self.algorithm, self.leaf_size)
        if isinstance(eps, float):
            metric.check_radius("eps", eps)
        backend, threads = self._hardware()
        X = _inputs.checked(X, self)
        if metric.kernel:
            X = _inputs.row_major(X)
        weights, keys = _inputs.weights(sample_weight, X.shape[0]), _groups.checked(groups, X.shape[0])
        codes = None if keys is None else _groups.codes(keys)
        with progress_bar(self.verbose) as progress:
            points = dataset(X, metric, Settings(backend, threads, progress))
            fit = points.cluster(Request(eps, min_samples, min_cluster_size, weights, codes))
        self.labels_, self._is_core = fit.final
        self.eps_, self.backend_, self._metric = fit.eps, fit.backend, points.metric
        self.components_ = _inputs.take_rows(X, self._is_core, threads)
        # Prediction keeps the dropped clusters, so that their border points stay noise.
        self._undropped = None
        labels, is_core = fit.undropped or fit.final
        if fit.undropped:
            self._undropped = Cores(
                _inputs.take_rows(X, is_core, threads), np.flatnonzero(is_core), labels[is_core]
            )
        self._core_keys = None if keys is None else keys[is_core]
        self.__dict__.pop("core_sample_indices_", None)

    @cached_property
    def core_sample_indices_(self) -> NDArray[np.intp]:
        """The core rows, in order. They are listed on first use, at 8 bytes each."""
        check_is_fitted(self)
        return np.flatnonzero(self._is_core)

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

        On the training data this returns `labels_`.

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
        check_is_fitted(self)
        X = _inputs.checked(X, self, reset=False)
        keys, core_keys = _groups.checked(groups, X.shape[0]), self._core_keys
        if (keys is None) != (core_keys is None):
            raise ValueError("predict needs groups if the fit had them, and takes none otherwise")
        codes = None if keys is None or core_keys is None else _groups.shared_codes(keys, core_keys)
        if (cores := self._undropped) is None:
            rows = np.flatnonzero(self._is_core)
            cores = Cores(self.components_, rows, np.asarray(self.labels_, np.int64)[rows])
        with progress_bar(self.verbose) as progress:
            points = dataset(X, self._metric, Settings(*self._hardware(), progress), cores)
            labels = points.predict(cores, self.eps_, codes)
        if self._undropped is None:
            return labels
        # The last entry serves the label -1.
        renumbered = np.full(cores.labels.max() + 2, -1)
        renumbered[cores.labels] = self.labels_[cores.rows]
        return renumbered[labels]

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
        check_is_fitted(self)
        X = _inputs.checked(X, self, reset=False)
        if self._metric.name == "precomputed" or not may_be_dense(X):
            raise ValueError("summarize needs dense coordinates, not distances or a large sparse matrix")
        points, threads = dense(X), self._hardware()[1]
        if len(points) != len(self._is_core) or not np.array_equal(
            _inputs.take_rows(points, self._is_core, threads), dense(self.components_)
        ):
            raise ValueError("summarize needs the points that were fitted, in the same order")
        kernel = self._metric.kernel or "euclidean"
        return Summary(*_native.summarize(points, kernel, threads, self.labels_, self._is_core))


def dbscan(
    X: Matrix,
    eps: float | Rule = 0.5,
    *,
    min_samples: int = 5,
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
    ).fit(X, sample_weight=sample_weight, groups=groups)
    return model.core_sample_indices_, model.labels_
