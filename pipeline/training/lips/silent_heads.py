"""Making a head that moves without speaking out of a cut of one that speaks.

Corpora of speech hold next to no such footage, and a model that has seen none reads any movement as speech.
"""

import numpy as np

from visemic.data.arrays import Floats
from visemic.data.frames import Frames
from visemic.stages.lips import INNER_BOTTOM, INNER_TOP
from visemic.stages.mouth import CROP_SHAPE, MOUTH_PIXELS
from visemic.stages.patches import middles, sample_crops

_FPS, _PICTURES = 25, 75
_SLOWEST_SPEECH = 0.14
"""Speech that is played at less than this share of its pace is no speech."""
_CHEWS_PER_SECOND = (0.9, 1.8)
_EXPRESSIONS_PER_SECOND = (0.12, 0.5)
_PIXELS = (np.arange(CROP_SHAPE[1]) + 1j * np.arange(CROP_SHAPE[0])[:, None]).ravel().astype(np.complex64)


def without_speech(mouths: Frames, rng: np.random.Generator) -> Frames:
    """Three seconds of MOUTH records in which this face sways and turns, and may smile, yawn or chew."""
    times, action = np.arange(_PICTURES) / _FPS, rng.choice(["rest", "drift", "express", "express", "chew"])
    lips = mouths.values["lips"]
    by_opening = np.argsort(abs(lips[:, INNER_BOTTOM] - lips[:, INNER_TOP]))
    hertz = rng.uniform(*(_CHEWS_PER_SECOND if action == "chew" else _EXPRESSIONS_PER_SECOND))
    turns = 2 * np.pi * (hertz * times + rng.random())
    swing = (1 - np.cos(turns)) / 2
    if action == "drift":
        pace = rng.uniform(-_SLOWEST_SPEECH, _SLOWEST_SPEECH)
        places = (rng.integers(mouths.size) + pace * np.arange(_PICTURES)).clip(0, mouths.size - 1)
    elif action == "express":
        places = (rng.choice(by_opening) + rng.uniform(-5, 5) * swing).clip(0, mouths.size - 1)
    else:
        closed = rng.choice(by_opening[: mouths.size // 6 + 1])
        places = (closed + (action == "chew") * rng.uniform(-1, 1) * swing).clip(0, mouths.size - 1)
    before, share = places.astype(int), (places % 1).astype(np.float32)[:, None, None]
    values, after = mouths.values[before], mouths.values["crop"][np.minimum(before + 1, mouths.size - 1)]
    crops = (1 - share) * values["crop"] + share * after

    local = (_PIXELS - middles(values["lips"]).mean()) / np.float32(MOUTH_PIXELS)
    x, y = local.real, local.imag
    corners = np.exp(-((abs(x) - 0.5) ** 2 + y**2) / 0.15)
    jaw = np.exp(-(x**2)) * (y + 0.25).clip(0, 0.7)
    sway = [np.ones_like(x), 1j * np.ones_like(x), local, 1j * local, 1 - x**2, 1j * (1 - y**2)]
    fields = np.array([*sway, corners * (x - 0.6j * abs(x)), jaw, 1j * jaw], np.complex64)
    amounts = np.zeros((_PICTURES, len(fields)), np.float32)
    for column in range(len(sway)):
        amounts[:, column] = rng.uniform(0, 0.05) * wander(_PICTURES, rng.uniform(5, 25), rng).real
    if action == "express":
        amounts[:, -3] = rng.uniform(-0.1, 0.3) * swing
        amounts[:, -1] = rng.uniform(0, 0.3) * swing
    elif action == "chew":
        amounts[:, -3] = rng.uniform(-0.1, 0.1) * swing
        amounts[:, -2] = rng.uniform(-0.12, 0.12) * np.sin(turns)
        amounts[:, -1] = rng.uniform(0.05, 0.35) * swing
    moved = sample_crops(crops, _PIXELS - np.float32(MOUTH_PIXELS) * (amounts @ fields))
    moved += rng.uniform(0, 2) * rng.standard_normal(moved.shape, np.float32)
    values["crop"] = moved.clip(0, 255).reshape(-1, *CROP_SHAPE)
    return Frames(times, times + 1 / _FPS, np.ones(_PICTURES, np.float32), values)


def wander(count: int, pictures_a_turn: float, rng: np.random.Generator) -> Floats:
    """A smooth random walk of complex numbers, each part of which is about 1 in size."""
    knots = np.arange(int(count / pictures_a_turn) + 2)
    weights = np.exp(-2 * (np.arange(count)[:, None] / pictures_a_turn - knots) ** 2)
    return (weights @ rng.normal(size=(len(knots), 2))).view(complex)[:, 0].astype(np.complex64)
