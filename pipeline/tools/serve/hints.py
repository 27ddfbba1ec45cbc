"""Telling the person what would make their lips easier to read."""

import numpy as np

from visemic.data.frames import Frames
from visemic.stages.mouth import MOUTH_PIXELS
from visemic.stages.quality import LEAST_GOOD_FPS, LEAST_MOUTH_PIXELS, MOST_YAW_DEGREES
from visemic.stages.video import Picture

_DARK_LEVEL, _BRIGHTEST_PERCENTILE = 60, 95
"""It goes by the highlights, which dark skin has too when it is well lit."""
_COMFORT = 1.5
"""The person can easily do better, so a hint comes well before the picture is unreadable."""


def hint_for(mouths: Frames, picture: Picture) -> str:
    """A sentence about the last of some MOUTH records, or nothing if all is well."""
    mouth, found = mouths.values[-1], mouths.found[-1]
    pixels = mouth["crop"] if found else picture.luma[::8, ::8]
    if np.percentile(pixels, _BRIGHTEST_PERCENTILE) < _DARK_LEVEL:
        return "It is too dark. Put more light on your face."
    if not found:
        return "No face is in view. Look at the camera."
    if MOUTH_PIXELS * abs(mouth["region"][1]) < _COMFORT * LEAST_MOUTH_PIXELS:
        return "Your face is too small. Come closer to the camera."
    if abs(mouth["pose"][0]) > MOST_YAW_DEGREES / _COMFORT:
        return "Your face is turned. Look straight at the camera."
    if mouths.ends[-1] - mouths.times[-1] > 1 / LEAST_GOOD_FPS:
        return "The picture is slow. Add light, or close other programs."
    return ""
