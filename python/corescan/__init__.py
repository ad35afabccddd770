"""Exact DBSCAN for large point sets, on any GPU or CPU, with scikit-learn's interface.

>>> from corescan import DBSCAN
>>> DBSCAN(eps=0.5, min_samples=2).fit_predict([[0, 0], [0.4, 0], [6, 0]])
array([ 0,  0, -1])
"""

from . import _native
from ._dbscan import DBSCAN, dbscan
from ._devices import Device, devices, refused_devices, release_gpu_memory
from ._functions import dbcv, find_eps, k_distances, neighbor_counts
from ._hdbscan import HDBSCAN
from ._hierarchy import Hierarchy, Sweep
from ._nearest_neighbors import NearestNeighbors
from ._plot import plot_k_distances
from ._stored import version_1 as _version_1
from ._summary import Summary
from ._tune import Tuned, tune

__version__ = _native.VERSION
__all__ = [
    "DBSCAN",
    "HDBSCAN",
    "Device",
    "Hierarchy",
    "NearestNeighbors",
    "Summary",
    "Sweep",
    "Tuned",
    "dbcv",
    "dbscan",
    "devices",
    "find_eps",
    "k_distances",
    "neighbor_counts",
    "plot_k_distances",
    "refused_devices",
    "release_gpu_memory",
    "tune",
]

# A pickle names a class by its module. With the public one there, the private modules are free to change.
for _class in DBSCAN, HDBSCAN, Device, Hierarchy, NearestNeighbors, Summary, Sweep, Tuned:
    _class.__module__ = __name__
_version_1.supply_old_names(globals())
