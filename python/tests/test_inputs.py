"""Every form that the same points can take."""

import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
from helpers import assert_same_fit, blobs, euclidean_oracle
from numpy.testing import assert_array_equal
from scipy import sparse

from corescan import DBSCAN

# Small whole numbers, which every dtype holds exactly.
POINTS = np.round(blobs() * 5) + 50
EXPECTED = euclidean_oracle(POINTS, 2)


class Tensor:
    """What NumPy sees of a PyTorch tensor."""

    def __init__(self, values, dtype="torch.float32", requires_grad=False):
        self.values, self.shape, self.dtype, self.requires_grad = values, values.shape, dtype, requires_grad

    def detach(self):
        return Tensor(self.values, self.dtype)

    def float(self):
        return Tensor(self.values, requires_grad=self.requires_grad)

    def __array__(self, dtype=None, copy=None):
        assert not self.requires_grad and self.dtype == "torch.float32"
        return self.values.astype(dtype or np.float32)


def unaligned(X):
    return np.frombuffer(b"\0" + X.tobytes(), X.dtype, offset=1).reshape(X.shape)


def record_field(X):
    records = np.zeros(len(X), [("flag", "u1"), ("xy", "f8", 2)])
    records["xy"] = X
    return records["xy"]


DTYPES = [
    "f2",
    "f4",
    "f8",
    ">f4",
    ">f8",
    "g",
    "i1",
    "u1",
    "i2",
    "u2",
    "i4",
    "u4",
    "i8",
    "u8",
    ">i8",
    "O",
]
FORMS = {
    **{dtype: lambda X, dtype=dtype: X.astype(int).astype(dtype) for dtype in DTYPES},
    "list": np.ndarray.tolist,
    "tuples": lambda X: tuple(map(tuple, X)),
    "fortran": np.asfortranarray,
    "strided": lambda X: np.repeat(X, 2, axis=1)[:, ::2],
    "reversed": lambda X: X[::-1, ::-1].copy()[::-1, ::-1],
    "unaligned": unaligned,
    "record field": record_field,
    "unmasked": np.ma.masked_invalid,
    "pandas": pd.DataFrame,
    "pandas mixed": lambda X: pd.DataFrame(X).astype({0: "Int64", 1: "float32"}),
    "polars": lambda X: pl.DataFrame(X, schema={"x": pl.Int32, "y": pl.Float64}),
    "tensor": Tensor,
    "tensor in training": lambda X: Tensor(X, "torch.bfloat16", requires_grad=True),
    "csr": sparse.csr_matrix,
    "coo": sparse.coo_array,
    "dok": sparse.dok_array,
}


@pytest.mark.parametrize("options", [{}, {"metric": "sqeuclidean", "eps": 4}])
@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_fit(form, options):
    X = FORMS[form](POINTS)
    model = DBSCAN(**{"eps": 2, **options})
    if options and sparse.issparse(X):
        with pytest.raises(ValueError, match="not valid for sparse input"):
            model.fit(X)
        return
    assert_same_fit(model.fit(X), EXPECTED)
    components = model.components_.toarray() if sparse.issparse(X) else model.components_
    assert_array_equal(components.astype(float), POINTS[EXPECTED.core_sample_indices_])
    assert_array_equal(model.predict(X), EXPECTED.labels_)


def test_booleans_are_zeros_and_ones():
    X = np.random.default_rng(0).random((200, 9)) < 0.3
    model = DBSCAN(1).fit(X)
    assert_same_fit(model, euclidean_oracle(X, 1))
    assert model.components_.dtype == bool


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_contiguous_floats_and_read_only_maps_are_not_copied(dtype, tmp_path):
    np.save(tmp_path / "X.npy", np.random.default_rng(0).random((300, 2000), dtype))
    for X in np.load(tmp_path / "X.npy"), np.load(tmp_path / "X.npy", mmap_mode="r"):
        tracemalloc.start()
        labels = DBSCAN().fit_predict(X)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert (labels == -1).all() and peak < X.nbytes / 4


def test_feature_names_are_kept_and_compared():
    frame = pd.DataFrame(POINTS, columns=["x", "y"])
    model = DBSCAN(2).fit(frame)
    assert model.feature_names_in_.tolist() == ["x", "y"] and model.n_features_in_ == 2
    with pytest.raises(ValueError, match="same order"):
        model.predict(frame[["y", "x"]])
    with pytest.warns(UserWarning, match="fitted with feature names"):
        model.predict(POINTS)
    assert not hasattr(model.fit(POINTS), "feature_names_in_")


BIG = 2**53 + 1


@pytest.mark.parametrize("metric", ["euclidean", "canberra"])
@pytest.mark.parametrize(
    ("X", "message"),
    [
        (np.array([[0.0, 1.0], [np.nan, 1.0]]), "row 1, column 0 is NaN"),
        (np.array([[0.0, -np.inf]], np.float16), "row 0, column 1 is -inf"),
        ([[0.0, None]], "row 0, column 1 is NaN"),
        (pd.DataFrame({"x": pd.array([1, None], "Int64")}), "row 1, column 0 is NaN"),
        (np.array([[0, BIG]]), f"row 0, column 1 is {BIG}"),
        (np.array([[2**64 - 1]], np.uint64), "cannot hold exactly"),
        ([[0.5, -BIG]], f"row 0, column 1 is -{BIG}"),
        ([[10**30 + 1]], "cannot hold exactly"),
        ([[10**400]], "beyond the range"),
        (pd.DataFrame({"x": [0.5], "t": [BIG]}), f"row 0, column 1 is {BIG}"),
        (pl.DataFrame({"x": [0.5], "t": [BIG]}), f"row 0, column 1 is {BIG}"),
        (np.ma.masked_equal([[1.0, -999.0]], -999), "masked"),
        (np.array([[1j]]), "Complex"),
        ([["a"]], "strings"),
        ([[1, 2], [3]], "inhomogeneous"),
        (np.zeros(3), "Expected 2D"),
        (np.zeros((2, 2, 2)), "dim 3"),
        (np.zeros((0, 2)), "0 sample"),
        (np.zeros((2, 0)), "0 feature"),
        (None, "Expected 2D"),
    ],
)
def test_bad_points_are_refused_with_the_cause(X, message, metric):
    with pytest.raises(ValueError, match=message):
        DBSCAN(metric=metric).fit(X)


def test_large_integers_that_f64_holds_are_taken():
    for X in [[2**60, 0.5], [2**60 + 256, 0.5]], np.array([[2**60], [2**60 + 256]]):
        assert DBSCAN(255, min_samples=1).fit_predict(X).tolist() == [0, 1]


@pytest.mark.parametrize("weights", [2, [2] * 300, np.full(600, 2, "i1")[::2], pd.Series([2.0] * 300)])
def test_weights_take_any_form(weights):
    assert_same_fit(DBSCAN(2, min_samples=10).fit(POINTS, sample_weight=weights), EXPECTED)


@pytest.mark.parametrize("metric", ["euclidean", "canberra"])
@pytest.mark.parametrize(
    ("weights", "message"),
    [
        ([1], "1 weights for 2 rows"),
        ([1, np.nan], "weight of row 1 is NaN"),
        ([[1], [1]], "1-D"),
        ([1, 1j], "real"),
        ([0, 0], "non-zero"),
        (np.ma.masked_equal([1, 2], 2), "masked"),
    ],
)
def test_bad_weights_are_refused(weights, message, metric):
    with pytest.raises(ValueError, match=message):
        DBSCAN(metric=metric).fit([[0], [1]], sample_weight=weights)
