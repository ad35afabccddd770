"""Parquet from pandas, Polars, GIS tools and old writers, and the output as those tools read it."""

import datetime
import json
import struct
import uuid
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from command_line import SETTINGS, cluster, labels, refusal, report, run
from sample_files import LABELS, XYZ, scan

POSITIONS = {axis: XYZ[:, at].astype(float) for at, axis in enumerate("xyz")}
# Longitude and latitude, 56 m, 56 m and 111 m apart.
PLACES = [(10, 60), (10.001, 60), (10.002, 60), (10.002, 60.001)]
FOOT = {"type": "LinearUnit", "name": "foot", "conversion_factor": 0.3048}
IN_DEGREES = {
    "type": "GeographicCRS",
    "coordinate_system": {"subtype": "ellipsoidal", "axis": [{"unit": "degree"}] * 2},
}
IN_FEET = {
    "type": "ProjectedCRS",
    "coordinate_system": {"subtype": "Cartesian", "axis": [{"unit": FOOT}] * 2},
}


def edit_footer(edit: Callable[[bytes], bytes]) -> None:
    """Changes the Thrift footer of in.parquet, to give what no current writer does."""
    whole = Path("in.parquet").read_bytes()
    start = len(whole) - 8 - struct.unpack("<I", whole[-8:-4])[0]
    footer = edit(whole[start:-8])
    Path("in.parquet").write_bytes(whole[:start] + footer + struct.pack("<I", len(footer)) + b"PAR1")


def replace_once(footer: bytes, old: bytes, new: bytes) -> bytes:
    assert footer.count(old) == 1
    return footer.replace(old, new)


@pytest.mark.parametrize("source", ["in.csv", "in.parquet", "in.las"])
def test_floats_open_in_polars_and_keep_their_statistics(source: str) -> None:
    pd.DataFrame(POSITIONS).to_csv("in.csv", index=False)
    pd.DataFrame(POSITIONS).to_parquet("in.parquet")
    scan(6, "1.4").write("in.las")
    report(f"hdbscan {source} --min-cluster-size 3 --min-samples 2 -o out.parquet")
    assert pl.read_parquet("out.parquet")["z"].to_list() == XYZ[:, 2].tolist()
    group = pq.read_metadata("out.parquet").row_group(0)
    z, probability = group.column(2).statistics, group.column(group.num_columns - 1).statistics
    assert (z.min, z.max, probability.min, probability.max) == (2, 4, 0.125, 1)


@pytest.mark.parametrize(
    "names",
    [
        pd.RangeIndex(3),
        pd.Index([0.5, 1.5, 2.5]),
        pd.date_range("2024-01-01", periods=3),
        pd.MultiIndex.from_product([["a"], ["b", "c", "d"]]),
    ],
    ids=["integers", "floats", "dates", "tuples"],
)
def test_pandas_opens_a_frame_whose_column_names_were_not_text(names: pd.Index) -> None:
    pd.DataFrame(XYZ, columns=names, index=list("abcdefg")).to_parquet("in.parquet")
    cluster("in.parquet -o out.parquet")
    found = pd.read_parquet("out.parquet")
    assert (found.iloc[:, :3].to_numpy().tolist(), found["cluster"].tolist()) == (XYZ.tolist(), LABELS)
    assert list(found.index) == list("abcdefg")


def test_a_pandas_index_is_no_coordinate() -> None:
    frame = pd.DataFrame(XYZ, columns=list("abc"), index=pd.Index(np.arange(7) ** 3, name="frame"))
    frame.to_parquet("in.parquet")
    found = report(f"cluster in.parquet {SETTINGS} -o out.npy")
    assert (found["columns"], found["notes"]) == (["a", "b", "c"], ["left out as the index: frame"])
    assert labels("in.parquet --columns frame") == [-1] * 7
    pd.DataFrame(POSITIONS | {"heat": 0.5}).set_index(["x", "y", "z"]).to_parquet("in.parquet")
    assert "--columns x,y,z\n" in refusal("in.parquet")


def test_dictionary_encoding_changes_nothing() -> None:
    def write(columns: dict[str, pa.Array]) -> None:
        pq.write_table(
            pa.table({name: values.dictionary_encode() for name, values in columns.items()}), "in.parquet"
        )

    write(
        {
            "x": pa.array(XYZ[:, 0]),
            "y": pa.array(XYZ[:, 1], pa.float32()),
            "z": pa.array(XYZ[:, 2], pa.uint8()),
        }
    )
    assert labels("in.parquet") == LABELS
    write({"v": pa.array([1, 2**53 + 1])})
    assert "row 1, column 'v': 9007199254740993" in refusal("in.parquet")
    write({"at": pa.array([1, 2], pa.timestamp("ms"))})
    assert "dates or times" in refusal("in.parquet --columns at")


def test_null_and_empty_text_are_different_keys_in_every_format() -> None:
    keys = [None, "", "a", "a ", None, ""]
    pq.write_table(pa.table({"v": [1.0] * 6, "who": keys}), "in.parquet")
    for source, target in [("in.parquet", "a.csv"), ("a.csv", "b.tsv"), ("b.tsv", "c.parquet")]:
        found = report(f"cluster {source} --columns v --eps 1 --min-samples 1 --group-by who -o {target}")
        assert found["groups"] == 4
    assert pq.read_table("c.parquet")["who"].to_pylist() == keys


def well_known(*point: float, order: str = "<") -> bytes:
    return struct.pack(f"{order}BI{len(point)}d", order == "<", 1 if len(point) == 2 else 1001, *point)


def write_geometry(geometry: list[object], **column: object) -> None:
    encoding = "WKB" if isinstance(geometry[0], bytes) else "point"
    geo = {"version": "1.1.0", "primary_column": "at", "columns": {"at": {"encoding": encoding, **column}}}
    table = pa.table({"population": np.arange(len(geometry)) * 1e6, "at": geometry})
    pq.write_table(table.replace_schema_metadata({"geo": json.dumps(geo)}), "in.parquet")


@pytest.mark.parametrize(
    "system", [{}, {"crs": IN_DEGREES}, {"crs": {"id": {"authority": "EPSG", "code": 4269}}}]
)
@pytest.mark.parametrize(
    "encode",
    [
        well_known,
        lambda *place: well_known(*place, order=">"),
        lambda *place: struct.pack("<BII", 1, 4, 1) + well_known(*place),
        lambda x, y: {"x": float(x), "y": float(y)},
    ],
    ids=["binary", "big-endian", "multipoint", "native"],
)
def test_geoparquet_in_degrees_is_measured_on_the_earth(
    encode: Callable[..., object], system: dict[str, object]
) -> None:
    write_geometry([*(encode(*place) for place in PLACES), None], **system)
    options = "in.parquet --eps 60m --min-samples 2"
    assert "row 4, column 'at.y' is missing" in run(f"cluster {options}").stderr
    found = report(f"cluster {options} --skip-invalid -o out.parquet --summary out.geojson")
    after, before = pq.read_table("out.parquet"), pq.read_table("in.parquet")
    assert (found["metric"], after["cluster"].to_pylist()) == ("haversine", [0, 0, 0, -1, None])
    assert after.drop_columns(["cluster", "kind"]).equals(before, check_metadata=True)
    centre = json.loads(Path("out.geojson").read_text())["features"][0]["geometry"]["coordinates"]
    assert centre == pytest.approx([10.001, 60])
    assert report("eps in.parquet --k 1 --skip-invalid")["eps"] > 50
    assert "needs an eps with a unit" in refusal("in.parquet --skip-invalid")
    assert "--lat at.y --lon at.x" in refusal("in.parquet --metric euclidean")


@pytest.mark.parametrize(("system", "unit"), [(IN_FEET, "foot"), ("EPSG:32632", "metre"), (None, None)])
def test_geoparquet_on_a_map_is_flat(system: object, unit: str | None) -> None:
    write_geometry([well_known(*point) for point in XYZ], crs=system)
    found = report(f"cluster in.parquet {SETTINGS} -o out.npy")
    assert (found["columns"], found["unit"]) == (["at.x", "at.y", "at.z"], unit)
    assert np.load("out.npy").tolist() == LABELS


def test_geometry_that_is_not_a_point_is_refused_only_if_it_is_used() -> None:
    line = struct.pack("<BII4d", 1, 2, 2, 0, 0, 1, 1)
    write_geometry([well_known(1, 2), line], crs=None)
    assert "row 1, column 'at.x': its geometry is not a point" in refusal("in.parquet")
    assert labels("in.parquet --columns population") == [-1, -1]
    write_geometry([well_known(1, 2), well_known(1, 2, 3)], crs=None)
    assert "row 1, column 'at.x': its point has a z" in refusal("in.parquet")
    write_geometry([well_known(1, 2, 3)])
    assert "without the height" in refusal("in.parquet")


def test_parquets_own_geometry_type() -> None:
    pq.write_table(
        pa.table({"at": [well_known(*place) for place in PLACES]}), "in.parquet", store_schema=False
    )
    # After the column's name comes its logical type, field 10, in which GEOMETRY is field 17.
    edit_footer(lambda footer: replace_once(footer, b"\x18\x02at\x00", b"\x18\x02at\x6c\x0c\x22\x00\x00\x00"))
    assert pq.read_metadata("in.parquet").schema.column(0).logical_type.type == "GEOMETRY"
    report("cluster in.parquet --eps 60m --min-samples 2 -o out.npy")
    assert np.load("out.npy").tolist() == [0, 0, 0, -1]


def test_a_struct_of_x_y_and_z_is_the_position_unless_it_has_a_rival() -> None:
    points = pa.StructArray.from_arrays([*POSITIONS.values(), ["u"] * 7], [*"xyz", "who"])
    pq.write_table(pa.table({"at": points, "mass": np.arange(7) * 100.5}), "in.parquet")
    assert labels("in.parquet --group-by at.who") == LABELS
    points = pa.StructArray.from_arrays(list(POSITIONS.values()), list("xyz"))
    pq.write_table(pa.table({"at": points, "speed": points}), "in.parquet")
    assert "--columns at.x,at.y,at.z\n" in refusal("in.parquet")
    assert labels("in.parquet --columns at") == LABELS
    pq.write_table(pa.table(POSITIONS | {"speed": points}), "in.parquet")
    assert "--columns x,y,z\n" in refusal("in.parquet")


def test_polars_own_types_are_passed_on() -> None:
    frame = pl.DataFrame(POSITIONS).with_columns(
        big=pl.lit(-(2**100), pl.Int128), size=pl.lit("s", pl.Enum(["s", "m"]))
    )
    frame.write_parquet("in.parquet")
    cluster("in.parquet -o out.parquet")
    after = pl.read_parquet("out.parquet")
    assert (after["cluster"].to_list(), after.drop("cluster", "kind").schema) == (LABELS, frame.schema)
    assert after["big"][0] == -(2**100)
    cluster("in.parquet -o out.csv")
    assert pd.read_csv("out.csv", dtype=str)["big"][0] == str(-(2**100))


def write_plainly(column: list[object], **options: object) -> pq.ColumnChunkMetaData:
    pq.write_table(
        pa.table({"v": column}), "in.parquet", store_schema=False, write_statistics=False, **options
    )
    return pq.read_metadata("in.parquet").row_group(0).column(0)


def assert_comes_back(column: list[object]) -> None:
    cluster("in.parquet --columns v -o out.parquet")
    assert pq.read_table("out.parquet")["v"].to_pylist() == column


def test_a_footer_that_counts_no_rows() -> None:
    write_plainly([1, 2, 3])
    # Thrift doubles a number. The file's count comes just before its list of row groups.
    edit_footer(lambda footer: replace_once(footer, b"\x16\x06\x19\x1c", b"\x16\x00\x19\x1c"))
    assert_comes_back([1, 2, 3])


def test_a_footer_from_dremio() -> None:
    write_plainly([1, 2, 3], use_dictionary=False)

    def edit(footer: bytes) -> bytes:
        # Field 9 is the first page's place. A dictionary at 0 and a list as field 15 replace what follows it.
        start = footer.index(b"\x26\x08") + 2
        return (
            footer[:start]
            + b"\x26\x00\x49\x1c\x15\x00\x16\x2c\x00"
            + footer[footer.index(b"\0\0\x16", start) :]
        )

    edit_footer(edit)
    assert pq.read_table("in.parquet")["v"].to_pylist() == [1, 2, 3]
    assert_comes_back([1, 2, 3])


def test_old_parquet_mr_understates_a_column_with_a_dictionary() -> None:
    chunk = write_plainly([1, 2, 1], compression="none")
    writer = pq.read_metadata("in.parquet").created_by.encode()

    def edit(footer: bytes) -> bytes:
        size, short = (
            bytes([0x16, 2 * size])
            for size in (chunk.total_compressed_size, chunk.total_compressed_size - 14)
        )
        footer = replace_once(
            footer,
            size + b"\x26" + bytes([2 * chunk.data_page_offset]),
            short + b"\x26" + bytes([2 * chunk.data_page_offset]),
        )
        return replace_once(footer, bytes([len(writer)]) + writer, b"\x0aparquet-mr")

    edit_footer(edit)
    assert pq.read_table("in.parquet")["v"].to_pylist() == [1, 2, 1]
    assert_comes_back([1, 2, 1])


def test_csv_has_the_values_of_uuids_intervals_and_int96_times() -> None:
    times = [datetime.datetime(9999, 12, 31, 23, 59, 59, 5), datetime.datetime(1, 1, 1), None]
    ids = [uuid.UUID(int=2**127 + 10), uuid.UUID(int=0), None]
    spans = [struct.pack("<3I", 14, 3, 4005), struct.pack("<3I", 1, 0, 0), struct.pack("<3I", 2, 0, 0)]
    columns = {
        "at": times,
        "v": [1.0] * 3,
        "fine": pa.array([1] * 3, pa.timestamp("ns")),
        "nested": [{"all": [time]} for time in times],
        "id": pa.array([value and value.bytes for value in ids], pa.uuid()),
        "span": pa.array(spans, pa.binary(12)),
    }
    pq.write_table(pa.table(columns), "in.parquet", use_deprecated_int96_timestamps=True)
    # After the column's name comes its converted type, field 6. INTERVAL is 21.
    edit_footer(lambda footer: replace_once(footer, b"\x18\x04span\x00", b"\x18\x04span\x25\x2a\x00"))
    assert report("cluster in.parquet --eps 1 --group-by span -o out.csv")["groups"] == 3
    found = pd.read_csv("out.csv", dtype=str, keep_default_na=False)
    assert found["at"].tolist() == ["9999-12-31T23:59:59.000005", "0001-01-01T00:00:00", ""]
    assert (found["fine"][0], found["v"][0]) == ("1970-01-01T00:00:00.000000001", "1.0")
    assert found["nested"][0] == "{all: [9999-12-31T23:59:59.000005]}"
    assert found["id"].tolist() == [str(value or "") for value in ids]
    assert found["span"].tolist() == ["P14M3DT4.005S", "P1M0DT0S", "P2M0DT0S"]
