"""Blocks of frames, and the one way that stages look across the joins between blocks."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from tempfile import TemporaryFile
from typing import NamedTuple

import numpy as np

from visemic.data.arrays import Flags, Floats

BLOCK_FRAMES = 500
PAUSE_SECONDS = 10.0
"""A longer stretch with no picture or no sound is a gap, and is not filled with frames."""
LEAST_FPS = 5
"""Speech cannot be seen in fewer pictures a second."""
MOUTH_HIDDEN, TOO_FEW_FRAMES = -1.0, -2.0
GAP_REASONS = {MOUTH_HIDDEN: "mouth hidden", TOO_FEW_FRAMES: "too few frames"}
"""A clarity below 0 says why a frame cannot be read. Plain 0 means that there is no face, or no sound."""


class Frames(NamedTuple):
    """Some consecutive frames of one recording."""

    times: Floats
    """(frames,) when each frame starts, in seconds."""
    ends: Floats
    """(frames,) when each ends. The last of a recording is its duration."""
    clarity: Floats
    """(frames,) how well each can be read, up to 1. At 0 or less, `values` are finite but mean nothing."""
    values: Floats
    """(frames, ...)"""

    @property
    def size(self) -> int:
        """How many frames there are."""
        return len(self.times)

    @property
    def found(self) -> Flags:
        """(frames,) which could be read at all."""
        return self.clarity > 0

    def cut(self, start: int, stop: int | None = None) -> Frames:
        """The frames from `start` up to `stop`."""
        return Frames(*(column[start:stop] for column in self))

    def holding(self, values: Floats) -> Frames:
        """The same frames with other values."""
        return self._replace(values=values)


def why_unread(clarity: Floats, usual_reason: str) -> str:
    """Why none of these frames could be read."""
    if (clarity == TOO_FEW_FRAMES).any():
        return f"has under {LEAST_FPS} frames a second, which is too few to show speech"
    if (clarity == MOUTH_HIDDEN).any():
        return f"{GAP_REASONS[MOUTH_HIDDEN]} throughout"
    return f"{usual_reason} found"


def join(blocks: Iterable[Frames]) -> Frames:
    """Put blocks end to end."""
    return Frames(*map(np.concatenate, zip(*blocks, strict=True)))


def gathered(blocks: Iterable[Frames], least: int) -> Iterator[Frames]:
    """Join blocks until each but the last has at least so many frames."""
    held: list[Frames] = []
    for block in blocks:
        held.append(block)
        if sum(one.size for one in held) >= least:
            yield join(held)
            held = []
    if held:
        yield join(held)


def at_rate(blocks: Iterable[Frames], fps: float) -> Iterator[Frames]:
    """At a steady rate: frame i is the one that is showing halfway from i / fps to the next."""
    done = 0
    for block in blocks:
        ready = max(math.floor(block.ends[-1] * fps + 0.501), 1)
        for first in range(done, ready, BLOCK_FRAMES):
            edges = np.arange(first, min(first + BLOCK_FRAMES, ready) + 1) / fps
            places = np.maximum(np.searchsorted(block.times, edges[:-1] + 0.499 / fps, "right") - 1, 0)
            yield Frames(edges[:-1], edges[1:], block.clarity[places], block.values[places])
        done = max(done, ready)


@contextmanager
def spooled(blocks: Iterable[Frames]) -> Iterator[Frames]:
    """As `join`, with the values in a nameless scratch file, so that they need not fit in memory."""
    with TemporaryFile() as file:
        timings = []
        for block in blocks:
            file.write(block.values.tobytes())
            timings.append(block.holding(np.empty(block.size)))
        file.flush()
        frames = join(timings)
        shape = frames.size, *block.values.shape[1:]
        yield frames.holding(np.memmap(file, block.values.dtype, "r", shape=shape))


def with_context(
    blocks: Iterable[Frames], before: int, after: int, compute: Callable[[Frames, slice], Floats]
) -> Iterator[Frames]:
    """Map blocks through `compute`, which may look `before` frames back and `after` frames ahead.

    `compute(frames, wanted)` returns the new values of `frames[wanted]`. Its view ends early only
    where the recording does, so the result does not depend on how the input was cut into blocks.
    """
    held: Frames | None = None
    done = 0
    for block in blocks:
        ready = held.size - after if held else 0
        # A small block means live input, which cannot wait. A large one first waits to see if it is
        # the last, so that a short clip is computed in one piece.
        held = join([held, block]) if held else block
        if block.size < 25:
            ready = held.size - after
        if ready > done:
            yield held.cut(done, ready).holding(compute(held.cut(0, ready + after), slice(done, ready)))
            held, done = held.cut(max(ready - before, 0)), min(ready, before)
    if held and held.size > done:
        yield held.cut(done).holding(compute(held, slice(done, held.size)))


def window_means(
    values: Floats, times: Floats, runs: Floats, wanted: slice, window: tuple[float, float]
) -> Floats:
    """For each wanted row, the mean of the rows of its run from `window[0]` seconds before to `[1]` after.

    A run is a stretch of rows with one value in `runs`.
    """
    runs = np.cumsum(np.diff(runs, prepend=runs[0]) != 0)
    near = times - times[wanted, None]
    inside = (runs == runs[wanted, None]) & (near > -window[0] - 1e-3) & (near < window[1] + 1e-3)
    return (inside / inside.sum(axis=1, keepdims=True)).astype(values.real.dtype) @ values
