"""Reads the pickles of release 0.1.0, which are its objects' attributes as they stood.

Those pickles name private modules and classes that have since gone, so this file supplies the names.
"""

import sys
from collections.abc import Mapping
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from .. import _native
from .checks import Record, damage, instance_of, is_count, is_positive, optional, passes


class _Metric(NamedTuple):
    name: Any
    kernel: Any
    params: Any
    algorithm: Any
    leaf_size: Any


class _Cores(NamedTuple):
    points: Any
    rows: Any
    labels: Any


class _Tree(NamedTuple):
    data: Any


def supply_old_names(public: Mapping[str, Any]) -> None:
    """Make every class that such a pickle names importable. `public` has the package's own classes."""
    modules = {
        "_estimator": {"DBSCAN": public["DBSCAN"], "Summary": public["Summary"]},
        "_functions": {"Device": public["Device"]},
        "_metrics": {"Metric": _Metric},
        "_datasets": {"Cores": _Cores},
        "_native": {"Hierarchy": _Tree},
    }
    for name, classes in modules.items():
        full_name = f"corescan.{name}"
        vars(sys.modules.setdefault(full_name, ModuleType(full_name))).update(classes)


def take_record(class_name: str, attributes: dict[str, Any]) -> Record:
    """Remove the private attributes from an old pickle's, and return them as a record of format 2."""
    if class_name == "corescan.dask.DBSCAN":
        # Its results are Dask arrays, whose graphs name the tasks in dask/_graph, _merge and _parts.
        return Record({"state": None, "results": {}})
    if attributes.pop("_corescan_version", None) is None:
        raise damage("its format number")
    convert, names = {
        "corescan.DBSCAN": (_dbscan, ("_is_core", "_metric", "_undropped", "_core_keys")),
        "corescan.HDBSCAN": (_hdbscan, ("_tree", "_alpha")),
        "corescan.Hierarchy": (_hierarchy, ("_tree", "_metric", "_n_jobs")),
    }[class_name]
    private = {name: attributes.pop(name) for name in names if name in attributes}
    if class_name != "corescan.Hierarchy":
        attributes["device"] = None
    state = convert(Record({**attributes, **private})) if private else None
    # A result that its user changed cannot be told from a damaged one here, so they are taken as they are.
    # A sparse matrix is the exception, since SciPy would read out of bounds.
    is_sparse = sparse.issparse(attributes.get("components_"))
    results = {"components_": attributes.pop("components_")} if is_sparse else {}
    return Record({"state": state, "results": results})


def _dbscan(old: Record) -> dict[str, Any]:
    metric = old.get(
        "_metric", lambda metric: isinstance(metric, _Metric) and isinstance(metric.kernel, str | None)
    )
    cores = old.get("_undropped", optional(instance_of(_Cores)))
    # For Minkowski's powers 1, 2 and infinity, only the kernel's name was kept.
    is_named_by_kernel = metric.kernel and passes(lambda name: name == "minkowski", metric.name)
    return {
        "metric": {
            "name": metric.kernel if is_named_by_kernel else metric.name,
            "params": metric.params,
            "algorithm": metric.algorithm,
            "leaf_size": metric.leaf_size,
            "is_longitude_first": False,
        },
        "columns": old.get("n_features_in_", is_count),
        "is_core": old.get("_is_core", instance_of(np.ndarray)),
        "cores_before_dropping": cores and cores._asdict(),
        "core_keys": old.get("_core_keys", optional(instance_of(np.ndarray))),
        "reads_column_names": False,
    }


def _hdbscan(old: Record) -> dict[str, Any]:
    tree = _native.HdbscanTree.from_version_1(_tree_bytes(old), old.get("_alpha", is_positive))
    rows = len(old.get("labels_", len))
    return {"tree": tree.to_bytes(), "rows": rows, "columns": old.get("n_features_in_", is_count)}


def _hierarchy(old: Record) -> dict[str, Any]:
    metric = old.get("_metric", lambda metric: isinstance(metric, _Metric) and isinstance(metric.name, str))
    n_jobs = old.get("_n_jobs", lambda _: True)
    return {"tree": _tree_bytes(old), "is_in_radians": metric.name == "haversine", "n_jobs": n_jobs}


def _tree_bytes(old: Record) -> bytes:
    data: bytes = old.get("_tree", lambda tree: isinstance(tree, _Tree) and isinstance(tree.data, bytes)).data
    return data
