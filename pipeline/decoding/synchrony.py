"""How well a mouth and a sound agree, and by how much the sound is out of step."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from visemic.data.arrays import Floats

RATE_HZ = 50
MOST_SECONDS = 0.5
SHIFTS = np.arange(-round(MOST_SECONDS * RATE_HZ), round(MOST_SECONDS * RATE_HZ) + 1)
_COST_PER_FRAME = 0.25
"""In nats. A short or unclear clip stays near no offset."""
_MISREAD_SHARE = 0.2
"""The lips of this share of frames are taken to say nothing, which keeps one frame from deciding."""


class Synchrony(NamedTuple):
    """The best way to lay one recording's sound beside its picture."""

    offset: float
    """The seconds by which the sound comes after the picture."""
    evidence: float
    """The log of how much likelier it is that this mouth made this sound, for each second of picture."""


def agreement(heard: Floats, seen: Floats) -> Floats:
    """(frames,) log-likelihood ratios, from the sound's posteriors and the lips' likelihood ratios."""
    return np.log(_MISREAD_SHARE + (1 - _MISREAD_SHARE) * np.einsum("fv,fv->f", heard, seen))


def synchrony_of(heard: Floats, seen: Floats) -> Synchrony:
    """Both are (frames, visemes) at RATE_HZ, as `agreement` takes them. With no face, `seen` is 1."""
    frames, scores = np.arange(len(seen)), []
    # What a talker always seems to say is no sign of any moment.
    usual = seen / seen.mean(axis=0)
    for shift in SHIFTS:
        inside = (frames + shift >= 0) & (frames + shift < len(heard))
        scores.append(agreement(heard[frames[inside] + shift], usual[inside]).sum())
    best = int(np.argmax(scores - _COST_PER_FRAME * np.abs(SHIFTS)))
    return Synchrony(float(SHIFTS[best] / RATE_HZ), float(scores[best] * RATE_HZ / len(seen)))
