"""A core's files and a component's Verilog, in memory."""

import tempfile
from typing import Any

from amaranth.back import verilog

from ..hdl.generation import write_design
from ..hdl.manifest import Manifest
from ..hdl.pipeline import Plan
from ..model.network import Network


def render(network: Network, core: Plan, top: str) -> tuple[Manifest, dict[str, bytes]]:
    with tempfile.TemporaryDirectory() as folder:
        design = write_design(network, core, folder, top)
        manifest = design.manifest
        names = [*manifest.verilog_sha256, *([manifest.load.file] if manifest.load else [])]
        return manifest, {name: (design.folder / name).read_bytes() for name in names}


def from_rtlil(text: Any) -> str:
    return str(verilog._convert_rtlil_text(text))
