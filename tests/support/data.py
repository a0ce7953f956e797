"""Outside data sets and models, which tests find through XNORFORGE_DATA."""

import os
from pathlib import Path

import pytest


def shared_data(name=""):
    """The path of `name` in the outside data folder. Skips the test if it is not there."""
    folder = os.environ.get("XNORFORGE_DATA")
    if not folder:
        pytest.skip("XNORFORGE_DATA does not name a folder of outside data")
    path = Path(folder).absolute() / name
    if not path.exists():
        pytest.skip(f"XNORFORGE_DATA holds no {name}")
    return path
