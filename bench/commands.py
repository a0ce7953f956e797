"""How long each command takes, as a user runs it, on small and large inputs.

The inputs are made here, with random values. The outside tools must be installed already;
simulators are compiled afresh for each run of this benchmark, since the networks are new.
"""

import argparse
import os
import shlex
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np

from ._networks import make_network
from ._shared import print_header, print_row

# What is timed, in order. Quick commands are given the shortest of several runs.
QUICK = [
    ("--help", ""),
    ("tools", ""),
    ("info tfc.bnn", "59 thousand weights"),
    ("info lfc.bnn", "2.9 million weights"),
    ("predict tfc.bnn one.npy", "1 image"),
    ("predict lfc.bnn many.npz -o answers.csv", "100,000 images"),
    ("export lfc.bnn -o lfc.onnx", "2.9 million weights"),
]
SLOW = [
    ("import lfc.onnx -o back.bnn", "2.9 million weights"),
    ("train small.csv --label label -o small.bnn", "200 rows of 16 columns"),
    ("train large.csv --label label --epochs 1 -o large.bnn", "200,000 rows of 16 columns"),
    ("predict large.bnn large.csv -o answers.csv", "200,000 rows of 16 columns"),
    ("generate tfc.bnn -o tfc --family ice40 --clocks 128", "59 thousand weights"),
    ("generate lfc.bnn -o lfc --family xc7 --clocks 1024", "2.9 million weights"),
    ("verify tfc many.npz --limit 10000", "10,000 images, compiling the simulator"),
    ("verify tfc many.npz --limit 10000", "the same again"),
    ("build tfc", "59 thousand weights"),
    ("compile small.bnn --board icebreaker --data small.csv -o board", "the fastest that fits"),
    ("run board small.csv --virtual", "100 rows"),
    ("report board", ""),
    ("demo", ""),
]


def make_inputs(folder: Path) -> None:
    rng = np.random.default_rng()  # new weights each time, so that no simulator is in the cache
    for name in ("TFC", "LFC"):
        network = make_network(name)
        first, *others = network.layers
        first = replace(first, weights=rng.permuted(first.weights, axis=3))
        replace(network, layers=(first, *others)).save(folder / f"{name.lower()}.bnn")
    images = rng.integers(0, 256, (100_000, 28, 28), np.uint8)
    np.save(folder / "one.npy", images[:1])
    np.savez(folder / "many.npz", x=images, y=rng.integers(0, 10, len(images)))
    header = ",".join([*(f"x{index}" for index in range(16)), "label"])
    for name, rows in (("small", 200), ("large", 200_000)):
        values = rng.normal(size=(rows, 16))
        table = np.column_stack([values, values[:, :4].argmax(1)])
        np.savetxt(folder / f"{name}.csv", table, "%.5g", ",", header=header, comments="")


def measure(line: str, folder: Path) -> tuple[float, float]:
    """Seconds on the clock and of CPU, those of the programs that it starts included."""
    command = [Path(sys.executable).with_name("xnorforge"), *shlex.split(line)]
    before, start = os.times(), time.perf_counter()
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    seconds, after = time.perf_counter() - start, os.times()
    if done.returncode:
        sys.exit(f"xnorforge {line} failed:\n{done.stderr}")
    return seconds, sum(after[2:4]) - sum(before[2:4])


def main(arguments: list[str]) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="only commands of a few seconds")
    cases = QUICK if parser.parse_args(arguments).quick else QUICK + SLOW
    with tempfile.TemporaryDirectory() as name:
        make_inputs(Path(name))
        print_header("`xnorforge ...`", "Input", "Seconds", "CPU seconds")
        for case in cases:
            times = min(measure(case[0], Path(name)) for _ in range(3 if case in QUICK else 1))
            print_row([f"`{case[0]}`", case[1], *(f"{t:.{2 if t < 2 else 1}f}" for t in times)])
