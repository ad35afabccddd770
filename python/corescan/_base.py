"""What the estimators share."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.utils.validation import check_is_fitted

from ._metric import MetricLike
from ._parameters import Backend
from ._records import Execution
from ._stored import Storable


class Estimator(Storable, BaseEstimator):
    """A scikit-learn estimator that runs on the library."""

    metric: MetricLike
    n_jobs: int | None
    backend: Backend
    device: int | str | None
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

    def _execution(self) -> Execution:
        return Execution.checked(self.backend, self.device, self.n_jobs)

    def _require_fitted(self) -> None:
        # scikit-learn's check takes longer than a search for one row, so it only makes the error.
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_state")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.pairwise = tags.input_tags.positive_only = self.metric == "precomputed"
        return tags


class Clusterer(ClusterMixin, Estimator):
    """An estimator that labels its rows."""

    labels_: NDArray[np.int64]
