"""Augmentation: the same cut as another face, camera and pace might have given it."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple, Protocol

import cv2
import numpy as np

from visemic.data.arrays import Flags, Floats, Ints, Pixels
from visemic.data.frames import Frames, join
from visemic.data.language.inventory import SILENCE
from visemic.stages.describe import PATCH_SHAPE
from visemic.stages.mouth import CROP_SHAPE
from visemic.stages.patches import GRID
from visemic.stages.resample import FRAME_RATE_HZ
from visemic.training.lips.corpus import Cut
from visemic.training.lips.silent_heads import wander, without_speech

NO_SEGMENT = -1
_LIVE_SHARE = 0.2
_STILL_SHARE = 0.03
_MARGIN_SECONDS = 0.08


class Features(Protocol):
    """A front end's `features`."""

    def __call__(self, mouths: Iterable[Frames], *, live: bool, grid: Floats) -> Iterator[Frames]:
        """From MOUTH records to frames at 50 a second."""


class Augmented(NamedTuple):
    """A cut's features at 50 frames a second, with what was being said at each."""

    values: Floats
    segments: Ints
    """(frames,) which of the cut's segments each lies in, or NO_SEGMENT if it is hidden or has no face."""
    contexts: Ints
    """(frames, 4) an index into a tying table. Silence is one state, whatever its neighbours."""
    times: Floats
    """(frames,) the moment of the clip's picture that each shows. NaN if the movement was made up."""

    @property
    def labelled(self) -> Flags:
        """(frames,) which may be learned from."""
        return self.segments != NO_SEGMENT


def augment(cut: Cut, features: Features, strength: float, seed: int, silent_share: float = 0.0) -> Augmented:
    """Alter a cut at random, and compute its features. With a strength of 0 it is as it was.

    `silent_share` is the chance that its face is made to move without speaking instead.
    """
    rng, mouths = np.random.default_rng(seed), cut.mouths()
    pace, grid, live, speaking = 1.0, GRID, False, True
    origin = np.floor(mouths.times[0] * FRAME_RATE_HZ + 1e-6) / FRAME_RATE_HZ
    if strength:
        speaking = rng.random() >= silent_share or not mouths.found.all()
        mouths = _trimmed(mouths, cut, rng) if speaking else without_speech(mouths, rng)
        mouths = _refilmed(mouths, strength, rng)
        pace = np.exp(rng.normal(0, 0.14 * strength))
        grid = _warped(strength, rng)
        live = rng.random() < _LIVE_SHARE
        origin = mouths.times[0]
    timed = mouths._replace(times=(mouths.times - origin) / pace, ends=(mouths.ends - origin) / pace)
    frames = join(features([timed], live=live, grid=grid))
    if not speaking:
        segments = np.where(frames.found, 0, NO_SEGMENT)
        return Augmented(
            frames.values, segments, np.zeros((frames.size, 4), int), np.full(frames.size, np.nan)
        )

    times = origin + pace * (frames.times + 0.5 / FRAME_RATE_HZ)
    places = np.minimum(np.searchsorted(cut.segments["end"], times, "right"), len(cut.segments) - 1)
    start, end, context = (cut.segments[name][places] for name in ("start", "end", "context"))
    phases = np.clip(3 * (times - start) / np.maximum(end - start, 1e-6), 0, 2).astype(int)
    contexts = np.column_stack([context, phases]) * (context[:, :1] != SILENCE)
    shown = cut.shown(times)
    frames.values[~shown] = 0
    known = shown & frames.found & (times >= start) & (times < end)
    return Augmented(frames.values, np.where(known, places, NO_SEGMENT), contexts, times)


def _trimmed(mouths: Frames, cut: Cut, rng: np.random.Generator) -> Frames:
    """With less of the silence at its ends, which shifts its averages, or now and then with nothing else."""
    speech = cut.speech
    if not len(speech):
        return mouths
    span = speech["start"][0] - _MARGIN_SECONDS, speech["end"][-1] + _MARGIN_SECONDS
    first, last = np.searchsorted(mouths.times, span)
    if rng.random() < _STILL_SHARE and max(first, mouths.size - last) > 5:
        return mouths.cut(0, first) if first > mouths.size - last else mouths.cut(last)
    start = min(int(rng.integers(first + 1)), mouths.size - 1)
    return mouths.cut(start, max(int(rng.integers(last, mouths.size + 1)), start + 1))


def _refilmed(mouths: Frames, strength: float, rng: np.random.Generator) -> Frames:
    """Other light and a shakier view; perhaps a microphone, a stalled camera or half the frame rate."""
    if rng.random() < 0.04:
        kept = Frames(*(column[::2] for column in mouths))
        mouths = kept._replace(ends=np.append(kept.times[1:], mouths.ends[-1]))
    values = mouths.values.copy()
    crops = values["crop"] = degraded(values["crop"], strength, rng)
    if rng.random() < 0.5 * strength:
        top, left = rng.integers(8, 44), rng.integers(6, 50)
        height, width = rng.integers(6, 17, 2)
        values["crop"][:, top : top + height, left : left + width] = rng.choice(crops[0].ravel())
    if rng.random() < 0.5 * strength and mouths.size > 10:
        first = rng.integers(mouths.size - 5)
        stalled = slice(first, first + rng.integers(2, 6))
        values["crop"][stalled] = values["crop"][stalled].mean(axis=0)
    values["lips"] += (rng.uniform(0, 1.2 * strength) * wander(mouths.size, 8, rng))[:, None]
    return mouths.holding(values)


def degraded(crops: Pixels, strength: float, rng: np.random.Generator) -> Pixels:
    """The crops under another tone curve and light, and perhaps with blur, noise or compression."""
    tones = 255 * ((np.arange(256) + 2) / 257) ** np.exp(rng.normal(0, 0.35 * strength))
    light = cv2.resize(rng.normal(0, 0.35 * strength, (3, 3)).astype(np.float32), CROP_SHAPE[::-1])
    lit = cv2.LUT(crops.reshape(len(crops), -1), tones.astype(np.float32)) * np.exp(light).ravel()
    film: Pixels = cv2.convertScaleAbs(lit, alpha=min(255 / lit[0].max(), 1.5)).reshape(-1, CROP_SHAPE[1])
    if rng.random() < 0.3 * strength:
        film = cv2.GaussianBlur(film, (7, 7), rng.uniform(0.6, 2))
    if rng.random() < 0.15 * strength:
        film = cv2.add(film, rng.integers(0, rng.integers(3, 14), film.shape, np.uint8))
    if rng.random() < 0.15 * strength:
        quality = [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(20, 70))]
        film = np.asarray(cv2.imdecode(cv2.imencode(".jpg", film, quality)[1], cv2.IMREAD_GRAYSCALE))
    return film.reshape(-1, *CROP_SHAPE)


def _warped(strength: float, rng: np.random.Generator) -> Floats:
    """The patch's grid, mirrored, stretched, turned, shifted and bent as by another pose or mouth."""
    spreads = strength * np.array([0.08, 0.08, 0.08, 0.12, 0.11, 0.1, 0.06, 0.06])
    size, wide, tall, shear, yaw, roll, across, down = rng.normal(0, spreads)
    x, y = rng.choice([-1, 1]) * GRID.real, GRID.imag
    grid = np.exp(size + wide) * x + shear * y + yaw * x**2 + 1j * np.exp(size + tall) * y
    bends: Floats = rng.normal(0, 0.015 * strength, (4, 4, 2)).astype(np.float32)
    bends = cv2.resize(bends, PATCH_SHAPE[::-1], interpolation=cv2.INTER_CUBIC).view(np.complex64)[..., 0]
    return (grid * np.exp(1j * roll) + complex(across, down) + bends).astype(np.complex64)
