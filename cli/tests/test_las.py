"""What a LAS file says about its points: their coordinate system, flags and extra attributes."""

import struct
from pathlib import Path

import laspy
import numpy as np
import pandas as pd
import plyfile
import pyarrow.parquet as pq
import pytest

from command_line import SETTINGS, cluster, labels, refusal, report, run
from sample_files import LABELS, XYZ, scan

GEOGRAPHIC = 'GEOGCS["g",DATUM["d",SPHEROID["s",6378137,298.25]],UNIT["degree",0.0174532925199433]]'
METRES = f'PROJCS["p",{GEOGRAPHIC},PROJECTION["Transverse_Mercator"],UNIT["metre",1]]'
FEET = METRES.replace('"metre",1', '"foot",0.3048')
FEET_UP = 'VERT_CS["v",VERT_DATUM["d",2005],UNIT["ftUS",0.304800609601219],AXIS["Up",UP]]'
SECOND_VERSION = """COMPOUNDCRS["c",
    PROJCRS["p",BASEGEOGCRS["g",ANGLEUNIT["degree",0.0174532925199433]],CS[Cartesian,2],
        AXIS["(E)",east,LENGTHUNIT["metre",1]],AXIS["(N)",north,LENGTHUNIT["metre",1]]],
    VERTCRS["v",VDATUM["d"],CS[vertical,1],AXIS["(H)",up,LENGTHUNIT["US survey foot",0.3048006]]]]"""
# A system as well-known text, or as GeoTIFF keys with their values.
System = str | dict[int, int]


def write_located(system: System, points: np.ndarray = XYZ) -> None:
    header = laspy.LasHeader(point_format=1)
    header.scales = np.full(3, 1e-6)
    las = laspy.LasData(header)
    las.xyz = points
    if isinstance(system, str):
        las.vlrs.append(laspy.VLR("LASF_Projection", 2112, "", system.encode() + b"\0"))
    else:
        words = [
            1,
            1,
            0,
            len(system),
            *(word for key, value in system.items() for word in (key, 0, 1, value)),
        ]
        las.vlrs.append(laspy.VLR("LASF_Projection", 34735, "", struct.pack(f"<{len(words)}H", *words)))
    las.write("in.las")


@pytest.mark.parametrize(
    "system",
    [
        f'COMPD_CS["c",{METRES},{FEET_UP}]',
        SECOND_VERSION,
        METRES + ',VERTCS["esri",UNIT["Foot_US",0.3048006096012192]]',
        METRES[:-1] + ',VERTCS["liblas",UNIT["US survey foot",1.0]]]',
        {1024: 1, 3076: 9001, 4099: 9003},
        {3072: 26910, 4096: 6360},
    ],
)
def test_heights_in_feet_are_brought_to_metres(system: System) -> None:
    write_located(system, XYZ * [1, 1, 3937 / 1200])
    assert labels("in.las") == LABELS
    found = report("cluster in.las --eps 125cm --min-samples 3 -o out.las --summary boxes.csv")
    assert (found["unit"], found["eps"], found["clusters"]) == ("metre", 1.25, 2)
    assert found["notes"] == ["converted z from US survey foot to metre"]
    assert laspy.read("out.las").xyz.tolist() == laspy.read("in.las").xyz.tolist()
    assert pd.read_csv("boxes.csv")["max_z"][1] == pytest.approx(4 * 3937 / 1200)


@pytest.mark.parametrize("system", [FEET, {1024: 1, 3072: 2992}, {3072: 32767, 3076: 9002}])
def test_a_length_is_converted_to_the_files_unit(system: System) -> None:
    write_located(system)
    for eps, in_feet in [("3ft", 3), ("0.6096m", 2), ("1.25", 1.25)]:
        found = report(f"cluster in.las --eps {eps} -o out.npy")
        assert (found["unit"], found["eps"]) == ("foot", in_feet)
    assert "unit:     foot" in run("eps in.las").stderr
    assert [point["eps"] for point in report("sweep in.las --eps 3ft,2,3")["sweep"]] == [2, 3]
    hdbscan = "hdbscan in.las --min-cluster-size 2 --allow-single-cluster -o out.npy --selection-eps"
    assert report(f"{hdbscan} 10m")["clusters"] == 1 != report(f"{hdbscan} 10")["clusters"]
    for options in ["--scale standard", "--metric cosine", "--columns x,y,intensity"]:
        assert "an eps with a unit needs" in run(f"cluster in.las --eps 2m {options}").stderr


@pytest.mark.parametrize(
    "system", [GEOGRAPHIC, f'COMPD_CS["c",{GEOGRAPHIC},{FEET_UP}]', {1024: 2, 2048: 32767}, {2048: 4326}]
)
def test_degrees_stop_the_run_or_are_measured_on_the_earth(system: System) -> None:
    # At 60° north these are 56 m, 56 m and 111 m apart.
    write_located(system, np.array([[10, 60, 0], [10.001, 60, 0], [10.002, 60, 0], [10.002, 60.001, 0]]))
    assert "--lat y --lon x" in refusal("in.las")
    for options in ["--lat y --lon x", "--metric haversine", "--metric haversine --columns x,y"]:
        report(f"cluster in.las --eps 60m --min-samples 2 -o out.npy {options}")
        assert np.load("out.npy").tolist() == [0, 0, 0, -1]
    assert "degrees are taken as flat" in run(f"cluster in.las {SETTINGS} --columns x,y").stderr


@pytest.mark.parametrize(
    ("system", "notes"),
    [("''", 0), ({1024: 1}, 0), ("PROJCS[", 1), ("A[" * 20_000, 1), ('GEOGCS["g",UNIT["grad",0.0157]]', 1)],
    ids=["empty", "no unit", "cut short", "too deep", "grads"],
)
def test_a_system_with_no_usable_unit_gives_none(system: System, notes: int) -> None:
    write_located(system)
    found = report(f"cluster in.las {SETTINGS} -o out.npy")
    assert (found["unit"], found["clusters"], len(found["notes"])) == (None, 2, notes)
    assert "an eps with a unit needs" in run("cluster in.las --eps 2m").stderr


def test_a_later_version_is_refused() -> None:
    scan(6, "1.4").write("in.las")
    whole = Path("in.las").read_bytes()
    Path("in.las").write_bytes(whole[:25] + b"\x06" + whole[26:])
    assert "its version is 1.6" in refusal("in.las")


@pytest.mark.parametrize(("point_format", "version"), [(1, "1.2"), (6, "1.4")])
def test_withheld_points_are_kept_but_not_clustered(point_format: int, version: str) -> None:
    las = scan(point_format, version)
    las.withheld = np.array([0, 1, 0, 0, 0, 0, 1])
    las.write("in.laz")
    found = report(f"cluster in.laz {SETTINGS} -o out.laz")
    assert (found["rows"], found["withheld"], found["skipped"], found["noise"]) == (7, 2, 2, 2)
    after = laspy.read("out.laz")
    assert (after["cluster"].tolist(), list(after.withheld)) == (
        [-1, -2, -1, 0, 0, 0, -2],
        list(las.withheld),
    )
    assert labels("in.laz --include-withheld") == LABELS


@pytest.mark.parametrize(("kind", "no_data"), [("i2", -9999), ("u1", 255), ("f4", -0.1), ("f8", -9999.0)])
def test_an_attribute_at_its_no_data_value_is_missing(kind: str, no_data: float) -> None:
    las = scan(6, "1.4")
    las.add_extra_dim(laspy.ExtraBytesParams("depth", kind, no_data=[no_data]))
    las["depth"] = np.array([no_data, 1, 1, 1, no_data, 5, 5], kind)
    las.write("in.las")
    assert "row 0, column 'depth' is missing" in refusal("in.las --columns depth")
    assert labels("in.las --columns depth --skip-invalid") == [-2, 0, 0, 0, -2, -1, -1]
    cluster("in.las -o out.parquet")
    assert pq.read_table("out.parquet")["depth"].to_pylist() == [None, 1, 1, 1, None, 5, 5]
    cluster("in.las -o out.ply")
    assert np.isnan(plyfile.PlyData.read("out.ply")["vertex"]["depth"]).nonzero()[0].tolist() == [0, 4]


@pytest.mark.parametrize("second", [slice(192, None), slice(None)], ids=["the rest", "all again"])
def test_attributes_in_two_records_come_back_in_one(second: slice) -> None:
    las = scan(6, "1.4")
    las.add_extra_dim(laspy.ExtraBytesParams("confidence", "u1"))
    las["confidence"] = np.arange(7)
    described = las.vlrs.get("ExtraBytesVlr")[0].record_data_bytes()
    # laspy writes only one such record, so these get their true user id afterwards.
    las.vlrs.extend(laspy.VLR("LASF_Soon", 4, "", part) for part in [described[:192], described[second]])
    las.write("in.las")
    whole = Path("in.las").read_bytes()
    Path("in.las").write_bytes(whole.replace(b"LASF_Spec", b"elsewhere").replace(b"LASF_Soon", b"LASF_Spec"))
    cluster("in.las -o out.csv")
    assert pd.read_csv("out.csv")["confidence"].tolist() == list(range(7))
    cluster("in.las -o out.laz")
    after = laspy.read("out.laz")
    assert len(after.vlrs.get("ExtraBytesVlr")) == 1
    assert list(after.point_format.extra_dimension_names) == ["height", "confidence", "cluster"]
    assert (after["confidence"].tolist(), after["cluster"].tolist()) == (list(range(7)), LABELS)


@pytest.mark.parametrize("point_format", [4, 5])
def test_wave_packets_are_compressed_in_the_one_version_that_laszip_has(point_format: int) -> None:
    scan(point_format, "1.3").write("in.las")
    cluster("in.las -o out.laz")
    with laspy.open("out.laz") as reader:
        record = reader.header.vlrs.get("LasZipVlr")[0].record_data
    # The record ends with each item's type, size and version. A wave packet is type 9.
    assert (9, 29, 1) in list(struct.iter_unpack("<3H", record[34:]))


def test_ply_gets_valid_names_that_differ() -> None:
    las = scan(0, "1.2")
    las.add_extra_dims([laspy.ExtraBytesParams(name, "f4") for name in ["3D distance", "a b", "a-b"]])
    las["a-b"] = np.arange(7)
    las.write("in.las")
    cluster("in.las -o out.ply")
    found = plyfile.PlyData.read("out.ply")["vertex"].data
    assert found.dtype.names[-4:] == ("_3D_distance", "a_b", "a_b_2", "cluster")
    assert (found["a_b_2"].tolist(), labels("out.ply")) == (list(range(7)), LABELS)
