"""The questions of `KernelDataset`, answered from neighbour lists."""

from collections.abc import Iterator
from copy import copy
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from .. import _arrays, _native
from .._arrays import Doubles, Labels, Matrix, RowNumbers
from .._groups import Codes
from .._metric import Metric
from .._parameters import warn
from .._predictor import Predictor
from .._records import (
    DbscanRequest,
    DbscanResult,
    Execution,
    NeighborLists,
    RadiusRequest,
    Selection,
    eps_with_warning,
)
from .._targets import Targets
from . import centres, chunks, features, neighbors, precomputed
from .search import GroupedSearch, Search, WithoutOwnRows
from .sparse_features import SparseProductSearch


class ListDataset:
    """Points or distances whose neighbours are listed in Python. `KernelDataset` describes the methods."""

    def __init__(self, X: Matrix, metric: Metric, execution: Execution) -> None:
        self.X, self.rows, self.metric, self.execution = X, X.shape[0], metric, execution
        if execution.backend == "gpu":
            warn(f"metric={metric.name!r} has no GPU kernel for this input, so it runs on the CPU")

    @cached_property
    def _search(self) -> Search:
        if self.metric.name == "precomputed":
            return precomputed.among_rows(self.X)
        return features.between(self.X, self.X, self.metric)

    def _job(self, search: Search, eps: float, groups: tuple[Codes, Codes] | None) -> "_native._ListJob":
        if groups is not None:
            search = GroupedSearch(search, *groups)
        threads = self.execution.threads
        return self.rows, lambda rows: chunks.within(search, rows, eps, threads), self.execution.progress

    def _nearest(self, k: int) -> Iterator[chunks.Chunk]:
        return chunks.nearest(self._search, self.rows, k + 1, self.execution.threads, self.execution.progress)

    def _within(self, radius: float, with_distances: bool = False) -> Iterator[chunks.Chunk]:
        return chunks.within(
            self._search, np.arange(self.rows), radius, self.execution.threads, with_distances
        )

    def _smallest_gap(self) -> float | None:
        gaps = (found.min(where=found > 0, initial=np.inf) for _, _, found in self._within(np.inf, True))
        return gap if (gap := float(min(gaps))) < np.inf else None

    def cluster(self, request: DbscanRequest) -> DbscanResult:
        eps, min_samples, min_cluster_size, weights, groups = request
        noted = None
        if isinstance(eps, str):
            if weights is not None:
                raise ValueError("weights work only with eps given as a number, not with automatic eps")
            if groups is not None:
                raise ValueError("with groups, an automatic eps needs dense input and a metric with a kernel")
            noted = self._noted_eps(*request.rule(eps))
        eps, min_samples, _ = density = request.settled(noted)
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
        return DbscanResult(*outcome, density, "cpu")

    def _search_in(self, targets: Matrix, columns: RowNumbers | slice) -> Search:
        """The search in other points. Where X holds distances, `columns` says which are to those."""
        if self.metric.name == "precomputed":
            return precomputed.to_columns(self.X, columns)
        if sparse.issparse(self.X) or sparse.issparse(targets):
            queries, targets = (sparse.csr_array(_arrays.finite_doubles(X)) for X in (self.X, targets))
            return features.between(queries, targets, self.metric)
        return features.between(self.X, targets, self.metric)

    def predict(self, predictor: Predictor, groups: Codes | None) -> Labels:
        cores, reported, codebook = predictor.cores, predictor.reported, predictor.groups
        if len(cores.rows) == 0 and self.metric.name != "precomputed":
            _arrays.require_finite(self.X)
            return np.full(self.rows, -1, np.int64)
        both_groups = None if groups is None or codebook is None else (groups, codebook.codes)
        job = self._job(self._search_in(cores.points, cores.rows), predictor.eps, both_groups)
        labels = _native.predict_lists(job, cores.labels)
        return labels if reported is None else np.where(labels < 0, -1, reported[labels])

    def _search_for_neighbors(self, targets: Targets, are_own_rows: bool) -> Search:
        search = self._search_in(targets.points, slice(None))
        return WithoutOwnRows(search) if are_own_rows else search

    def nearest(self, targets: Targets, k: int, are_own_rows: bool) -> tuple[Doubles, RowNumbers]:
        search = self._search_for_neighbors(targets, are_own_rows)
        return neighbors.nearest(search, self.rows, k, self.execution.threads)

    def within(self, targets: Targets, request: RadiusRequest, are_own_rows: bool) -> NeighborLists:
        search = self._search_for_neighbors(targets, are_own_rows)
        return neighbors.within(search, self.rows, request, self.execution.threads)

    def k_distances(self, k: int) -> tuple[Doubles, Doubles]:
        return _native.k_distances_in_lists(self.rows, self._nearest(k), k)

    def find_eps(self, rule: str, k: int) -> float:
        return eps_with_warning(self._noted_eps(rule, k))

    def _noted_eps(self, rule: str, k: int | None) -> "_native._NotedEps":
        return _native.find_eps_in_lists(
            self.rows, self._nearest, (rule, k), self._tree_of, self._smallest_gap
        )

    def _tree_of(self, rows: NDArray[np.uint32] | None, min_samples: int) -> "_native.DbscanTree":
        """The tree of some rows alone, or of all."""
        if rows is None:
            return self.dbscan_tree(min_samples)
        part = self.X[np.ix_(rows, rows)] if self.metric.name == "precomputed" else self.X[rows]
        return ListDataset(part, self.metric, self.execution._replace(backend="cpu")).dbscan_tree(min_samples)

    def tune(self, known: "_native._Known", groups: Codes | None) -> tuple[float, int, float]:
        if groups is None:
            return _native.tune_lists(known, self.dbscan_tree)
        grouped = copy(self)
        grouped._search = GroupedSearch(self._search, groups, groups)
        return _native.tune_lists(known, grouped.dbscan_tree)

    def neighbor_counts(self, radii: list[float]) -> NDArray[np.uint32]:
        counts = np.empty((self.rows, len(radii)), np.uint32)
        for column, radius in enumerate(radii):
            counts[:, column] = np.concatenate([lengths for lengths, _, _ in self._within(radius)])
            if self.execution.progress:
                self.execution.progress("count", (column + 1) / len(radii))
        return counts

    def require_searchable(self) -> None:
        """Refuse a wrong shape or value now. Making the search checks both."""
        _ = self._search

    def require_symmetric(self) -> None:
        if self.metric.name == "precomputed":
            # The errors about the shape and the values say more.
            self.require_searchable()
            precomputed.require_symmetric(self.X)

    def _tree_input(
        self, min_samples: int
    ) -> tuple[Iterator[chunks.Chunk], Iterator[chunks.Chunk], "tuple[str, _native._Csr] | None"]:
        """Each row's nearest, the lower bounds on all its distances, and what makes those bounds exact."""
        search = self._search
        bounds = chunks.lower_bounds(search, self.rows, self.execution.threads, self.execution.progress)
        exact = (search.kernel, search.csr_parts[0]) if isinstance(search, SparseProductSearch) else None
        return self._nearest(min_samples - 1), bounds, exact

    def dbscan_tree(self, min_samples: int) -> "_native.DbscanTree":
        return _native.dbscan_tree_in_lists(self.rows, min_samples, *self._tree_input(min_samples))

    def hdbscan_tree(self, selection: Selection) -> "_native.HdbscanTree":
        return _native.hdbscan_tree_in_lists(self.rows, selection, *self._tree_input(selection.min_samples))

    def centroids(self, labels: Labels, strengths: Doubles) -> Doubles:
        return centres.centroids(self.X, labels, strengths)

    def medoid_rows(self, labels: Labels, strengths: Doubles) -> NDArray[np.int64]:
        return centres.medoid_rows(self.X, labels, strengths, self.metric, self.execution.threads)
