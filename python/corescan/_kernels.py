"""Dense points under a metric that has a native kernel."""

from functools import cache

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._arrays import Doubles, Labels, Matrix, RowNumbers
from ._groups import Codes
from ._metric import Metric
from ._parameters import warn
from ._predictor import Predictor
from ._records import (
    DbscanRequest,
    DbscanResult,
    Execution,
    NeighborLists,
    RadiusRequest,
    Selection,
    eps_with_warning,
)
from ._targets import Targets


@cache
def _software_adapter(device: str | None) -> str | None:
    """The name of the adapter that backend="gpu" uses, if it is a software one."""
    name, _, _, is_software = _native.chosen_device(device)
    return name if is_software else None


class KernelDataset:
    """Passes each question to the native module."""

    def __init__(self, X: Matrix, metric: Metric, execution: Execution) -> None:
        self.X, self.metric, self.execution = metric.kernel_input(X), metric, execution
        self.job = self.X, str(metric.kernel), execution
        if execution.backend == "gpu" and (name := _software_adapter(execution.device)):
            warn(f"{name} is a software adapter, not a GPU; backend='cpu' gives the same results sooner")

    def cluster(self, request: DbscanRequest) -> DbscanResult:
        """Run DBSCAN at an eps, or at the one that a rule finds."""
        eps, min_samples, min_cluster_size, weights, groups = request
        wanted = request.rule(eps) if isinstance(eps, str) else eps
        outcome, noted, backend = _native.cluster(
            self.job, wanted, min_samples, min_cluster_size, weights, groups
        )
        return DbscanResult(*outcome, request.settled(noted), backend)

    def predict(self, predictor: Predictor, groups: Codes | None) -> Labels:
        """The lowest cluster with a core point within eps, and in the row's group if there are groups."""
        return predictor.model(self.execution.threads).predict(self.X, groups, self.execution)

    def nearest(self, targets: Targets, k: int, are_own_rows: bool) -> tuple[Doubles, RowNumbers]:
        """The distances to each row's k nearest targets, and those targets. Ties go to the first.

        With `are_own_rows` these points are the targets, and none is its own neighbour.
        """
        return targets.index(self.execution).nearest(None if are_own_rows else self.X, k, self.execution)

    def within(self, targets: Targets, request: RadiusRequest, are_own_rows: bool) -> NeighborLists:
        """The targets within a radius of each row."""
        queries = None if are_own_rows else self.X
        return NeighborLists(*targets.index(self.execution).within(queries, *request, self.execution))

    def k_distances(self, k: int) -> tuple[Doubles, Doubles]:
        """k-dist and k-dist′."""
        return _native.k_distances(self.job, k)

    def find_eps(self, rule: str, k: int) -> float:
        """The eps that a rule gives."""
        return eps_with_warning(_native.find_eps(self.job, (rule, k)))

    def tune(self, known: "_native._Known", groups: Codes | None) -> tuple[float, int, float]:
        """The eps and min_samples that best fit the known classes, and their score."""
        return _native.tune(self.job, known, groups)

    def neighbor_counts(self, radii: list[float]) -> NDArray[np.uint32]:
        """The rows within each radius of each row."""
        return _native.neighbor_counts(self.job, radii)

    def dbcv(self, labels: Labels) -> float:
        """The density-based validity of a labelling."""
        return _native.dbcv(self.job, labels)

    def require_symmetric(self) -> None:
        """Refuse distances that depend on their direction. A kernel's never do."""

    def dbscan_tree(self, min_samples: int) -> "_native.DbscanTree":
        """The tree whose cuts are DBSCAN's clusterings."""
        return _native.dbscan_tree(self.job, min_samples)

    def hdbscan_tree(self, selection: Selection) -> "_native.HdbscanTree":
        """The tree that HDBSCAN selects its clusters from."""
        return _native.hdbscan_tree(self.job, selection)

    def centroids(self, labels: Labels, strengths: Doubles) -> Doubles:
        """Each cluster's mean, with its rows weighted by their strengths."""
        return self.metric.in_input_order(_native.centroids(self.job, labels, strengths))

    def medoid_rows(self, labels: Labels, strengths: Doubles) -> NDArray[np.int64]:
        """Each cluster's row with the least weighted sum of distances to the others."""
        return _native.medoids(self.job, labels, strengths)
