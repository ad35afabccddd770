"""What a fitted `HDBSCAN` keeps in private, and its stored form."""

from typing import Any, NamedTuple, Self

import numpy as np

from . import _native
from ._stored import checks
from ._stored.checks import Check, Record, instance_of

#: scikit-learn's labels for rows that are left out of the tree.
INFINITE_ROW, NAN_ROW = -2, -3


class HdbscanState(NamedTuple):
    """What `dbscan_clustering` needs, and the shape of X."""

    tree: "_native.HdbscanTree"
    rows: int
    columns: int

    def to_plain(self) -> dict[str, Any]:
        return {**self._asdict(), "tree": self.tree.to_bytes()}

    @classmethod
    def from_plain(cls, record: Record) -> Self:
        tree = _native.HdbscanTree.from_bytes(record.get("tree", instance_of(bytes)))
        return cls(tree, record.get("rows", checks.is_count), record.get("columns", checks.is_count))

    def result_checks(self) -> dict[str, Check]:
        return {
            "labels_": lambda labels: (
                checks.labels(self.rows, NAN_ROW, self.rows)(labels)
                and np.count_nonzero(labels > INFINITE_ROW) == self.tree.rows()
            ),
            "probabilities_": lambda values: (
                checks.array("f", self.rows)(values) and not ((values < 0) | (values > 1)).any()
            ),
            "centroids_": checks.array("f", None, self.columns),
            "medoids_": checks.array("f", None, self.columns),
            **checks.feature_checks(self.columns),
        }
