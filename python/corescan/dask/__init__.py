"""Exact DBSCAN on Dask, for more points than one machine holds. Needs the extra `corescan[dask]`."""

try:
    import dask.dataframe  # noqa: F401
except ImportError as error:
    raise ImportError("corescan.dask needs Dask: install the extra corescan[dask]") from error

from ._estimator import DBSCAN

__all__ = ["DBSCAN"]
