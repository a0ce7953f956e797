"""Read-only memories for weights, thresholds and tables, and RAM that is loaded to act as one."""

from dataclasses import replace

import numpy as np
from amaranth import Cat, ClockSignal, Const, Instance, Module, Signal, Value
from amaranth.lib import stream
from numpy.typing import NDArray

from .families import Fabric
from .parts import (
    KEPT,
    Cycle,
    ceil_div,
    constant,
    delay,
    gather,
    index_bits,
    select,
    wire,
    words_of,
)
from .storage import SPRAM, Storage, choose_rom


def field_bits(values: NDArray[np.integer], bits: int) -> NDArray[np.uint8]:
    """`[word, field]` integers as `[word, bit]`, each field in two's complement."""
    spread = values.astype(np.int64)[..., None] >> np.arange(bits) & 1
    return spread.astype(np.uint8).reshape(len(values), -1)


class Rom:
    """The rows of `bits`. Columns that never change are constants, and take no room."""

    def __init__(self, bits: NDArray[np.uint8], fabric: Fabric, spare_inputs: int = 0) -> None:
        self._bits, self._fabric = bits, fabric
        self._varies = (bits != bits[0]).any(0)
        width = int(self._varies.sum())
        self.storage = choose_rom(width, len(bits) if width else 1, fabric, spare_inputs)

    def read(self, m: Module, name: str, address: Value) -> Value:
        """The row at `address`, `storage.latency` clocks later."""
        storage, fixed = self.storage, constant(self._bits[0] & ~self._varies)
        if not storage.width:
            return fixed
        # Banks are whole powers of two, so that no address reads X.
        bank_bits = index_bits(min(storage.bank_depth or storage.depth, storage.depth))
        banks = ceil_div(storage.depth, 1 << bank_bits)
        rows = np.resize(self._bits[:, self._varies], (banks, 1 << bank_bits, storage.width))
        words = words_of(np.hstack(list(rows)))
        memory = replace(storage, width=banks * storage.width, depth=len(words)).memory(words)
        # Synthesis would move the registers of a ROM in LUTs to its address, if it could see them.
        in_luts = storage.kind == "logic" and storage.latency > 0
        home = Module() if in_luts else m
        home.submodules[name] = memory
        port = memory.read_port(domain="comb" if storage.kind == "logic" else "sync")
        home.d.comb += port.addr.eq(address[:bank_bits])
        if in_luts:
            m.submodules[f"{KEPT}{name}"] = home
        data = delay(m, port.data, in_luts, name)
        choices = [data.word_select(bank, storage.width) for bank in range(banks)]
        bank = delay(m, address[bank_bits:], banks > 1, f"{name}_bank")
        row = select(m, choices, bank, self._fabric, name)
        if self._varies.all():
            return row
        places = np.where(self._varies, np.cumsum(self._varies) - 1, -1)
        return wire(m, gather(row, places) | fixed, f"{name}_row")


def load_words(bits: NDArray[np.uint8]) -> bytes:
    """What `read_loaded` must be sent for it to hold `bits`: each SPRAM's words in turn."""
    spare = -bits.shape[1] % SPRAM.width
    columns = np.pad(bits, ((0, 0), (0, spare))).reshape(len(bits), -1, SPRAM.width)
    return np.packbits(columns.transpose(1, 0, 2), bitorder="little").tobytes()


def read_loaded(m: Module, storage: Storage, step: Value, load: stream.Interface) -> Value:
    """The words of iCE40 SPRAM in a cycle, each a clock after its `step`.

    A bitstream cannot fill SPRAM, so after reset it takes its contents from `load`, whose `ready`
    stays high until the last word.
    """
    count = ceil_div(storage.width, SPRAM.width)
    filling = Signal(count + 1, init=1)  # one-hot; the last means full
    write = load.valid & load.ready
    address = Cycle(m, storage.depth, step | write, "weight_address")
    m.d.comb += load.ready.eq(~filling[-1])
    with m.If(write & address.last):
        m.d.sync += filling.eq(filling << 1)
    outputs = [Signal(SPRAM.width, name=f"weights_{index}") for index in range(count)]
    for index, output in enumerate(outputs):
        m.submodules[f"spram_{index}"] = Instance(
            "SB_SPRAM256KA",
            i_ADDRESS=Cat(address.value, Const(0, index_bits(SPRAM.depth) - len(address.value))),
            i_DATAIN=load.payload,
            i_MASKWREN=Const(0b1111, 4),
            i_WREN=load.valid & filling[index],
            i_CHIPSELECT=Const(1),
            i_CLOCK=ClockSignal(),
            i_STANDBY=Const(0),
            i_SLEEP=Const(0),
            i_POWEROFF=Const(1),
            o_DATAOUT=output,
        )
    return Cat(outputs)[: storage.width]
