"""What the estimators ask of a dataset, and what it answers."""

from typing import NamedTuple

from ._arrays import Doubles, Flags, Labels, Matrix, RowNumbers
from ._groups import Codes
from ._metric import Metric
from ._parameters import warn
from ._progress import Progress


class Execution(NamedTuple):
    """Where and how the work runs. None of it changes a result."""

    backend: str
    threads: int
    progress: Progress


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
