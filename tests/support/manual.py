"""The manual's examples, for tests to run."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[2]
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```", re.M | re.S)


def examples(page, kind="python"):
    """The blocks of one kind in `docs/<page>.md`."""
    text = (ROOT / "docs" / f"{page}.md").read_text("utf-8")
    return [block for found, block in BLOCK.findall(text) if found == kind]
