"""Steps `core_harness.v.jinja` through the runs of a job. No Python runs between their ends."""

import json
from pathlib import Path
from typing import Any

import cocotb
from cocotb.clock import Clock
from cocotb.triggers import Timer

PERIOD = 2


@cocotb.test()
async def play_runs(dut: Any) -> None:
    job = json.loads(Path("job.json").read_text())
    dut.run.value = 0
    Clock(dut.clk, PERIOD, impl="gpi").start(start_high=False)
    await Timer(PERIOD)
    for number, settings in enumerate(job["runs"], 1):
        for name, value in settings.items():
            getattr(dut, name).value = value
        dut.run.value = number
        await dut.finished.value_change
        await Timer(PERIOD // 2)
        if dut.stuck.value:
            break
