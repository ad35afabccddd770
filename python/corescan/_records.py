"""What the estimators ask of a dataset, and what it answers."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from . import _parameters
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
    """What to cluster by. eps is a number or a rule's name."""

    eps: float | str
    min_samples: int
    min_cluster_size: int
    weights: Doubles | None
    groups: Codes | None


class DbscanResult(NamedTuple):
    """What DBSCAN found."""

    #: The labels, and which rows are core.
    final: tuple[Labels, Flags]
    #: The same before small clusters were dropped, if any were.
    before_dropping: tuple[Labels, Flags] | None
    eps: float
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


def eps_with_warning(noted: tuple[float, str | None]) -> float:
    """An eps that the library chose. Its note about the choice, if it has one, becomes a warning."""
    eps, note = noted
    if note:
        warn(f"{note}: eps = {eps}")
    return eps
