"""Exact DBSCAN for large point sets, on any GPU or CPU, with scikit-learn's interface.

>>> from corescan import DBSCAN
>>> DBSCAN(eps=0.5, min_samples=2).fit_predict([[0, 0], [0.4, 0], [6, 0]])
array([ 0,  0, -1])
"""

from . import _native
from ._estimator import DBSCAN, Summary, dbscan
from ._functions import Device, dbcv, devices, find_eps, k_distances, neighbor_counts
from ._hdbscan import HDBSCAN
from ._hierarchy import Hierarchy, Sweep
from ._plot import plot_k_distances

__version__ = _native.VERSION
__all__ = [
    "DBSCAN",
    "HDBSCAN",
    "Device",
    "Hierarchy",
    "Summary",
    "Sweep",
    "dbcv",
    "dbscan",
    "devices",
    "find_eps",
    "k_distances",
    "neighbor_counts",
    "plot_k_distances",
]
