"""What the benchmarks share: outside data, and tables in Markdown."""

import os
import sys
from collections.abc import Iterable
from pathlib import Path


def outside_data(name: str) -> Path:
    """The path of `name` under XNORFORGE_DATA. Exits if it is not there."""
    path = Path(os.environ.get("XNORFORGE_DATA", "")).absolute() / name
    if "XNORFORGE_DATA" not in os.environ or not path.exists():
        sys.exit(f"this benchmark needs {name}: set XNORFORGE_DATA to the folder that holds it")
    return path


def print_row(cells: Iterable[object]) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_header(*names: str) -> None:
    print_row(names)
    print("|---" * len(names) + "|")
