"""The estimator."""

from typing import Any, Self

import dask.array as da
from sklearn.base import BaseEstimator, ClusterMixin

from .. import _metrics, _parameters
from .._parameters import BACKENDS, Backend, ParameterError
from . import _survey
from ._parts import Job
from ._run import run

#: A part's default size, at 8 bytes a value and 40 more a row. Clustering it takes about twice as much.
_PART_BYTES = 128 << 20


class DBSCAN(ClusterMixin, BaseEstimator):
    """Exact DBSCAN of a Dask array or data frame, with the labels that one machine would give.

    Parameters
    ----------
    eps : float, default=0.5
        Points at this distance or less are neighbours.
    min_samples : int, default=5
        The number or total weight of neighbours, itself included, that makes a point core.
    metric : str, default="euclidean"
        "euclidean", "manhattan", "chebyshev" or "cosine"; "great_circle" for latitude and longitude in
        degrees, with eps in metres; or "haversine", with radians for both.
    backend : {"auto", "gpu", "cpu", "reference"}, default="auto"
        Where each worker computes distances. Each gives the same labels.
    n_jobs : int, default=None
        The number of threads that a worker's tasks share. None is the worker's own thread count.
    part_size : int, default=None
        About the most rows in one part, halo included; a task holds at most two parts. None is 2 million
        for 3 columns, and fewer for more. It has no effect on the labels.

    Attributes
    ----------
    labels_ : Dask array of shape (n_samples,)
        Each row's cluster, numbered from 0 by first core row, or -1 for noise, in the chunks of X.
    n_clusters_ : Dask array of shape ()
        The number of clusters.
    part_sizes_ : Dask array of shape (n_parts,)
        The rows in each part, halo included.
    n_links_ : Dask array of shape ()
        The number of links between the parts' clusters that the merge keeps.
    n_features_in_ : int
        The number of columns.

    Examples
    --------
    >>> import dask.array as da
    >>> from corescan.dask import DBSCAN
    >>> X = da.from_array([[0.0], [0.4], [6.0], [0.8]], chunks=2)
    >>> DBSCAN(0.5, 3).fit_predict(X).compute()
    array([ 0,  0, -1,  0])
    """

    labels_: da.Array
    n_clusters_: da.Array
    part_sizes_: da.Array
    n_links_: da.Array
    n_features_in_: int

    def __init__(
        self,
        eps: float = 0.5,
        min_samples: int = 5,
        *,
        metric: str = "euclidean",
        backend: Backend = "auto",
        n_jobs: int | None = None,
        part_size: int | None = None,
    ) -> None:
        self.eps = eps
        self.min_samples = min_samples
        self.metric = metric
        self.backend = backend
        self.n_jobs = n_jobs
        self.part_size = part_size

    def fit(self, X: Any, y: object = None, sample_weight: Any = None) -> Self:
        """Read X once, to check it and to plan. The clustering runs when the attributes are computed.

        Parameters
        ----------
        X : Dask array or data frame of shape (n_samples, n_features)
            The points. They must be the same each time that they are read.
        y : None
            Ignored.
        sample_weight : Dask array, Dask series or array-like of shape (n_samples,), default=None
            What each row counts towards min_samples, in the order of X. Weights may be zero or negative.

        Returns
        -------
        self : DBSCAN
            The fitted estimator.
        """
        eps, min_samples = (
            _parameters.positive("eps", self.eps),
            _parameters.count("min_samples", self.min_samples),
        )
        metric = _metrics.resolve(self.metric)
        if metric.kernel is None:
            raise ParameterError.about("metric", _metrics.WITH_KERNELS, self.metric)
        metric.check_radius("eps", eps)
        backend = _parameters.choice("backend", self.backend, BACKENDS)
        _parameters.threads(self.n_jobs)
        X = _survey.by_rows(X)
        columns = X.shape[1]
        part_size = max(_PART_BYTES // (8 * columns + 40), 1) if self.part_size is None else self.part_size

        starts, plan = _survey.survey(X, metric.kernel, eps, _parameters.count("part_size", part_size))
        weights, has_negative = (
            (None, False) if sample_weight is None else _survey.weights(sample_weight, starts)
        )
        job = Job(metric.kernel, eps, min_samples, backend, self.n_jobs, has_negative, starts)
        self.labels_, self.n_clusters_, self.n_links_, self.part_sizes_ = run(X, weights, plan, job)
        self.n_features_in_ = columns
        return self

    def fit_predict(self, X: Any, y: object = None, sample_weight: Any = None) -> da.Array:
        """Do as `fit` does, and return `labels_`."""
        return self.fit(X, sample_weight=sample_weight).labels_
