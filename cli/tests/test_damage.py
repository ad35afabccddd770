"""Damaged, lying and oversized files end in one line of error, under a cap on memory and time.

CORESCAN_MUTATIONS=5000 turns the mutation test into a fuzzer, with that many files of each format.
"""

import gzip
import os
import random
import re
import struct
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from command_line import SETTINGS, labels, refusal, run
from sample_files import LABELS, XYZ, rich_table, scan, write_pcd, write_places, write_ply

CAP = 200
BILLIONS = 2_000_000_000
CSV = b"A title\nx;y;z;note\n" + b"".join(b'%d,5;%d;"%d";"a;\n""b"""\r\n' % tuple(point) for point in XYZ)
WRITERS: dict[str, Callable[[str], object]] = {
    "semicolons.csv": lambda name: Path(name).write_bytes(CSV),
    "spaces.txt": lambda name: np.savetxt(name, XYZ, "%.1f", header="x y z"),
    "packed.csv.gz": lambda name: Path(name).write_bytes(gzip.compress(CSV, mtime=0)),
    "plain.npy": lambda name: np.save(name, XYZ),
    "fields.npy": lambda name: np.save(name, np.array([(point,) for point in XYZ], [("p", "f4", (3,))])),
    "plain.parquet": lambda name: pq.write_table(pa.table({"v": XYZ.tolist()}), name, compression="none"),
    "rich.parquet": lambda name: pq.write_table(rich_table(), name, store_schema=False),
    "places.parquet": write_places,
    "plain.las": lambda name: scan(6, "1.4").write(name),
    "chunks.laz": lambda name: scan(3, "1.2").write(name),
    "layers.laz": lambda name: scan(8, "1.4").write(name),
    "text.ply": lambda _: write_ply(text=True),
    "binary.ply": lambda _: write_ply(),
    "text.pcd": lambda _: write_pcd("ascii"),
    "binary.pcd": lambda _: write_pcd("binary"),
    "packed.pcd": lambda _: write_pcd("binary_compressed"),
    "scan.bin": lambda name: np.column_stack([XYZ, XYZ[:, 0]]).astype("<f4").tofile(name),
}


def sample(kind: str) -> Path:
    path = Path("in." + kind.partition(".")[2])
    WRITERS[kind](path.name)
    return path


def assert_unreadable(path: Path, contents: bytes, cause: str = "") -> None:
    path.write_bytes(contents)
    message = refusal(f"{path} -o out.csv", CAP)
    assert message.startswith(f"error: cannot read {path}: ") and cause in message
    assert (message.count("\n"), list(Path().iterdir())) == (1, [path])


@pytest.mark.parametrize("kind", [kind for kind in WRITERS if not kind.endswith((".csv", ".txt"))])
def test_a_file_cut_short_is_refused(kind: str) -> None:
    path = sample(kind)
    whole = path.read_bytes()
    # Text cut inside its last number is still a whole file.
    end = whole.rindex(b"\n", 0, -1) if kind.startswith("text") else len(whole) - 1
    for length in [*range(9, end, end // 16 * 2), end]:
        assert_unreadable(path, whole[:length])


def put(contents: bytes, at: int, layout: str, value: int) -> bytes:
    return contents[:at] + struct.pack(layout, value) + contents[at + struct.calcsize(layout) :]


@pytest.mark.parametrize("rows", [BILLIONS, 4 * 10**9])
@pytest.mark.parametrize(
    "kind", [kind for kind in WRITERS if kind.endswith(("npy", "las", "laz", "ply", "pcd"))]
)
def test_a_header_that_claims_billions_of_rows(kind: str, rows: int) -> None:
    path = sample(kind)
    whole, digits = path.read_bytes(), b"%d" % rows
    if path.suffix == ".npy":
        lie = whole.replace(b"(7,", b"(" + digits + b",").replace(b" " * 9 + b"\n", b"\n")
    elif path.suffix in (".las", ".laz"):
        lie = put(whole, 107, "<I", rows)
    else:
        lie = re.sub(rb"(vertex|POINTS|WIDTH) \d", rb"\1 " + digits, whole).replace(b"HEIGHT 2", b"HEIGHT 1")
    assert_unreadable(path, lie)


def test_a_parquet_footer_that_claims_billions_of_rows() -> None:
    path = Path("in.parquet")
    pq.write_table(pa.table({"x": np.zeros(33)}), path)
    whole = path.read_bytes()
    start = len(whole) - 8 - struct.unpack("<I", whole[-8:-4])[0]
    # Thrift writes the row group's count last, and doubles it: 33 is 0x42.
    before, _, after = whole[start:-8].rpartition(b"\x16\x42\x26")
    footer = before + b"\x16\x80\xd0\xac\xf3\x0e\x26" + after
    lie = whole[:start] + footer + struct.pack("<I", len(footer)) + b"PAR1"
    assert_unreadable(path, lie, f"claims {BILLIONS} rows")


def test_other_lengths_that_claim_gigabytes() -> None:
    path = sample("layers.laz")
    whole = path.read_bytes()
    (points,), (stride,) = struct.unpack_from("<I", whole, 96), struct.unpack_from("<H", whole, 105)
    (table,) = struct.unpack_from("<Q", whole, points)
    assert_unreadable(path, put(whole, table + 4, "<I", BILLIONS), "chunks")
    assert_unreadable(path, put(whole, points + 8 + stride + 4, "<I", BILLIONS), "layers")
    path = path.rename("in.npy")
    assert_unreadable(path, b"\x93NUMPY\x02\x00\xff\xff\xff\xff{", "cut short")
    path = path.rename("in.ply")
    header = b"ply\nformat binary_little_endian 1.0\nelement empty %d\nend_header\n" % BILLIONS
    assert_unreadable(path, header, "'empty'")


def test_old_laz_with_no_chunks_is_read_in_order() -> None:
    path = sample("chunks.laz")
    whole = path.read_bytes()
    (points,) = struct.unpack_from("<I", whole, 96)
    # One chunk without the table's place before it is a plain stream, which is compressor 1.
    stream = put(whole[:points] + whole[points + 8 :], whole.index(b"laszip encoded") + 52, "<H", 1)
    path.write_bytes(stream)
    assert labels(path.name) == LABELS
    Path("labels.npy").unlink()
    assert_unreadable(path, put(stream, 107, "<I", BILLIONS))


def test_rows_beyond_the_headers_count_are_not_dropped_in_silence() -> None:
    scan(3, "1.2").write("in.las")
    Path("in.las").write_bytes(put(Path("in.las").read_bytes(), 107, "<I", 5))
    assert "left out 72 bytes after the 5 rows" in run(f"cluster in.las {SETTINGS}").stderr
    Path("in.las").write_bytes(put(Path("in.las").read_bytes(), 107, "<I", 0))
    assert "declares no points" in refusal("in.las")
    path = sample("chunks.laz")
    path.write_bytes(put(path.read_bytes(), 107, "<I", 0))
    assert "more than 0 points" in refusal(path.name)
    path = sample("text.ply")
    path.write_bytes(path.read_bytes().replace(b"vertex 7", b"vertex 5"))
    assert "declares 5 points, but it has 7" in refusal(path.name)


def test_the_limits_on_a_line() -> None:
    path = Path("in.csv")
    assert_unreadable(
        path, b"x,note\n1," + b"a" * (64 << 20) + b"\n", "line 2 is longer than the limit of 64 MiB"
    )
    assert_unreadable(path, b"a" + b"," * (1 << 20), "limit of 1,048,576 columns")


def test_too_little_memory_is_an_error() -> None:
    Path("in.csv.gz").write_bytes(gzip.compress(b"1.5,2.5\n" * (1 << 17)) * 100)
    with open("in.npy", "wb") as file:
        np.lib.format.write_array_header_1_0(
            file, {"descr": "<i4", "fortran_order": False, "shape": (10**7, 2)}
        )
        file.truncate(file.tell() + 8 * 10**7)
    for name in ["in.csv.gz", "in.npy"]:
        message = refusal(f"{name} -o out.npy", megabytes=50)
        assert re.fullmatch(r"error: not enough memory: this run needs at least .*\n", message)
        assert sorted(os.listdir()) == ["in.csv.gz", "in.npy"]


def test_gzip_takes_little_more_memory_than_its_text() -> None:
    # The text is just over 128 MiB, so a buffer that doubled would take 256.
    Path("in.csv.gz").write_bytes(gzip.compress(b"1.5," + b"a" * (1 << 16) + b"\n") * 2100)
    done = run(f"cluster in.csv.gz {SETTINGS} --backend cpu -o out.npy", megabytes=165)
    assert done.returncode == 0, done.stderr
    assert np.load("out.npy").tolist() == [0] * 2100


def mutated(contents: bytes, rng: random.Random) -> bytes:
    words = [
        b"\xff\xff\xff\x7f",
        b"\0\0\0\0",
        b"\xff" * 8,
        b'"',
        b"\n",
        b"\r",
        b",",
        b";",
        b" ",
        b"#",
        b"-",
        b"0",
    ]
    words += [b"99999999999999999999", b"2000000000", b"1e999", b"nan", b"\xef\xbb\xbf", b"\xff\xfe"]
    data = bytearray(contents)
    for _ in range(rng.choice([1, 1, 2, 5])):
        at, other = rng.randrange(len(data) + 1), rng.randrange(len(data) + 1)
        new = rng.choice([rng.choice(words), rng.randbytes(1), data[other : other + rng.randrange(40)]])
        # Most changes keep the length, since a shift spoils every offset after it.
        data[at : at + rng.choice([len(new)] * 4 + [0, rng.randrange(20)])] = new
    return bytes(data)


@pytest.mark.parametrize("kind", WRITERS)
def test_mutated_files_are_clustered_or_refused(kind: str) -> None:
    path, rng = sample(kind), random.Random(kind)
    whole = path.read_bytes()
    outputs = ["out.csv", "out.parquet", "out.ply", *["out.laz"] * (path.suffix in (".las", ".laz"))]
    options = f"{SETTINGS} --skip-invalid -q" + " --columns x,y,z" * (kind == "rich.parquet")
    assert run(f"cluster {path} {options}", CAP).returncode == 0
    for _ in range(int(os.environ.get("CORESCAN_MUTATIONS", 25))):
        path.write_bytes(mutated(whole, rng))
        done = run(f"cluster {path} {options} -o {rng.choice(outputs)} --summary out.json", CAP)
        one_line = r"error: (?!a fault in corescan|not enough memory).*\n(  corescan .*\n)?"
        is_clean = done.returncode == 0 or (done.returncode == 1 and re.fullmatch(one_line, done.stderr))
        assert is_clean, (done.args[4:], done.stderr, path.read_bytes())
        assert not list(Path().glob(".corescan*"))
