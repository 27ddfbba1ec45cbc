"""Viseme weights over time, blended as neighbouring sounds blend on a real mouth."""

from __future__ import annotations

import math
from statistics import median
from typing import NamedTuple

import numpy as np

from visemic.data.arrays import Floats
from visemic.data.language.inventory import MPEG4, SILENCE
from visemic.data.segments import Timeline, Viseme

BLEND_SECONDS = 0.06
"""A shape begins to form this long before its segment, and has gone this long after."""
LEAD_SECONDS = 0.04
"""A mouth takes each shape this long before its sound is heard."""
VOWELS = ("aa", "E", "ih", "oh", "ou")
_CLOSURES = ("FF", "PP")
"""Where both want the same frame, the later one here has it."""
_CLOSING_SECONDS, _SHUT_MARGIN_SECONDS = 0.05, 0.02
_ROUNDED = [MPEG4.index(name) for name in ("oh", "ou")]
_TONGUED = [MPEG4.index(name) for name in ("DD", "kk", "SS", "nn", "RR")]
"""These leave the lips free, so they round along with the vowel beside them, as in "soon"."""
_ROUNDING_SECONDS, _ROUNDING_SHARE = 0.15, 0.4


class _Shape(NamedTuple):
    start: float
    end: float
    column: int
    intensity: float


def frame_times(track: Timeline, fps: float) -> Floats:
    """Give the time of each frame of an animation, from 0 to the track's end."""
    return np.arange(math.floor(track.duration * fps + 1e-6) + 1) / fps


def weight_curves(track: Timeline, times: Floats) -> Floats:
    """Give (times, 15) weights that blend the MPEG-4 visemes, each made in full. `times` must rise."""
    shapes = [shape._replace(intensity=1.0) for shape in _shapes(track)]
    return _with_lips_meeting(_blended(shapes, times), shapes, times)


def mouth_curves(track: Timeline, times: Floats) -> Floats:
    """Give (times, 15) weights for animation, each row summing to 1. `times` must rise.

    What a viseme lacks in intensity goes to `sil`, but for PP and FF, which are always made in full.
    """
    shapes = _shapes(track)
    lead = LEAD_SECONDS if track.evidence in ("audio", "both") else 0.0
    weights = _with_rounding(_blended(shapes, times + lead), shapes, times + lead)
    for shape in _closures(shapes):
        middle = (shape.start + shape.end) / 2
        first = min(shape.start + _SHUT_MARGIN_SECONDS, middle) - lead
        last = max(shape.end - _SHUT_MARGIN_SECONDS - lead, middle)
        near, shut = _plateau(times, first, last, _CLOSING_SECONDS)
        weights[near] *= 1 - shut[:, None]
        weights[near, shape.column] += shut
    return _with_lips_meeting(weights, shapes, times)


def _shapes(track: Timeline) -> list[_Shape]:
    """A viseme that a person has added is made as strongly as the track's others."""
    usual = median([viseme.intensity for viseme in track if viseme.intensity is not None] or [1.0])
    shapes = []
    for segment in track.timeline():
        name = track.standard_name(segment)
        intensity = segment.intensity if isinstance(segment, Viseme) else None
        if name in _CLOSURES:
            intensity = 1.0
        shapes.append(
            _Shape(segment.start, segment.end, MPEG4.index(name), usual if intensity is None else intensity)
        )
    return shapes


def _closures(shapes: list[_Shape]) -> list[_Shape]:
    return [shape for name in _CLOSURES for shape in shapes if MPEG4[shape.column] == name]


def _blended(shapes: list[_Shape], times: Floats) -> Floats:
    weights = np.zeros((len(times), len(MPEG4)))
    for place, shape in enumerate(shapes):
        start = shape.start if place else -np.inf
        end = shape.end if place + 1 < len(shapes) else np.inf
        near = slice(*np.searchsorted(times, (start - BLEND_SECONDS, end + BLEND_SECONDS)))
        share = _ease((times[near] - start) / BLEND_SECONDS) - _ease((times[near] - end) / BLEND_SECONDS)
        weights[near, shape.column] += share * shape.intensity
        weights[near, SILENCE] += share * (1 - shape.intensity)
    weights[weights.sum(axis=1) < 1e-9, SILENCE] = 1
    return weights / weights.sum(axis=1, keepdims=True)


def _with_rounding(weights: Floats, shapes: list[_Shape], times: Floats) -> Floats:
    nearness = np.zeros_like(weights)
    for shape in shapes:
        if shape.column in _ROUNDED:
            near, height = _plateau(times, shape.start, shape.end, _ROUNDING_SECONDS)
            nearness[near, shape.column] += height
    shares = _ROUNDING_SHARE * nearness / nearness.sum(axis=1, keepdims=True).clip(1)
    rounded = weights + shares * weights[:, _TONGUED].sum(axis=1, keepdims=True)
    rounded[:, _TONGUED] *= 1 - shares.sum(axis=1, keepdims=True)
    return rounded


def _with_lips_meeting(weights: Floats, shapes: list[_Shape], times: Floats) -> Floats:
    """The lips must be seen to meet however briefly, so the time nearest a closure's middle has it all."""
    for shape in _closures(shapes) if len(times) else ():
        middle = (shape.start + shape.end) / 2
        after = min(int(np.searchsorted(times, middle)), len(times) - 1)
        nearest = min(max(after - 1, 0), after, key=lambda frame: abs(times[frame] - middle))
        weights[nearest] = np.arange(len(MPEG4)) == shape.column
    return weights


def _plateau(times: Floats, first: float, last: float, slope_seconds: float) -> tuple[slice, Floats]:
    """Give the times near a stretch, and a height for each: 1 inside it, falling smoothly to 0 outside."""
    near = slice(*np.searchsorted(times, (first - slope_seconds, last + slope_seconds)))
    outside = np.maximum(first - times[near], times[near] - last)
    return near, _ease(1 - 2 * outside / slope_seconds)


def _ease(position: Floats) -> Floats:
    """Rise smoothly from 0 at -1 to 1 at 1."""
    return 0.5 + 0.5 * np.sin(np.pi / 2 * np.clip(position, -1, 1))
