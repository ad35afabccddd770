"""Columns named for latitude and longitude are taken by name, in every estimator and function."""

import pickle

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from helpers import assert_same_fit, blobs
from matplotlib.figure import Figure
from numpy.testing import assert_array_equal

import corescan
import corescan.dask
from corescan import DBSCAN, HDBSCAN, Hierarchy

#: Latitude first. Either column could be a latitude, so no check on the range can tell them apart.
PLACES = blobs() / 1000 + [40.75, -73.98]
EARTH = {"metric": "great_circle"}
EPS = 40


def longitude_first(places=PLACES, kind=pd.DataFrame, names=("longitude", "latitude")):
    return kind(dict(zip(names, places.T[::-1], strict=True)))


def test_two_places_100_metres_apart_are_not_neighbours_at_30():
    frame = pd.DataFrame({"longitude": [-73.98, -73.98], "latitude": [40.75, 40.7509]})
    assert DBSCAN(30, min_samples=2, **EARTH).fit_predict(frame).tolist() == [-1, -1]
    assert DBSCAN(30, min_samples=2, **EARTH).fit_predict(frame.to_numpy()).tolist() == [0, 0]


@pytest.mark.parametrize(
    ("names", "is_swapped"),
    [
        (("lon", "lat"), True),
        (("LNG", "LAT"), True),
        (("Long.", "Lat."), True),
        (("pickupLon", "pickupLat"), True),
        (("scale__lon2", "scale__lat2"), True),
        (("decimallongitude", "decimallatitude"), True),
        (("longitud", "latitud"), True),
        (("lon", "other"), True),
        (("other", "lat"), True),
        (("Long Beach longitude", "Long Beach latitude"), True),
        ((("stop", "lon"), ("stop", "lat")), True),
        (("lat", "lon"), False),
        (("y", "x"), False),
        (("along", "flat"), False),
        (("lat_lon_0", "lat_lon_1"), False),
        ((0, 1), False),
    ],
    ids=str,
)
def test_names_give_the_order(names, is_swapped):
    frame = longitude_first(PLACES if is_swapped else PLACES[:, ::-1], names=names)
    assert_array_equal(corescan.k_distances(frame, **EARTH), corescan.k_distances(PLACES, **EARTH))


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (("x", "y"), "'x' is usually the longitude"),
        (("lat1", "lat2"), "both look like a latitude"),
        (("from_lon", "to_lon"), "both look like a longitude"),
    ],
)
def test_names_that_cannot_be_right_are_refused_on_the_sphere_alone(names, message):
    frame = longitude_first(names=names)
    with pytest.raises(ValueError, match=message):
        DBSCAN(**EARTH).fit(frame)
    assert_array_equal(DBSCAN(4e-4).fit(frame).components_, DBSCAN(4e-4).fit(frame.to_numpy()).components_)


@pytest.mark.parametrize("kind", [pd.DataFrame, pl.DataFrame, pa.table])
@pytest.mark.parametrize("groups", [None, np.arange(300) % 2])
@pytest.mark.parametrize("size", [1, 10])
def test_dbscan_answers_in_the_frames_own_order(kind, groups, size):
    frame = longitude_first(kind=kind)
    expected = DBSCAN(EPS, min_cluster_size=size, **EARTH).fit(PLACES, groups=groups)
    model = pickle.loads(pickle.dumps(DBSCAN(EPS, min_cluster_size=size, **EARTH).fit(frame, groups=groups)))
    assert expected.labels_.max() > 0
    assert_same_fit(model, expected)
    assert_array_equal(model.components_, expected.components_[:, ::-1])
    assert_array_equal(model.predict(frame, groups), expected.labels_)
    for found, wanted in zip(model.summarize(frame), expected.summarize(PLACES), strict=True):
        assert_array_equal(found, wanted[:, ::-1] if wanted.ndim == 2 else wanted)


def test_new_points_are_in_the_fits_order_unless_their_names_say_otherwise():
    frame = longitude_first()
    named, plain = DBSCAN(EPS, **EARTH).fit(frame), DBSCAN(EPS, **EARTH).fit(PLACES)
    with pytest.warns(UserWarning, match="feature names"):
        assert_array_equal(named.predict(frame.to_numpy()), plain.labels_)
    with pytest.warns(UserWarning, match="feature names"):
        assert_array_equal(plain.predict(frame), plain.labels_)
    with pytest.warns(UserWarning, match="feature names"):
        assert_array_equal(plain.summarize(frame).centre, named.summarize(frame).centre)
    with pytest.raises(ValueError, match="same order"):
        named.predict(frame[["latitude", "longitude"]])
    assert_same_fit(named.fit(PLACES), plain)


def test_hdbscan_answers_in_the_frames_own_order():
    places = np.vstack([PLACES, [np.nan, 0]])
    found, expected = (
        HDBSCAN(store_centers="both", **EARTH).fit(X) for X in (longitude_first(places), places)
    )
    assert_array_equal(found.labels_, expected.labels_)
    assert_array_equal(found.centroids_, expected.centroids_[:, ::-1])
    assert_array_equal(found.medoids_, expected.medoids_[:, ::-1])


@pytest.mark.parametrize(("metric", "scale"), [("great_circle", 1), ("haversine", np.pi / 180)])
@pytest.mark.parametrize(
    "ask",
    [
        lambda X, **options: corescan.dbscan(X, "empirical", **options)[1],
        corescan.find_eps,
        lambda X, **options: corescan.neighbor_counts(X, [6e-6, 3], **options),
        lambda X, **options: corescan.dbcv(X, np.arange(300) % 3, **options),
        lambda X, **options: Hierarchy(X, **options).weights,
        lambda X, **options: (
            corescan.plot_k_distances(X, ax=Figure().subplots(), **options).lines[0].get_ydata()
        ),
    ],
)
def test_the_functions_read_the_names(ask, metric, scale):
    assert_array_equal(
        ask(longitude_first(PLACES * scale), metric=metric), ask(PLACES * scale, metric=metric)
    )


def test_dask_reads_the_names():
    table, expected = (
        dd.from_pandas(longitude_first(), npartitions=3),
        DBSCAN(EPS, **EARTH).fit_predict(PLACES),
    )
    model = corescan.dask.DBSCAN(EPS, part_size=150, **EARTH)
    assert_array_equal(pickle.loads(pickle.dumps(model.fit(table))).labels_, expected)
    assert_array_equal(model.fit_assign(table, table.columns).cluster.compute(), expected)


def test_an_error_gives_the_frames_own_column():
    with pytest.raises(ValueError, match="row 1, column 0 is NaN"):
        DBSCAN(**EARTH).fit(pd.DataFrame({"lon": [0, np.nan], "lat": [0, 0]}))
