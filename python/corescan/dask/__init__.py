"""Exact DBSCAN on Dask, for more points than one machine holds. Needs the extra `corescan[dask]`."""

try:
    import dask.dataframe  # noqa: F401
except ImportError as error:
    raise ImportError("corescan.dask needs Dask: install the extra corescan[dask]") from error

from ._estimator import DBSCAN

__all__ = ["DBSCAN"]

# A pickle names a class by its module. With the public one there, the private modules are free to change.
DBSCAN.__module__ = __name__
