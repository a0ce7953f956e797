"""The runs that a core is put through: what is sent, and when either end pauses.

Inputs here are `[frame, element]` integers as the core takes them: coded, or raw if it codes.
"""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from ..hdl.frames import pack_elements
from ..hdl.manifest import InputFrame, Manifest

Inputs = NDArray[np.integer]
BACK_TO_BACK = "back to back"
LONE_FRAME = "a lone frame"
RESET = "reset in mid-frame"


@dataclass(frozen=True)
class Run:
    """One stretch of simulation. The core must answer each of `inputs`, in order."""

    name: str
    inputs: Inputs
    samples: NDArray[np.int64]  # [frame]: its index in the data, or -1 for a made-up input
    beats: NDArray[np.uint8]  # [beat, byte]
    last: NDArray[np.bool_]  # [beat]
    gaps: NDArray[np.int64]  # [beat]: idle clocks before it
    stalls: NDArray[np.int64]  # [answer beat]: clocks that it is kept waiting
    reset_first: bool = False
    cut_after: int = 0  # clocks; the next run then resets the core in mid-frame


def frames_in_flight(manifest: Manifest) -> int:
    return -(-manifest.latency_clocks // manifest.clocks_per_frame)


def timed_intervals(manifest: Manifest) -> int:
    """More than a core could answer in one burst, so that a pause between bursts is seen."""
    return frames_in_flight(manifest) + 2 * manifest.shared_frames - 1


def steady_frames(manifest: Manifest) -> int:
    """Frames enough, back to back, for the last answers to come at the steady rate."""
    return frames_in_flight(manifest) + 2 * manifest.shared_frames + timed_intervals(manifest)


def load_clocks(manifest: Manifest) -> int:
    """About how long the harness, which pauses one clock in eight, takes to load the weights."""
    return manifest.load.words * 8 // 7 if manifest.load else 0


def unpaused(
    name: str, manifest: Manifest, inputs: Inputs, samples: NDArray[np.int64] | None = None
) -> Run:
    """`inputs` at full speed, with junk in the spare bits of each frame's last beat."""
    frame = manifest.input
    spare = np.arange(frame.beats * frame.width) >= frame.elements * frame.element_bits
    packed = pack_elements(frame, inputs)
    junk = np.random.default_rng(0).integers(0, 256, packed.shape, np.uint8)
    beats = (packed | junk & np.packbits(spare, bitorder="little")).reshape(-1, frame.width // 8)
    return Run(
        name,
        inputs,
        np.full(len(inputs), -1) if samples is None else samples,
        beats,
        last=np.arange(len(beats)) % frame.beats == frame.beats - 1,
        gaps=np.zeros(len(beats), np.int64),
        stalls=np.zeros(len(inputs) * manifest.output.beats, np.int64),
    )


def _some(inputs: Inputs, count: int, rng: np.random.Generator) -> Inputs:
    return inputs[np.resize(rng.choice(len(inputs), min(count, len(inputs)), replace=False), count)]


def _frames_to_fill(manifest: Manifest) -> int:
    return frames_in_flight(manifest) + manifest.shared_frames - 1


def clocks_to_reset(manifest: Manifest) -> int:
    """The longest of `reset_runs`."""
    return load_clocks(manifest) + manifest.latency_clocks + 2 * manifest.clocks_per_frame + 4


def reset_runs(manifest: Manifest, inputs: Inputs, most: int, seed: int) -> list[Run]:
    """Up to `most` runs that a reset cuts short, once every stage is busy.

    A register that misses the reset shows only if it was not at rest, and many leave it for one
    clock of a frame. So the cuts go through every such clock, if there may be that many.
    """
    rng, period = np.random.default_rng([seed, 1]), manifest.clocks_per_frame
    longest = clocks_to_reset(manifest)

    def cut(name: str, clocks: int, stalled: bool) -> Run:
        run = unpaused(name, manifest, _some(inputs, _frames_to_fill(manifest) + 4, rng))
        pauses = _pauses(rng, len(run.stalls), manifest.output.beats, 2 * period)
        return replace(run, stalls=pauses * stalled, reset_first=True, cut_after=int(clocks))

    runs = [cut("reset while loading", load_clocks(manifest) // 3 + 1, False)] * bool(manifest.load)
    count = min(period, 2 * most // 3)
    runs += [cut(RESET, longest - early, False) for early in rng.permutation(period)[:count]]
    stalled = rng.integers(0, period + 3, min(max(count // 2, 8), most - count))
    return runs + [cut("reset while stalled", longest - early, True) for early in stalled]


def stream_runs(manifest: Manifest, inputs: Inputs, frames: int, seed: int) -> list[Run]:
    """Runs, of about `frames` frames in all, that try the handshakes and TLAST, after a reset."""
    rng = np.random.default_rng(seed)
    period, latency = manifest.clocks_per_frame, manifest.latency_clocks
    depth = _frames_to_fill(manifest)

    def some(count: int) -> Inputs:
        return _some(inputs, count, rng)

    # The first answer waits until every stage has filled and stalled. Then both ends dither.
    run = _paused(
        unpaused("stalls", manifest, some(max(frames * 3 // 4, depth + 3))), manifest, rng
    )
    run.gaps[: (depth + 1) * manifest.input.beats] = 0
    run.stalls[0] = latency + (len(manifest.stages) + 2) * period
    misframed = _misframed(manifest, some(max(frames // 4, 3)), rng)
    return [
        replace(run, reset_first=True),
        _paused(misframed, manifest, rng),
        unpaused(LONE_FRAME, manifest, some(1)),
    ]


def _pauses(rng: np.random.Generator, count: int, a_frame: int, longest: int) -> NDArray[np.int64]:
    """Mostly none or a few clocks, and in about every other frame one of up to `longest`."""
    long = rng.random(count) < 0.5 / a_frame
    return np.where(long, rng.integers(0, longest + 1, count), rng.geometric(0.6, count) - 1)


def _paused(run: Run, manifest: Manifest, rng: np.random.Generator) -> Run:
    period = manifest.clocks_per_frame
    return replace(
        run,
        gaps=_pauses(rng, len(run.gaps), manifest.input.beats, 3 * period + 2),
        stalls=_pauses(rng, len(run.stalls), manifest.output.beats, 4 * period + 4),
    )


def _misframed(manifest: Manifest, inputs: Inputs, rng: np.random.Generator) -> Run:
    """Frames whose TLAST comes early, late and on time, each kind followed by each other."""
    frame = manifest.input
    run = unpaused("early and late TLAST", manifest, inputs)
    seen, packets = inputs.copy(), list(run.beats.reshape(len(inputs), frame.beats, -1))
    for index, kind in enumerate(np.resize(list("ELOEELLEOLO"), len(inputs) - 1)):
        if kind == "E" and frame.beats > 1:
            kept = int(rng.choice([1, frame.beats - 1, int(rng.integers(1, frame.beats))]))
            packets[index] = packets[index][:kept]
            seen[index] = _zero_from(frame, inputs[index], kept * frame.width)
        elif kind == "L":
            extra = rng.choice([1, 2, frame.beats, frame.beats + 1])
            junk = rng.integers(0, 256, (extra, frame.width // 8), np.uint8)
            packets[index] = np.concatenate([packets[index], junk])
    beats = np.concatenate(packets)
    last = np.isin(np.arange(len(beats)) + 1, np.cumsum([len(packet) for packet in packets]))
    return replace(run, inputs=seen, beats=beats, last=last, gaps=np.zeros(len(beats), np.int64))


def _zero_from(frame: InputFrame, elements: Inputs, bit: int) -> Inputs:
    """`elements` with the frame's bits cleared from `bit` up, which may split an element."""
    kept = np.clip(bit - np.arange(frame.elements) * frame.element_bits, 0, frame.element_bits)
    cleared = -1 if frame.element_bits == 1 and not frame.raw else elements & (1 << kept) - 1
    return np.where(kept == frame.element_bits, elements, cleared)
