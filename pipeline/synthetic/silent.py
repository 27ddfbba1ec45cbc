"""The drawn talker moving without speaking."""

import numpy as np

from visemic.data.arrays import Pixels
from visemic.synthetic.face import Looks, Mouth, Pose, draw_face

ACTIONS = ("sway", "smile", "chew", "yawn")
_FPS = 25


def draw_silent_head(action: str, talker: int, seconds: float = 5.0) -> Pixels:
    """(frames, height, width, RGB) at 25 a second. The head sways and turns throughout."""
    rng, rest = np.random.default_rng([talker, ACTIONS.index(action)]), np.array(Mouth())
    shape, hertz = {
        "sway": (Mouth(), 0.0),
        "smile": (Mouth(0.48, 0.1, 0.06, upper_teeth=1), 0.3),
        "chew": (Mouth(0.33, 0.04, 0.1), 1.4),
        "yawn": (Mouth(0.32, 0.5, 0.07, 0.6), 0.2),
    }[action]
    reach, rates, phases = np.array([0.05, 0.03, 0.05, 7, 15]), rng.uniform(0.2, 0.7, 5), rng.random(5)
    frames = []
    for time in np.arange(round(seconds * _FPS)) / _FPS:
        pose = np.array(Pose())[:5] + reach * np.sin(2 * np.pi * (rates * time + phases))
        mouth = rest + np.sin(np.pi * hertz * time) ** 2 * (shape - rest)
        face = draw_face(Mouth(*mouth.tolist()), Looks.of(talker), Pose(*pose.tolist()))
        frames.append(face + rng.normal(0, 2, (*face.shape[:2], 1)))
    return np.clip(frames, 0, 255).astype(np.uint8)
