"""How soon input past each stated limit is refused, by a command that may use 1 GiB."""

import argparse
import sys
import tempfile
import time
from pathlib import Path

from tests.support import oversize

from ._shared import print_header, print_row


def main(arguments: list[str]) -> None:
    argparse.ArgumentParser(description=__doc__).parse_args(arguments)
    print_header("Too large", "Seconds", "Error")
    with tempfile.TemporaryDirectory() as name:
        oversize.make_files(Path(name))
        for case, (command, words) in oversize.CASES.items():
            start = time.perf_counter()
            done = oversize.run_capped(command, name)
            seconds, error = time.perf_counter() - start, done.stderr.splitlines()[-1]
            print_row([case, f"{seconds:.2f}", error[:160]])
            if done.returncode != 2 or words not in error:
                sys.exit(f"that is not the refusal of {case}")
