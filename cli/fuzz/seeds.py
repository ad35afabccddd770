"""Writes the fuzzer's first inputs to the current folder. The last byte of each holds the options."""

from pathlib import Path

import numpy as np

import test_damage
import test_las

TEXTS = [
    b'"x" "y"\n"1" 0.5 1e3\n"2" NA 2\n',
    b"2\n1 2 3 4\n5 6 7 8\n",
    b"x\n1.5\n\n2\r\n",
    b'a;b;c\n980;"1.234,5";007\n1.000;-2;+4930123456\nTotal;3;\n',
    "x\ty\n1\t2\n".encode("utf-16"),
]


def samples() -> list[bytes]:
    files = [test_damage.sample(kind).read_bytes() for kind in test_damage.WRITERS if "parquet" not in kind]
    for system in [test_las.SECOND_VERSION, test_las.FEET, {3072: 26910, 4096: 6360}]:
        test_las.write_located(system)
        files.append(Path("in.las").read_bytes())
    np.save("in.npy", np.zeros(2, [("p", [("x", "f4")], (2,)), ("a", "U2"), ("b", "S2"), ("t", "M8[s]")]))
    files.append(Path("in.npy").read_bytes())
    files.append(b"PAR1\x15\x02\x39\x1c\x19\x1c\x3c\xf9\x15\x02\0\0\0\0")
    return [b"# .PCD\n" * file.startswith(b"VERSION") + file for file in files] + TEXTS


for number, contents in enumerate(samples()):
    Path(f"seed-{number}").write_bytes(contents + b"\0")
for scratch in Path().glob("in.*"):
    scratch.unlink()
