"""The keyword arguments that the functions and `Hierarchy` share."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TypedDict

from . import _inputs, _metric
from ._arrays import Matrix
from ._dispatch import Dataset, dataset
from ._metric import MetricLike
from ._parameters import Backend
from ._progress import progress_bar
from ._records import Execution


class Options(TypedDict, total=False):
    """Those of `DBSCAN`'s parameters that apply to any search, with the same defaults."""

    metric: MetricLike
    metric_params: dict[str, Any] | None
    algorithm: str
    leaf_size: int
    p: float | None
    n_jobs: int | None
    backend: Backend
    device: int | str | None
    verbose: bool


@contextmanager
def open_dataset(X: Matrix, options: Options) -> Iterator[Dataset]:
    """The dataset for X under some options, with a progress bar while it is open."""
    if unknown := options.keys() - Options.__annotations__:
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
    metric = _metric.resolve(
        options.get("metric", "euclidean"),
        options.get("p"),
        options.get("metric_params"),
        options.get("algorithm", "auto"),
        options.get("leaf_size", 30),
    )
    execution = Execution.checked(
        options.get("backend", "auto"), options.get("device"), options.get("n_jobs")
    )
    X, metric = _inputs.checked(X), metric.for_columns_of(X)
    with progress_bar(options.get("verbose", False)) as progress:
        yield dataset(X, metric, execution.reporting_to(progress))
