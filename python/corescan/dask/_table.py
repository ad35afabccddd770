"""A data frame with its labels as a column.

`table.assign(cluster=labels)` is not safe: Dask's optimiser moves later filters ahead of the assignment,
and a shuffle may give its rows in another order each time that it runs.
"""

from typing import Any

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
from dask.base import tokenize
from dask.dataframe.utils import make_meta
from dask.utils import key_split

from .._arrays import Labels
from . import _chunks
from ._graph import Graph, keeping_partitions
from ._parts import Job

#: Words in the names of the tasks whose output can differ between two reads: a shuffle's in its order, and
#: that of a repartition by size with the columns that are read.
_UNREPEATABLE = ("shuffle", "repartitionsize")


def repeatable(table: dd.DataFrame) -> dd.DataFrame:
    """The table, persisted if it might not give the same partitions each time that it is read."""
    with keeping_partitions():
        names = {key_split(key) for key in table.optimize(fuse=False).__dask_graph__()}
        return table.persist() if any(word in name for name in names for word in _UNREPEATABLE) else table


def with_labels(
    table: dd.DataFrame, columns: list[Any], name: str, labels: da.Array, job: Job
) -> dd.DataFrame:
    """Joins each partition to its labels in a task, which the optimiser cannot see into."""
    graph = Graph(tokenize(table, columns, name, labels))
    partitions, shared = graph.chunks(table), graph.value("job", job)
    if len(partitions) != labels.numblocks[0]:
        raise ValueError("the table's partitions depend on which columns are read; persist it first")
    joined = [
        graph.call(attach, partition, chunk, index, tuple(columns), name, shared).key
        for index, (partition, chunk) in enumerate(zip(partitions, graph.chunks(labels), strict=True))
    ]
    meta = make_meta(table).assign(**{name: np.empty(0, np.int64)})
    divisions = table.divisions if table.npartitions == len(joined) else (None,) * (len(joined) + 1)
    return dd.from_graph(graph.tasks, meta, divisions, joined, "corescan-table")


def attach(
    partition: pd.DataFrame, labels: Labels, index: int, columns: tuple[Any, ...], name: str, job: Job
) -> pd.DataFrame:
    """A partition with its labels, if its points are those that were clustered."""
    points = _chunks.points_of(partition[list(columns)], job.is_longitude_first)
    _chunks.require_unchanged("the table", index, points, job.point_checksums)
    return partition.assign(**{name: labels})
