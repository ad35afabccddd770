"""Dense points under a metric that has a native kernel."""

from functools import cache

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._arrays import Doubles, Labels, Matrix
from ._groups import Codes
from ._metric import Metric
from ._parameters import warn
from ._records import CorePoints, DbscanRequest, DbscanResult, Execution, Selection, eps_with_warning


@cache
def _software_adapter() -> str | None:
    """The name of the adapter that backend="gpu" uses, if it is a software one."""
    return next((name for name, _, _, is_software in _native.devices()[:1] if is_software), None)


class KernelDataset:
    """Passes each question to the native module."""

    def __init__(self, X: Matrix, metric: Metric, execution: Execution) -> None:
        self.X, self.metric, self.execution = metric.kernel_input(X), metric, execution
        self.job = self.X, str(metric.kernel), *execution
        if execution.backend == "gpu" and (name := _software_adapter()):
            warn(f"{name} is a software adapter, not a GPU; backend='cpu' gives the same results sooner")

    def cluster(self, request: DbscanRequest) -> DbscanResult:
        """Run DBSCAN at an eps, or at the one that a rule finds."""
        eps, min_samples, min_cluster_size, weights, groups = request
        wanted = (eps, _native.default_k(min_samples)) if isinstance(eps, str) else eps
        outcome, noted, backend = _native.cluster(
            self.job, wanted, min_samples, min_cluster_size, weights, groups
        )
        return DbscanResult(*outcome, eps_with_warning(noted), backend)

    def predict(
        self, cores: CorePoints, eps: float, reported: Labels | None, groups: tuple[Codes, Codes] | None
    ) -> Labels:
        """The lowest cluster with a core point within eps.

        `reported` has each cluster's final label, if any was dropped. `groups` are of X and of the cores.
        """
        points = cores.metric.kernel_input(cores.points)
        own_groups, core_groups = groups or (None, None)
        kernel, threads = str(self.metric.kernel), self.execution.threads
        model = _native.Model(points, kernel, cores.labels, eps, reported, core_groups, threads)
        return model.predict(self.X, own_groups, self.execution)

    def k_distances(self, k: int) -> tuple[Doubles, Doubles]:
        """k-dist and k-dist′."""
        return _native.k_distances(self.job, k)

    def find_eps(self, rule: str, k: int) -> float:
        """The eps that a rule gives."""
        return eps_with_warning(_native.find_eps(self.job, (rule, k)))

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
