"""What a fitted `NearestNeighbors` keeps in private, and its stored form."""

from dataclasses import dataclass, field
from typing import Any, Self

from . import _native
from ._arrays import Matrix
from ._metric import Metric
from ._records import Execution
from ._stored import checks
from ._stored.checks import Check, Record
from ._stored.metric import read_metric


@dataclass
class Targets:
    """The fitted points, among which queries find their neighbours."""

    points: Matrix
    #: The metric of the fit, whatever `set_params` has done since.
    metric: Metric
    _index: "_native.Index | None" = field(default=None, init=False, repr=False)

    def index(self, execution: Execution) -> "_native.Index":
        """The index of dense points under a metric with a kernel, made on first use."""
        if self._index is None:
            points = self.metric.kernel_input(self.points)
            self._index = _native.Index((points, str(self.metric.kernel), execution))
        return self._index

    def to_plain(self) -> dict[str, Any]:
        return {"points": self.points, "metric": self.metric._asdict()}

    @classmethod
    def from_plain(cls, record: Record) -> Self:
        points = record.get(
            "points", lambda points: min(points.shape) and checks.matrix(*points.shape)(points)
        )
        return cls(points, read_metric(record))

    def result_checks(self) -> dict[str, Check]:
        rows, columns = self.points.shape
        return {"n_samples_fit_": checks.equal_to(rows), **checks.feature_checks(columns)}
