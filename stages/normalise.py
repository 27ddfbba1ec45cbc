"""Taking the talker and the camera out of the tracked mouth.

The tracker has already undone the head's position, roll and scale. `centre_mouths` fits the patch to
this talker's mouth, and `standardise` leaves only how its features differ from their recent average.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator

import cv2
import numpy as np

from visemic.data.arrays import Floats, Ints
from visemic.data.frames import Frames, with_context
from visemic.stages.describe import GROUPS, MOVES_WITH_LIPS, PATCH_SHAPE, describe
from visemic.stages.lips import EDGE_POINTS
from visemic.stages.mouth import CROP_SHAPE, MIN_STEP_SECONDS
from visemic.stages.resample import FRAME_RATE_HZ, resample

WINDOW_SECONDS = 2.0
"""Averages reach this far back and, unless the input is live, this far ahead. They never cross a cut."""

_ROWS, _COLUMNS = np.indices(PATCH_SHAPE)
GRID = ((_COLUMNS - _COLUMNS.mean() + 1j * (_ROWS - 0.42 * PATCH_SHAPE[0])) * 1.6 / PATCH_SHAPE[1]).astype(
    "F"
)
"""The patch's pixels, in mouth widths from the middle of the lips."""

_CORNERS = [0, EDGE_POINTS // 2]
_MIDDLE = [*_CORNERS, *(EDGE_POINTS + point for point in (4, 5, 6, 14, 15, 16))]
_NO_SHOT = -1000
_LEAST_CONTRAST = 2.0
_EVENING = 0.7
"""How far each group's movement is scaled to the usual size: 1 would do it wholly."""
_LEAST_MOVEMENT = 0.4
"""As a share of the usual. A still mouth's noise is not blown up into speech."""


def normalise(mouths: Iterable[Frames], *, live: bool = False, grid: Floats = GRID) -> Iterator[Frames]:
    """From MOUTH records at any rate to (frames, FEATURES) at 50 frames a second."""
    return standardise(describe(resample(centre_mouths(mouths, live=live, grid=grid))), live=live)


def centre_mouths(mouths: Iterable[Frames], *, live: bool = False, grid: Floats = GRID) -> Iterator[Frames]:
    """Each row holds the shot, then the patch at unit contrast, then the lips in mouth widths."""

    def compute(frames: Frames, wanted: slice) -> Floats:
        lips, shots = frames.values["lips"], np.where(frames.found, frames.values["shot"], _NO_SHOT)
        left, right = lips[:, _CORNERS].T
        frame = np.column_stack([lips[:, _MIDDLE].mean(axis=1), abs(right - left)])
        middle, width = _window_means(frame, frames.times, shots, wanted, live).astype("F").T[..., None]
        width = np.maximum(width.real, 1)
        patches = _cut(frames.values["crop"][wanted], middle + width * grid.ravel())
        patches -= patches.mean(axis=1, keepdims=True)
        patches /= np.sqrt(np.square(patches).mean(axis=1, keepdims=True)) + _LEAST_CONTRAST
        shape = ((lips[wanted] - middle) / width).view(np.float32)
        return np.hstack([shots[wanted, None], patches, shape], dtype=np.float32)

    reach = round(WINDOW_SECONDS / MIN_STEP_SECONDS)
    return with_context(mouths, reach, 0 if live else reach, compute)


def standardise(blocks: Iterable[Frames], *, live: bool = False) -> Iterator[Frames]:
    """From rows of a shot and features to features of about unit variance for each group in all."""
    sizes = np.diff(GROUPS)

    def compute(frames: Frames, wanted: slice) -> Floats:
        shots, values = frames.values[:, 0], frames.values[:, 1:]
        means = _window_means(values, frames.times, shots, wanted, live)
        powers = _window_means(_group_squares(values).astype(float), frames.times, shots, wanted, live)
        movement = np.sqrt(np.maximum(powers - _group_squares(means), 0)) / MOVES_WITH_LIPS
        gains = frames.found[wanted, None] / (
            MOVES_WITH_LIPS * np.maximum(movement, _LEAST_MOVEMENT) ** _EVENING
        )
        centred = np.subtract(values[wanted], means, out=means)
        return np.multiply(centred, np.repeat(gains.astype(np.float32), sizes, axis=1), out=centred)

    reach = round(WINDOW_SECONDS * FRAME_RATE_HZ) + 1
    return with_context(blocks, reach, 0 if live else reach, compute)


def _group_squares(values: Floats) -> Floats:
    return np.add.reduceat(np.square(values), GROUPS[:-1], axis=1)


def _window_means(values: Floats, times: Floats, shots: Ints, wanted: slice, live: bool) -> Floats:
    """For each wanted row, the mean of the rows of its shot that lie in its window."""
    runs = np.cumsum(np.diff(shots, prepend=shots[0]) != 0)
    near = times - times[wanted, None]
    inside = (runs == runs[wanted, None]) & (near > -WINDOW_SECONDS - 1e-3)
    inside &= near < (0 if live else WINDOW_SECONDS) + 1e-3
    return (inside / inside.sum(axis=1, keepdims=True)).astype(values.real.dtype) @ values


def _cut(crops: Floats, places: Floats) -> Floats:
    """(frames, pixels) from complex places in each crop. The crops are stacked and read as one image."""
    height, width = CROP_SHAPE
    rows = places.imag.clip(0, height - 1) + height * np.arange(len(crops), dtype=np.float32)[:, None]
    stack = crops.reshape(-1, width).astype(np.float32)
    return cv2.remap(
        stack, np.ascontiguousarray(places.real), rows, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE
    )
