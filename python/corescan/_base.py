"""What the estimators share."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClusterMixin

from . import _parameters
from ._metric import MetricLike
from ._parameters import BACKENDS, Backend
from ._stored import Storable


class Clusterer(Storable, ClusterMixin, BaseEstimator):
    """A scikit-learn estimator that runs on the library."""

    metric: MetricLike
    n_jobs: int | None
    backend: Backend
    labels_: NDArray[np.int64]
    n_features_in_: int
    feature_names_in_: NDArray[np.object_]

    def _all_or_nothing(self, fit: Callable[..., None], *arguments: Any) -> Self:
        """Run a fit, and undo its changes if it fails."""
        before = vars(self).copy()
        try:
            fit(*arguments)
        except BaseException:
            self.__dict__ = before
            raise
        return self

    def _hardware(self) -> tuple[str, int]:
        """The checked back end and thread count."""
        return _parameters.choice("backend", self.backend, BACKENDS), _parameters.threads(self.n_jobs)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "labels_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.pairwise = tags.input_tags.positive_only = self.metric == "precomputed"
        return tags
