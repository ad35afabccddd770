"""Writes pickles with the installed corescan, and beside each the answers that it gave.

    python python/tests/stored/write.py python/tests/stored/v2

Run it once for each new format. A folder stands for what users have stored, so it is never written again.
v1 comes from release 0.1.0.
"""

import math
import pickle
import sys
from pathlib import Path

import dask.array as da
import numpy as np
import pandas as pd
from scipy import sparse
from scipy.spatial.distance import cdist

import corescan.dask
from corescan import DBSCAN, HDBSCAN, Device, Hierarchy


def make_points():
    """80 rows to fit, then 20 new ones: three blobs of unlike sizes, in noise."""
    rng = np.random.default_rng(0)
    centres = np.array([[1, 1], [5, 2], [2, 6]])[rng.choice(3, 100, p=[0.5, 0.35, 0.15])]
    points = centres + rng.normal(0, 0.4, (100, 2))
    points[::7] = rng.uniform(0, 7, points[::7].shape)
    return points


def forms(points):
    """Each form of input, with a row for each point."""
    distances, narrow = cdist(points, points[:80]), sparse.csr_array(points)
    places = points / 1000 + [-73.98, 40.75]
    return {
        "plain": points,
        "f32": points.astype(np.float32),
        "ticks": (points * 100).astype(np.int64),
        "sparse": narrow,
        "wide": sparse.csr_array((narrow.data, narrow.indices, narrow.indptr), shape=(100, 1 << 24)),
        "distances": distances,
        "graph": sparse.csr_array(distances * (distances < 1)),
        "lon_lat": pd.DataFrame(places, columns=["longitude", "latitude"]),
        "lat_lon": pd.DataFrame(places[:, ::-1], columns=["latitude", "longitude"]),
        "radians": np.radians(places),
        "gaps": np.vstack([[np.nan, 0], [np.inf, 0], points[2:]]),
    }


GROUPS = {"names": np.array(["ann", "bob"] * 50), "numbers": np.arange(100) % 2}


def with_own_attributes(model):
    model.note, model._count = "kept", len(model.core_sample_indices_)
    return model


#: Each case's form of input, and what makes its object from the first 80 rows.
CASES = {
    "dbscan": ("plain", DBSCAN(0.4).fit),
    "dbscan_unfitted": ("plain", lambda X: DBSCAN(0.4, min_samples=4, metric="manhattan")),
    "dbscan_automatic_eps": ("f32", DBSCAN("empirical").fit),
    "dbscan_by_names": ("plain", lambda X: DBSCAN(0.5, min_samples=3).fit(X, groups=GROUPS["names"][:80])),
    "dbscan_by_numbers": (
        "plain",
        lambda X: DBSCAN(0.5, min_samples=3, min_cluster_size=9).fit(X, groups=GROUPS["numbers"][:80]),
    ),
    "dbscan_minimum_size": ("plain", DBSCAN(0.4, min_samples=3, min_cluster_size=15).fit),
    "dbscan_no_cores": ("sparse", DBSCAN(1e-6).fit),
    "dbscan_sparse": ("sparse", DBSCAN(0.4).fit),
    "dbscan_wide": ("wide", DBSCAN(0.4, min_samples=3, min_cluster_size=15).fit),
    "dbscan_mahalanobis": ("plain", DBSCAN(0.25, metric="mahalanobis").fit),
    "dbscan_minkowski": ("plain", DBSCAN(0.4, metric="minkowski", metric_params={"p": 3, "w": [1, 2]}).fit),
    "dbscan_callable": ("plain", DBSCAN(0.4, metric=math.dist).fit),
    "dbscan_lon_lat": ("lon_lat", DBSCAN(35, metric="great_circle").fit),
    "dbscan_lat_lon": ("lat_lon", DBSCAN(35, metric="great_circle").fit),
    "dbscan_precomputed": ("distances", DBSCAN(0.4, metric="precomputed").fit),
    "dbscan_graph": ("graph", DBSCAN(0.4, metric="precomputed").fit),
    "dbscan_changed": (
        "plain",
        lambda X: with_own_attributes(DBSCAN(0.4).fit(X)).set_params(eps=9, metric="cosine"),
    ),
    "hdbscan": ("plain", HDBSCAN().fit),
    "hdbscan_unfitted": ("plain", lambda X: HDBSCAN(8, 3)),
    "hdbscan_alpha": ("plain", HDBSCAN(6, 3, alpha=1.5).fit),
    "hdbscan_centres": ("gaps", HDBSCAN(store_centers="both").fit),
    "hdbscan_lon_lat": ("lon_lat", HDBSCAN(metric="great_circle").fit),
    "hdbscan_canberra": ("plain", HDBSCAN(metric="canberra", alpha=0.7).fit),
    "hdbscan_graph": ("graph", HDBSCAN(metric="precomputed").fit),
    "hdbscan_changed": ("plain", lambda X: HDBSCAN(alpha=2).fit(X).set_params(min_samples=-1, alpha=9)),
    "hierarchy": ("plain", Hierarchy),
    "hierarchy_of_one_sample": ("plain", lambda X: Hierarchy(X, 1, n_jobs=1)),
    "hierarchy_haversine": ("radians", lambda X: Hierarchy(X, metric="haversine")),
    "hierarchy_graph": ("graph", lambda X: Hierarchy(X, 3, metric="precomputed")),
    "dask_unfitted": ("plain", lambda X: corescan.dask.DBSCAN(0.4, 4, part_size=40)),
    "dask": ("plain", lambda X: corescan.dask.DBSCAN(0.4, 4, part_size=60).fit(da.from_array(X, (40, 2)))),
    "summary": ("plain", lambda X: DBSCAN(0.4).fit(X).summarize(X)),
    "sweep": ("plain", lambda X: Hierarchy(X).sweep(5)),
    "device": ("plain", lambda X: Device("name", "vulkan", "driver", False)),
}
#: Release 0.1.0 also took times, as counts of their ticks.
V1_CASES = {**CASES, "dbscan_times": ("ticks", lambda X: DBSCAN(40).fit(X.astype("m8[s]")))}
CASES |= {
    "neighbors": ("f32", lambda X: corescan.NearestNeighbors(n_neighbors=3, radius=0.5).fit(X)),
    "neighbors_lon_lat": (
        "lon_lat",
        lambda X: corescan.NearestNeighbors(radius=40, metric="great_circle").fit(X),
    ),
    "neighbors_wide": ("wide", lambda X: corescan.NearestNeighbors(radius=0.5, device=0).fit(X)),
}


def as_array(value):
    """An answer as an array that needs no pickle."""
    if sparse.issparse(value):
        return np.concatenate([value.shape, value.indptr, value.indices, value.data])
    array = np.asarray(value)
    return np.array(repr(value if array.ndim == 0 else array.tolist())) if array.dtype.hasobject else array


def answers(name, stored, X):
    """All that a user can ask of a stored object. X is its case's input."""
    if isinstance(stored, tuple):
        return {key: as_array(value) for key, value in stored._asdict().items()}
    found = {key: value for key, value in vars(stored).items() if key[0] != "_" or key == "_count"}
    if name.endswith("unfitted"):
        found["refitted"] = stored.fit_predict(da.from_array(X) if name.startswith("dask") else X)
    elif isinstance(stored, DBSCAN):
        found["core_sample_indices_"] = stored.core_sample_indices_
        found["predict"] = stored.predict(X, GROUPS.get(name.removeprefix("dbscan_by_")))
        if stored.n_features_in_ == 2:
            found |= stored.summarize(X[:80])._asdict()
    elif isinstance(stored, HDBSCAN):
        heights = np.array([0.1, 0.3, 0.5, 2]) * (100 if stored.metric == "great_circle" else 1)
        found["cuts"] = [stored.dbscan_clustering(height, size) for height in heights for size in (1, 5)]
    elif name.startswith("neighbors"):
        found["nearest"] = stored.kneighbors(X, return_distance=False)
        found["within"] = stored.radius_neighbors_graph()
    elif isinstance(stored, Hierarchy):
        found |= {"weights": stored.weights, "core_distances": stored.core_distances}
        found |= stored.sweep(6)._asdict()
        found["cuts"] = [stored.labels(eps) for eps in stored.weights[[10, 40, 60]]]
    return {key: as_array(value) for key, value in found.items()}


def write(folder):
    folder.mkdir()
    points = make_points()
    np.save(folder / "points.npy", points)
    for name, (form, make) in (V1_CASES if folder.name == "v1" else CASES).items():
        X = forms(points)[form]
        stored = make(X[:80])
        (folder / f"{name}.pickle").write_bytes(pickle.dumps(stored, 4))
        np.savez_compressed(folder / f"{name}.npz", form=form, **answers(name, stored, X))


if __name__ == "__main__":
    write(Path(sys.argv[1]))
