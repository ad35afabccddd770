"""scikit-learn's metric arguments, resolved to one description."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from . import _arrays, _geographic
from ._arrays import Doubles, Matrix
from ._parameters import ALGORITHMS, ParameterError, choice, count, number, warn

MetricLike: TypeAlias = str | Callable[..., float]

#: The library's name for each metric that has a kernel.
_KERNELS = {
    "euclidean": "euclidean",
    "manhattan": "manhattan",
    "chebyshev": "chebyshev",
    "cosine": "cosine",
    "haversine": "haversine-radians",
    "great_circle": "haversine",
}
KERNEL_NAMES = frozenset(_KERNELS.values())
WITH_KERNELS = "one with a kernel: euclidean, manhattan, chebyshev, cosine, haversine or great_circle"
_WITHOUT_KERNELS = (
    "braycurtis canberra correlation dice hamming jaccard mahalanobis minkowski precomputed pyfunc "
    "rogerstanimoto russellrao seuclidean sokalsneath sqeuclidean yule"
)
#: scikit-learn's second names for the metrics above.
_ALIASES = {
    "l2": "euclidean",
    # No row with NaN is ever measured, in scikit-learn too.
    "nan_euclidean": "euclidean",
    "cityblock": "manhattan",
    "l1": "manhattan",
    "infinity": "chebyshev",
    "p": "minkowski",
    "matching": "hamming",
    # The two have one formula, and SciPy has dropped this name.
    "sokalmichener": "rogerstanimoto",
}
_NAMES = dict.fromkeys(sorted([*_KERNELS, *_WITHOUT_KERNELS.split(), *_ALIASES]))
_NAMED_POWERS = {1.0: "manhattan", 2.0: "euclidean", math.inf: "chebyshev"}


class Metric(NamedTuple):
    """How distance is measured, and how scikit-learn should search if there is no kernel."""

    name: MetricLike
    params: dict[str, Any]
    algorithm: str
    leaf_size: int
    #: Whether the columns are longitude and then latitude. The kernels take them the other way round.
    is_longitude_first: bool = False

    @property
    def kernel(self) -> str | None:
        """The library's name for the metric, if it has a kernel."""
        return _KERNELS.get(self.name) if isinstance(self.name, str) else None

    @property
    def is_spherical(self) -> bool:
        """Whether a point is a latitude and a longitude."""
        return self.name in ("haversine", "great_circle")

    def for_columns_of(self, X: Any) -> "Metric":
        """With the order of latitude and longitude that a data frame's column names give, if they do."""
        if self.is_spherical and (is_first := _geographic.is_longitude_first(X)) is not None:
            return self._replace(is_longitude_first=is_first)
        return self

    def kernel_input(self, X: Matrix) -> NDArray[Any]:
        """X as the kernels read it."""
        return _arrays.kernel_input(X, self.is_longitude_first)

    def in_input_order(self, points: Doubles) -> Doubles:
        """Points that a kernel has made, such as centres, with their columns in the order of X."""
        return points[:, ::-1].copy() if self.is_longitude_first else points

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
    values = _arrays.finite_doubles(X)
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
        return Metric(metric, params, *search)
    name = _ALIASES.get(choice("metric", metric, _NAMES), metric)
    if name == "pyfunc":
        if not callable(function := params.pop("func", None)):
            raise ValueError("metric='pyfunc' needs a callable under 'func' in metric_params")
        return Metric(function, params, *search)
    if "p" in params and p is not None:
        warn(
            "Parameter p is found in metric_params. The corresponding parameter from __init__ is ignored.",
            SyntaxWarning,
        )
    if name == "minkowski":
        power, weights = _power(params.pop("p", power)), params.pop("w", None)
        if weights is not None:
            params.update(p=power, w=np.asarray(weights, float))
        elif power in _NAMED_POWERS:
            name = _NAMED_POWERS[power]
        else:
            params.update(p=power)
    if params and (name in _KERNELS or name == "precomputed"):
        raise ValueError(f"metric={metric!r} does not take the metric_params {list(params)}")
    return Metric(name, params, *search)


def _power(p: object) -> float:
    if (power := 2.0 if p is None else number(p)) > 0:
        return power
    raise ParameterError.about("p", "a positive number or None", p)
