"""Data and the oracle that the tests share."""

import os
import subprocess
import sys
import textwrap

import numpy as np
import sklearn.cluster
from numpy.testing import assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist

#: The GPU tests need an adapter, a software one at least, unless this variable turns them off.
HAS_GPU = "CORESCAN_SKIP_GPU_TESTS" not in os.environ
BACKENDS = ["auto", "cpu", "reference", *(["gpu"] if HAS_GPU else [])]


def blobs(rows=300, columns=2, seed=0):
    """Four blobs in noise."""
    rng = np.random.default_rng(seed)
    X = rng.uniform(-6, 6, (4, columns))[rng.integers(4, size=rows)] + rng.normal(0, 0.5, (rows, columns))
    X[::6] = rng.uniform(-8, 8, X[::6].shape)
    return X


def wide(points, columns=1 << 24):
    """The same rows, in a sparse matrix that is too large to be made dense."""
    narrow = sparse.csr_array(points)
    return sparse.csr_array((narrow.data, narrow.indices, narrow.indptr), shape=(len(points), columns))


def oracle(distances, eps, min_samples=5, sample_weight=None):
    """scikit-learn's fit to a matrix of distances."""
    model = sklearn.cluster.DBSCAN(eps, min_samples=min_samples, metric="precomputed")
    return model.fit(distances, sample_weight=sample_weight)


def euclidean_oracle(X, eps, min_samples=5, sample_weight=None):
    X = np.asarray(X, np.float64)
    return oracle(cdist(X, X), eps, min_samples, sample_weight)


def telling_eps(distances):
    """An eps that leaves about half of the rows core at min_samples = 5, clear of any distance."""
    middle = np.sort(np.sort(distances, axis=1)[:, 4])[len(distances) // 2]
    return (middle + distances[distances > middle + 1e-9].min()) / 2


def assert_same_fit(found, expected):
    assert_array_equal(found.labels_, expected.labels_, strict=True)
    assert_array_equal(found.core_sample_indices_, expected.core_sample_indices_, strict=True)


def run_python(script, **environment):
    """Run a script in a new interpreter. The time limit only turns a hang into a failure."""
    done = subprocess.run(
        [sys.executable, "-c", textwrap.dedent(script)],
        env={**os.environ, **environment},
        capture_output=True,
        text=True,
        timeout=180,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout
