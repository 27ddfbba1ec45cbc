"""Whether a patch shows a mouth, and where: for hidden mouths, and for close-ups that show no face."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from visemic.data.arrays import Floats
from visemic.data.frames import MOUTH_HIDDEN, Frames, join
from visemic.models.image_network import ImageNetwork
from visemic.runtime.cache import digest
from visemic.stages.describe import PATCH_SHAPE
from visemic.stages.mouth import CROP_MIDDLE, CROP_SHAPE, MOUTH_PIXELS, track_mouths
from visemic.stages.patches import GRID, cut_patches, patches
from visemic.stages.video import Picture, Region

OUTPUTS = 4
"""The log-odds of a mouth, its offset across and down in mouth widths, and the log of its size."""

_HIDDEN_LOG_ODDS = -2.0
_CLOSE_UP_LOG_ODDS = 3.0
_FIRST_WIDTHS = CROP_SHAPE[0] * np.array([0.3, 0.45, 0.65])
_LEAST_WIDTH = CROP_SHAPE[0] * 0.27
_FURTHEST = CROP_SHAPE[0] * 0.17
"""A mouth that is smaller, or further from the middle, is part of a face, which can be tracked."""
_REFINEMENTS = 3


@dataclass(frozen=True)
class MouthDetector:
    """A tiny network that looks at one patch at a time."""

    network: ImageNetwork

    def mark_hidden(self, rows: Iterable[Frames]) -> Iterator[Frames]:
        """Pass rows of a shot and a patch on, with a gap wherever the face shows no mouth."""
        for block in rows:
            hidden = block.found & (self._run(block.values[:, 1:])[:, 0] < _HIDDEN_LOG_ODDS)
            yield block._replace(clarity=np.where(hidden, np.float32(MOUTH_HIDDEN), block.clarity))

    def find_close_up(self, pictures: Sequence[Picture]) -> Region | None:
        """Where to take the crop, if these pictures show a mouth and little else."""
        size = pictures[0].size
        unit = min(size.real, size.imag) / CROP_SHAPE[0]
        whole = Region(size / 2 - unit * CROP_MIDDLE, unit)
        crops = np.array([picture.grey(whole, CROP_SHAPE) for picture in pictures] * len(_FIRST_WIDTHS))
        middles, widths = np.full(len(_FIRST_WIDTHS), CROP_MIDDLE), _FIRST_WIDTHS
        for _ in range(_REFINEMENTS):
            places = (
                (middles[:, None] + np.outer(widths, GRID)).astype(np.complex64).repeat(len(pictures), axis=0)
            )
            outputs = self._run(cut_patches(crops, places)).reshape(len(widths), len(pictures), OUTPUTS)
            log_odds, across, down, growth = np.median(outputs, axis=1).T
            middles = middles + widths * (across + 1j * down)
            widths = widths * np.exp(growth)
        best = log_odds.argmax()
        middle, width = complex(middles[best]), float(widths[best])
        if (
            log_odds[best] < _CLOSE_UP_LOG_ODDS
            or width < _LEAST_WIDTH
            or abs(middle - CROP_MIDDLE) > _FURTHEST
        ):
            return None
        if self._shows_a_face(pictures):
            return None
        scale = width / MOUTH_PIXELS
        return whole.within(Region(middle - scale * CROP_MIDDLE, scale))

    def _shows_a_face(self, pictures: Sequence[Picture]) -> bool:
        """The face detector may fire on a nose, so only a face with a mouth counts."""
        tracked = join(patches(track_mouths(pictures)))
        found = tracked.clarity != 0
        return bool((self._run(tracked.values[found, 1:])[:, 0] > _CLOSE_UP_LOG_ODDS).any())

    @cached_property
    def key(self) -> str:
        """A hash of its network."""
        return digest(self)

    def _run(self, rows: Floats) -> Floats:
        return self.network.run(rows.reshape(-1, *PATCH_SHAPE, 1))

    def check(self) -> None:
        """Raise ValueError unless the network leads from a patch to its four outputs."""
        self.network.check((*PATCH_SHAPE, 1), OUTPUTS)
