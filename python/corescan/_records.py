"""What the estimators ask of a dataset, and what it answers."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from . import _native, _parameters
from ._arrays import Doubles, Flags, Labels, Matrix, RowNumbers
from ._groups import Codes
from ._metric import Metric
from ._parameters import BACKENDS, warn
from ._progress import Progress


class Execution(NamedTuple):
    """Where and how the work runs. None of it changes a result."""

    backend: str
    device: str | None
    threads: int
    progress: Progress = None

    @classmethod
    def checked(cls, backend: object, device: object, n_jobs: object) -> "Execution":
        """From a user's arguments."""
        backend = _parameters.choice("backend", backend, BACKENDS)
        return cls(backend, _parameters.device(device), _parameters.threads(n_jobs))

    def reporting_to(self, progress: Progress) -> "Execution":
        """With a progress callback."""
        return self if progress is None else self._replace(progress=progress)


class DbscanRequest(NamedTuple):
    """What to cluster by. eps is a number or a rule's name, and min_samples is None to choose it too."""

    eps: float | str
    min_samples: int | None
    min_cluster_size: int
    weights: Doubles | None
    groups: Codes | None

    def rule(self, name: str) -> tuple[str, int | None]:
        """A rule with the k that suits min_samples."""
        return name, self.min_samples and _native.default_k(self.min_samples)

    def settled(self, noted: "_native._NotedEps | None") -> "Density":
        """The values to cluster by, given what the rule found, if there was a rule."""
        if noted is None:
            return Density(float(self.eps), self.min_samples or 0, None)
        eps, (_, found_for, eps_range, _) = eps_with_warning(noted), noted
        # At min_samples 1 the rule reads the tree for 2, whose range is another.
        min_samples = self.min_samples or found_for
        return Density(eps, min_samples, eps_range if min_samples == found_for else None)


class Density(NamedTuple):
    """The parameters that were used, and the range of eps with the same answer if the rule gives one."""

    eps: float
    min_samples: int
    eps_range: tuple[float, float] | None


class DbscanResult(NamedTuple):
    """What DBSCAN found."""

    #: The labels, and which rows are core.
    final: tuple[Labels, Flags]
    #: The same before small clusters were dropped, if any were.
    before_dropping: tuple[Labels, Flags] | None
    density: Density
    backend: str


class CorePoints(NamedTuple):
    """The core points of a fit, with the metric that reads their columns."""

    points: Matrix
    metric: Metric
    rows: RowNumbers
    labels: Labels


class RadiusRequest(NamedTuple):
    """What a radius search is to find."""

    radius: float
    has_distances: bool
    #: Otherwise each list is in row order.
    is_nearest_first: bool


class NeighborLists(NamedTuple):
    """Each query's neighbours, end to end, as in a CSR matrix."""

    starts: NDArray[np.intp]
    rows: NDArray[np.intp]
    #: Empty unless they were asked for.
    distances: Doubles


class Selection(NamedTuple):
    """HDBSCAN's checked settings, which the native module reads by name."""

    min_cluster_size: int
    min_samples: int
    max_cluster_size: int
    cluster_selection_method: str
    cluster_selection_epsilon: float
    allow_single_cluster: bool
    alpha: float


def eps_with_warning(noted: "_native._NotedEps") -> float:
    """An eps that the library chose. Its note about the choice, if it has one, becomes a warning."""
    eps, _, _, note = noted
    if note:
        warn(f"{note}: eps = {eps}")
    return eps
