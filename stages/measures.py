"""What other people's models and rigs take from the tracked mouth: contours, measures and square crops."""

from collections.abc import Iterable, Iterator

import cv2
import numpy as np

from visemic.data.arrays import Floats
from visemic.data.frames import Frames
from visemic.stages.lips import INNER_BOTTOM, INNER_TOP
from visemic.stages.mouth import CROP, MOUTH_PIXELS
from visemic.stages.patches import CORNERS, with_centres
from visemic.stages.video import Picture, Region

MEASURES = ("jaw_opening", "lip_opening", "lip_width", "yaw", "pitch", "roll")
_SQUARE_MOUTH_WIDTHS = 2.1
"""The side of a square crop, which frames the mouth as the usual 96-pixel crops of LRS3 do."""


def contours(mouths: Floats) -> Floats:
    """(frames, 40, 2) x and y of the outer lip edge and then the inner, in the upright picture."""
    points = mouths["region"][:, :1] + mouths["region"][:, 1:] * mouths["lips"]
    return np.stack([points.real, points.imag], axis=2)


def measures(mouths: Floats) -> Floats:
    """(frames, MEASURES) three lengths in spans of the eyes' outer corners, and three angles in degrees."""
    lips = mouths["lips"] * CROP.unit
    opening = (lips[:, INNER_BOTTOM] - lips[:, INNER_TOP]).imag.clip(0)
    width = abs(lips[:, CORNERS[1]] - lips[:, CORNERS[0]])
    return np.column_stack([mouths["pose"][:, 3], opening, width, mouths["pose"][:, :3]]).astype(np.float32)


def square_crops(mouths: Iterable[Frames], pictures: Iterator[Picture], side: int) -> Iterator[Frames]:
    """(frames, side, side) grey crops about the steadied middle of the lips, cut from the same pictures."""
    unit = _SQUARE_MOUTH_WIDTHS * MOUTH_PIXELS / side
    for block in with_centres(mouths, lambda frames, centres: np.c_[frames.values["region"], centres]):
        crops = np.zeros((block.size, side, side), np.uint8)
        for place, (origin, scale, centre) in enumerate(block.values.tolist()):
            picture = next(picture for picture in pictures if picture.time >= block.times[place])
            if block.found[place]:
                square = Region(origin, scale).within(Region(centre - unit * (side - 1) * (0.5 + 0.5j), unit))
                crops[place] = cv2.convertScaleAbs(picture.grey(square, (side, side)))
        yield block.holding(crops)
