from collections.abc import Callable, Iterable
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

_Floats: TypeAlias = NDArray[np.float32] | NDArray[np.float64]
_F64: TypeAlias = NDArray[np.float64]
_I64: TypeAlias = NDArray[np.int64]
_U32: TypeAlias = NDArray[np.uint32]
_Progress: TypeAlias = Callable[[str, float], None] | None
_PointJob: TypeAlias = tuple[_Floats, str, str, int, _Progress]
_Chunks: TypeAlias = Iterable[tuple[_U32, _U32, _F64]]
_ListJob: TypeAlias = tuple[int, Callable[[_U32], _Chunks], _Progress]
_Labelled: TypeAlias = tuple[_I64, NDArray[np.bool_]]
_Outcome: TypeAlias = tuple[_Labelled, _Labelled | None]
_Rule: TypeAlias = tuple[str, int]
_NotedEps: TypeAlias = tuple[float, str | None]
_Csr: TypeAlias = tuple[_I64, _I64, _F64]

VERSION: str

def cluster(
    job: _PointJob,
    eps: float | _Rule,
    min_samples: int,
    min_cluster_size: int,
    weights: _F64 | None,
    groups: _I64 | None,
) -> tuple[_Outcome, _NotedEps, str]: ...
def summarize(
    floats: _Floats, metric: str, threads: int, labels: _I64, is_core: NDArray[np.bool_]
) -> tuple[_I64, _I64, _F64, _F64, _F64, _I64]: ...
def predict(job: _PointJob, cores: _Floats, labels: _I64, eps: float) -> _I64: ...
def k_distances(job: _PointJob, k: int) -> tuple[_F64, _F64]: ...
def find_eps(job: _PointJob, rule: _Rule) -> _NotedEps: ...
def neighbor_counts(job: _PointJob, radii: list[float]) -> _U32: ...
def default_k(min_samples: int) -> int: ...
def cluster_lists(
    job: _ListJob, min_samples: int, min_cluster_size: int, weights: _F64 | None
) -> tuple[_Outcome, bool]: ...
def predict_lists(job: _ListJob, labels: _I64) -> _I64: ...
def k_distances_in_lists(rows: int, chunks: _Chunks, k: int) -> tuple[_F64, _F64]: ...
def find_eps_in_lists(
    rows: int, chunks: _Chunks, rule: _Rule, smallest_gap: Callable[[], float | None]
) -> _NotedEps: ...
def sparse_distances(metric: str, queries: _Csr, rows: _I64, targets: _Csr, columns: _I64, /) -> _F64: ...
def widen_integers(integers: NDArray[np.int64] | NDArray[np.uint64]) -> _F64: ...
def take_rows(
    rows: NDArray[np.uint8], keep: NDArray[np.bool_], out: NDArray[np.uint8], threads: int
) -> None: ...
def devices() -> list[tuple[str, str, str, bool]]: ...
