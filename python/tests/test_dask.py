"""DBSCAN on Dask. Each result is compared with one machine's, on worker processes or in this one."""

import itertools
import os
import re
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster, WorkerPlugin
from helpers import BACKENDS, blobs
from numpy.testing import assert_array_equal

import corescan
from corescan.dask import DBSCAN, _table


@contextmanager
def two_workers():
    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}
    with LocalCluster(n_workers=2, **local) as cluster, Client(cluster, set_as_default=False) as client:
        yield client


@pytest.fixture(scope="module")
def client():
    with two_workers() as client:
        yield client


@pytest.fixture
def workers(client):
    with client.as_current(), dask.config.set(scheduler=client):
        yield client


@pytest.fixture
def here():
    with dask.config.set(scheduler="synchronous"):
        yield


def check(X, chunks, part_size, eps, min_samples=5, weights=None, backend="auto", **options):
    """Compares the labels, and returns the parts' sizes."""
    expected = corescan.DBSCAN(eps, min_samples=min_samples, **options).fit_predict(X, sample_weight=weights)
    model = DBSCAN(eps, min_samples, part_size=part_size, backend=backend, **options)
    given = da.from_array(X, chunks=chunks)
    labels = model.fit_predict(given, sample_weight=weights)
    assert labels.chunks == given.chunks[:1]
    found, clusters, sizes = dask.compute(labels, model.n_clusters_, model.part_sizes_)
    assert_array_equal(found, expected, strict=True)
    assert clusters == expected.max() + 1
    return sizes


def shuffled(X):
    return np.random.default_rng(0).permutation(X)


@pytest.mark.parametrize(
    ("chunks", "part_size", "least_parts"),
    [((6000, 2), None, 1), ((6000, 2), 2000, 3), ((1300, 1), 800, 8), (((0, 1, 5000, 0, 999), 2), 1500, 4)],
)
def test_any_chunking_and_part_count(workers, chunks, part_size, least_parts):
    assert len(check(blobs(6000), chunks, part_size, 0.05)) >= least_parts


def test_many_parts_go_through_the_p2p_shuffle(workers):
    X = blobs(12_000)
    assert "shuffle-barrier" in str(list(DBSCAN(0.02, part_size=300).fit_predict(da.from_array(X)).dask))
    assert len(check(X, 5000, 300, 0.02)) > 32


def test_a_chain_that_winds_through_every_part(workers):
    turn = np.sqrt(np.arange(50, 4000))
    spiral = shuffled(turn[:, None] * np.column_stack([np.cos(turn), np.sin(turn)]))
    assert not corescan.DBSCAN(0.6, min_samples=3).fit_predict(spiral).any()
    assert len(check(spiral, 1500, 600, 0.6, 3)) >= 8


def test_border_rows_between_clusters_of_different_parts(workers):
    # Along a line, each lone row is exactly eps from a cluster on either side.
    X = shuffled((np.arange(150)[:, None] * 10 + [0, 3, 4, 5, 5, 6, 7]).reshape(-1, 1))
    model = corescan.DBSCAN(3, min_samples=5).fit(X)
    assert model.labels_.min() == 0 and len(model.core_sample_indices_) == 900
    assert len(check(X, 400, 120, 3)) >= 9


def test_a_folder_of_parquet_files_with_weights(workers, tmp_path):
    frame = pd.DataFrame(blobs(3000), columns=["x", "y"]).assign(weight=np.arange(3000) % 7 / 3)
    dd.from_pandas(frame, npartitions=3).to_parquet(tmp_path)
    table, frame = dd.read_parquet(tmp_path), frame[frame.x > -5]
    table = table[table.x > -5]
    labels = DBSCAN(0.1, part_size=900).fit_predict(table[["x", "y"]], sample_weight=table.weight)
    expected = corescan.DBSCAN(0.1).fit_predict(frame[["x", "y"]], sample_weight=frame.weight)
    assert_array_equal(table.assign(label=labels).compute().label, expected)


@pytest.fixture(params=["threads", "workers"])
def anywhere(request):
    if request.param == "workers":
        request.getfixturevalue("workers")


@pytest.fixture
def survey(tmp_path):
    rows = np.arange(3000)
    frame = pd.DataFrame(blobs(3000), columns=["x", "y"]).assign(row=rows, key=rows % 13, weight=rows % 7 / 3)
    dd.from_pandas(frame.assign(note="text"), npartitions=6).to_parquet(tmp_path / "survey")
    return dd.read_parquet(tmp_path / "survey")


def sites():
    return dd.from_pandas(pd.DataFrame({"key": range(12), "site": range(100, 112)}), npartitions=4)


STEPS = {
    "nothing": lambda table: table,
    "filter": lambda table: table[table.x > -5],
    "filter that empties partitions": lambda table: table[table.row > 1200],
    "sort on tied keys": lambda table: table.sort_values("key"),
    "index": lambda table: table.set_index("row"),
    "merge": lambda table: table.merge(sites(), on="key", broadcast=False),
    "broadcast merge": lambda table: table.merge(sites(), on="key", broadcast=True),
    "shuffle": lambda table: table.shuffle("key"),
    "repartition by size": lambda table: table.repartition(partition_size="60kB"),
}


@pytest.mark.parametrize("step", STEPS)
def test_a_table_gets_its_labels_after_any_step(anywhere, survey, step):
    table = STEPS[step](survey)
    labelled = DBSCAN(0.1, part_size=1500).fit_assign(table, ["x", "y"], weight_column="weight")
    found = labelled.compute()
    assert list(found) == [*table.columns, "cluster"] and (found.dtypes == labelled.dtypes).all()
    assert sorted(found.x) == sorted(table.compute().x)
    expected = corescan.DBSCAN(0.1).fit_predict(found[["x", "y"]], sample_weight=found.weight)
    assert_array_equal(found.cluster, expected, strict=True)
    pd.testing.assert_frame_equal(labelled[labelled.cluster >= 0].compute(), found[found.cluster >= 0])


@pytest.mark.parametrize("step", STEPS)
def test_the_labels_stay_with_their_rows_through_any_step(survey, step):
    labelled = DBSCAN(0.1).fit_assign(survey, ("x", "y"), name="label")
    expected = corescan.DBSCAN(0.1).fit_predict(survey[["x", "y"]].compute())
    found = STEPS[step](labelled)
    found = found[found.label >= 0].reset_index().compute()
    assert len(found) > 1000
    assert_array_equal(found.label, expected[found.row])


def test_a_labelled_table_keeps_its_divisions(here):
    table = dd.from_pandas(pd.DataFrame(blobs()), npartitions=3)
    labelled = DBSCAN().fit_assign(table, [0, 1])
    assert labelled.divisions == table.divisions
    assert_array_equal(labelled.loc[150:].cluster.compute(), corescan.DBSCAN().fit_predict(blobs())[150:])


def reordered_after(reads, collection):
    """A collection of one chunk that gives its rows backwards after so many reads."""
    calls = itertools.count()
    return collection.map_partitions(
        lambda part: part if next(calls) < reads else part[::-1], meta=collection
    )


def test_rows_that_come_in_another_order_are_refused(here):
    table = dd.from_pandas(pd.DataFrame(blobs(), columns=["x", "y"]), npartitions=1)
    with pytest.raises(ValueError, match=r"chunk 0 of X now has .* another order"):
        DBSCAN().fit_predict(reordered_after(1, table)).compute()
    # Weights are also read for their length.
    with pytest.raises(ValueError, match=r"chunk 0 of sample_weight now has .* another order"):
        DBSCAN().fit_predict(table, sample_weight=reordered_after(2, table.x + 9)).compute()
    with pytest.raises(ValueError, match="another order"):
        DBSCAN().fit_assign(reordered_after(1, table), ["x", "y"]).compute()


def test_a_table_that_differs_from_its_own_columns_is_refused(here):
    table = dd.from_pandas(pd.DataFrame(blobs(), columns=["x", "y"]), npartitions=1)
    model = DBSCAN().fit(table)
    backwards = table.map_partitions(lambda part: part[::-1])
    with pytest.raises(ValueError, match="chunk 0 of the table"):
        _table.with_labels(backwards, ["x", "y"], "cluster", model.labels_, model._state.job).compute()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"table": da.zeros((4, 2))}, "'table' parameter"),
        ({"columns": "x"}, "'columns' parameter"),
        ({"columns": ["x", "z"]}, "no column 'z'"),
        ({"columns": []}, "no columns|0 feature|at least one"),
        ({"name": 1}, "'name' parameter"),
        ({"weight_column": "w"}, "no column 'w'"),
        ({"weight_column": da.ones(4)}, "'weight_column' parameter"),
    ],
)
def test_bad_arguments_for_a_table_are_refused(here, arguments, message):
    table = dd.from_pandas(pd.DataFrame({"x": [0.0] * 4}), npartitions=1)
    with pytest.raises(ValueError, match=message):
        DBSCAN().fit_assign(**{"table": table, "columns": ["x"], **arguments})


def test_the_manuals_example(tmp_path):
    manual = (Path(__file__).parents[2] / "docs/dask.md").read_text(encoding="utf-8")
    (tmp_path / "example.py").write_text(re.findall(r"```python\n(.*?)```", manual, re.DOTALL)[0])
    frame = pd.DataFrame(blobs(3000, 3), columns=["x", "y", "z"])
    dd.from_pandas(frame, npartitions=3).to_parquet(tmp_path / "survey")
    subprocess.run([sys.executable, "example.py"], cwd=tmp_path, check=True)
    expected = corescan.DBSCAN(0.5, min_samples=10).fit_predict(frame)
    assert_array_equal(pd.read_parquet(tmp_path / "labelled").cluster, expected)


def test_a_city_in_a_world_map(workers):
    rng = np.random.default_rng(0)
    world = np.column_stack([np.degrees(np.arcsin(rng.uniform(-1, 1, 6000))), rng.uniform(-180, 180, 6000)])
    X = shuffled(np.vstack([world, rng.normal([48.85, 2.35], 0.02, (6000, 2))]))
    assert check(X, 5000, 2000, 300e3, metric="great_circle").max() < 2500


def test_a_million_duplicates(workers):
    X = np.vstack([blobs(20_000), np.zeros((1_000_000, 2))]).astype(np.float32)
    sizes = check(shuffled(X), 400_000, 300_000, 0.05)
    assert sizes.max() < 350_000 and sizes.sum() < 1.1 * len(X)


@pytest.mark.parametrize("backend", BACKENDS[1:])
def test_high_dimensions_meet_in_pairs(workers, backend):
    sizes = check(blobs(900, 40), 400, 350, 3.7, backend=backend)
    assert sizes.sum() < 1000 and sizes.max() < 450


class DieOnce(WorkerPlugin):
    """Ends the first worker that starts a task of some name, as the system's memory killer would."""

    def __init__(self, task, marker):
        self.task, self.marker = task, marker

    def transition(self, key, start, finish, **_):
        if finish == "executing" and self.task in str(key):
            try:
                self.marker.touch(exist_ok=False)
            except FileExistsError:
                return
            os._exit(1)


@pytest.mark.parametrize(("task", "method"), [("rename", None), ("rank", "tasks"), ("cluster", "p2p")])
def test_killing_a_worker_changes_nothing(tmp_path, task, method):
    with two_workers() as client, client.as_current():
        before = set(client.nthreads())
        client.register_plugin(DieOnce(f"corescan-{task}", tmp_path / "died"))
        # The client itself must stay out of the settings, since a restarted worker is sent a pickle of them.
        with dask.config.set({"scheduler": "distributed", "dataframe.shuffle.method": method}):
            check(blobs(6000, seed=1), 1500, 1500, 0.05)
        assert (tmp_path / "died").exists() and len(before - set(client.nthreads())) == 1


@pytest.mark.parametrize("seed", range(24))
def test_lattices_with_ties_and_weights(here, seed):
    rng = np.random.default_rng(seed)
    rows, columns = rng.integers(1, 400), rng.integers(1, 4)
    X = rng.integers(int(rng.choice([40, 400, 900]) ** (1 / columns)), size=(rows, columns))
    # Tenths make sums that depend on their order.
    weights = [None, rng.integers(1, 15, rows) / 10, rng.integers(-9, 20, rows) / 10][seed % 3]
    metric = ["euclidean", "manhattan", "chebyshev", "cosine"][seed % 4]
    eps = 1e-3 if metric == "cosine" else np.sqrt(rng.integers(1, 5))
    part_size = max(rows // rng.integers(1, 5), 8)
    check(X, (rows // 3 + 1, -1), part_size, eps, rng.integers(1, 8), weights, metric=metric)


def test_haversine_crosses_the_antimeridian_and_the_poles(here):
    X = np.random.default_rng(0).uniform([1.3, -np.pi], [np.pi / 2, np.pi], (2500, 2))
    assert len(check(X, 900, 700, 0.008, metric="haversine")) >= 4


@pytest.mark.parametrize(
    ("dtype", "bad", "weight", "metric"),
    [
        (float, np.nan, 1, "euclidean"),
        (np.float32, -np.inf, 1, "cosine"),
        (np.int64, 2**53 + 1, 1, "euclidean"),
        (float, 91, 1, "great_circle"),
        (float, 2, 1, "haversine"),
        (float, 0, np.nan, "euclidean"),
    ],
)
def test_a_bad_row_raises_what_it_does_on_one_machine(workers, dtype, bad, weight, metric):
    X, weights = np.zeros((100, 2), dtype), np.ones(100)
    X[[57, 93], 0], weights[[57, 93]] = bad, weight
    with pytest.raises(ValueError, match="row 57") as expected:
        corescan.DBSCAN(metric=metric).fit(X, sample_weight=weights)
    with pytest.raises(ValueError, match="row 57") as found:
        DBSCAN(metric=metric).fit(da.from_array(X, 25), sample_weight=da.from_array(weights, 30))
    assert str(found.value) == str(expected.value)


@pytest.mark.parametrize(
    ("options", "X", "weights", "message"),
    [
        ({}, np.zeros((4, 2)), None, "must be a Dask array or data frame"),
        ({}, da.zeros(4), None, "2D array"),
        ({}, da.zeros((0, 2)), None, "0 sample"),
        ({}, da.zeros((4, 2)), [1, 2], "2 weights for 4 rows"),
        ({}, da.zeros((4, 2)), 0, "at least one non-zero"),
        ({"eps": "auto"}, da.zeros((4, 2)), None, "'eps' parameter"),
        ({"metric": "canberra"}, da.zeros((4, 2)), None, "with a kernel"),
        ({"part_size": 0}, da.zeros((4, 2)), None, "'part_size' parameter"),
    ],
)
def test_bad_arguments_are_refused(here, options, X, weights, message):
    with pytest.raises((ValueError, TypeError), match=message):
        DBSCAN(**options).fit(X, sample_weight=weights)
