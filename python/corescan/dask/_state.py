"""What a fitted Dask estimator keeps in private, and its stored form."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import dask.array as da
import dask.dataframe as dd
import numpy as np

from .. import _metric, _native, _parameters
from .._stored import checks
from .._stored.checks import Check, Record, instance_of, optional
from ._parts import Job
from ._run import Results, run


@dataclass
class DaskState:
    """All that the graph is built from. The graph names private functions, so it is not stored."""

    X: Any
    weights: da.Array | None
    plan: "_native._Plan"
    job: Job

    @cached_property
    def results(self) -> Results:
        """The lazy attributes."""
        return run(self.X, self.weights, self.plan, self.job)

    def to_plain(self) -> dict[str, Any]:
        return {"X": self.X, "weights": self.weights, "plan": self.plan, **self.job._asdict()}

    @classmethod
    def from_plain(cls, record: Record) -> Self:
        X = record.get("X", lambda X: isinstance(X, da.Array | dd.DataFrame) and X.ndim == 2)
        starts = record.get("starts", _are_chunk_starts)
        sizes = tuple(np.diff(starts).tolist())
        weights = record.get(
            "weights", optional(lambda found: isinstance(found, da.Array) and found.chunks == (sizes,))
        )

        def are_checksums(found: Any) -> bool:
            return type(found) is tuple and list(map(type, found)) == [int] * len(sizes)

        job = Job(
            kernel=record.get("kernel", _metric.KERNEL_NAMES.__contains__),
            eps=record.get("eps", checks.is_positive),
            min_samples=record.get("min_samples", checks.is_count),
            backend=record.get(
                "backend", lambda name: isinstance(name, str) and name in _parameters.BACKENDS
            ),
            n_jobs=record.get("n_jobs", optional(_parameters.threads)),
            has_negative_weight=record.get("has_negative_weight", instance_of(bool)),
            starts=starts,
            is_longitude_first=record.get("is_longitude_first", instance_of(bool)),
            point_checksums=record.get("point_checksums", are_checksums),
            weight_checksums=record.get("weight_checksums", optional(are_checksums)),
        )
        return cls(X, weights, record.get("plan", lambda plan: _is_plan(plan, job, X.shape[1])), job)

    def result_checks(self) -> dict[str, Check]:
        return checks.feature_checks(self.X.shape[1])


def _are_chunk_starts(starts: Any) -> bool:
    return bool(
        checks.array("i", None)(starts) and starts[0] == 0 < starts[-1] and (np.diff(starts) >= 0).all()
    )


def _is_plan(plan: Any, job: Job, columns: int) -> bool:
    """Whether every cut leads forwards in the tree, and the regions take the parts in turn."""
    kernel, reach, tree, part_starts = plan
    next_part = 0
    for node, (first, second, cut) in enumerate(tree):
        if not (type(first) is type(second) is int):
            return False
        if cut is None and first == next_part < second:
            next_part = second
        # The sphere and cosine each add an axis.
        elif not (isinstance(cut, float) and 0 <= first <= columns and node + 1 < second < len(tree)):
            return False
    are_rows = all(type(start) is int and 0 <= start < 2**64 for start in part_starts)
    return (
        kernel == job.kernel and isinstance(reach, float) and are_rows and 0 < next_part == len(part_starts)
    )
