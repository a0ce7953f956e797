"""Inputs that are past each stated limit, for a command that has little memory."""

import resource
import struct
import subprocess
import sys
import zlib

import numpy as np
import onnx
from numpy.lib import format as npy

from xnorforge.model import Conv, InputCoding, Network, Scores

MEMORY_CAP = 1 << 30

# By what is too large: the command's arguments, and words of its error.
CASES = {
    ".bnn file": ("info large.bnn", "past the limit"),
    "ONNX file": ("import large.onnx -o out.bnn", "limit"),
    "ONNX nodes": ("import deep.onnx -o out.bnn", "limit"),
    "array": ("predict net.bnn large.npy", "limit"),
    "table": ("predict net.bnn large.csv", "limit"),
    "columns": ("predict net.bnn wide.csv", "limit"),
    "idx header": ("predict net.bnn idx", "limit"),
    "image": ("predict net.bnn large.png", "limit"),
    "weights": ("train small.npz --layers 60000,60000 -o out.bnn", "past the limit"),
    "layers": (f"train small.npz --layers {'8,' * 300}8 -o out.bnn", "at most"),
    "products a clock": ("generate conv.bnn --clocks 1 -o out", "limit"),
    "port": ("generate net.bnn --input-width 80000000 -o out", "width"),
}


def _png_start(side):
    header = b"IHDR" + struct.pack(">2I5B", side, side, 8, 0, 0, 0, 0)
    chunks = [header, b"IDAT" + zlib.compress(bytes(side))]
    framed = (struct.pack(">I", len(c) - 4) + c + struct.pack(">I", zlib.crc32(c)) for c in chunks)
    return b"\x89PNG\r\n\x1a\n" + b"".join(framed)


def make_files(folder):
    """The large files are sparse, so they take no room."""

    def sparse(name, start=b""):
        with (folder / name).open("wb") as file:
            file.write(start)
            file.truncate(5 << 30)

    sparse("large.bnn")
    sparse("large.onnx")
    sparse("large.csv", b"a,b,c,d\n" + b"1,2,3,4\n" * 20_000)
    with (folder / "large.npy").open("wb") as file:
        header = {"descr": "|u1", "fortran_order": False, "shape": (5 << 28, 4)}
        npy.write_array_header_1_0(file, header)
        file.truncate(file.tell() + (5 << 30))
    (folder / "wide.csv").write_text(
        "".join(",".join(f"{kind}{n}" for n in range(70_000)) + "\n" for kind in ("x", "", ""))
    )
    (folder / "idx").mkdir()
    (folder / "idx" / "t10k-images-idx3-ubyte").write_bytes(struct.pack(">4I", 2051, 2**31, 28, 28))
    (folder / "large.png").write_bytes(_png_start(9000))
    np.savez(folder / "small.npz", x=np.arange(400.0).reshape(100, 4), y=np.arange(100) % 2)

    nodes = [onnx.helper.make_node("Neg", [f"v{n}"], [f"v{n + 1}"]) for n in range(20_000)]
    ends = [[onnx.helper.make_tensor_value_info(f"v{n}", 1, [1, 4])] for n in (0, len(nodes))]
    onnx.save(
        onnx.helper.make_model(onnx.helper.make_graph(nodes, "deep", *ends)), folder / "deep.onnx"
    )

    dense = Conv.dense(np.ones((2, 4)))
    Network(InputCoding.uniform((1, 1, 4), 1), (dense,), Scores()).save(folder / "net.bnn")
    sliding = Conv(np.ones((64, 3, 3, 8)), np.zeros((64, 1)))
    Network(InputCoding.uniform((200, 200, 8), 1), (sliding,)).save(folder / "conv.bnn")


def run_capped(arguments, folder):
    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_CAP, MEMORY_CAP))

    command = [sys.executable, "-P", "-m", "xnorforge.cli.main", *arguments.split()]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, preexec_fn=cap)
