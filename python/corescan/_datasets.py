"""Points under a metric, sent to a native kernel if there is one, and otherwise as neighbour lists."""

from collections.abc import Iterator
from functools import cache, cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from . import _chunks, _groups, _inputs, _native, _searches
from ._groups import Codes
from ._inputs import Matrix
from ._metrics import Metric
from ._parameters import warn
from ._progress import Progress
from ._searches import Doubles, Rows, Search

#: Sparse input with up to this many cells is made dense, for the kernels.
SMALL_SPARSE = 1 << 22
_SPARSE_KERNELS = ("euclidean", "manhattan", "cosine")

Labels = NDArray[np.int64]


class Settings(NamedTuple):
    """Where and how the work runs. None of it changes a result."""

    backend: str
    threads: int
    progress: Progress


class Request(NamedTuple):
    """What to cluster by. eps is a number or a rule's name."""

    eps: float | str
    min_samples: int
    min_cluster_size: int
    weights: Doubles | None
    groups: Codes | None


class Fit(NamedTuple):
    """The labels and core flags of DBSCAN: at the end, and before any small clusters were dropped."""

    final: tuple[Labels, NDArray[np.bool_]]
    undropped: tuple[Labels, NDArray[np.bool_]] | None
    eps: float
    backend: str


class Cores(NamedTuple):
    """The core points of a fit."""

    points: Matrix
    rows: Rows
    labels: Labels


def _told(noted: tuple[float, str | None]) -> float:
    eps, note = noted
    if note:
        warn(f"{note}: eps = {eps}")
    return eps


def dense(X: Matrix) -> NDArray[Any]:
    """X as the kernels read it."""
    return _inputs.floats(X.toarray() if sparse.issparse(X) else X)


@cache
def _software_adapter() -> str | None:
    """The name of the adapter that backend="gpu" uses, if it is no real one."""
    return next((name for name, _, _, is_software in _native.devices()[:1] if is_software), None)


class Points:
    """Dense points under a metric that has a kernel."""

    def __init__(self, X: Matrix, metric: Metric, settings: Settings) -> None:
        self.metric, self.job = metric, (dense(X), str(metric.kernel), *settings)
        if settings.backend == "gpu" and (name := _software_adapter()):
            warn(f"{name} is a software adapter, not a GPU; backend='cpu' gives the same results sooner")

    def cluster(self, request: Request) -> Fit:
        """Run DBSCAN at an eps, or at the one that a rule finds."""
        eps, min_samples, min_cluster_size, weights, groups = request
        wanted = (eps, _native.default_k(min_samples)) if isinstance(eps, str) else eps
        outcome, noted, backend = _native.cluster(
            self.job, wanted, min_samples, min_cluster_size, weights, groups
        )
        return Fit(*outcome, _told(noted), backend)

    def predict(self, cores: Cores, eps: float, groups: tuple[Codes, Codes] | None) -> Labels:
        """The lowest cluster with a core point within eps. `groups` are the rows' and the cores'."""
        known = dense(cores.points)
        if groups is None:
            return _native.predict(self.job, known, cores.labels, eps)
        # With no cores this checks every row under its own number, and labels it noise.
        labels = _native.predict(self.job, known[:0], cores.labels[:0], eps)
        for rows, near in _groups.matches(*groups):
            job = self.job[0][rows], *self.job[1:]
            labels[rows] = _native.predict(job, known[near], cores.labels[near], eps)
        return labels

    def k_distances(self, k: int) -> tuple[Doubles, Doubles]:
        """k-dist and k-dist′."""
        return _native.k_distances(self.job, k)

    def find_eps(self, rule: str, k: int) -> float:
        """The eps that a rule gives."""
        return _told(_native.find_eps(self.job, (rule, k)))

    def neighbor_counts(self, radii: list[float]) -> NDArray[np.uint32]:
        """The rows within each radius of each row."""
        return _native.neighbor_counts(self.job, radii)

    def require_symmetric(self) -> None:
        """Refuse distances that depend on their direction, which no kernel's do."""

    def hierarchy(self, purpose: "_native._Purpose") -> _native.Hierarchy:
        """The hierarchy for a min_samples, or for HDBSCAN's settings."""
        return _native.hierarchy(self.job, purpose)


class Lists:
    """Points or distances whose neighbours are listed in Python, with the methods of `Points`."""

    def __init__(self, X: Matrix, metric: Metric, settings: Settings) -> None:
        self.X, self.rows, self.metric, self.settings = X, X.shape[0], metric, settings
        if settings.backend == "gpu":
            warn(f"metric={metric.name!r} has no GPU kernel for this input, so it runs on the CPU")

    @cached_property
    def _search(self) -> Search:
        if self.metric.name == "precomputed":
            return _searches.precomputed(self.X)
        return _searches.between(self.X, self.X, self.metric)

    def _job(self, search: Search, eps: float, groups: tuple[Codes, Codes] | None) -> "_native._ListJob":
        if groups is not None:
            search = _searches.Grouped(search, *groups)
        threads = self.settings.threads
        return self.rows, lambda rows: _chunks.within(search, rows, eps, threads), self.settings.progress

    def _nearest(self, k: int) -> Iterator[_chunks.Chunk]:
        return _chunks.nearest(self._search, self.rows, k, self.settings.threads, self.settings.progress)

    def _within(self, radius: float, measure: bool = False) -> Iterator[_chunks.Chunk]:
        return _chunks.within(self._search, np.arange(self.rows), radius, self.settings.threads, measure)

    def _smallest_gap(self) -> float | None:
        gaps = (found.min(where=found > 0, initial=np.inf) for _, _, found in self._within(np.inf, True))
        return gap if (gap := float(min(gaps))) < np.inf else None

    def cluster(self, request: Request) -> Fit:
        eps, min_samples, min_cluster_size, weights, groups = request
        if isinstance(eps, str):
            if weights is not None:
                raise ValueError("weights work only with eps given as a number, not with automatic eps")
            if groups is not None:
                raise ValueError("with groups, an automatic eps needs dense input and a metric with a kernel")
            eps = self.find_eps(eps, _native.default_k(min_samples))
        job = self._job(self._search, eps, None if groups is None else (groups, groups))
        outcome, is_symmetric = _native.cluster_lists(job, min_samples, min_cluster_size, weights)
        if self.metric.name == "precomputed" and (self.X.diagonal() > np.float64(eps)).any():
            warn(
                "the precomputed matrix has diagonal values above eps, so those rows are not their own "
                "neighbours; it must hold distances, not similarities"
            )
        if not is_symmetric:
            warn(
                "the distances are not symmetric at eps. A point's neighbours come from its own row, and "
                "two core points are linked if either is the other's neighbour; scikit-learn's labels for "
                "such input depend on the row order, and may differ"
            )
        return Fit(*outcome, eps, "cpu")

    def predict(self, cores: Cores, eps: float, groups: tuple[Codes, Codes] | None) -> Labels:
        if self.metric.name == "precomputed":
            search = _searches.precomputed(self.X, cores.rows)
        elif len(cores.rows) == 0:
            _inputs.require_finite(self.X)
            return np.full(self.rows, -1, np.int64)
        elif sparse.issparse(self.X) or sparse.issparse(cores.points):
            queries, targets = (sparse.csr_array(_inputs.doubles(X)) for X in (self.X, cores.points))
            search = _searches.between(queries, targets, self.metric)
        else:
            search = _searches.between(self.X, cores.points, self.metric)
        return _native.predict_lists(self._job(search, eps, groups), cores.labels)

    def k_distances(self, k: int) -> tuple[Doubles, Doubles]:
        return _native.k_distances_in_lists(self.rows, self._nearest(k), k)

    def find_eps(self, rule: str, k: int) -> float:
        return _told(
            _native.find_eps_in_lists(
                self.rows, self._nearest(k), (rule, k), self.hierarchy, self._smallest_gap
            )
        )

    def neighbor_counts(self, radii: list[float]) -> NDArray[np.uint32]:
        counts = np.empty((self.rows, len(radii)), np.uint32)
        for column, radius in enumerate(radii):
            counts[:, column] = np.concatenate([lengths for lengths, _, _ in self._within(radius)])
            if self.settings.progress:
                self.settings.progress("count", (column + 1) / len(radii))
        return counts

    def require_symmetric(self) -> None:
        if self.metric.name == "precomputed":
            _ = self._search
            _searches.require_symmetric(self.X)

    def hierarchy(self, purpose: "_native._Purpose") -> _native.Hierarchy:
        search, min_samples = self._search, purpose if isinstance(purpose, int) else purpose.min_samples
        floors = _chunks.floors(search, self.rows, self.settings.threads, self.settings.progress)
        stored = (search.kernel, search.stored[0]) if isinstance(search, _searches.SparseProducts) else None
        return _native.hierarchy_in_lists(self.rows, purpose, self._nearest(min_samples - 1), floors, stored)


def may_be_dense(X: Matrix) -> bool:
    """Whether the dense form is small, or no larger than the sparse one."""
    if isinstance(X, np.ndarray):
        return True
    rows, columns = map(int, X.shape)
    is_compact = rows * columns * X.dtype.itemsize <= X.data.nbytes + X.indices.nbytes + X.indptr.nbytes
    return columns <= 1 << 20 and (rows * columns <= SMALL_SPARSE or is_compact)


def dataset(X: Matrix, metric: Metric, settings: Settings, cores: Cores | None = None) -> Points | Lists:
    """The dataset for checked input. To predict, pass the fit's metric and cores."""
    takes_sparse = metric.kernel in _SPARSE_KERNELS or metric.name == "precomputed" or callable(metric.name)
    if not takes_sparse and sparse.issparse(X):
        raise ValueError(
            f"Metric {metric.name!r} is not valid for sparse input, which takes euclidean, manhattan, "
            "cosine, precomputed or a callable; X.toarray() gives dense input"
        )
    if metric.kernel and may_be_dense(X) and (cores is None or may_be_dense(cores.points)):
        return Points(X, metric, settings)
    return Lists(X, metric.fitted_to(X), settings)
