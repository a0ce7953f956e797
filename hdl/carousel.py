"""A dense stage in which several frames share each weight word, for when RAM sets the pace.

The weights go round and round, in as many segments as there are seats. A frame gets on at its
seat's segment and stays for one turn, so its neurons come out rotated, which wiring undoes. A
frame can get on at every segment, but the turn goes on with empty seats: none waits for another.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from amaranth import Cat, Module, Signal, Value

from .buffer import Buffer, BufferPlan, tokens
from .families import Area
from .folded import Folded
from .parts import Cycle, ceil_div, flag_line, select, select_area, select_clocks, wire
from .stage import Stage, StagePlan
from .streams import Stream
from .walks import Issue, Steps


@dataclass(frozen=True)
class Turn:
    """`seats` segments of `steps` clocks, of which the first `working` do work."""

    seats: int
    working: int
    steps: int
    chunks: int

    def timeline(self) -> tuple[Steps, Steps, Steps]:
        """A frame's last segment. Its last beat comes `head_start` clocks before that."""
        takes = np.zeros(self.chunks, np.int64)
        return takes, takes + self.steps - 1, np.array([self.working - 1])

    @property
    def head_start(self) -> int:
        return (self.seats - 1) * self.steps + 3


@dataclass(frozen=True)
class CarouselPlan(StagePlan):
    """Each seat has a `buffer` of whole frames: one on the turn, and at least one to follow it."""

    buffer: BufferPlan
    walk: Turn  # type: ignore[assignment]
    work: Folded

    @property
    def frames_held(self) -> int:
        return self.walk.seats * self.buffer.words // self.buffer.regroup.words

    def holding(self, words: int, period: int) -> "CarouselPlan":
        """With room for `words` over all seats, and segments of `period` clocks."""
        frame = self.buffer.regroup.words
        # Room is claimed up to a word sooner, and given back a clock later, than in other buffers.
        frames = max(ceil_div(words + 2, frame * self.walk.seats), 2)
        buffer = replace(self.buffer, words=frames * frame)
        return replace(self, buffer=buffer, walk=replace(self.walk, steps=period))

    @property
    def output(self) -> Stream:
        return Stream(self.work.neurons.output_shape, self.work.neurons.output_shape)

    @property
    def form(self) -> str:
        return self.work.form.replace("windows", "frames")

    @cached_property
    def latency(self) -> int:
        choosing = select_clocks(self.walk.seats, self.work.fabric)
        return self.work.latency(self.feed_clocks) + 2 + choosing

    @property
    def overhead(self) -> Area:
        fabric, seats, bits = self.work.fabric, self.walk.seats, self.output.width
        family = fabric.family
        area = (self.buffer.data_area + family.area(2, loose=bits + 4)) * seats
        area += family.counter_area(self.source.beats) * 2 + family.counter_area(self.walk.steps)
        return area + select_area(bits, seats, fabric) + family.area(20, loose=16)


class Carousel(Stage):
    _plan: CarouselPlan

    def _deal(self, m: Module, buffers: list[Buffer]) -> Value:
        """Hands frames to the seats in turn. Returns the clocks at which a frame is whole.

        Room is counted in frames, so the buffers' own counts of words go unused.
        """
        beats, seats = self._plan.source.beats, len(buffers)
        claimed, written = (Cycle(m, beats, step, "dealt") for step in (self.i.claim, self.i.valid))
        held = self._plan.frames_held
        whole, left = self.i.valid & written.last, flag_line(m, self.o.claim, 2, "left")[2]
        free = tokens(m, "free", held, held, left, self.i.claim & claimed.last)
        writing = Cycle(m, seats, whole, "writing").value
        m.d.comb += self.i.room.eq(free)
        for seat, buffer in enumerate(buffers):
            m.d.comb += buffer.i.valid.eq(self.i.valid & (writing == seat))
            m.d.comb += buffer.i.data.eq(self.i.data)
        return flag_line(m, whole, 1, "whole")[1]

    def _turn(self, m: Module, buffers: list[Buffer], whole: Value) -> Value:
        """Steps through the segments, and returns the steps that do work, a clock later."""
        turn = self._plan.walk
        fire, joins, goes_on, moving = Signal(), Signal(), Signal(), Signal()
        riding = Signal(turn.seats)  # by seat
        joined = Signal(turn.seats)  # by segments ago
        step = Cycle(m, turn.steps, fire, "step")
        ends_frame = step.within(turn.working - 1, turn.working) & joined[-1]
        between = wire(m, ~moving | fire & step.last, "between")
        segment = Cycle(m, turn.seats, between & goes_on, "segment").value
        # After a segment with nobody to get on, a whole turn passes until that seat comes again.
        missed = Cycle(m, turn.seats, between & goes_on & ~joins, "missed").within(1, turn.seats)
        waiting = tokens(m, "waiting", 0, self._plan.frames_held, whole, between & joins)
        m.d.comb += [
            fire.eq(moving & (~ends_frame | self.o.room)),
            joins.eq(waiting & ~missed),
            goes_on.eq(joins | missed | joined[:-1].any()),
            self.o.claim.eq(fire & ends_frame),
        ]
        with m.If(between):
            m.d.sync += [moving.eq(goes_on), joined.eq(Cat(joins, joined))]
            m.d.sync += riding.bit_select(segment, 1).eq(joins)
        work = wire(m, fire & step.within(0, turn.working), "work")
        m.d.sync += [buffer.take.eq(work & riding[seat]) for seat, buffer in enumerate(buffers)]
        return flag_line(m, work, 1, "working")[1]

    def elaborate(self, platform: object) -> Module:
        m = Module()
        plan, seats, engine = self._plan, self._plan.walk.seats, self._plan.work
        buffers = [Buffer(plan.buffer) for _ in range(seats)]
        for seat, buffer in enumerate(buffers):
            m.submodules[f"buffer{seat}"] = buffer
        valid = self._turn(m, buffers, self._deal(m, buffers))
        last = valid & Cycle(m, engine.chunks, valid, "chunk").last
        issue = Issue(valid, last, [buffer.data for buffer in buffers], plan.feed_clocks)
        done = flag_line(m, last, engine.latency(issue.clocks), "done")
        results = engine.build(m, issue, done, self.load)

        frames, share = [], engine.groups // seats * engine.lanes
        for seat in range(seats):
            gathered = Signal(seats * share, reset_less=True)
            with m.If(done[-1]):
                part = results.word_select(seat, engine.lanes)
                m.d.sync += gathered.eq(Cat(gathered[engine.lanes :], part))
            frames.append(gathered.rotate_left(seat * share)[: len(self.o.data)])
        finished = flag_line(m, self.o.claim, plan.latency, "finished")
        leaving = Cycle(m, seats, finished[len(done) + 1], "leaving").value
        m.d.comb += self.o.data.eq(select(m, frames, leaving, engine.fabric, "frame"))
        m.d.comb += self.o.valid.eq(finished[-1])
        return m
