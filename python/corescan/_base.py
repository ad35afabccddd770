"""What the estimators share."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClusterMixin

from . import _native, _parameters
from ._metrics import MetricLike
from ._parameters import BACKENDS, Backend


class Released:
    """Ties a pickle to the release that wrote it."""

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_corescan_version": _native.VERSION}

    def __setstate__(self, state: dict[str, Any]) -> None:
        if (version := state.pop("_corescan_version", None)) != _native.VERSION:
            _parameters.warn(
                f"this object was pickled by corescan {version}, and may not work in {_native.VERSION}; "
                "make it again"
            )
        vars(self).update(state)


class Clusterer(Released, ClusterMixin, BaseEstimator):
    """A scikit-learn estimator that runs on the library."""

    metric: MetricLike
    n_jobs: int | None
    backend: Backend
    labels_: NDArray[np.int64]
    n_features_in_: int
    feature_names_in_: NDArray[np.object_]

    def _all_or_nothing(self, fit: Callable[..., None], *arguments: Any) -> Self:
        before = vars(self).copy()
        try:
            fit(*arguments)
        except BaseException:
            self.__dict__ = before
            raise
        return self

    def _hardware(self) -> tuple[str, int]:
        return _parameters.choice("backend", self.backend, BACKENDS), _parameters.threads(self.n_jobs)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "labels_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.pairwise = tags.input_tags.positive_only = self.metric == "precomputed"
        return tags
