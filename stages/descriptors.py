"""The front end "descriptors-1": fixed features of the mouth, with the talker and the camera taken out.

The tracker has already undone the head's position, roll and scale. `centre_mouths` fits the patch to
this talker's mouth, and `standardise` leaves only how its features differ from their recent average.
"""

from collections.abc import Iterable, Iterator

import numpy as np

from visemic.data.arrays import Floats
from visemic.data.frames import Frames, window_means, with_context
from visemic.stages.describe import GROUPS, MOVES_WITH_LIPS, describe
from visemic.stages.mouth import MIN_STEP_SECONDS
from visemic.stages.patches import CORNERS, GRID, cut_patches, middles, shots_of
from visemic.stages.resample import FRAME_RATE_HZ, resample

WINDOW_SECONDS = 2.0
"""Averages reach this far back and, unless the input is live, this far ahead. They never cross a cut."""

_EVENING = 0.7
"""How far each group's movement is scaled to the usual size: 1 would do it wholly."""
_LEAST_MOVEMENT = 0.4
"""As a share of the usual. A still mouth's noise is not blown up into speech."""


def descriptors(mouths: Iterable[Frames], *, live: bool = False, grid: Floats = GRID) -> Iterator[Frames]:
    """From MOUTH records at any rate to (frames, FEATURES) at 50 frames a second."""
    return standardise(describe(resample(centre_mouths(mouths, live=live, grid=grid))), live=live)


def centre_mouths(mouths: Iterable[Frames], *, live: bool = False, grid: Floats = GRID) -> Iterator[Frames]:
    """Each row holds the shot, then the patch at unit contrast, then the lips in mouth widths."""

    def compute(frames: Frames, wanted: slice) -> Floats:
        lips, shots = frames.values["lips"], shots_of(frames)
        left, right = lips[:, CORNERS].T
        frame = np.column_stack([middles(lips), abs(right - left)])
        middle, width = (
            window_means(frame, frames.times, shots, wanted, _window(live)).astype("F").T[..., None]
        )
        width = np.maximum(width.real, 1)
        patches = cut_patches(frames.values["crop"][wanted], middle + width * grid.ravel())
        shape = ((lips[wanted] - middle) / width).view(np.float32)
        return np.hstack([shots[wanted, None], patches, shape], dtype=np.float32)

    reach = round(WINDOW_SECONDS / MIN_STEP_SECONDS)
    return with_context(mouths, reach, 0 if live else reach, compute)


def standardise(blocks: Iterable[Frames], *, live: bool = False) -> Iterator[Frames]:
    """From rows of a shot and features to features of about unit variance for each group in all."""
    sizes = np.diff(GROUPS)

    def compute(frames: Frames, wanted: slice) -> Floats:
        shots, values = frames.values[:, 0], frames.values[:, 1:]
        means = window_means(values, frames.times, shots, wanted, _window(live))
        powers = window_means(
            _group_squares(values).astype(float), frames.times, shots, wanted, _window(live)
        )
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


def _window(live: bool) -> tuple[float, float]:
    return WINDOW_SECONDS, 0 if live else WINDOW_SECONDS
