"""The end of a neuron: its count becomes a bit by a threshold, or a score."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from amaranth import Cat, Const, Module, Signal, Value
from numpy.typing import NDArray

from .families import Area, Fabric
from .neurons import Neurons
from .parts import Cycle, ceil_div, delay, index_bits
from .raster import Axis, Raster
from .roms import field_bits, read_rom
from .storage import Storage, choose_rom


def in_groups(values: NDArray[np.integer], lanes: int, axis: int) -> NDArray[np.integer]:
    """Split the axis of neurons into group and lane. Spare lanes repeat the last neuron."""
    count = values.shape[axis]
    order = np.minimum(np.arange(ceil_div(count, lanes) * lanes), count - 1)
    return np.asarray(values.take(order.reshape(-1, lanes), axis))


def _border_case(m: Module, axis: Axis, cases: int, step: Value, name: str) -> tuple[Value, Value]:
    """Which of `axis.border_groups` stands for this group, and whether the group is the last."""
    group = Cycle(m, axis.groups, step, name)
    if cases == 1:
        return Const(0, 0), group.last
    case = Signal(range(cases), name=f"{name}_case")
    stays = group.within(axis.interior.start, axis.interior.stop - 1)
    with m.If(step & group.last):
        m.d.sync += case.eq(0)
    with m.Elif(step & ~stays):
        m.d.sync += case.eq(case + 1)
    return case, group.last


@dataclass(frozen=True)
class Decision:
    """Takes totals of up to `greatest`, for `lanes` neurons of each window at a time."""

    neurons: Neurons
    raster: Raster
    lanes: int
    greatest: int
    fabric: Fabric
    uniform: bool = False  # every neuron has the same offset, so there is no ROM

    @property
    def _groups(self) -> int:
        return ceil_div(self.neurons.count, self.lanes)

    @property
    def _table(self) -> NDArray[np.int32] | None:
        return None if self.neurons.scores is None else self.neurons.scores.table

    @property
    def _field_bits(self) -> int:
        return self.neurons.score_bits or (self.greatest + 1).bit_length()

    @cached_property
    def _rom(self) -> Storage:
        """Thresholds or offsets for all lanes; with a score table, one lane's part of it."""
        rows, columns = self.neurons.border_counts(self.raster)
        if self._table is not None:
            depth = self._groups << self.greatest.bit_length()
            return choose_rom(self._field_bits, max(depth, 2), self.fabric)
        depth = 1 if self.uniform else self._groups
        if rows * columns > 1:
            depth = rows << index_bits(columns) + index_bits(self._groups)
        return choose_rom(self.raster.windows * self.lanes * self._field_bits, depth, self.fabric)

    @property
    def latency(self) -> int:
        return 1 if self._table is None else self._rom.latency

    @property
    def lead(self) -> int:
        """How many clocks before the totals their offsets must be asked for."""
        return self._rom.latency if self._table is None else 0

    @cached_property
    def area(self) -> Area:
        family, bits, units = self.fabric.family, self._field_bits, self.raster.windows * self.lanes
        area = family.counter_area(self._groups) * (self._rom.depth > 1)
        if self._table is not None:
            return area + self._rom.area * units
        if self.neurons.border_counts(self.raster) != (1, 1):
            for axis in (self.raster.rows, self.raster.columns):
                area += family.counter_area(axis.groups) + family.area(6, 3)
        if self.neurons.scores is not None:
            each = family.area(bits, bits)
        elif self._rom.depth == 1:
            each = family.area(bits + 1 if family.ffs_take_cells else bits / 3, 1)
        else:
            each = family.area(bits + 2 if family.lut_inputs == 4 else bits * 0.8, 1)
        return area + self._rom.area + each * units

    def _address(self, m: Module, step: Value) -> Value:
        group = Cycle(m, self._groups, step, "offset_group")
        rows, columns = self.neurons.border_counts(self.raster)
        if rows * columns == 1:
            return group.value
        step &= group.last
        column, row_ends = _border_case(m, self.raster.columns, columns, step, "offset_column")
        row, _ = _border_case(m, self.raster.rows, rows, step & row_ends, "offset_row")
        return Cat(group.value, column, row)

    def _look_up(
        self, m: Module, totals: Sequence[Value], offsets: NDArray[np.integer], address: Value
    ) -> Value:
        table, scores, bits = self._table, self.neurons.scores, self.greatest.bit_length()
        assert table is not None and scores is not None
        excess = offsets.reshape(-1, 1) + self.neurons.levels.step * np.arange(1 << bits)
        # Totals that cannot occur may fall outside the table.
        places = np.clip(excess - scores.table_start, 0, table.shape[1] - 1)
        by_lane = in_groups(np.take_along_axis(table, places, 1), self.lanes, 0)
        outputs = []
        for lane, total in enumerate(totals):
            contents = field_bits(
                np.resize(by_lane[:, lane], (self._rom.depth, 1)), self._field_bits
            )
            index = Cat(Cat(total, Const(0, bits))[:bits], address)
            outputs.append(read_rom(m, f"scores_{lane}", self._rom, contents, index, self.fabric))
        return Cat(outputs)

    def build(
        self, m: Module, totals: Sequence[Value], at_zero: NDArray[np.int64], step: Value
    ) -> Value:
        """`totals` go window by window, and are `at_zero[window, neuron]` on all-zero input.

        `step` is high `lead` clocks before each set of totals.
        """
        neurons, scale, bits = self.neurons, self.neurons.levels.step, self._field_bits
        offsets = neurons.zero_excess(self.raster) - scale * at_zero
        address = self._address(m, step)
        if self._table is not None:
            return self._look_up(m, totals, offsets, address)
        if neurons.scores is None:
            offsets = np.clip(-(offsets // scale), 0, self.greatest + 1)
        words = in_groups(offsets, self.lanes, 3).transpose(0, 1, 3, 2, 4)
        if words.shape[:2] != (1, 1):
            spare = [(0, (1 << index_bits(size)) - size) for size in words.shape[1:3]]
            words = np.pad(words, [(0, 0), *spare, (0, 0), (0, 0)], mode="edge")
        contents = field_bits(words.reshape(-1, len(totals))[: self._rom.depth], bits)
        word = read_rom(m, "thresholds", self._rom, contents, address, self.fabric)
        fields = [word.word_select(unit, bits) for unit in range(len(totals))]
        if neurons.scores is None:
            results = [total >= field for total, field in zip(totals, fields, strict=True)]
        else:
            shifted = [total.shift_left(scale - 1) for total in totals]
            results = [(a + b)[:bits] for a, b in zip(shifted, fields, strict=True)]
        return delay(m, Cat(results), 1, "results")
