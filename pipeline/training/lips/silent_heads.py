"""Making a head that moves without speaking out of a cut of one that speaks.

Corpora of speech hold next to no such footage, and a model that has seen none reads any movement as speech.
"""

from __future__ import annotations

import numpy as np

from visemic.data.arrays import Floats
from visemic.data.frames import Frames
from visemic.stages.mouth import CROP_SHAPE, MOUTH_PIXELS
from visemic.stages.patches import middles, sample_crops

_FPS, _PICTURES = 25, 50
_SLOWEST_SPEECH = 0.14
"""Speech that is played at less than this share of its pace looks like a smile or a yawn."""
_CHEWS_PER_SECOND = (0.9, 2.2)
_PIXELS = (np.arange(CROP_SHAPE[1]) + 1j * np.arange(CROP_SHAPE[0])[:, None]).ravel().astype(np.complex64)


def without_speech(mouths: Frames, rng: np.random.Generator) -> Frames:
    """Two seconds of MOUTH records in which this face sways and turns, and may smile, yawn or chew."""
    times = np.arange(_PICTURES) / _FPS
    chewing = rng.random() < 0.3
    if chewing or rng.random() < 0.5:
        closed = np.argsort(abs(mouths.values["lips"][:, 35] - mouths.values["lips"][:, 25]))
        places = np.full(_PICTURES, rng.choice(closed[: len(closed) // 8 + 1]), float)
    else:
        pace = rng.uniform(-_SLOWEST_SPEECH, _SLOWEST_SPEECH)
        places = (rng.integers(mouths.size) + pace * np.arange(_PICTURES)).clip(0, mouths.size - 1)
    before, share = places.astype(int), (places % 1)[:, None, None]
    values = mouths.values[before]
    crops = (1 - share) * values["crop"] + share * mouths.values["crop"][
        np.minimum(before + 1, mouths.size - 1)
    ]

    local = (_PIXELS - middles(values["lips"]).mean()) / np.float32(MOUTH_PIXELS)
    x, y = local.real, local.imag
    corners = np.exp(-((abs(x) - 0.5) ** 2 + y**2) / 0.15)
    jaw = np.exp(-(x**2)) * (y + 0.25).clip(0, 0.7)
    sway = [np.ones_like(x), 1j * np.ones_like(x), local, 1j * local, 1 - x**2, 1j * (1 - y**2)]
    fields = np.array([*sway, corners * (x - 0.6j * abs(x)), jaw, 1j * jaw], np.complex64)
    amounts = np.zeros((_PICTURES, len(fields)), np.float32)
    for column in range(len(sway)):
        amounts[:, column] = rng.uniform(0, 0.05) * wander(_PICTURES, rng.uniform(5, 25), rng).real
    if rng.random() < 0.4:
        amounts[:, -3] = 0.2 * wander(_PICTURES, rng.uniform(12, 30), rng).real
    if chewing:
        turns = 2 * np.pi * (rng.uniform(*_CHEWS_PER_SECOND) * times + rng.random())
        amounts[:, -2] = rng.uniform(-0.12, 0.12) * np.cos(turns)
        amounts[:, -1] = rng.uniform(0.04, 0.2) * np.sin(turns)
    moved = sample_crops(crops, _PIXELS - np.float32(MOUTH_PIXELS) * (amounts @ fields))
    moved += rng.uniform(0, 2) * rng.standard_normal(moved.shape, np.float32)
    values["crop"] = moved.clip(0, 255).reshape(-1, *CROP_SHAPE)
    return Frames(times, times + 1 / _FPS, np.ones(_PICTURES, np.float32), values)


def wander(count: int, pictures_a_turn: float, rng: np.random.Generator) -> Floats:
    """A smooth random walk of complex numbers, each part of which is about 1 in size."""
    knots = np.arange(int(count / pictures_a_turn) + 2)
    weights = np.exp(-2 * (np.arange(count)[:, None] / pictures_a_turn - knots) ** 2)
    return (weights @ rng.normal(size=(len(knots), 2))).view(complex)[:, 0].astype(np.complex64)
