"""Lets `board_harness.v.jinja` run for as long as the host asks, one step at a time."""

import json
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import cocotb
from cocotb.clock import Clock
from cocotb.triggers import Timer

PERIOD = 2


@cocotb.test()
async def serve_host(dut: Any) -> None:
    host: Connection[Any, Any] = Connection(json.loads(Path("job.json").read_text())["host"])
    step = dut.step.value = 0
    Clock(dut.clk, PERIOD, impl="gpi").start(start_high=False)
    await Timer(PERIOD)
    while settings := host.recv():
        for name, value in settings.items():
            getattr(dut, name).value = value
        step = dut.step.value = step + 1
        await dut.finished.value_change
        await Timer(PERIOD // 2)
        host.send({name: int(getattr(dut, name).value) for name in ("clock", "sent", "fault")})
