"""The estimator that stands in for scikit-learn's HDBSCAN."""

import math
import sys
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.utils.validation import check_is_fitted

from . import _arrays, _inputs, _metric, _native, _parameters
from ._arrays import Doubles, Labels, Matrix
from ._base import Clusterer
from ._dispatch import dataset
from ._hdbscan_state import INFINITE_ROW, NAN_ROW, HdbscanState
from ._metric import Metric, MetricLike
from ._parameters import Backend, ParameterError
from ._progress import progress_bar
from ._records import Execution
from ._records import Selection as Selection  # The native module's stub imports it from here.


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
    metric, metric_params, algorithm, leaf_size, n_jobs, backend, device, verbose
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
        Each cluster's mean, weighted by `probabilities_`; on the sphere, the place above that centre of mass.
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
    _state: HdbscanState
    _state_class = HdbscanState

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
        device: int | str | None = None,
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
        self.device = device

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
        selection, execution = self._selection(), self._execution()
        metric = _metric.resolve(self.metric, None, self.metric_params, self.algorithm, self.leaf_size)
        metric.check_radius("cluster_selection_epsilon", selection.cluster_selection_epsilon)
        if self.store_centers is not None:
            _parameters.choice("store_centers", self.store_centers, ("centroid", "medoid", "both"))
            if metric.name == "precomputed":
                raise ValueError("Cannot store centers when using a precomputed distance matrix.")
        X, metric = _inputs.checked(X, self), metric.for_columns_of(X)
        labels = (
            np.zeros(X.shape[0], np.int64) if metric.name == "precomputed" else _labels_of_unusable_rows(X)
        )
        is_kept = labels == 0
        kept = X if is_kept.all() else X[is_kept]
        try:
            found, strengths, tree = self._cluster(kept, metric, selection, execution)
        except ValueError as error:
            if kept is X or not metric.kernel:
                raise
            raise _inputs.renumbered(error, lambda row: int(np.flatnonzero(is_kept)[row])) from None
        self.labels_, self.probabilities_ = labels, np.where(labels == NAN_ROW, np.nan, 0)
        self.labels_[is_kept], self.probabilities_[is_kept] = found, strengths
        self._state = HdbscanState(tree, len(labels), X.shape[1])

    def _cluster(
        self, X: Matrix, metric: Metric, selection: Selection, execution: Execution
    ) -> tuple[Labels, Doubles, "_native.HdbscanTree"]:
        """The labels, probabilities and tree of finite rows. It sets any centres."""
        if selection.min_samples > X.shape[0]:
            name = "min_samples" if self.min_samples else "min_samples, which defaults to min_cluster_size,"
            raise ValueError(
                f"{name} is {selection.min_samples}, and must be at most the number of finite rows: "
                f"n_samples={X.shape[0]}"
            )
        for name in "centroids_", "medoids_":
            self.__dict__.pop(name, None)
        with progress_bar(self.verbose) as progress:
            points = dataset(X, metric, execution.reporting_to(progress))
            points.require_symmetric()
            tree = points.hdbscan_tree(selection)
            found, strengths = tree.clusters()
            if self.store_centers in ("centroid", "both"):
                self.centroids_ = points.centroids(found, strengths)
            if self.store_centers in ("medoid", "both"):
                medoids = X[points.medoid_rows(found, strengths)]
                self.medoids_ = np.asarray(medoids.toarray() if sparse.issparse(X) else medoids, np.float64)
        return found, strengths, tree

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
        height = _parameters.positive("cut_distance", cut_distance)
        size, labels = _parameters.count("min_cluster_size", min_cluster_size), self.labels_.copy()
        labels[labels > INFINITE_ROW] = self._state.tree.cut(height, size, self._execution().threads)
        return labels

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = self.metric != "precomputed"
        return tags


def _labels_of_unusable_rows(X: Matrix) -> Labels:
    """The label of each row that is not finite, and 0 for the others."""
    labels, values = np.zeros(X.shape[0], np.int64), _arrays.stored_values(X)
    if X.dtype.kind == "f" and not np.isfinite(values).all():
        for label, test in (INFINITE_ROW, np.isinf), (NAN_ROW, np.isnan):
            at = np.nonzero(test(values))[0]
            labels[np.searchsorted(X.indptr, at, side="right") - 1 if sparse.issparse(X) else at] = label
    return labels
