"""PLL and baud settings, against the makers' formulas and the open tools' own calculators."""

import pytest

from xnorforge.boards import built_in_boards
from xnorforge.boards.chips import CHIPS
from xnorforge.boards.clocks import BitTimer, Pll, solve_baud, solve_pll
from xnorforge.model import InputError


@pytest.mark.parametrize(
    ("chip", "source", "wanted", "pll"),
    [
        ("iCE40UP5K", 12, 48, Pll(1, 64, 16, 48)),  # icepll: DIVR 0, DIVF 63, DIVQ 4
        ("iCE40UP5K", 12, 50, Pll(1, 66, 16, 49.5)),  # never the nearer 50.25
        ("LFE5U-85F", 25, 100, Pll(1, 24, 6, 100)),
        ("GW1NR-9C", 27, 54, Pll(1, 2, 16, 54)),
        ("xc7a35ti", 100, 100, Pll(1, 9, 9, 100)),
    ],
)
def test_known_settings(chip, source, wanted, pll):
    assert solve_pll(CHIPS[chip], source, wanted) == pll


@pytest.mark.parametrize("board", ["icebreaker", "ulx3s-25f", "tang-nano-20k", "arty-a7-35t"])
def test_settings_give_their_clock_within_the_limits(board):
    board = built_in_boards()[board]
    for wanted in (24, 33.3, 47.9, 61, 125, 200):
        pll = solve_pll(board.fpga, board.oscillator_mhz, wanted)
        compared = board.oscillator_mhz / pll.divide
        vco = compared * pll.multiply * (pll.post if board.family == "gowin" else 1)
        assert compared >= (3 if board.family == "gowin" else 10)
        assert board.fpga.vco_mhz[0] <= vco <= board.fpga.vco_mhz[1]
        assert pll.mhz == pytest.approx(vco / pll.post)
        assert 0.96 * wanted < pll.mhz <= wanted


def test_clocks_out_of_reach_are_refused():
    with pytest.raises(InputError, match="slowest clock is 16"):
        solve_pll(CHIPS["iCE40UP5K"], 12, 5)
    with pytest.raises(InputError, match="cannot run from 8 MHz"):
        solve_pll(CHIPS["iCE40UP5K"], 8, 48)


def test_a_whole_power_of_two_is_a_plain_counter():
    assert solve_baud(48e6, 3_000_000) == BitTimer(bits=4, step=1)


@pytest.mark.parametrize("baud", [300, 115_200, 1_000_000, 3_000_000])
@pytest.mark.parametrize("mhz", [24, 25.5, 45.75, 100])
def test_baud_rates_are_within_tolerance(mhz, baud):
    timer = solve_baud(mhz * 1e6, baud)
    assert mhz * 1e6 * timer.step / 2**timer.bits == pytest.approx(baud, rel=0.004)


def test_too_few_clocks_a_bit_are_refused():
    with pytest.raises(InputError, match="1 to 2,000,000 baud"):
        solve_baud(16e6, 3_000_000)
