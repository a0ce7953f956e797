"""Read-only memories for weights, thresholds and tables, and RAM that is loaded to act as one."""

import numpy as np
from amaranth import Cat, ClockSignal, Const, Instance, Module, Signal, Value
from amaranth.lib import stream
from numpy.typing import NDArray

from .families import Fabric
from .parts import KEPT, Cycle, batches, ceil_div, delay, index_bits, select, words_of
from .storage import SPRAM, Storage


def field_bits(values: NDArray[np.integer], bits: int) -> NDArray[np.uint8]:
    """`[word, field]` integers as `[word, bit]`, each field in two's complement."""
    spread = values.astype(np.int64)[..., None] >> np.arange(bits) & 1
    return spread.astype(np.uint8).reshape(len(values), -1)


def read_rom(
    m: Module, name: str, storage: Storage, bits: NDArray[np.uint8], address: Value, fabric: Fabric
) -> Value:
    """The row of `bits` at `address`, `storage.latency` clocks later."""
    words = words_of(bits)
    if len(words) == 1:
        return Const(words[0], storage.width)
    bank_bits = index_bits(min(storage.bank_depth or len(words), len(words)))
    # Synthesis would move the registers of a ROM in LUTs to its address, if it could see them.
    in_luts = storage.kind == "logic" and storage.latency > 0
    home = Module() if in_luts else m
    outputs: list[Value] = []
    for bank in batches(words, 1 << bank_bits):
        # A whole power of two, so that no address reads X.
        depth = 1 << max(index_bits(len(bank)), 1)
        memory = storage.memory([*bank, *[0] * (depth - len(bank))], depth)
        home.submodules[f"{name}_{len(outputs)}"] = memory
        port = memory.read_port(domain="comb" if storage.kind == "logic" else "sync")
        home.d.comb += port.addr.eq(address[:bank_bits])
        outputs.append(delay(m, port.data, in_luts, name))
    if in_luts:
        m.submodules[f"{KEPT}{name}"] = home
    bank_index = delay(m, address[bank_bits:], len(outputs) > 1, f"{name}_bank")
    return select(m, outputs, bank_index, fabric, name)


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
    filling = Signal(count, init=1)  # one-hot, then zero
    write = load.valid & load.ready
    address = Cycle(m, storage.depth, step | write, "weight_address")
    m.d.comb += load.ready.eq(filling.any())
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
