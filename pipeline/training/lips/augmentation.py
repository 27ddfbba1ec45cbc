"""Augmentation: the same take as another face, camera and pace might have given it.

Mirroring needs none, since the features of a mirror image are the same.
"""

from __future__ import annotations

from typing import NamedTuple

import cv2
import numpy as np

from visemic.data.arrays import Flags, Floats, Ints, Pixels
from visemic.data.frames import Frames, join
from visemic.data.inventory import SILENCE
from visemic.lips.footage import Take
from visemic.stages.describe import GROUPS, PATCH_SHAPE
from visemic.stages.mouth import CROP_SHAPE
from visemic.stages.normalise import GRID, normalise
from visemic.stages.resample import FRAME_RATE_HZ

NO_SEGMENT = -1
_LIVE_SHARE = 0.25
_STILL_SHARE = 0.04
_MARGIN_SECONDS = 0.08


class Showing(NamedTuple):
    """A take's features at 50 frames a second, with what was being said at each."""

    values: Floats
    segments: Ints
    """(frames,) which of the take's segments each lies in, or NO_SEGMENT if it is hidden or has no face."""
    contexts: Ints
    """(frames, 4) an index into a tying table. Silence is one state, whatever its neighbours."""

    @property
    def labelled(self) -> Flags:
        return self.segments != NO_SEGMENT


def show(take: Take, strength: float, seed: int) -> Showing:
    """With a strength of 0 the take is as it was."""
    random, mouths = np.random.default_rng(seed), take.mouths()
    pace, grid, live = 1.0, GRID, False
    if strength:
        mouths = _refilmed(_trimmed(mouths, take, random), random)
        pace, grid, live = (
            np.exp(random.normal(0, 0.13 * strength)),
            _warped(strength, random),
            random.random() < _LIVE_SHARE,
        )
    origin = mouths.times[0] if strength else np.floor(mouths.times[0] * FRAME_RATE_HZ + 1e-6) / FRAME_RATE_HZ
    timed = mouths._replace(times=(mouths.times - origin) / pace, ends=(mouths.ends - origin) / pace)
    frames = join(normalise([timed], live=live, grid=grid))
    times = origin + pace * (frames.times + 0.5 / FRAME_RATE_HZ)
    gains = np.repeat(np.exp(random.normal(0, 0.1 * strength, len(GROUPS) - 1)), np.diff(GROUPS))
    shown = take.shown(times)
    values = frames.values * np.outer(shown, gains).astype(np.float32)
    places = np.minimum(np.searchsorted(take.segments["end"], times, "right"), len(take.segments) - 1)
    start, end, context = (take.segments[name][places] for name in ("start", "end", "context"))
    phases = np.clip(3 * (times - start) / np.maximum(end - start, 1e-6), 0, 2).astype(int)
    contexts = np.column_stack([context, phases]) * (context[:, :1] != SILENCE)
    return Showing(
        values,
        np.where(shown & frames.found & (times >= start) & (times < end), places, NO_SEGMENT),
        contexts,
    )


def _trimmed(mouths: Frames, take: Take, random: np.random.Generator) -> Frames:
    """With less of the silence at its ends, which shifts its averages, or now and then with nothing else."""
    if not len(speech := take.speech):
        return mouths
    first, last = np.searchsorted(
        mouths.times, [speech["start"][0] - _MARGIN_SECONDS, speech["end"][-1] + _MARGIN_SECONDS]
    )
    if random.random() < _STILL_SHARE and max(first, mouths.size - last) > 5:
        return mouths.cut(0, first) if first > mouths.size - last else mouths.cut(last)
    start = min(int(random.integers(first + 1)), mouths.size - 1)
    return mouths.cut(start, max(int(random.integers(last, mouths.size + 1)), start + 1))


def _refilmed(mouths: Frames, random: np.random.Generator) -> Frames:
    """Another tone curve, and perhaps blur, noise, compression or half the frame rate."""
    if random.random() < 0.08:
        kept = Frames(*(column[::2] for column in mouths))
        mouths = kept._replace(ends=np.append(kept.times[1:], mouths.ends[-1]))
    slopes = np.exp(np.interp(np.arange(256), np.linspace(0, 255, 7), random.normal(0, 0.3, 7)))
    film: Pixels = cv2.LUT(
        mouths.values["crop"].reshape(-1, CROP_SHAPE[1]),
        (255 * slopes.cumsum() / slopes.sum()).astype(np.uint8),
    )
    if random.random() < 0.3:
        film = cv2.GaussianBlur(film, (5, 5), random.uniform(0.5, 1.6))
    if random.random() < 0.15:
        grain = random.integers(0, random.integers(3, 14), film.shape, np.uint8)
        film = cv2.add(film, grain)
    if random.random() < 0.15:
        quality = [cv2.IMWRITE_JPEG_QUALITY, int(random.integers(20, 70))]
        film = cv2.imdecode(cv2.imencode(".jpg", film, quality)[1], cv2.IMREAD_GRAYSCALE)
    values = mouths.values.copy()
    values["crop"] = film.reshape(-1, *CROP_SHAPE)
    return mouths.holding(values)


def _warped(strength: float, random: np.random.Generator) -> Floats:
    """The patch's grid, stretched, turned, shifted and bent as by another pose or shape of mouth."""
    wide, tall, roll, across, down, yaw = random.normal(
        0, strength * np.array([0.11, 0.16, 0.06, 0.055, 0.055, 0.15])
    )
    grid = GRID.real * np.exp(wide) + yaw * GRID.real**2 + 1j * GRID.imag * np.exp(tall)
    bends: Floats = random.normal(0, 0.07 * strength, (5, 5, 2)).astype(np.float32)
    bends = cv2.resize(bends, PATCH_SHAPE[::-1], interpolation=cv2.INTER_CUBIC).view(np.complex64)[..., 0]
    return (grid * np.exp(1j * roll) + complex(across, down) + bends).astype(np.complex64)
