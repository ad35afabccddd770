"""The estimator."""

from collections.abc import Hashable, Iterable
from typing import Any, Self

import dask.array as da
import dask.dataframe as dd
from dask import is_dask_collection
from sklearn.base import BaseEstimator, ClusterMixin

from .. import _metric, _parameters
from .._parameters import BACKENDS, Backend, ParameterError
from .._stored import Storable
from . import _survey, _table
from ._parts import Job
from ._state import DaskState

#: A part's default size, at 8 bytes a value and 40 more a row. Clustering it takes about twice as much.
_PART_BYTES = 128 << 20


class DBSCAN(Storable, ClusterMixin, BaseEstimator):
    """Exact DBSCAN of a Dask array or data frame, with the labels that one machine would give.

    Parameters
    ----------
    eps : float, default=0.5
        Points at this distance or less are neighbours.
    min_samples : int, default=5
        The number or total weight of neighbours, itself included, that makes a point core.
    metric : str, default="euclidean"
        "euclidean", "manhattan", "chebyshev" or "cosine"; "great_circle" for latitude and longitude in
        degrees, with eps in metres; or "haversine", with radians for both. Latitude comes first, unless a
        data frame's column names say otherwise.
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
    _state: DaskState
    _state_class = DaskState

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
            The points. They must be the same, in the same order, each time that they are read, or computing
            the attributes raises an error. After a sort or merge, use `fit_assign`.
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
        metric = _metric.resolve(self.metric)
        if metric.kernel is None:
            raise ParameterError.about("metric", _metric.WITH_KERNELS, self.metric)
        metric.check_radius("eps", eps)
        backend = _parameters.choice("backend", self.backend, BACKENDS)
        _parameters.threads(self.n_jobs)
        X = _survey.by_rows(X)
        columns = X.shape[1]
        part_size = max(_PART_BYTES // (8 * columns + 40), 1) if self.part_size is None else self.part_size

        metric = metric.for_columns_of(X)
        survey = _survey.survey(X, metric, eps, _parameters.count("part_size", part_size))
        weights = _survey.weights(sample_weight, survey.starts)
        job = Job(
            kernel=str(metric.kernel),
            eps=eps,
            min_samples=min_samples,
            backend=backend,
            n_jobs=self.n_jobs,
            has_negative_weight=weights.has_negative,
            starts=survey.starts,
            is_longitude_first=metric.is_longitude_first,
            point_checksums=survey.checksums,
            weight_checksums=weights.checksums,
        )
        state = DaskState(X, weights.values, survey.plan, job)
        self.__dict__.update(state.results._asdict(), _state=state)
        self.n_features_in_ = columns
        return self

    def fit_predict(self, X: Any, y: object = None, sample_weight: Any = None) -> da.Array:
        """Do as `fit` does, and return `labels_`."""
        return self.fit(X, sample_weight=sample_weight).labels_

    def fit_assign(
        self,
        table: dd.DataFrame,
        columns: Iterable[Hashable],
        *,
        name: str = "cluster",
        weight_column: Hashable | None = None,
    ) -> dd.DataFrame:
        """Fit to some columns of a table, and return the whole table with its labels as one more.

        Unlike `table.assign(cluster=labels)`, this is right whatever filters, sorts or merges come before
        or after. A table that comes from a sort, merge or other shuffle is persisted first.

        Parameters
        ----------
        table : Dask data frame
            The rows.
        columns : list of column names
            The coordinates.
        name : str, default="cluster"
            The name of the labels' column. It replaces any column of that name.
        weight_column : column name, default=None
            The column that holds what each row counts towards min_samples.

        Returns
        -------
        labelled : Dask data frame
            The lazy table, with its own partitions and index.
        """
        if not isinstance(table, dd.DataFrame):
            raise ParameterError.about("table", "a Dask data frame", type(table))
        if not isinstance(name, str):
            raise ParameterError.about("name", "a string", name)
        if isinstance(columns, str) or not isinstance(columns, Iterable):
            raise ParameterError.about("columns", "a list of column names", columns)
        columns = list(columns)
        if not isinstance(weight_column, Hashable) or is_dask_collection(weight_column):
            raise ParameterError.about("weight_column", "a column name or None", type(weight_column))
        for column in columns if weight_column is None else [*columns, weight_column]:
            if column not in table.columns:
                raise ValueError(f"the table has no column {column!r}, only {list(table.columns)}")
        table = _table.repeatable(table)
        self.fit(table[columns], sample_weight=None if weight_column is None else table[weight_column])
        return _table.with_labels(table, columns, name, self.labels_, self._state.job)

    def __getstate__(self) -> dict[str, Any]:
        """Leaves out the lazy attributes, which are built again on loading, unless the user replaced them."""
        built = self._state.results._asdict() if hasattr(self, "_state") else {}
        stored = super().__getstate__()
        return {key: value for key, value in stored.items() if key not in built or value is not built[key]}

    def __setstate__(self, stored: Any) -> None:
        super().__setstate__(stored)
        if hasattr(self, "_state"):
            for key, value in self._state.results._asdict().items():
                self.__dict__.setdefault(key, value)
