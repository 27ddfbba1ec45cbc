"""Finding the lip edges between two fits of the face mesh.

Optical flow carries them over from the most similar key frame, so errors cannot build up. A mouth
shape unlike any that has been seen calls for the mesh, and becomes a key frame itself.
"""

from __future__ import annotations

import cv2
import numpy as np

from visemic.data.arrays import Floats, Pixels
from visemic.stages.face import OUTER_LIP

EDGE_POINTS = len(OUTER_LIP)
_KEPT = 24
_MOUTH, _THUMBNAIL = np.s_[16:48, 12:52], (10, 8)
"""The part of the crop that is compared, and the width and height that it is shrunk to."""
_FAMILIAR = 0.87
"""The least correlation of two thumbnails that flow can bridge."""
_LONGEST_STEP_PIXELS = 8
_FLOW = {
    "winSize": (16, 8),
    "maxLevel": 1,
    "criteria": (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 5, 0.1),
}
_ALONG_LIP = np.array([np.roll([2, 1, *[0] * (EDGE_POINTS - 3), 1], i) / 4 for i in range(EDGE_POINTS)], "f")
"""Averages each point's step with its neighbours', which keeps the edges smooth."""


class LipFinder:
    """Lips are complex points in the crop's pixels: the outer edge, then the inner."""

    def __init__(self) -> None:
        self._thumbnails = np.zeros((_KEPT, _THUMBNAIL[0] * _THUMBNAIL[1]), np.float32)
        self._keys: dict[int, tuple[Pixels, Floats, Floats]] = {}
        self._last_used, self._clock = np.zeros(_KEPT, int), 0

    def look(self, crop: Pixels) -> bool:
        """Take in the next crop. False if its mouth is too new to be found by flow."""
        small = cv2.resize(crop[_MOUTH], _THUMBNAIL, interpolation=cv2.INTER_AREA)
        mean, deviation = cv2.meanStdDev(small)
        self._crop, self._clock = crop, self._clock + 1
        self._thumbnail = (small.ravel() - np.float32(mean.item())) / np.float32(deviation.item() + 1e-3)
        likeness = (self._thumbnails @ self._thumbnail)[: len(self._keys) or 1] / small.size
        self._nearest = int(likeness.argmax())
        return bool(likeness[self._nearest] > _FAMILIAR)

    def learn(self, lips: Floats) -> None:
        """The mesh has found these in the latest crop. The key frame that lay idle longest makes room."""
        place = int(self._last_used.argmin())
        # Closed inner edges cannot be told apart, so both edges go with the flesh between them.
        flesh = (0.7 * lips[:EDGE_POINTS] + 0.3 * lips[EDGE_POINTS:]).view(np.float32).reshape(-1, 2)
        self._keys[place] = self._crop, lips.reshape(2, -1), flesh
        self._thumbnails[place], self._last_used[place] = self._thumbnail, self._clock

    def find(self) -> Floats:
        """The lips in the latest crop."""
        (crop, lips, flesh), self._last_used[self._nearest] = self._keys[self._nearest], self._clock
        moved, _, _ = cv2.calcOpticalFlowPyrLK(crop, self._crop, flesh, None, **_FLOW)  # type: ignore[call-overload]
        steps = _ALONG_LIP @ np.minimum(
            np.maximum(moved - flesh, -_LONGEST_STEP_PIXELS), _LONGEST_STEP_PIXELS
        )
        return (lips + steps.view(np.complex64).ravel()).ravel()
