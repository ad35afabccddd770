"""What a fitted `DBSCAN` keeps in private, and its stored form."""

from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from ._arrays import Flags, Labels, Matrix
from ._groups import Keys
from ._metric import Metric
from ._parameters import BACKENDS
from ._predictor import Predictor
from ._records import CorePoints
from ._stored import checks
from ._stored.checks import Check, Record, instance_of, optional
from ._stored.metric import read_metric


@dataclass
class DbscanState:
    """What `predict` and `summarize` need, beside the public attributes."""

    #: The metric of the fit, whatever `set_params` has done since.
    metric: Metric
    columns: int
    is_core: Flags
    #: If small clusters were dropped, the core points with theirs among them. `predict` needs those, so
    #: that a dropped cluster's border points stay noise.
    cores_before_dropping: CorePoints | None
    #: If the fit had groups, the group of each core point that `predict` uses.
    core_keys: Keys | None
    #: False for a fit by release 0.1.0, which took latitude first whatever the columns' names.
    reads_column_names: bool = True
    #: With the public attributes that it was made from, since a user may replace those.
    _predictor: tuple[Predictor, Matrix, Labels] | None = field(default=None, init=False, repr=False)

    def predictor(self, components: Matrix, labels: Labels, eps: float) -> Predictor:
        """The predictor for the estimator's results, made on first use."""
        if (kept := self._predictor) and kept[0].eps == eps and kept[1] is components and kept[2] is labels:
            return kept[0]
        cores, reported = self.cores_before_dropping, None
        if cores is None:
            rows = np.flatnonzero(self.is_core)
            cores = CorePoints(components, self.metric, rows, np.asarray(labels, np.int64)[rows])
        else:
            reported = np.full(cores.labels.max() + 1, -1, np.int64)
            reported[cores.labels] = labels[cores.rows]
        predictor = Predictor(cores, eps, reported, self.core_keys)
        self._predictor = predictor, components, labels
        return predictor

    def metric_for(self, X: Any) -> Metric:
        """The metric for new points, whose columns are in the fit's order unless named otherwise."""
        return self.metric.for_columns_of(X) if self.reads_column_names else self.metric

    def to_plain(self) -> dict[str, Any]:
        cores = self.cores_before_dropping
        return {
            "metric": self.metric._asdict(),
            "columns": self.columns,
            "is_core": self.is_core,
            "cores_before_dropping": cores
            and {"points": cores.points, "rows": cores.rows, "labels": cores.labels},
            "core_keys": self.core_keys,
            "reads_column_names": self.reads_column_names,
        }

    @classmethod
    def from_plain(cls, record: Record) -> Self:
        is_core = np.ascontiguousarray(record.get("is_core", checks.is_flags))
        metric = read_metric(record)
        columns = record.get("columns", checks.is_count)
        if (metric.name == "precomputed" and columns != len(is_core)) or (
            metric.is_spherical and columns != 2
        ):
            raise checks.damage("'columns'")
        cores = record.get("cores_before_dropping", optional(instance_of(dict)))
        if cores is not None:
            cores = _read_cores(Record(cores), metric, len(is_core), columns)
        core_count = int(np.count_nonzero(is_core)) if cores is None else len(cores.rows)
        core_keys = record.get("core_keys", optional(checks.array("biuO", core_count)))
        reads_column_names = record.get("reads_column_names", instance_of(bool))
        return cls(metric, columns, is_core, cores, core_keys, reads_column_names)

    def result_checks(self) -> dict[str, Check]:
        rows, is_core = len(self.is_core), self.is_core
        return {
            "labels_": lambda labels: (
                checks.labels(rows, -1, rows)(labels) and not (is_core & (labels < 0)).any()
            ),
            "components_": checks.matrix(int(np.count_nonzero(is_core)), self.columns),
            "core_sample_indices_": lambda found: (
                checks.array("i", None)(found) and np.array_equal(found, np.flatnonzero(is_core))
            ),
            "eps_": checks.is_positive,
            "min_samples_": checks.is_count,
            "eps_range_": optional(
                lambda ends: isinstance(ends, tuple) and len(ends) == 2 and 0 <= ends[0] <= ends[1]
            ),
            "backend_": lambda name: isinstance(name, str) and name in BACKENDS,
            **checks.feature_checks(self.columns),
        }


def _read_cores(record: Record, metric: Metric, fitted_rows: int, columns: int) -> CorePoints:
    rows = record.get("rows", lambda rows: checks.integers(None, 0, fitted_rows - 1)(rows) and len(rows))
    labels = np.require(record.get("labels", checks.labels(len(rows), 0, fitted_rows)), None, ["C", "A"])
    return CorePoints(record.get("points", checks.matrix(len(rows), columns)), metric, rows, labels)
