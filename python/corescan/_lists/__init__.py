"""Input with no native kernel: scikit-learn's other metrics, large sparse points and given distances.

A `Search` lists the neighbours of a few rows at a time, and the native module clusters those lists.
"""

from .dataset import ListDataset
from .sparse_features import KERNELS as SPARSE_KERNELS

__all__ = ["SPARSE_KERNELS", "ListDataset"]
