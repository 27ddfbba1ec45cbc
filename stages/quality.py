"""Noticing footage that can be read only poorly: a small, turned or blurred mouth, or few frames."""

from collections.abc import Callable, Iterable, Iterator

import numpy as np

from visemic.data.arrays import Floats
from visemic.data.frames import Frames
from visemic.stages.mouth import MOUTH_PIXELS

LEAST_MOUTH_PIXELS = 16
MOST_YAW_DEGREES = 35
LEAST_SHARPNESS = 0.52
LEAST_GOOD_FPS = 12
_FLAWS = (
    f"the mouth is under {LEAST_MOUTH_PIXELS} pixels wide",
    f"the head is turned more than {MOST_YAW_DEGREES}°",
    "the mouth is blurred",
    f"it has under {LEAST_GOOD_FPS} frames a second",
)
_EVERY = 8
"""Pictures. The flaws change slowly."""
_FLAWED_SHARE = 0.5


def watch_quality(mouths: Iterable[Frames], report: Callable[[str], None]) -> Iterator[Frames]:
    """Pass MOUTH records on. At their end, `report` what is wrong with most of them, if anything is."""
    counts, total = np.zeros(len(_FLAWS)), 0
    for block in mouths:
        seen = np.flatnonzero(block.found)[::_EVERY]
        records = block.values[seen]
        flawed = (
            MOUTH_PIXELS * abs(records["region"][:, 1]) < LEAST_MOUTH_PIXELS,
            abs(records["pose"][:, 0]) > MOST_YAW_DEGREES,
            sharpness(records["crop"]) < LEAST_SHARPNESS,
            (block.ends - block.times)[seen] > 1.05 / LEAST_GOOD_FPS,
        )
        counts += np.sum(flawed, axis=1)
        total += len(seen)
        yield block
    if flaws := [flaw for flaw, count in zip(_FLAWS, counts, strict=True) if count > _FLAWED_SHARE * total]:
        report(" and ".join(flaws))


def sharpness(crops: Floats) -> Floats:
    """How much the slope down the mouth changes from one pixel to the next, against the slope itself."""
    slopes = np.diff(crops[:, 14:46, 14:50].astype(np.float32), axis=1)
    bends = np.diff(slopes, axis=1)
    return np.sqrt(np.square(bends).sum(axis=(1, 2)) / (np.square(slopes).sum(axis=(1, 2)) + 1))
