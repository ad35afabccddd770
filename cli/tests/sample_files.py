"""Small files in each binary format, made by that format's own library where there is one."""

import datetime
import decimal
import struct
from pathlib import Path

import laspy
import numpy as np
import plyfile
import pyarrow as pa
import pyarrow.parquet as pq

XYZ = np.array([[0, 1, 2], [1, 1, 2], [2, 1, 2], [20, 1, 2], [20, 1, 3], [20, 1, 4], [20, 9, 4]])
LABELS = [0, 0, 0, 1, 1, 1, -1]
KINDS = ["border", "core", "border"] * 2 + ["noise"]


def rich_table() -> pa.Table:
    return pa.table(
        {
            "x": pa.array(XYZ[:, 0], pa.int16()),
            "y": [decimal.Decimal(f"{y}.50") for y in XYZ[:, 1]],
            "z": pa.array(XYZ[:, 2], pa.float32()),
            "code": ["007", None, "", "é", "a,b", "1.10", 'say "x"'],
            "user": pa.array(["u"] * 7).dictionary_encode(),
            "at": pa.array([datetime.datetime(2024, 1, 1)] * 7, pa.timestamp("ms", "Europe/Paris")),
            "nested": [{"tags": ["a"] * row} for row in range(7)],
            "vector": pa.array(XYZ.tolist(), pa.list_(pa.float32())),
            "fixed": pa.array(XYZ.tolist(), pa.list_(pa.float64(), 3)),
        },
        metadata={"geo": '{"crs": "EPSG:4326"}'},
    )


def write_places(name: str) -> None:
    """GeoParquet with points in well-known binary, and a time as INT96."""
    geo = '{"primary_column": "at", "columns": {"at": {"encoding": "WKB", "crs": "EPSG:2992"}}}'
    points = [struct.pack("<BI3d", 1, 1001, *point) for point in XYZ]
    table = pa.table({"at": points, "when": [datetime.datetime(2024, 1, 1)] * 7}, metadata={"geo": geo})
    pq.write_table(table, name, compression="none", use_deprecated_int96_timestamps=True)


def scan(point_format: int, version: str) -> laspy.LasData:
    """A scan with random bytes in every attribute."""
    header = laspy.LasHeader(point_format=point_format, version=version)
    header.scales, header.offsets = np.full(3, 0.25), np.array([5e5, 4e6, 0])
    header.add_extra_dim(
        laspy.ExtraBytesParams("height", "i2", scales=np.array([0.5]), offsets=np.array([3.0]))
    )
    header.vlrs.append(laspy.vlrs.known.WktCoordinateSystemVlr('PROJCS["a test"]'))
    noise = bytearray(np.random.default_rng(1).integers(0, 120, 7 * header.point_format.size, "u1").tobytes())
    las = laspy.LasData(header, laspy.PackedPointRecord.from_buffer(noise, header.point_format))
    las.xyz = XYZ + header.offsets
    las.withheld = np.zeros(7, "u1")
    if version >= "1.4":
        las.evlrs = laspy.vlrs.vlrlist.VLRList([laspy.VLR("test", 1, "extended", b"payload")])
    return las


def write_ply(text: bool = False, byte_order: str = "<") -> None:
    fields = [("x", "f4"), ("y", "f8"), ("z", "i2"), ("red", "u1"), ("intensity", "u2")]
    vertices = np.array([(*point, 1, 300 + row) for row, point in enumerate(XYZ)], dtype=fields)
    faces = np.array([([0, 1, 2],)], dtype=[("vertex_indices", "i4", (3,))])
    elements = [plyfile.PlyElement.describe(faces, "face"), plyfile.PlyElement.describe(vertices, "vertex")]
    plyfile.PlyData(elements, text=text, byte_order=byte_order).write("in.ply")


def write_pcd(encoding: str) -> None:
    points = np.zeros(8, [("x", "<f4"), ("y", "<f8"), ("z", "<f4"), ("ring", "<u2", (2,))])
    points["x"], points["y"], points["z"] = np.vstack([XYZ, [np.nan] * 3]).T
    points["ring"] = [3, 4]
    header = "VERSION .7\nFIELDS x y z ring\nSIZE 4 8 4 2\nTYPE F F F U\nCOUNT 1 1 1 2\n"
    header += "WIDTH 4\nHEIGHT 2\nPOINTS 8\n"
    body = points.tobytes()
    if encoding == "ascii":
        body = "".join(f"{x} {y} {z} 3 4\n" for x, y, z, _ in points).encode()
    elif encoding == "binary_compressed":
        # LZF, as runs of 32 literal bytes, of one field after another.
        plain = b"".join(points[name].tobytes() for name in points.dtype.names)
        runs = b"".join(b"\x1f" + plain[start : start + 32] for start in range(0, len(plain), 32))
        body = struct.pack("<II", len(runs), len(plain)) + runs
    Path("in.pcd").write_bytes(f"{header}DATA {encoding}\n".encode() + body)
