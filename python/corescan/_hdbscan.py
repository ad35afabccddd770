"""The estimator that stands in for scikit-learn's HDBSCAN."""

import math
import sys
from typing import Any, Literal, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.metrics import pairwise_distances_chunked
from sklearn.utils.validation import check_is_fitted

from . import _inputs, _metrics, _parameters
from ._base import Clusterer
from ._datasets import Labels, Settings, dataset
from ._inputs import Matrix
from ._metrics import Metric, MetricLike
from ._parameters import Backend, ParameterError
from ._progress import progress_bar

#: scikit-learn's labels for rows that are left out.
_INFINITE, _MISSING = -2, -3
_MEDOID_MEBIBYTES = 64


class Selection(NamedTuple):
    """Checked settings, which the native module reads by name."""

    min_cluster_size: int
    min_samples: int
    max_cluster_size: int
    cluster_selection_method: str
    cluster_selection_epsilon: float
    allow_single_cluster: bool
    alpha: float


class HDBSCAN(Clusterer):
    """Exact HDBSCAN in linear memory, with the interface of `sklearn.cluster.HDBSCAN`.

    Edges of equal weight join at once, so the order of the rows changes only the clusters' numbers.

    Parameters
    ----------
    min_cluster_size : int, default=5
        The fewest rows that make a cluster; at least 2.
    min_samples : int, default=None
        A point's core distance is the least that holds this many points, itself included. None is
        `min_cluster_size`.
    cluster_selection_epsilon : float, default=0.0
        Clusters that are less than this far apart are joined.
    max_cluster_size : int, default=None
        The method "eom" passes over clusters of more rows.
    metric, metric_params, algorithm, leaf_size, n_jobs, backend, verbose
        As in `DBSCAN`. The power of metric="minkowski" goes in `metric_params`.
    alpha : float, default=1.0
        Divides the distance between two points, but not their core distances.
    cluster_selection_method : {"eom", "leaf"}, default="eom"
        Take the most stable clusters, or the leaves of the tree, which are more and smaller.
    allow_single_cluster : bool, default=False
        Whether the root of the tree may be the one cluster.
    store_centers : {"centroid", "medoid", "both"}, default=None
        Which centres to compute. Medoids take time quadratic in a cluster's size.
    copy : bool, default=True
        Has no effect: X is never modified.

    Attributes
    ----------
    labels_ : ndarray of shape (n_samples,)
        Each row's cluster, numbered from 0 by first row. Noise is -1, a row with an infinite value -2,
        and one with NaN -3.
    probabilities_ : ndarray of shape (n_samples,)
        How firmly each row belongs to its cluster, up to 1. It is 0 outside them, and NaN for a row with NaN.
    centroids_ : ndarray of shape (n_clusters, n_features)
        Each cluster's mean, weighted by `probabilities_`.
    medoids_ : ndarray of shape (n_clusters, n_features)
        Each cluster's row with the least sum of distances to the others, weighted likewise.
    n_features_in_ : int
        The number of columns.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The column names, if X had names that are all strings.

    Examples
    --------
    >>> from corescan import HDBSCAN
    >>> HDBSCAN(min_cluster_size=3, min_samples=2).fit_predict([[0], [0.1], [0.2], [5], [6], [7], [30]])
    array([ 0,  0,  0,  1,  1,  1, -1])
    """

    probabilities_: NDArray[np.float64]
    centroids_: NDArray[np.float64]
    medoids_: NDArray[np.float64]

    def __init__(
        self,
        min_cluster_size: int = 5,
        min_samples: int | None = None,
        cluster_selection_epsilon: float = 0.0,
        max_cluster_size: int | None = None,
        metric: MetricLike = "euclidean",
        metric_params: dict[str, Any] | None = None,
        alpha: float = 1.0,
        algorithm: str = "auto",
        leaf_size: int = 40,
        n_jobs: int | None = None,
        cluster_selection_method: Literal["eom", "leaf"] = "eom",
        allow_single_cluster: bool = False,
        store_centers: Literal["centroid", "medoid", "both"] | None = None,
        copy: bool = True,
        *,
        backend: Backend = "auto",
        verbose: bool = False,
    ) -> None:
        self.min_cluster_size = min_cluster_size
        self.min_samples = min_samples
        self.cluster_selection_epsilon = cluster_selection_epsilon
        self.max_cluster_size = max_cluster_size
        self.metric = metric
        self.metric_params = metric_params
        self.alpha = alpha
        self.algorithm = algorithm
        self.leaf_size = leaf_size
        self.n_jobs = n_jobs
        self.cluster_selection_method = cluster_selection_method
        self.allow_single_cluster = allow_single_cluster
        self.store_centers = store_centers
        self.copy = copy
        self.backend = backend
        self.verbose = verbose

    def fit(self, X: Matrix, y: object = None) -> Self:
        """Cluster the rows of X.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The points, or with metric="precomputed" their symmetric matrix of distances.
        y : None
            Ignored.

        Returns
        -------
        self : HDBSCAN
            The fitted estimator. A fit that fails or is interrupted leaves it as it was.
        """
        return self._all_or_nothing(self._fit, X)

    def fit_predict(self, X: Matrix, y: object = None) -> Labels:
        """Cluster the rows of X, as `fit` does, and return `labels_`."""
        return self.fit(X).labels_

    def _selection(self) -> Selection:
        size = _parameters.count("min_cluster_size", self.min_cluster_size, least=2)
        largest = sys.maxsize if self.max_cluster_size is None else self.max_cluster_size
        if not 0 <= (epsilon := _parameters.number(self.cluster_selection_epsilon)) < math.inf:
            expected = "a finite number, not negative"
            raise ParameterError.about("cluster_selection_epsilon", expected, self.cluster_selection_epsilon)
        return Selection(
            size,
            size if self.min_samples is None else _parameters.count("min_samples", self.min_samples),
            _parameters.count("max_cluster_size", largest),
            _parameters.choice("cluster_selection_method", self.cluster_selection_method, ("eom", "leaf")),
            epsilon,
            _parameters.flag("allow_single_cluster", self.allow_single_cluster),
            _parameters.positive("alpha", self.alpha),
        )

    def _fit(self, X: Matrix) -> None:
        selection, (backend, threads) = self._selection(), self._hardware()
        metric = _metrics.resolve(self.metric, None, self.metric_params, self.algorithm, self.leaf_size)
        metric.check_radius("cluster_selection_epsilon", selection.cluster_selection_epsilon)
        if self.store_centers is not None:
            _parameters.choice("store_centers", self.store_centers, ("centroid", "medoid", "both"))
            if metric.name == "precomputed":
                raise ValueError("Cannot store centers when using a precomputed distance matrix.")
        X = _inputs.checked(X, self)
        labels = np.zeros(X.shape[0], np.int64) if metric.name == "precomputed" else _left_out(X)
        is_kept = labels == 0
        X = X if is_kept.all() else X[is_kept]
        if selection.min_samples > X.shape[0]:
            raise ValueError(
                f"min_samples is {selection.min_samples}, and must be at most the number of finite rows: "
                f"n_samples={X.shape[0]}"
            )
        with progress_bar(self.verbose) as progress:
            points = dataset(X, metric, Settings(backend, threads, progress))
            points.require_symmetric()
            self._tree, self._alpha = points.hierarchy(selection), selection.alpha
            found, strengths = self._tree.hdbscan(selection)
        self.labels_, self.probabilities_ = labels, np.where(labels == _MISSING, np.nan, 0)
        self.labels_[is_kept], self.probabilities_[is_kept] = found, strengths
        for name in "centroids_", "medoids_":
            self.__dict__.pop(name, None)
        if self.store_centers in ("centroid", "both"):
            self.centroids_ = _centroids(_inputs.doubles(X), found, strengths)
        if self.store_centers in ("medoid", "both"):
            self.medoids_ = _medoids(_inputs.doubles(X), found, strengths, points.metric)

    def dbscan_clustering(self, cut_distance: float, min_cluster_size: int = 5) -> Labels:
        """Cut the tree at one height, which gives DBSCAN's clusters without their border points.

        Parameters
        ----------
        cut_distance : float
            Edges that weigh less than this join their rows.
        min_cluster_size : int, default=5
            Clusters of fewer rows are noise.

        Returns
        -------
        labels : ndarray of shape (n_samples,)
            Coded as `labels_` is.
        """
        check_is_fitted(self)
        height = _parameters.positive("cut_distance", cut_distance) * self._alpha
        found, is_core = self._tree.cut(math.nextafter(height, 0), self._hardware()[1])
        groups = np.where(is_core, found, -1 - np.arange(len(found)))
        _, firsts, groups, sizes = np.unique(
            groups, return_index=True, return_inverse=True, return_counts=True
        )
        large = np.flatnonzero(sizes >= _parameters.count("min_cluster_size", min_cluster_size))
        numbers, labels = np.full(len(sizes), -1), self.labels_.copy()
        numbers[large[np.argsort(firsts[large])]] = np.arange(len(large))
        labels[labels > _INFINITE] = numbers[groups]
        return labels

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = self.metric != "precomputed"
        return tags


def _left_out(X: Matrix) -> Labels:
    """The label of each row that is not finite, and 0 for the others."""
    labels, values = np.zeros(X.shape[0], np.int64), X.data if sparse.issparse(X) else X
    if X.dtype.kind == "f" and not np.isfinite(values).all():
        for label, test in (_INFINITE, np.isinf), (_MISSING, np.isnan):
            at = np.nonzero(test(values))[0]
            labels[np.searchsorted(X.indptr, at, side="right") - 1 if sparse.issparse(X) else at] = label
    return labels


def _members(labels: Labels, strengths: NDArray[np.float64]) -> Matrix:
    """A sparse matrix with each cluster's rows and their strengths."""
    rows = np.flatnonzero(labels >= 0)
    return sparse.csr_array((strengths[rows], (labels[rows], rows)), shape=(labels.max() + 1, len(labels)))


def _as_array(X: Matrix) -> Matrix:
    return X.toarray() if sparse.issparse(X) else X


def _centroids(X: Matrix, labels: Labels, strengths: NDArray[np.float64]) -> Matrix:
    members = _members(labels, strengths)
    return _as_array(members @ X) / members.sum(axis=1)[:, None]


def _medoids(X: Matrix, labels: Labels, strengths: NDArray[np.float64], metric: Metric) -> Matrix:
    members, medoids = _members(labels, strengths), []
    name, points = ("haversine", np.radians(X)) if metric.name == "great_circle" else (metric.name, X)
    if metric.name == "minkowski" and metric.kernel:
        name = metric.kernel
    for start, end in zip(members.indptr, members.indptr[1:], strict=False):
        rows = members.indices[start:end]
        blocks = pairwise_distances_chunked(
            points[rows], metric=name, working_memory=_MEDOID_MEBIBYTES, **metric.params
        )
        medoids.append(rows[np.concatenate([block @ strengths[rows] for block in blocks]).argmin()])
    return _as_array(X[np.array(medoids, np.intp)])
