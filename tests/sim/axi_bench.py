"""Runs inside a simulator: cocotbext-axi drives two cores that share one design."""

import itertools
import json
import random
from pathlib import Path

import cocotb
from cocotb.clock import Clock
from cocotb.triggers import ClockCycles, gather, with_timeout
from cocotbext.axi import AxiStreamBus, AxiStreamSink, AxiStreamSource


def pauses(rng, share):
    return (rng.random() < share for _ in itertools.count())


@cocotb.test()
async def exchange_frames(dut):
    job, rng = json.loads(Path("job.json").read_text()), random.Random(0)
    dut.aresetn.value = 0
    Clock(dut.aclk, 2).start()
    await ClockCycles(dut.aclk, 2)

    async def exchange(name, frames):
        source, sink = (
            end(AxiStreamBus.from_prefix(dut, f"{name}_{port}"), dut.aclk)
            for end, port in ((AxiStreamSource, "s_axis"), (AxiStreamSink, "m_axis"))
        )
        source.set_pause_generator(pauses(rng, 0.3))
        sink.set_pause_generator(pauses(rng, 0.8))
        for frame in frames:
            source.send_nowait(bytes.fromhex(frame))
        answers = [(await sink.recv()).tdata.hex() for _ in frames]
        await ClockCycles(dut.aclk, job["quiet"])
        assert sink.empty()
        Path(f"{name}.json").write_text(json.dumps(answers))

    dut.aresetn.value = 1
    await with_timeout(gather(*itertools.starmap(exchange, job["frames"].items())), 50_000)
