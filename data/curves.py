"""Viseme weights over time, blended as neighbouring sounds blend on a real mouth."""

from __future__ import annotations

import numpy as np

from visemic.data.arrays import Floats
from visemic.data.language.inventory import MPEG4
from visemic.data.segments import Timeline

BLEND_SECONDS = 0.06
"""A shape begins to form this long before its segment, and has gone this long after."""
_CLOSURES = ("PP", "FF")


def weight_curves(track: Timeline, times: Floats) -> Floats:
    """(times, 15) weights of the MPEG-4 visemes, each row summing to 1. `times` must rise.

    The lips must be seen to meet for PP and FF, however brief, so the time nearest to the middle of
    each takes its full weight.
    """
    weights = np.zeros((len(times), len(MPEG4)))
    segments = [(segment.start, segment.end, track.standard_name(segment)) for segment in track.timeline()]
    for place, (start, end, name) in enumerate(segments):
        start, end = start if place else -np.inf, end if place + 1 < len(segments) else np.inf
        near = slice(*np.searchsorted(times, (start - BLEND_SECONDS, end + BLEND_SECONDS)))
        weights[near, MPEG4.index(name)] += _ease(times[near] - start) - _ease(times[near] - end)
    for start, end, name in segments if len(times) else ():
        if name in _CLOSURES:
            middle = (start + end) / 2
            after = min(int(np.searchsorted(times, middle)), len(times) - 1)
            nearest = min(max(after - 1, 0), after, key=lambda frame: abs(times[frame] - middle))
            weights[nearest] = np.array(MPEG4) == name
    weights[weights.sum(axis=1) < 1e-9, 0] = 1
    return weights / weights.sum(axis=1, keepdims=True)


def _ease(seconds: Floats) -> Floats:
    return 0.5 + 0.5 * np.sin(np.pi / 2 * np.clip(seconds / BLEND_SECONDS, -1, 1))
