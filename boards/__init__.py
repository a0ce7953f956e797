"""Boards: their definitions, clocks and serial link, the flow to a bitstream, and the driver."""

from .board_design import BoardDesign, generate_for_board
from .building import build
from .definitions import Board, built_in_boards, find_board
from .driver import Driver
from .fitting import BoardPlan, BoardRequest, DoesNotFitBoard, plan_for_board
from .ports import connect
from .programmer import write_flash
from .results import BuildResult, last_build

__all__ = [
    "Board",
    "BoardDesign",
    "BoardPlan",
    "BoardRequest",
    "BuildResult",
    "DoesNotFitBoard",
    "Driver",
    "build",
    "built_in_boards",
    "connect",
    "find_board",
    "generate_for_board",
    "last_build",
    "plan_for_board",
    "write_flash",
]
