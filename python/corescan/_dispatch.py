"""The choice between a native kernel and neighbour lists."""

from typing import TypeAlias

from scipy import sparse

from ._arrays import Matrix, may_be_dense
from ._kernels import KernelDataset
from ._lists import SPARSE_KERNELS, ListDataset
from ._metric import Metric
from ._records import Execution

#: Points under a metric, ready for questions.
Dataset: TypeAlias = KernelDataset | ListDataset


def dataset(X: Matrix, metric: Metric, execution: Execution, targets: Matrix = None) -> Dataset:
    """The dataset for checked input. To search in fitted points, pass those and the fit's metric."""
    takes_sparse = metric.kernel in SPARSE_KERNELS or metric.name == "precomputed" or callable(metric.name)
    if not takes_sparse and sparse.issparse(X):
        raise ValueError(
            f"Metric {metric.name!r} is not valid for sparse input, which takes euclidean, manhattan, "
            "cosine, precomputed or a callable; X.toarray() gives dense input"
        )
    if metric.kernel and may_be_dense(X) and (targets is None or may_be_dense(targets)):
        return KernelDataset(X, metric, execution)
    return ListDataset(X, metric.fitted_to(X), execution)
