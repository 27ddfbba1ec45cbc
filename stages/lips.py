"""Finding the lip edges between two fits of the face mesh.

Optical flow carries them over from the most similar key frame, so errors cannot build up. A mouth
shape unlike any that has been seen calls for the mesh, and becomes a key frame itself.
"""

import cv2
import numpy as np

from visemic.data.arrays import Floats, Pixels
from visemic.data.kernels import kernel
from visemic.stages.face import OUTER_LIP
from visemic.stages.sampling import standardise

EDGE_POINTS = len(OUTER_LIP)
INNER_TOP, INNER_BOTTOM = EDGE_POINTS + 5, EDGE_POINTS + 15
_KEPT = 24
_TOP, _LEFT, _ROWS, _COLUMNS, _CELL = 16, 12, 8, 10, 4
"""The part of the crop that is compared: where it starts, and how many cells of how many pixels it has."""
_FAMILIAR = 0.87
"""The least correlation of two thumbnails that flow can bridge."""
_LONGEST_STEP_PIXELS = 8
_FLOW = {
    "winSize": (16, 8),
    "maxLevel": 1,
    "criteria": (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 5, 0.1),
}


class LipFinder:
    """Lips are complex points in the crop's pixels: the outer edge, then the inner."""

    def __init__(self) -> None:
        self._thumbnails = np.zeros((_KEPT, _ROWS * _COLUMNS), np.float32)
        self._keys: dict[int, tuple[Pixels, Floats, Floats]] = {}
        self._last_used, self._clock = np.zeros(_KEPT, int), 0

    def look(self, crop: Pixels) -> bool:
        """Take in the next crop. False if its mouth is too new to be found by flow."""
        self._crop, self._clock = crop, self._clock + 1
        self._thumbnail, self._nearest, likeness = _compare(crop, self._thumbnails[: len(self._keys)])
        return likeness > _FAMILIAR

    def learn(self, lips: Floats) -> None:
        """The mesh has found these in the latest crop. The key frame that lay idle longest makes room."""
        place = int(self._last_used.argmin())
        # Closed inner edges cannot be told apart, so both edges go with the flesh between them.
        flesh = (0.7 * lips[:EDGE_POINTS] + 0.3 * lips[EDGE_POINTS:]).view(np.float32).reshape(-1, 2)
        self._keys[place] = self._crop, lips, flesh
        self._thumbnails[place], self._last_used[place] = self._thumbnail, self._clock

    def find(self) -> Floats:
        """The lips in the latest crop."""
        (crop, lips, flesh), self._last_used[self._nearest] = self._keys[self._nearest], self._clock
        moved, _, _ = cv2.calcOpticalFlowPyrLK(crop, self._crop, flesh, None, **_FLOW)  # type: ignore[call-overload]
        return _carry(lips, flesh, moved)


@kernel()
def _compare(crop: Pixels, others: Floats) -> tuple[Floats, int, float]:
    """The mouth's thumbnail, which of `others` is most like it, and their correlation."""
    thumbnail = np.zeros(_ROWS * _COLUMNS, np.float32)
    for y in range(_ROWS * _CELL):
        for x in range(_COLUMNS * _CELL):
            thumbnail[y // _CELL * _COLUMNS + x // _CELL] += crop[_TOP + y, _LEFT + x]
    thumbnail = np.rint(thumbnail / np.float32(_CELL**2))
    standardise(thumbnail)
    nearest, best = 0, -1.0
    for number in range(len(others)):
        likeness = 0.0
        for cell in range(len(thumbnail)):
            likeness += others[number, cell] * thumbnail[cell] / len(thumbnail)
        if likeness > best:
            nearest, best = number, likeness
    return thumbnail, nearest, best


@kernel()
def _carry(lips: Floats, flesh: Floats, moved: Floats) -> Floats:
    """Each point's step is averaged with its neighbours', which keeps the edges smooth."""
    carried, most = lips.copy(), _LONGEST_STEP_PIXELS
    for point in range(len(lips)):
        for offset in (-1, 0, 0, 1):
            near = (point + offset) % EDGE_POINTS
            x, y = moved[near, 0] - flesh[near, 0], moved[near, 1] - flesh[near, 1]
            carried[point] += complex(min(max(x, -most), most), min(max(y, -most), most)) / 4
    return carried
