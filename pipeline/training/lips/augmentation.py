"""Augmentation: the same cut as another face, camera and pace might have given it.

Mirroring needs none, since the features of a mirror image are the same.
"""

from __future__ import annotations

from typing import NamedTuple

import cv2
import numpy as np

from visemic.data.arrays import Flags, Floats, Ints, Pixels
from visemic.data.frames import Frames, join
from visemic.data.language.inventory import SILENCE
from visemic.stages.describe import GROUPS, PATCH_SHAPE
from visemic.stages.mouth import CROP_SHAPE
from visemic.stages.normalise import GRID, normalise
from visemic.stages.resample import FRAME_RATE_HZ
from visemic.training.lips.corpus import Cut

NO_SEGMENT = -1
_LIVE_SHARE = 0.25
_STILL_SHARE = 0.04
_MARGIN_SECONDS = 0.08


class Augmented(NamedTuple):
    """A cut's features at 50 frames a second, with what was being said at each."""

    values: Floats
    segments: Ints
    """(frames,) which of the cut's segments each lies in, or NO_SEGMENT if it is hidden or has no face."""
    contexts: Ints
    """(frames, 4) an index into a tying table. Silence is one state, whatever its neighbours."""

    @property
    def labelled(self) -> Flags:
        """(frames,) which may be learned from."""
        return self.segments != NO_SEGMENT


def augment(cut: Cut, strength: float, seed: int) -> Augmented:
    """With a strength of 0 the cut is as it was."""
    rng, mouths = np.random.default_rng(seed), cut.mouths()
    pace, grid, live = 1.0, GRID, False
    if strength:
        mouths = _refilmed(_trimmed(mouths, cut, rng), rng)
        pace, grid, live = (
            np.exp(rng.normal(0, 0.13 * strength)),
            _warped(strength, rng),
            rng.random() < _LIVE_SHARE,
        )
    origin = mouths.times[0] if strength else np.floor(mouths.times[0] * FRAME_RATE_HZ + 1e-6) / FRAME_RATE_HZ
    timed = mouths._replace(times=(mouths.times - origin) / pace, ends=(mouths.ends - origin) / pace)
    frames = join(normalise([timed], live=live, grid=grid))
    times = origin + pace * (frames.times + 0.5 / FRAME_RATE_HZ)
    gains = np.repeat(np.exp(rng.normal(0, 0.1 * strength, len(GROUPS) - 1)), np.diff(GROUPS))
    shown = cut.shown(times)
    values = frames.values * np.outer(shown, gains).astype(np.float32)
    places = np.minimum(np.searchsorted(cut.segments["end"], times, "right"), len(cut.segments) - 1)
    start, end, context = (cut.segments[name][places] for name in ("start", "end", "context"))
    phases = np.clip(3 * (times - start) / np.maximum(end - start, 1e-6), 0, 2).astype(int)
    contexts = np.column_stack([context, phases]) * (context[:, :1] != SILENCE)
    return Augmented(
        values,
        np.where(shown & frames.found & (times >= start) & (times < end), places, NO_SEGMENT),
        contexts,
    )


def _trimmed(mouths: Frames, cut: Cut, rng: np.random.Generator) -> Frames:
    """With less of the silence at its ends, which shifts its averages, or now and then with nothing else."""
    if not len(speech := cut.speech):
        return mouths
    first, last = np.searchsorted(
        mouths.times, [speech["start"][0] - _MARGIN_SECONDS, speech["end"][-1] + _MARGIN_SECONDS]
    )
    if rng.random() < _STILL_SHARE and max(first, mouths.size - last) > 5:
        return mouths.cut(0, first) if first > mouths.size - last else mouths.cut(last)
    start = min(int(rng.integers(first + 1)), mouths.size - 1)
    return mouths.cut(start, max(int(rng.integers(last, mouths.size + 1)), start + 1))


def _refilmed(mouths: Frames, rng: np.random.Generator) -> Frames:
    """Another tone curve, and perhaps blur, noise, compression or half the frame rate."""
    if rng.random() < 0.08:
        kept = Frames(*(column[::2] for column in mouths))
        mouths = kept._replace(ends=np.append(kept.times[1:], mouths.ends[-1]))
    slopes = np.exp(np.interp(np.arange(256), np.linspace(0, 255, 7), rng.normal(0, 0.3, 7)))
    film: Pixels = cv2.LUT(
        mouths.values["crop"].reshape(-1, CROP_SHAPE[1]),
        (255 * slopes.cumsum() / slopes.sum()).astype(np.uint8),
    )
    if rng.random() < 0.3:
        film = cv2.GaussianBlur(film, (5, 5), rng.uniform(0.5, 1.6))
    if rng.random() < 0.15:
        grain = rng.integers(0, rng.integers(3, 14), film.shape, np.uint8)
        film = cv2.add(film, grain)
    if rng.random() < 0.15:
        quality = [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(20, 70))]
        film = cv2.imdecode(cv2.imencode(".jpg", film, quality)[1], cv2.IMREAD_GRAYSCALE)
    values = mouths.values.copy()
    values["crop"] = film.reshape(-1, *CROP_SHAPE)
    return mouths.holding(values)


def _warped(strength: float, rng: np.random.Generator) -> Floats:
    """The patch's grid, stretched, turned, shifted and bent as by another pose or shape of mouth."""
    wide, tall, roll, across, down, yaw = rng.normal(
        0, strength * np.array([0.11, 0.16, 0.06, 0.055, 0.055, 0.15])
    )
    grid = GRID.real * np.exp(wide) + yaw * GRID.real**2 + 1j * GRID.imag * np.exp(tall)
    bends: Floats = rng.normal(0, 0.07 * strength, (5, 5, 2)).astype(np.float32)
    bends = cv2.resize(bends, PATCH_SHAPE[::-1], interpolation=cv2.INTER_CUBIC).view(np.complex64)[..., 0]
    return (grid * np.exp(1j * roll) + complex(across, down) + bends).astype(np.complex64)
