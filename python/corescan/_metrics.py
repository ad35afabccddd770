"""scikit-learn's metric arguments, resolved to one description."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from . import _inputs
from ._inputs import Matrix
from ._parameters import ALGORITHMS, ParameterError, choice, count, number, warn

MetricLike: TypeAlias = str | Callable[..., float]

#: The library's name for each metric that has a kernel.
_KERNELS = {
    "euclidean": "euclidean",
    "l2": "euclidean",
    # DBSCAN refuses NaN, in scikit-learn too.
    "nan_euclidean": "euclidean",
    "manhattan": "manhattan",
    "cityblock": "manhattan",
    "l1": "manhattan",
    "chebyshev": "chebyshev",
    "cosine": "cosine",
    "haversine": "haversine-radians",
    "great_circle": "haversine",
}
WITH_KERNELS = "one with a kernel: euclidean, manhattan, chebyshev, cosine, haversine or great_circle"
_MINKOWSKI_KERNELS = {1.0: "manhattan", 2.0: "euclidean", math.inf: "chebyshev"}
_OTHERS = (
    "braycurtis canberra correlation dice hamming jaccard mahalanobis minkowski precomputed "
    "rogerstanimoto russellrao seuclidean sokalmichener sokalsneath sqeuclidean yule"
)
_NAMES = dict.fromkeys(sorted([*_KERNELS, *_OTHERS.split()]))


class Metric(NamedTuple):
    """How distance is measured, and how scikit-learn should search if there is no kernel."""

    name: MetricLike
    kernel: str | None
    params: dict[str, Any]
    algorithm: str
    leaf_size: int

    def fitted_to(self, X: Matrix) -> "Metric":
        """With the parameters that derive from the data fixed, so that every chunk shares them."""
        params = dict(self.params)
        if self.name == "seuclidean" and "V" not in params:
            params["V"] = np.var(_varying(X, "seuclidean"), axis=0, ddof=1)
        if self.name == "mahalanobis":
            covariance = params.pop("V", None)
            if "VI" not in params:
                params["VI"] = np.linalg.inv(_covariance(X) if covariance is None else covariance)
        return self._replace(params=params)

    def check_radius(self, name: str, radius: float) -> None:
        """Refuse a radius in the wrong unit."""
        if self.name == "haversine" and radius > math.pi:
            raise ValueError(
                f"{name} is {radius}, above π. metric='haversine' takes radians, and this looks like degrees "
                "or metres; metric='great_circle' takes degrees, with eps in metres"
            )


def _varying(X: Matrix, name: str) -> Matrix:
    values = _inputs.doubles(X)
    if not (spans := np.ptp(values, axis=0)).all():
        raise ValueError(f"{name} divides by each column's variance, but column {spans.argmin()} is constant")
    return values


def _covariance(X: Matrix) -> Matrix:
    columns = _varying(X, "mahalanobis").T
    if np.linalg.matrix_rank(np.atleast_2d(np.corrcoef(columns))) < len(columns):
        raise ValueError(
            "mahalanobis inverts the covariance of X, which is singular; drop a dependent column"
        )
    return np.atleast_2d(np.cov(columns))


def resolve(
    metric: MetricLike,
    p: float | None = None,
    metric_params: dict[str, Any] | None = None,
    algorithm: str = "auto",
    leaf_size: int = 30,
) -> Metric:
    """Check scikit-learn's metric arguments."""
    search = choice("algorithm", algorithm, ALGORITHMS), count("leaf_size", leaf_size)
    if not (metric_params is None or isinstance(metric_params, dict)):
        raise ParameterError.about("metric_params", "a dict or None", metric_params)
    params = dict(metric_params or {})
    power = _power(p)
    if callable(metric):
        return Metric(metric, None, params, *search)
    kernel = _KERNELS.get(choice("metric", metric, _NAMES))
    if "p" in params and p is not None:
        warn(
            "Parameter p is found in metric_params. The corresponding parameter from __init__ is ignored.",
            SyntaxWarning,
        )
    if metric == "minkowski":
        power = _power(params.pop("p", power))
        weights = params.pop("w", None)
        kernel = _MINKOWSKI_KERNELS.get(power) if weights is None else None
        if kernel is None:
            params.update({"p": power} if weights is None else {"p": power, "w": np.asarray(weights, float)})
    if params and (kernel or metric == "precomputed"):
        raise ValueError(f"metric={metric!r} does not take the metric_params {list(params)}")
    return Metric(metric, kernel, params, *search)


def _power(p: object) -> float:
    if (power := 2.0 if p is None else number(p)) > 0:
        return power
    raise ParameterError.about("p", "a positive number or None", p)
