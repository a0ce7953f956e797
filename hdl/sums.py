"""The one generator of sums: heaps of weighted bits in, a plain-data graph of counters out.

Bits are numbered, the inputs first. A literal is `2 * bit`, plus one if it is inverted. A heap
lists the literals of each column, lowest first, and stands for their weighted sum modulo
`2 ** len(heap)`.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import pairwise

from .families import Area, Fabric, Family

Heap = list[list[int]]


@dataclass(frozen=True)
class Counter:
    """Adds `constant` and `heights[i]` bits of weight `2 ** i`.

    It gives `outputs` bits of the sum, a LUT each, from the column `lowest` up.
    """

    heights: tuple[int, ...]
    outputs: int
    constant: int = 0
    lowest: int = 0

    @classmethod
    def of(cls, heights: tuple[int, ...], most_outputs: int) -> "Counter":
        return cls(heights, min(greatest_sum(heights).bit_length(), most_outputs))

    @property
    def fits_dual_lut(self) -> bool:
        return self.outputs == 2 and sum(self.heights) <= 5

    def count(self, bits: Iterable[int]) -> list[int]:
        """The outputs for these input bits."""
        columns = [column for column, height in enumerate(self.heights) for _ in range(height)]
        total = self.constant + sum(
            bit << column for bit, column in zip(bits, columns, strict=True)
        )
        return [total >> self.lowest + output & 1 for output in range(self.outputs)]


def heap_bits(heap: Heap) -> int:
    return sum(map(len, heap))


def greatest_sum(heights: Iterable[int]) -> int:
    return sum(height << column for column, height in enumerate(heights))


FULL_ADDER = Counter((3,), 2)


@dataclass(frozen=True)
class Node:
    counter: Counter
    inputs: tuple[int, ...]  # literals, lowest column first
    outputs: range  # bits


@dataclass(frozen=True)
class Segment:
    """Levels of counters, then registers on every bit that is still needed."""

    levels: list[list[Node]]
    registered: list[int]


@dataclass(frozen=True)
class SumGraph:
    """Counters that leave at most two bits in each column of `heaps`, `latency` clocks later."""

    segments: list[Segment]
    heaps: list[Heap]
    family: Family
    dual: bool  # counters that fit take one LUT site with two outputs

    @property
    def latency(self) -> int:
        return len(self.segments)

    @cached_property
    def area(self) -> Area:
        luts = packed = loose = 0
        for segment in self.segments:
            made: set[int] = set()
            used: set[int] = set()
            for level in segment.levels:
                for node in level:
                    luts += 1 if self.dual and node.counter.fits_dual_lut else node.counter.outputs
                    made.update(node.outputs)
                    used.update(literal >> 1 for literal in node.inputs)
            own_lut = len((made - used).intersection(segment.registered))
            packed += own_lut
            loose += len(segment.registered) - own_lut
        return self.family.area(luts, packed, loose)


class SumBuilder:
    """Builds one graph for many heaps, so that they can share counters and registers."""

    def __init__(self, inputs: int, fabric: Fabric, *, dual: bool = False) -> None:
        self._fabric = fabric
        self._dual = dual and fabric.family.dual_luts
        self.lut_inputs = fabric.family.lut_inputs
        self._wide = self.lut_inputs == 6 and not self._dual
        self._levels: defaultdict[int, list[Node]] = defaultdict(list)
        self.ready = [0] * inputs  # the levels of counters before each bit
        self._at_zero = [0] * inputs  # each bit when all inputs are zero

    def at_zero(self, heap: Heap) -> int:
        """The value of `heap` when all inputs are zero."""
        return greatest_sum(sum(self._at_zero[x >> 1] ^ x & 1 for x in column) for column in heap)

    def add(self, counter: Counter, inputs: Sequence[int], level: int = 0) -> list[int]:
        """Add a counter, no earlier than `level`, and return the literals of its sum."""
        level = max(level, *(self.ready[literal >> 1] for literal in inputs))
        outputs = range(len(self.ready), len(self.ready) + counter.outputs)
        self._levels[level].append(Node(counter, tuple(inputs), outputs))
        self.ready += [level + 1] * counter.outputs
        self._at_zero += counter.count(self._at_zero[x >> 1] ^ x & 1 for x in inputs)
        return [2 * bit for bit in outputs]

    def compress(self, heap: Heap) -> Heap:
        """Add counters until no column of `heap` holds more than two bits."""
        heap, level = [list(column) for column in heap], 0
        while max(map(len, heap), default=0) > 2:
            ready = [[x for x in column if self.ready[x >> 1] <= level] for column in heap]
            later = [[x for x in column if self.ready[x >> 1] > level] for column in heap]
            for column, heights, count in list(self._choose(ready, later)):
                counter = Counter.of(heights, len(heap) - column)
                # Operand by operand, so that each is a run of neighbouring bits.
                operands = []
                for offset, height in enumerate(heights):
                    for _ in range(height):
                        operands.append(ready[column + offset][:count])
                        del ready[column + offset][:count]
                sums = [self.add(counter, inputs, level) for inputs in zip(*operands, strict=True)]
                for offset, outputs in enumerate(zip(*sums, strict=True)):
                    later[column + offset] += outputs
            heap = [left + made for left, made in zip(ready, later, strict=True)]
            level += 1
        return heap

    def _choose(self, ready: Heap, later: Heap) -> Iterator[tuple[int, tuple[int, ...], int]]:
        """One level's counters, as column, heights and count."""
        heights = [len(column) for column in ready] + [0]
        if not self._dual and not any(later):
            # The last few bits fit one LUT, which gives a plain number and saves an adder.
            first = next(column for column, height in enumerate(heights) if height > 1)
            top = max(column for column, height in enumerate(heights) if height)
            if sum(heights[first:]) <= self.lut_inputs:
                yield first, tuple(heights[first : top + 1]), 1
                return
        # On six-input LUTs only the first two remove a bit for each LUT; the rest finish off.
        tiers = [[(6,), (5, 1)], [(5,), (4, 1), (3, 2), (3,)]] if self._wide else [[(3,)]]
        chosen = False
        for tier in tiers:
            for column in range(len(ready)):
                for shape in tier:
                    count = min(heights[column + i] // height for i, height in enumerate(shape))
                    if count:
                        chosen = True
                        for offset, height in enumerate(shape):
                            heights[column + offset] -= count * height
                        yield column, shape, count
            if chosen:
                return

    def _add_earliest(self, heap: Heap, index: int, one: int) -> None:
        """Replace the two or three earliest bits of a column by their sum, plus `one`."""
        heap[index].sort(key=lambda literal: self.ready[literal >> 1])
        taken, heap[index][:] = heap[index][:3], heap[index][3:]
        counter = Counter((len(taken),), min(2, len(heap) - index), one)
        for offset, literal in enumerate(self.add(counter, taken)):
            heap[index + offset].append(literal)

    def _ripple(self, heap: Heap, room: int, ones: int = 0) -> tuple[Heap, int]:
        """Leave `room` bits in each column, counting those of the constant `ones`."""
        heap = self.compress(heap)
        for index, column in enumerate(heap):
            while len(column) + (ones >> index & 1) > room:
                one = ones >> index & 1 if len(column) == 2 else 0
                ones -= one << index
                self._add_earliest(heap, index, one)
        return heap, ones

    def number(self, heap: Heap) -> Heap:
        """`heap` with at most one bit in each column."""
        return self._ripple(heap, 1)[0]

    def top_bit(self, heap: Heap, constant: int) -> int:
        """The literal of the highest column of `heap + constant`.

        No lower bit of the sum is formed: each LUT takes as many columns as it has inputs for,
        and passes on only their carry.
        """
        heap, ones = [list(column) for column in heap], constant % (1 << len(heap))
        # A small heap needs adders only until what is left fits one LUT.
        for index, column in enumerate(heap):
            while len(column) > 2 and self.lut_inputs < heap_bits(heap) <= 4 * self.lut_inputs:
                self._add_earliest(heap, index, 0)
        if heap_bits(heap) > self.lut_inputs:
            heap, ones = self._ripple(heap, 2, ones)
        while heap:
            span = 1
            while span < len(heap) and heap_bits(heap[: span + 1]) <= self.lut_inputs:
                span += 1
            inputs = [literal for column in heap[:span] for literal in column]
            heights, low_ones = tuple(map(len, heap[:span])), ones % (1 << span)
            heap, ones = heap[span:], ones >> span
            if not heap:
                return self.add(Counter(heights, 1, low_ones, span - 1), inputs)[0]
            if (greatest_sum(heights) + low_ones) >> span:
                heap[0] += self.add(Counter(heights, 1, low_ones, span), inputs)
        raise ValueError("an empty heap has no top bit")

    def finish(self, heaps: Sequence[Heap], levels_spent: int = 0) -> SumGraph:
        """Compress `heaps` and place registers. The inputs come `levels_spent` LUTs after one."""
        rows = [self.compress(heap) for heap in heaps]
        needed = {literal >> 1 for heap in rows for column in heap for literal in column}
        depth, each = max((self.ready[bit] for bit in needed), default=0), self._fabric.levels
        ends = [*range(max(each - levels_spent, 0), depth, each), depth]
        segments = []
        for first, end in reversed(list(pairwise([0, *ends]))):
            registered, levels = sorted(needed), []
            for level in reversed(range(first, end)):
                nodes = [
                    node for node in self._levels[level] if not needed.isdisjoint(node.outputs)
                ]
                for node in nodes:
                    needed.difference_update(node.outputs)
                    needed.update(literal >> 1 for literal in node.inputs)
                levels.append(nodes)
            segments.append(Segment(levels[::-1], registered))
        return SumGraph(segments[::-1], rows, self._fabric.family, self._dual)


def like_sums(heights: tuple[int, ...], copies: int, fabric: Fabric, levels_spent: int) -> SumGraph:
    """A graph for `copies` heaps of one shape. The inputs go heap by heap, column by column."""
    literals = iter(range(0, 2 * copies * sum(heights), 2))
    padded = heights + (0,) * (greatest_sum(heights).bit_length() - len(heights))
    heaps = [[[next(literals) for _ in range(height)] for height in padded] for _ in range(copies)]
    return SumBuilder(copies * sum(heights), fabric).finish(heaps, levels_spent)


@lru_cache(maxsize=1 << 12)
def one_sum(heights: tuple[int, ...], family: Family, levels: int, levels_spent: int) -> SumGraph:
    """`like_sums` for one heap, remembered for the planner's many estimates."""
    return like_sums(heights, 1, Fabric(family, levels, 0), levels_spent)


def adder_bits(heap: Heap) -> int:
    """The width of the adder that turns a compressed heap into a number."""
    first = next((column for column, bits in enumerate(heap) if len(bits) == 2), len(heap))
    return len(heap) - first
