"""Importing FINN's published MNIST models: time, and answers in the golden model and Verilator.

Each import is a fresh `xnorforge import` process that checks all of MNIST's test part.
"""

import argparse
import json
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from xnorforge.hdl import generate
from xnorforge.model import Network
from xnorforge.sim import verify

from ._shared import outside_data, print_header, print_row

# The top of the input range, clocks a frame, and samples to simulate.
MODELS = {
    "TFC_1W1A": (1, 100, 10_000),
    "tfc_w1a1_build_dataflow": (255, 100, 10_000),
    "LFCW1A1": (1, 2000, 1000),
}


def cpu_of_children() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def measure(name: str, folder: Path, simulate: bool) -> list[object]:
    (high, clocks, limit), mnist, net = MODELS[name], outside_data("mnist"), folder / "net.bnn"
    arguments = [outside_data(f"models/{name}.onnx"), "-o", net, "--input-range", 0, high]
    command = [sys.executable, "-m", "xnorforge.cli.main", "import", *arguments, "--check", mnist]
    start, cpu = time.perf_counter(), cpu_of_children()
    done = subprocess.run([*map(str, command), "--json"], capture_output=True, check=True)
    seconds = f"{time.perf_counter() - start:.1f} ({cpu_of_children() - cpu:.1f})"
    result, simulated = json.loads(done.stdout), "not run"
    if simulate:
        design = generate(Network.load(net), folder / "core", clocks=clocks)
        checked = verify(design, mnist, sim="verilator", limit=limit, waveform=False)
        simulated = f"{checked.mismatches} of {checked.samples:,}"
    golden = f"{result['mismatches']} of {result['samples']:,}"
    return [name, seconds, f"{result['accuracy']:.2%}", golden, simulated]


def main(arguments: list[str]) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", action="append", choices=MODELS)
    parser.add_argument("--no-verilator", action="store_true")
    options = parser.parse_args(arguments)
    print_header(
        "Model", "Seconds (CPU)", "Accuracy", "Golden unlike source", "Verilator unlike golden"
    )
    for name in options.model or MODELS:
        with tempfile.TemporaryDirectory() as folder:
            print_row(measure(name, Path(folder), not options.no_verilator))
