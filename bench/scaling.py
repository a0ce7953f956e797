"""Time and memory of `xnorforge generate`, for a network and for one of ten times the weights."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from ._networks import dense_network
from ._shared import print_header, print_row

# The hidden layers' widths, and the clocks a frame.
CASES = {"SFC, folded": ((256, 1100), 256), "TFC, unrolled": ((64, 380), 1)}


def main(arguments: list[str]) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--family", default="xc7")
    family = parser.parse_args(arguments).family
    print_header("Network", "Weights", "Seconds", "Peak memory, MB")
    for name, (widths, clocks) in CASES.items():
        for width in widths:
            network = dense_network(width)
            with tempfile.TemporaryDirectory() as folder:
                network.save(Path(folder) / "net.bnn")
                command = [Path(sys.executable).with_name("xnorforge"), "generate", "net.bnn"]
                command += ["-o", "out", "--family", family, "--clocks", str(clocks)]
                start = time.perf_counter()
                process = subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL)
                _, status, usage = os.wait4(process.pid, 0)
            if status:
                sys.exit(f"generate failed for {name}")
            seconds, megabytes = time.perf_counter() - start, usage.ru_maxrss / 1000
            print_row([name, f"{network.weight_count:,}", f"{seconds:.1f}", f"{megabytes:,.0f}"])
