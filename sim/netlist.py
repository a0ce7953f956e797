"""The synthesised netlist of a core, ready to simulate."""

from pathlib import Path

from ..hdl.design import Design
from ..hdl.synthesis import synthesize_design


def simulation_netlist(design: Design) -> tuple[list[Path], str]:
    """The netlist's files, and the family whose cell models it needs."""
    synthesis = synthesize_design(design)
    return [synthesis.netlist], synthesis.family
