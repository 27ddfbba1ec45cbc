"""From pictures at any times to feature vectors at 50 frames a second."""

import math
from collections.abc import Iterable, Iterator

import numpy as np

from visemic.data.arrays import Floats
from visemic.data.frames import BLOCK_FRAMES, PAUSE_SECONDS, TOO_FEW_FRAMES, Frames, join

FRAME_RATE_HZ = 50
_HELD = 8
"""Pictures kept from one block to the next: enough to span a frame at any rate."""
_EARLY_SECONDS = 0.1
"""The first picture also stands for this much time before it. Anything earlier is a gap."""


def interpolate(times: Floats, values: Floats, wanted: Floats) -> Floats:
    """(wanted, features), linearly between the rows of `values`, and level beyond its ends."""
    places = np.interp(wanted, times, np.arange(len(times)))
    before = places.astype(int)
    share = (places - before).astype(np.float32)[:, None]
    first = values[before]
    return first + share * (values[np.minimum(before + 1, len(times) - 1)] - first)


def resample(blocks: Iterable[Frames], ahead_seconds: float = 0.0) -> Iterator[Frames]:
    """Frame i covers i / 50 s up to the next, and holds the values at its middle or so much later.

    In a pause between pictures, one frame lasts for all but the first and last second or two.
    """
    held: Frames | None = None
    done = 0
    for block in blocks:
        held = join([held.cut(-_HELD), block]) if held else block
        ready = math.floor((_middles(held)[-1] - ahead_seconds) * FRAME_RATE_HZ + 0.5)
        ready = min(ready, _frame_count(held) - 1)
        yield from _frames(held, done, ready, ready / FRAME_RATE_HZ, ahead_seconds)
        done = max(done, ready)
    if held:
        yield from _frames(held, done, _frame_count(held), held.ends[-1], ahead_seconds)


def _frame_count(source: Frames) -> int:
    return max(round(source.ends[-1] * FRAME_RATE_HZ), 1)


def _middles(source: Frames) -> Floats:
    """A picture that is held for long shows the moment when it appeared."""
    return source.times + np.minimum(source.ends - source.times, 0.1) / 2


def _frames(source: Frames, first: int, stop: int, end: float, ahead_seconds: float) -> Iterator[Frames]:
    paused = source.found & (source.ends - source.times > PAUSE_SECONDS)
    clarities = np.where(paused, TOO_FEW_FRAMES, source.clarity)
    for start, finish, following in _stretches(source, first, stop):
        edges = np.arange(start, finish + 1) / FRAME_RATE_HZ
        middles = edges[:-1] + 0.5 / FRAME_RATE_HZ
        edges[-1] = end if following == stop else following / FRAME_RATE_HZ
        showing = np.maximum(np.searchsorted(source.times, middles, "right") - 1, 0)
        clarity = np.where(middles < source.times[0] - _EARLY_SECONDS, 0, clarities[showing])
        values = interpolate(_middles(source), source.values, middles + ahead_seconds)
        yield Frames(edges[:-1], edges[1:], clarity.astype(np.float32), values)


def _stretches(source: Frames, first: int, stop: int) -> Iterator[tuple[int, int, int]]:
    """The numbers of each block's first frame, of the frame after its last, and of the next block's first.

    Whole seconds are left out of a pause, so that frames still pair up as they would have.
    """
    times = np.concatenate([[min(first / FRAME_RATE_HZ, source.times[0])], source.times, source.ends[-1:]])
    skips = [
        (FRAME_RATE_HZ * (math.ceil(times[place]) + 1), FRAME_RATE_HZ * (math.floor(times[place + 1]) - 1))
        for place in np.flatnonzero(np.diff(times) > PAUSE_SECONDS)
    ]
    for skipped, resumed in [*(skip for skip in skips if first < skip[0] < stop), (stop, stop)]:
        for start in range(first, skipped, BLOCK_FRAMES):
            finish = min(start + BLOCK_FRAMES, skipped)
            yield start, finish, resumed if finish == skipped else finish
        first = resumed
