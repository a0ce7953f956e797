"""The user's cache folder, which holds fetched data sets and tools."""

import os
from pathlib import Path

import platformdirs


def cache_dir() -> Path:
    """`XNORFORGE_CACHE`, or else the system's usual place."""
    chosen = os.environ.get("XNORFORGE_CACHE")
    return Path(chosen or platformdirs.user_cache_dir("xnorforge", appauthor=False)).absolute()
