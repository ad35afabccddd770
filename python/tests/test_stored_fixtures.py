"""What each release pickled loads with no warning, and gives the answers that it gave then."""

import pickle
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from stored import write

FOLDER = Path(write.__file__).parent
FIXTURES = sorted(FOLDER.glob("v*/*.pickle"))
#: Answers that are computed again with the platform's `pow` or `sin`, whose last bit may differ.
ROUNDED = {"centre", "eps"}


def test_the_first_format_has_every_case():
    assert {path.stem for path in FOLDER.glob("v1/*.pickle")} == set(write.V1_CASES)


@pytest.mark.parametrize("path", FIXTURES, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_a_stored_object_gives_its_old_answers(path):
    with np.load(path.with_suffix(".npz")) as file:
        expected = dict(file)
    X = write.forms(np.load(path.parent / "points.npy"))[str(expected.pop("form"))]
    data = path.read_bytes()
    # The second has been written again, in today's format.
    for stored in pickle.loads(data), pickle.loads(pickle.dumps(pickle.loads(data))):
        found = write.answers(path.stem, stored, X)
        if "device" in found and "device" not in expected:
            assert found.pop("device") == "None"
        assert found.keys() == expected.keys()
        for name, answer in found.items():
            if name in ROUNDED and answer.dtype == float:
                assert_allclose(answer, expected[name], rtol=1e-14, err_msg=name)
            else:
                assert_array_equal(answer, expected[name], name, strict=True)
