"""Dates and durations are never taken as numbers."""

import datetime

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import corescan
import corescan.dask
from corescan import DBSCAN, HDBSCAN, Hierarchy

DATES = np.array([0, 1000], "M8[ms]")
DURATIONS = np.array([0, 1000], "m8[ms]")
REFUSED = "holds dates or durations"

ARRAYS = {
    "dates": DATES[:, None],
    "durations": DURATIONS[:, None],
    "objects": np.array([[time] for time in DURATIONS], object),
    "list": [[time] for time in DATES],
    "list with floats": [[0.5, time] for time in DURATIONS],
    "list of Python's": [[datetime.date(2020, 1, day)] for day in (1, 2)],
}
PANDAS_COLUMNS = {
    "dates": DATES,
    "durations": DURATIONS,
    "zoned": pd.DatetimeIndex(DATES, tz="UTC"),
    "periods": pd.period_range("2020-01", periods=2, freq="M"),
    "categories": pd.Categorical(DURATIONS),
    "objects": pd.Series(DATES.tolist(), dtype=object),
    "arrow": pd.array(pa.array(DATES), pd.ArrowDtype(pa.timestamp("ms"))),
}
FRAMES = {
    **{f"pandas {name}": pd.DataFrame({"x": [0.5, 1], "t": t}) for name, t in PANDAS_COLUMNS.items()},
    **{
        f"polars {kind}": pl.DataFrame({"x": [0.5, 1], "t": pl.Series([0, 1]).cast(kind)})
        for kind in (pl.Date, pl.Datetime, pl.Duration, pl.Time)
    },
    "arrow": pa.table({"x": [0.5, 1], "t": DURATIONS}),
}


@pytest.mark.parametrize("form", ARRAYS)
def test_an_array_of_times_is_refused(form):
    with pytest.raises(ValueError, match=f"X {REFUSED}"):
        DBSCAN(3).fit(ARRAYS[form])


@pytest.mark.parametrize("form", FRAMES)
def test_a_column_of_times_is_refused_by_name(form):
    with pytest.raises(ValueError, match=f"column 't' of X {REFUSED}"):
        DBSCAN(3).fit(FRAMES[form])


@pytest.mark.parametrize(
    "call",
    [
        DBSCAN(metric="canberra").fit,
        lambda X: DBSCAN(metric="precomputed").fit(abs(X - X.T)),
        lambda X: DBSCAN().fit([[0], [1]]).predict(X),
        lambda X: DBSCAN().fit([[0], [1]]).summarize(X),
        HDBSCAN(2).fit,
        lambda X: Hierarchy(X, 2),
        lambda X: corescan.k_distances(X, 1),
        lambda X: corescan.find_eps(X, 1),
        lambda X: corescan.neighbor_counts(X, 1),
        lambda X: corescan.dbcv(X, [0, 0]),
        lambda X: corescan.dask.DBSCAN().fit(da.from_array(X)),
        lambda X: corescan.dask.DBSCAN().fit(dd.from_pandas(pd.DataFrame(X), npartitions=1)),
    ],
)
def test_every_call_refuses_times(call):
    with pytest.raises(ValueError, match=REFUSED):
        call(DATES[:, None])


@pytest.mark.parametrize("weights", [DURATIONS, DURATIONS[1], pd.Series(DURATIONS), DURATIONS.tolist()])
def test_durations_are_not_weights(weights):
    for model, X in (DBSCAN(), np.zeros((2, 1))), (corescan.dask.DBSCAN(), da.zeros((2, 1))):
        with pytest.raises(ValueError, match=f"sample_weight {REFUSED}"):
            model.fit(X, sample_weight=weights)


@pytest.mark.parametrize(
    "call",
    [
        lambda time: DBSCAN(time).fit([[0]]),
        lambda time: DBSCAN(min_samples=time).fit([[0]]),
        lambda time: HDBSCAN(2, cluster_selection_epsilon=time).fit([[0], [1]]),
        lambda time: HDBSCAN(2).fit([[0], [1]]).dbscan_clustering(time),
        lambda time: Hierarchy([[0], [1]], 2).labels(time),
        lambda time: Hierarchy([[0], [1]], 2).sweep(time),
        lambda time: corescan.neighbor_counts([[0]], [time]),
    ],
)
def test_a_duration_is_not_a_parameter(call):
    with pytest.raises(ValueError, match="parameter must be"):
        call(np.timedelta64(3, "ns"))


def test_the_errors_advice_gives_one_result_in_every_unit():
    for unit in "s", "ms", "ns":
        t = DATES.astype(f"M8[{unit}]")
        seconds = (t - t.min()) / np.timedelta64(1, "s")
        assert DBSCAN(3, min_samples=2).fit_predict(seconds[:, None]).tolist() == [0, 0]


def test_months_and_years_can_be_groups():
    X = np.zeros((2, 1))
    model = DBSCAN(min_samples=1).fit(X, groups=np.array([1, 2], "m8[Y]"))
    assert model.predict(X, np.array([24, 5], "m8[M]")).tolist() == [1, -1]
