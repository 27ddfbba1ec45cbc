"""How strongly each viseme is made: by loudness and stress in sound, and by the mouth's opening in video.

Both are taken against the recording's own strong vowels, so the level of a whole file plays no part.
The constants were chosen on the training clips of `tests/benchmarks/jaw.py`.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from visemic.data.arrays import Flags, Floats
from visemic.data.curves import VOWELS
from visemic.data.language.inventory import SILENCE_NAME
from visemic.data.track import Track

LEVELS_PER_SECOND = 100
_STRONG_PERCENTILE = 80
_STRONG, _WEAKEST = 0.8, 0.15
"""The intensity of a vowel at that percentile of its recording's vowels, and the least of any viseme."""
_PER_DECIBEL = 0.025
_USUAL_VOWEL_SECONDS, _PER_DOUBLING = 0.1, 0.2
"""Stress lengthens a vowel. One of twice the usual length gains this much, and one of half loses it."""
_SYLLABLE_SECONDS = 0.12
"""A consonant is made as strongly as its syllable, whose vowel lies within so long of it."""
_USUAL_OPENINGS = {"ih": 0.8, "oh": 0.9, "ou": 0.6}
"""These vowels open the mouth less than the others do, however strongly they are made."""
_LEAST_OPENING = 0.02
"""In spans of the eyes. Less is the tracker's jitter, which must not be scaled up into speech."""


class Loudness:
    """The power of every 10 ms of the samples that pass through it."""

    def __init__(self, rate_hz: int) -> None:
        self._step = rate_hz // LEVELS_PER_SECOND
        self._powers: list[Floats] = []

    def heard(self, blocks: Iterable[Floats]) -> Iterator[Floats]:
        """Pass the blocks on. Taking differences drops hum, and favours the bright sound of an open mouth."""
        held = np.zeros(0, np.float32)
        for block in blocks:
            held = np.concatenate([held, block])
            used = max(len(held) - 1, 0) // self._step * self._step
            differences = np.diff(held[: used + 1]).reshape(-1, self._step)
            self._powers.append(np.einsum("fs,fs->f", differences, differences, dtype=float))
            held = held[used:]
            yield block

    def decibels(self) -> tuple[Floats, Floats]:
        """Give the middle of every 10 ms, and the level of the 50 ms about it."""
        powers = np.convolve(np.concatenate([*self._powers, [0.0]]), [1, 2, 3, 2, 1])[2:-2]
        return (np.arange(len(powers)) + 0.5) / LEVELS_PER_SECOND, 10 * np.log10(powers + 1e-30)


def with_heard_intensity(track: Track, loudness: Loudness) -> Track:
    """Give each viseme its intensity, from how loud it is and, for a vowel, how long."""
    vowels = _vowels(track)
    levels = _peaks(track, vowels, *loudness.decibels())
    seconds = np.array([viseme.end - viseme.start for viseme in track])
    doublings = np.log2(np.clip(seconds / _USUAL_VOWEL_SECONDS, 0.5, 2))
    stress = np.where(vowels, _PER_DOUBLING * doublings, 0)
    return _with(track, _STRONG + _PER_DECIBEL * (levels - _strong(levels, vowels)) + stress)


def with_seen_intensity(track: Track, times: Floats, openings: Floats) -> Track:
    """Give each viseme its intensity, from how far the mouth opens at these times."""
    vowels = _vowels(track)
    usual = np.array([_USUAL_OPENINGS.get(track.standard_name(viseme), 1.0) for viseme in track])
    efforts = _peaks(track, vowels, times, openings) / usual
    shares = efforts / max(_strong(efforts, vowels), _LEAST_OPENING)
    return _with(track, _WEAKEST + (_STRONG - _WEAKEST) * shares)


def _vowels(track: Track) -> Flags:
    return np.array([track.standard_name(viseme) in VOWELS for viseme in track], bool)


def _peaks(track: Track, vowels: Flags, times: Floats, values: Floats) -> Floats:
    """Find the highest value in each vowel, and in each consonant's syllable."""
    starts, ends = np.array([(viseme.start, viseme.end) for viseme in track]).T
    reach = np.where(vowels, 0, _SYLLABLE_SECONDS)
    firsts = np.searchsorted(times, starts - reach).clip(max=len(times) - 1)
    stops = np.maximum(np.searchsorted(times, ends + reach), firsts + 1)
    return np.array([values[first:stop].max() for first, stop in zip(firsts, stops, strict=True)])


def _strong(peaks: Floats, vowels: Flags) -> float:
    return float(np.percentile(peaks[vowels], _STRONG_PERCENTILE) if vowels.any() else peaks.max())


def _with(track: Track, intensities: Floats) -> Track:
    rounded = intensities.clip(_WEAKEST, 1).round(2).tolist()
    visemes = (
        viseme if viseme.name == SILENCE_NAME else replace(viseme, intensity=intensity)
        for viseme, intensity in zip(track, rounded, strict=True)
    )
    return replace(track, visemes=tuple(visemes))
