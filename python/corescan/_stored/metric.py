"""A stored metric."""

from .. import _metric
from .._metric import Metric
from . import checks
from .checks import Record, instance_of


def read_metric(state: Record) -> Metric:
    """The metric in a fit's state, where `Metric._asdict` put it."""
    record = Record(state.get("metric", instance_of(dict)))
    name = record.get("name", lambda name: isinstance(name, str) or callable(name))
    params = record.get(
        "params", lambda params: type(params) is dict and all(type(key) is str for key in params)
    )
    search = record.get("algorithm", instance_of(str)), record.get("leaf_size", checks.is_count)
    try:
        metric = _metric.resolve(name, None, params, *search)
    except (ArithmeticError, TypeError, ValueError) as error:
        raise checks.damage("'metric'") from error
    is_longitude_first = record.get(
        "is_longitude_first", lambda flag: flag is False or (flag is True and metric.is_spherical)
    )
    return metric._replace(is_longitude_first=is_longitude_first)
