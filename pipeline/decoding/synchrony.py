"""How well a mouth and a sound agree, and by how much the sound is out of step."""

from typing import NamedTuple

import numpy as np

from visemic.data.arrays import Floats

RATE_HZ = 50
MOST_SECONDS = 0.5
SHIFTS = np.arange(-round(MOST_SECONDS * RATE_HZ), round(MOST_SECONDS * RATE_HZ) + 1)
LEAST_EVIDENCE = 5.0
"""On development talkers, true pairs had 9 or more and swapped ones 3 or less, but for one in twenty."""
_COST_PER_FRAME = 0.5
"""In nats. A short or unclear clip stays near the offset that is expected."""
_MISREAD_SHARE = 0.05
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


def shift_scores(heard: Floats, seen: Floats) -> Floats:
    """The whole `agreement` at each of SHIFTS. Both are (frames, visemes) at RATE_HZ."""
    frames, scores = np.arange(len(seen)), []
    # What a talker always seems to say is no sign of any moment.
    usual = seen / seen.mean(axis=0)
    for shift in SHIFTS:
        inside = (frames + shift >= 0) & (frames + shift < len(heard))
        scores.append(agreement(heard[frames[inside] + shift], usual[inside]).sum())
    return np.array(scores)


def best_shift(scores: Floats, seconds: float, expected_offset: float = 0.0) -> Synchrony:
    """Choose among the `shift_scores` of so many seconds of picture."""
    best = int(np.argmax(scores - _COST_PER_FRAME * np.abs(SHIFTS - expected_offset * RATE_HZ)))
    evidence = float(scores[best] / seconds)
    # With so little, the best shift is only the one that hides most of the disagreement.
    return Synchrony(
        float(SHIFTS[best] / RATE_HZ) if evidence > LEAST_EVIDENCE / 2 else expected_offset, evidence
    )


def synchrony_of(heard: Floats, seen: Floats) -> Synchrony:
    """The offset of one recording, and the evidence for it."""
    return best_shift(shift_scores(heard, seen), len(seen) / RATE_HZ)
