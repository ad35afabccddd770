"""Point clouds in .bin, PLY and PCD, as real programs write them."""

import gzip
import struct
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from command_line import cluster, labels, refusal
from sample_files import LABELS, XYZ, write_pcd


def sweep(width: int, rows: int = 2400, is_shuffled: bool = False) -> np.ndarray:
    """One turn of a laser in a street: x, y, z, and then attributes from 0 to 1."""
    rng = np.random.default_rng(width)
    angle, reach = np.linspace(0, 2 * np.pi, rows), rng.normal(20, 2, rows)
    xyz = [reach * np.cos(angle), reach * np.sin(angle), rng.normal(-1.7, 0.1, rows)]
    points = np.column_stack([*xyz, rng.random((rows, width - 3))]).astype("<f4")
    return rng.permutation(points) if is_shuffled else points


def assert_read_as(points: np.ndarray, arguments: str) -> list[str]:
    cluster(f"{arguments} -o out.parquet")
    found = pd.read_parquet("out.parquet").drop(columns=["cluster", "kind"])
    np.testing.assert_array_equal(found, points)
    return list(found)


@pytest.mark.parametrize("is_shuffled", [False, True])
@pytest.mark.parametrize("rows", [60, 2400, 120_120])
@pytest.mark.parametrize("strongest", [0, 1, 255])
def test_kitti_needs_no_option(strongest: int, rows: int, is_shuffled: bool) -> None:
    points = sweep(4, rows, is_shuffled) * np.array([1, 1, 1, strongest], "<f4")
    points.tofile("in.bin")
    assert assert_read_as(points, "in.bin") == ["x", "y", "z", "intensity"]


@pytest.mark.parametrize("is_shuffled", [False, True])
@pytest.mark.parametrize("width", [3, 5, 6, 7, 8])
def test_another_width_is_refused_until_it_is_given(width: int, is_shuffled: bool) -> None:
    points = sweep(width, is_shuffled=is_shuffled)
    points.tofile("in.bin")
    assert refusal("in.bin").endswith(f"in.bin --width {width}\n")
    assert assert_read_as(points, f"in.bin --width {width}")[2:4] == ["z", "x3"][: width - 2]


def test_values_that_show_no_width_are_refused() -> None:
    np.random.default_rng(1).random((4000, 3), "f4").tofile("in.bin")
    assert "give the number of floats in a row with --width" in refusal("in.bin")
    assert "12000 floats do not make whole rows of 7" in refusal("in.bin --width 7")
    sweep(4).astype("<f8").tofile("in.bin")
    assert "--width" in refusal("in.bin")


@pytest.mark.parametrize("name", ["in.pcd.bin", "IN.PCD.BIN", "in.pcd.bin.gz"])
def test_nuscenes_is_known_by_its_name(name: str) -> None:
    points = sweep(5)
    Path(name).write_bytes(gzip.compress(points.tobytes()) if name.endswith("gz") else points.tobytes())
    assert assert_read_as(points, name) == ["x", "y", "z", "intensity", "ring"]


@pytest.mark.parametrize("line_end", [b"\n", b"\r\n", b"\r"])
@pytest.mark.parametrize("has_list", [False, True])
@pytest.mark.parametrize("encoding", ["ascii", "binary_little_endian", "binary_big_endian"])
def test_ply_headers_as_programs_write_them(encoding: str, has_list: bool, line_end: bytes) -> None:
    lines = ["ply", "", f"format {encoding} 1.0", "comment Zürich", "obj_info a", "element vertex 7"]
    lines += ["property float x", *["property list uchar short seen"] * has_list, "property  float32\ty "]
    lines += ["property int64 z", "", "property double scalar_Illuminance_(PCV)", "property uint64 2nd id"]
    contents = b"".join(line.encode("latin-1") + line_end for line in [*lines, "end_header"])
    for row, (x, y, z) in enumerate(XYZ.tolist()):
        values = [x, *[row, *range(row)] * has_list, y, z, 0.5, 2**63 + row]
        layout = f"{'>' if 'big' in encoding else '<'}f{f'B{row}h' * has_list}fqdQ"
        text = " ".join(map(str, values)).encode() + line_end
        contents += text if encoding == "ascii" else struct.pack(layout, *values)
    Path("scan").write_bytes(contents)
    cluster("scan -o out.parquet")
    found = pd.read_parquet("out.parquet")
    assert (found[["x", "y", "z"]].to_numpy().tolist(), found["cluster"].tolist()) == (XYZ.tolist(), LABELS)
    assert (found["scalar_Illuminance_(PCV)"][6], found["2nd id"][6]) == (0.5, 2**63 + 6)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("property half x", "line 4: 'half' is not a type"),
        ("property float", "a property has no name"),
        ("element face many", "'many' is not a count"),
        ("colour red", '"colour red" is not a line of a PLY header'),
        ("property list uchar int seen", "its vertices have no coordinates"),
    ],
)
def test_a_bad_ply_header_is_located(line: str, cause: str) -> None:
    Path("in.ply").write_text(f"ply\nformat ascii 1.0\nelement vertex 1\n{line}\nend_header\n1\n")
    assert cause in refusal("in.ply")


def test_a_pcd_comment_need_not_be_utf8() -> None:
    write_pcd("binary")
    Path("in.pcd").write_bytes(b"# Z\xfcrich\n\n" + Path("in.pcd").read_bytes())
    assert labels("in.pcd --skip-invalid") == [*LABELS, -2]


def test_a_pcd_colour_is_its_packed_integer() -> None:
    # As a float, opaque orange is NaN.
    header = b"VERSION .7\nFIELDS x y z rgb\nSIZE 4 4 4 4\nTYPE F F F F\nCOUNT 1 1 1 1\nWIDTH 1\nHEIGHT 1\n"
    Path("in.pcd").write_bytes(header + b"POINTS 1\nDATA binary\n" + struct.pack("<3fI", 1, 2, 3, 0xFFFF8000))
    cluster("in.pcd -o out.csv")
    assert pd.read_csv("out.csv")["rgb"].tolist() == [0xFFFF8000]
