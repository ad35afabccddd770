"""The pickled state: what it names, what it keeps, and what it refuses."""

import copy
import io
import pickle
import pickletools
from pathlib import Path

import dask.array as da
import joblib
import numpy as np
import pytest
from helpers import blobs, run_python
from numpy.testing import assert_array_equal
from scipy import sparse
from stored import write

import corescan
import corescan.dask
from corescan import DBSCAN, HDBSCAN, Hierarchy
from corescan._stored import FORMAT

FOLDER = Path(write.__file__).parent
X = blobs()
DAMAGED = "damaged"


def make(case):
    form, build = write.CASES[case]
    given = write.forms(write.make_points())[form]
    return build(given[:80]), given


def load(kind, state):
    loaded = kind.__new__(kind)
    loaded.__setstate__(state)
    return loaded


def test_the_present_format_has_fixtures():
    assert {path.stem for path in FOLDER.glob(f"v{FORMAT}/*.pickle")} == set(write.CASES)


@pytest.mark.parametrize("case", write.CASES)
def test_a_pickle_names_only_public_classes(case):
    named = set()

    class Recorder(pickle.Unpickler):
        def find_class(self, module, name):
            named.add(f"{module}.{name}")
            return super().find_class(module, name)

    stored, given = make(case)
    loaded = Recorder(io.BytesIO(pickle.dumps(stored))).load()
    public = {f"corescan.{name}" for name in corescan.__all__} | {"corescan.dask.DBSCAN"}
    ours = {name for name in named if name.startswith("corescan")}
    assert len(ours) == 1 and ours <= public
    found = write.answers(case, loaded, given)
    for name, answer in write.answers(case, stored, given).items():
        assert_array_equal(found[name], answer, name, strict=True)


def test_an_old_pickle_loads_before_corescan_is_imported():
    paths = [str(FOLDER / "v1" / f"{case}.pickle") for case in ("dbscan_minimum_size", "hierarchy")]
    for path in paths:
        printed = run_python(f"import pickle; print(type(pickle.load(open({path!r}, 'rb'))))")
        assert printed in ("<class 'corescan.DBSCAN'>\n", "<class 'corescan.Hierarchy'>\n")


@pytest.mark.parametrize("mmap_mode", [None, "r"])
def test_joblib_stores_a_fit(tmp_path, mmap_mode):
    models = DBSCAN(0.3, min_cluster_size=20).fit(X), HDBSCAN().fit(X)
    joblib.dump(models, tmp_path / "models")
    dbscan, hdbscan = joblib.load(tmp_path / "models", mmap_mode)
    assert_array_equal(dbscan.predict(X), models[0].labels_)
    assert_array_equal(dbscan.summarize(X).centre, models[0].summarize(X).centre)
    assert_array_equal(hdbscan.dbscan_clustering(0.4), models[1].dbscan_clustering(0.4))


def test_what_a_user_changed_is_kept():
    model = DBSCAN().fit(X)
    model.labels_, model.itself, model._mine = model.labels_.astype(str), model, [1]
    del model.components_
    for loaded in pickle.loads(pickle.dumps(model)), copy.deepcopy(model):
        assert vars(loaded).keys() == vars(model).keys()
        assert loaded.itself is loaded and loaded._mine == [1]
        assert_array_equal(loaded.labels_, model.labels_, strict=True)


def test_labels_that_a_user_persisted_are_kept():
    model = corescan.dask.DBSCAN().fit(da.from_array(X))
    model.labels_ = model.labels_.compute()
    assert_array_equal(pickle.loads(pickle.dumps(model)).labels_, model.labels_, strict=True)


class WithCallback(DBSCAN):
    """A user's subclass, with parameters of its own and an attribute that does not pickle."""

    def __init__(self, radius=0.5):
        super().__init__(radius)
        self.radius, self.callback = radius, lambda: None

    def __getstate__(self):
        state = super().__getstate__()
        del state["callback"]
        return state


def test_a_subclass_pickles():
    model = WithCallback(0.4).fit(X)
    loaded = pickle.loads(pickle.dumps(model))
    assert type(loaded) is WithCallback and loaded.radius == 0.4
    assert_array_equal(loaded.predict(X), model.labels_)


def test_a_cache_in_the_state_is_not_stored():
    model = DBSCAN().fit(X)
    before = pickle.dumps(model)
    model._state.index = lambda: None
    assert pickle.dumps(model) == before


@pytest.mark.parametrize("stored", [DBSCAN(), HDBSCAN(), corescan.dask.DBSCAN(), Hierarchy(X)], ids=type)
def test_a_later_format_says_to_upgrade(stored):
    state = stored.__getstate__()
    state["_corescan"] = {"format": FORMAT + 1}
    with pytest.raises(ValueError, match=f"later corescan, in format {FORMAT + 1}.*upgrade"):
        load(type(stored), state)


def places(record):
    """Each dict of a record with each of its keys. The metric's parameters are the user's."""
    for key, value in list(record.items()):
        yield record, key
        if isinstance(value, dict) and key != "params":
            yield from places(value)


@pytest.mark.parametrize(
    "case", ["dbscan_by_numbers", "dbscan_lon_lat", "dbscan_wide", "hdbscan_centres", "hierarchy", "dask"]
)
def test_every_field_is_checked(case):
    stored = make(case)[0]
    state = stored.__getstate__()
    record = state["_corescan"]
    for fields, key in places(record):
        good = fields[key]
        cut_short = [good[:-1]] if isinstance(good, np.ndarray | bytes) and key[-4:] != "ids_" else []
        for bad in "text", -np.inf, np.zeros((2, 2, 2)), [None], *cut_short:
            fields[key] = bad
            with pytest.raises(ValueError, match=DAMAGED):
                load(type(stored), state)
        del fields[key]
        # A result may be absent, since its user may delete it.
        if fields is not record.get("results"):
            with pytest.raises(ValueError, match=DAMAGED):
                load(type(stored), state)
        fields[key] = good
    assert type(load(type(stored), state)) is type(stored)


@pytest.mark.parametrize(
    ("case", "array", "value"),
    [
        ("dbscan", lambda record: record["results"]["labels_"], 80),
        ("dbscan", lambda record: record["results"]["labels_"], -2),
        ("dbscan", lambda record: record["state"]["is_core"].view(np.uint8), 2),
        ("dbscan_minimum_size", lambda record: record["state"]["cores_before_dropping"]["rows"], 80),
        ("dbscan_minimum_size", lambda record: record["state"]["cores_before_dropping"]["labels"], -1),
        ("dbscan_sparse", lambda record: record["results"]["components_"].indices, 2),
        ("dbscan_sparse", lambda record: record["results"]["components_"].indptr, 99),
        ("hdbscan", lambda record: record["results"]["labels_"], -2),
        ("hdbscan", lambda record: record["results"]["probabilities_"], 2),
        ("dask", lambda record: record["state"]["starts"], 99),
    ],
)
def test_one_value_out_of_range_is_refused(case, array, value):
    stored = copy.deepcopy(make(case)[0])
    state = stored.__getstate__()
    array(state["_corescan"])[1] = value
    with pytest.raises(ValueError, match=DAMAGED):
        load(type(stored), state)


@pytest.mark.parametrize("state", [[], {1: 2}, {"eps": 1}, {"_corescan": None}, {"_corescan": {"format": 1}}])
def test_a_state_of_another_shape_is_refused(state):
    with pytest.raises(ValueError, match=DAMAGED):
        load(DBSCAN, state)


def test_a_missing_parameter_is_named():
    state = DBSCAN().__getstate__()
    del state["backend"]
    with pytest.raises(ValueError, match="the parameter 'backend' is missing"):
        load(DBSCAN, state)


@pytest.mark.parametrize("version", ["v1", "v2"])
@pytest.mark.parametrize("case", ["hierarchy", "hdbscan"])
def test_a_damaged_tree_is_refused_on_loading(version, case):
    data = (FOLDER / version / f"{case}.pickle").read_bytes()
    tree = max((found for _, found, _ in pickletools.genops(data) if type(found) is bytes), key=len)
    with pytest.raises(ValueError, match=DAMAGED):
        pickle.loads(data.replace(tree, tree[:-4] + b"\xff\xff\xff\x7f"))


def test_an_old_sparse_matrix_is_checked():
    data = (FOLDER / "v1/dbscan_sparse.pickle").read_bytes()
    components = pickle.loads(data).components_
    assert sparse.issparse(components)
    with pytest.raises(ValueError, match="'components_' is missing or not valid"):
        pickle.loads(data.replace(components.indices.tobytes(), (components.indices + 9).tobytes()))
