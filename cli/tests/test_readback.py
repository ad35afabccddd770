"""Files written by NumPy, pandas, pyarrow, laspy and plyfile go through the command and are read back."""

import csv
import random
from pathlib import Path
from xml.etree import ElementTree

import laspy
import numpy as np
import pandas as pd
import plyfile
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest

from command_line import cluster, labels, refusal, run
from sample_files import KINDS, LABELS, XYZ, rich_table, scan, write_pcd, write_ply


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("endian", "<>")
@pytest.mark.parametrize("kind", ["f2", "f4", "f8", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8"])
def test_npy_of_any_type(kind: str, endian: str, order: str) -> None:
    points = XYZ if kind[0] == "u" else XYZ - 1
    np.save("in.npy", np.array(points, dtype=endian + kind, order=order))
    cluster("in.npy -o out.csv")
    table = pd.read_csv("out.csv")
    assert table[["x0", "x1", "x2"]].to_numpy().tolist() == points.tolist()
    assert table["cluster"].tolist() == LABELS


def test_npy_of_other_shapes() -> None:
    np.save("in.npy", XYZ[:, 0])
    assert labels("in.npy") == [0, 0, 0, 1, 1, 1, 1]
    np.save("in.npy", np.zeros((0, 3)))
    assert labels("in.npy") == []
    fields = np.dtype([("tag", "u1"), ("position", ">f8", (3,))], align=True)
    np.save("in.npy", np.array([(9, point) for point in XYZ], dtype=fields))
    assert labels("in.npy --columns position") == LABELS
    np.save("in.npy", np.where(XYZ == 9, np.nan, XYZ))
    assert "row 6, column 'x1' is missing or NaN" in refusal("in.npy")
    assert labels("in.npy --skip-invalid") == [*LABELS[:6], -2]


@pytest.mark.parametrize("endian", "<>")
def test_a_structured_array_keeps_the_fields_that_are_not_numbers(endian: str) -> None:
    others = [
        ("name", "U3"),
        ("tag", "S2"),
        ("at", "M8[s]"),
        ("day", "M8[D]"),
        ("wait", "m8[ms]"),
        ("c", "c8"),
    ]
    fields = np.dtype([("p", [("x", "f4"), ("y", "f8"), ("z", "i2")]), *others]).newbyteorder(endian)
    rows = [(tuple(point), "é😀", b"a", "2024-03-01T12:00", "9999-12-31", 5, 1j) for point in XYZ]
    array = np.array(rows, fields)
    array["at"][0], array["name"][3:] = np.datetime64("NaT", "s"), "b"
    np.save("in.npy", array)
    cluster("in.npy --group-by name -o out.parquet")
    found = pq.read_table("out.parquet").to_pydict()
    assert (found["cluster"], found["name"], found["tag"]) == (LABELS, array["name"].tolist(), ["a"] * 7)
    assert (found["at"], found["day"]) == (array["at"].tolist(), array["day"].tolist())
    assert (found["wait"][0], found["c"][0]) == ("5 ms", array["c"][:1].tobytes())
    assert "dates or times" in refusal("in.npy --columns at")
    assert "no real numbers" in refusal("in.npy --columns name")


def test_a_structured_array_with_more_than_a_position_stops_the_run() -> None:
    np.save("in.npy", np.array([(*point, 9) for point in XYZ], [(name, "f4") for name in [*"xyz", "range"]]))
    assert "--columns x,y,z\n" in refusal("in.npy")


@pytest.mark.parametrize(
    ("array", "cause"),
    [
        (np.zeros((2, 2, 2)), "shape [2, 2, 2]"),
        (np.zeros(2, complex), "not a real number"),
        (np.array(["a"]), "not a real number"),
        (np.zeros(2, "M8[ms]"), "dates or times"),
        (np.zeros(2, [("x", "f8"), ("name", "O")]), "field 'name': it holds Python objects"),
        (np.array([[0, 2**53 + 1]]), "row 0, column 'x1': 9007199254740993"),
    ],
)
def test_npy_that_cannot_be_points(array: np.ndarray, cause: str) -> None:
    np.save("in.npy", array)
    assert cause in refusal("in.npy")


@pytest.mark.parametrize("codec", ["none", "snappy", "gzip", "zstd", "lz4", "brotli"])
def test_parquet_comes_back_whole(codec: str) -> None:
    pq.write_table(rich_table(), "in.parquet", compression=codec, row_group_size=2)
    cluster("in.parquet --columns x,y,z --group-by user -o out.parquet")
    found = pq.read_table("out.parquet")
    assert found.drop_columns(["cluster", "kind"]).equals(pq.read_table("in.parquet"), check_metadata=True)
    assert (found["cluster"].to_pylist(), found["kind"].to_pylist()) == (LABELS, KINDS)


def test_parquet_vectors_and_csv_output() -> None:
    pq.write_table(rich_table(), "in.parquet")
    assert labels("in.parquet --columns vector") == labels("in.parquet --columns fixed") == LABELS
    assert "--columns x,y,z" in refusal("in.parquet")
    assert "dates or times" in refusal("in.parquet --columns at")
    assert "row 3, column 'code': \"é\" is not a number" in refusal("in.parquet --columns code")
    cluster("in.parquet --columns vector -o out.csv")
    found = pd.read_csv("out.csv", dtype=str, keep_default_na=False)
    assert list(found) == [*rich_table().column_names, "cluster", "kind"]
    assert found["code"].tolist() == ["007", "", "", "é", "a,b", "1.10", 'say "x"']
    assert found["at"][0] == "2024-01-01T01:00:00+01:00"

    pq.write_table(rich_table().select(["z", "vector"]), "in.parquet")
    assert "--columns vector" in refusal("in.parquet")
    pq.write_table(pa.table({"v": [[1.0, 2.0], None, [1.0]]}), "in.parquet")
    assert "row 2, column 'v' has 1 values" in refusal("in.parquet")
    pq.write_table(pa.table({"v": [1, 2**53 + 1]}), "in.parquet")
    assert "row 1, column 'v': 9007199254740993" in refusal("in.parquet")


def test_a_pandas_frame_keeps_its_index_and_skipped_rows_are_null() -> None:
    frame = pd.DataFrame(
        {"x": [0, None, 0, 0], "cluster": list("abcd")}, index=pd.Index(list("wxyz"), name="key")
    )
    frame.to_parquet("in.parquet")
    cluster("in.parquet --skip-invalid -o out.parquet")
    pd.testing.assert_frame_equal(pd.read_parquet("out.parquet")[["x", "cluster"]], frame)
    assert pq.read_table("out.parquet")["cluster_2"].to_pylist() == [0, None, 0, 0]
    frame[:0].to_parquet("in.parquet")
    cluster("in.parquet --columns x -o out.parquet")
    assert pd.read_parquet("out.parquet").shape == (0, 4)


def test_csv_becomes_parquet_with_numbers_as_numbers() -> None:
    Path("in.csv").write_bytes(b"x,zip,mag,n,f,raw\n1.50,007,1.10,4,0.25,\xfc\n2,12,1.2,,1e-05,a\n")
    cluster("in.csv --columns x -o out.parquet")
    assert pq.read_table("out.parquet").to_pydict() == {
        "x": [1.5, 2.0],
        "zip": ["007", "12"],
        "mag": [1.1, 1.2],
        "n": [4, None],
        "f": [0.25, 1e-05],
        "raw": [b"\xfc", b"a"],
        "cluster": [-1, -1],
        "kind": ["noise", "noise"],
    }


@pytest.mark.parametrize(("source", "target"), [("las", "laz"), ("laz", "las")])
@pytest.mark.parametrize(
    ("point_format", "version"), [(0, "1.2"), (3, "1.2"), (5, "1.3"), (6, "1.4"), (8, "1.4"), (6, "1.5")]
)
def test_las_keeps_every_attribute_and_record(
    point_format: int, version: str, source: str, target: str
) -> None:
    scan(point_format, version).write(f"in.{source}")
    cluster(f"in.{source} -o out.{target}")
    cluster(f"in.{source} -o out.parquet")
    before, after, table = (
        laspy.read(f"in.{source}"),
        laspy.read(f"out.{target}"),
        pd.read_parquet("out.parquet"),
    )
    assert after["cluster"].tolist() == table["cluster"].tolist() == LABELS
    assert after.header.are_points_compressed == (target == "laz")
    for name in before.point_format.dimension_names:
        np.testing.assert_array_equal(np.array(after[name]), np.array(before[name]), name)
        np.testing.assert_array_equal(table[name.lower()], np.array(before[name.lower()]), name)
    assert (after.header.version, after.xyz.tolist()) == (before.header.version, before.xyz.tolist())
    assert after.vlrs.get("WktCoordinateSystemVlr")[0].string == 'PROJCS["a test"]'
    assert [vlr.record_data for vlr in after.evlrs or []] == [b"payload"] * (version >= "1.4")

    cluster(f"out.{target} --min-cluster-size 4 -o again.laz")
    again = laspy.read("again.laz")
    assert (again["cluster"].tolist(), again["cluster_2"].tolist()) == (LABELS, [-1] * 7)


def test_las_with_undescribed_bytes_or_no_points() -> None:
    scan(1, "1.2").write("in.las")
    Path("in.las").write_bytes(Path("in.las").read_bytes().replace(b"LASF_Spec", b"elsewhere"))
    cluster("in.las -o out.laz")
    assert laspy.read("out.laz")["cluster"].tolist() == LABELS
    for point_format in [0, 1, 6]:
        laspy.create(point_format=point_format).write("in.laz")
        cluster("in.laz -o out.laz")
        assert (len(laspy.read("out.laz").points), labels("out.laz")) == (0, [])


@pytest.mark.parametrize(("text", "byte_order"), [(True, "="), (False, "<"), (False, ">")])
def test_ply_is_coloured_by_cluster(text: bool, byte_order: str) -> None:
    write_ply(text, byte_order)
    cluster("in.ply -o out.ply")
    found = plyfile.PlyData.read("out.ply")["vertex"].data
    assert found[["x", "y", "z"]].tolist() == [tuple(point) for point in XYZ]
    assert (found["cluster"].tolist(), found["intensity"].tolist()) == (LABELS, list(range(300, 307)))
    colours = found[["red", "green", "blue"]].tolist()
    assert [colours.index(colour) for colour in colours] == [0, 0, 0, 3, 3, 3, 6]
    assert len(set(colours[6])) == 1


@pytest.mark.parametrize("encoding", ["ascii", "binary", "binary_compressed"])
def test_pcd(encoding: str) -> None:
    write_pcd(encoding)
    assert "row 7, column 'x' is missing or NaN; add --skip-invalid" in refusal("in.pcd")
    cluster("in.pcd --skip-invalid -o out.parquet")
    found = pq.read_table("out.parquet")
    assert (found["cluster"].to_pylist(), found["ring[1]"].to_pylist()) == ([*LABELS, None], [4] * 8)


@pytest.mark.parametrize("output", ["out.csv", "out.parquet", "out.laz", "out.ply"])
def test_hdbscan_adds_the_probability(output: str) -> None:
    scan(6, "1.4").write("in.laz")
    done = run(f"hdbscan in.laz --min-cluster-size 3 --min-samples 2 -o {output} --probabilities p.npy")
    assert done.returncode == 0, done.stderr
    read = {
        "csv": pd.read_csv,
        "parquet": pd.read_parquet,
        "laz": laspy.read,
        "ply": lambda name: plyfile.PlyData.read(name)["vertex"],
    }
    found = read[output.split(".")[1]](output)
    # The last point joins its cluster at a distance of 8, and the others at 1.
    assert found["cluster"].tolist() == [0, 0, 0, 1, 1, 1, 1]
    assert found["probability"].tolist() == np.load("p.npy").tolist() == [1] * 6 + [0.125]


@pytest.mark.parametrize(
    ("cells", "kind"),
    [
        ("0 -12 9223372036854775807 -9223372036854775808", "int64"),
        ("0.5 -0.0 10.0 3 0.001 0.30000000000000004 0.00000012345678912 1.5e+20", "double"),
        ("1.40 10.5 9.5 +1 1. .5 1e3 inf 1.000000000000000000e+00 0.10000000000000000555", "double"),
        *((f"1 {cell}", "string") for cell in ["-0x", "01", "9223372036854775809", "+4930123456", "12e999"]),
        *((f"1.5 {cell}", "string") for cell in ["01.5", "9007199254740993", "1234567890123456.78"]),
        ("NA NA", "string"),
    ],
)
def test_a_text_column_becomes_numbers_unless_it_holds_identifiers(cells: str, kind: str) -> None:
    Path("in.csv").write_text("x,other\n" + "".join(f"1,{cell}\n" for cell in cells.split()))
    cluster("in.csv --columns x -o out.parquet")
    found = pq.read_table("out.parquet")["other"]
    parse = {"int64": int, "double": float, "string": str}[kind]
    assert (str(found.type), found.to_pylist()) == (kind, [parse(cell) for cell in cells.split()])


def test_numbers_in_text_keep_their_notation_and_missing_values() -> None:
    Path("in.csv").write_text("x;price;count;phone\n1;1.234,50;NA;601 123 456\n2;9,5; 7;602 123 456\n")
    cluster("in.csv --columns x -o out.parquet")
    assert pq.read_table("out.parquet").select(["price", "count", "phone"]).to_pydict() == {
        "price": [1234.5, 9.5],
        "count": [None, 7],
        "phone": ["601 123 456", "602 123 456"],
    }


def test_nulls_in_one_column_from_pyarrow_keep_their_rows() -> None:
    pyarrow.csv.write_csv(pa.table({"v": [1.5, None, 1.6, None, 1.7]}), "in.csv")
    assert labels("in.csv --skip-invalid") == [0, -2, 0, -2, 0]


def test_a_plot_is_well_formed_whatever_a_column_is_called() -> None:
    Path("in.csv").write_text("a\uffff<\ufffe,b\x01&\n1,2\n3,5\n", encoding="utf-8")
    cluster("in.csv --plot out.svg")
    texts = [text.strip() for text in ElementTree.parse("out.svg").getroot().itertext()]
    assert {"a <", "b &"} <= set(texts)


@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
@pytest.mark.parametrize("delimiter", ",;\t")
def test_any_text_that_pythons_csv_writes_is_split_the_same_way(delimiter: str, quoting: int) -> None:
    rng = random.Random(delimiter)
    texts = ["".join(rng.choices('a1 ,;\t"\r\né', k=rng.randrange(6))) for _ in range(4000)]
    rows = [(texts[row], row + 0.5, texts[-row]) for row in range(2000)]
    with open("in.csv", "w", newline="", encoding="utf-8") as file:
        csv.writer(file, delimiter=delimiter, quoting=quoting).writerows([("a", "x", "b"), *rows])
    cluster("in.csv --columns x -o out.parquet")
    assert [
        (row["a"] or "", row["x"], row["b"] or "") for row in pq.read_table("out.parquet").to_pylist()
    ] == rows
