"""Viseme accuracy and word error, with their intervals."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np
from rapidfuzz.distance import Levenshtein

from visemic.data.arrays import Floats
from visemic.data.language.inventory import SILENCE

RESAMPLES = 2000
_CHANCE_DRAWS = 20


class Errors(NamedTuple):
    """The edits that turn a reference of `total` symbols into a hypothesis."""

    total: int = 0
    substitutions: int = 0
    deletions: int = 0
    insertions: int = 0

    @property
    def edits(self) -> int:
        """Substitutions, deletions and insertions together."""
        return self.substitutions + self.deletions + self.insertions

    @property
    def accuracy(self) -> float:
        """(N − S − D − I) / N, the audio paper's equation 6."""
        return 1 - self.edits / max(self.total, 1)


def spoken(ids: Iterable[int]) -> list[int]:
    """The string that is scored: adjacent repeats merged, then silence dropped."""
    return [viseme for viseme, _ in groupby(ids) if viseme != SILENCE]


def count_errors(reference: Sequence[Hashable], hypothesis: Sequence[Hashable]) -> Errors:
    """Count the fewest edits that turn the reference into the hypothesis."""
    tags = [edit.tag for edit in Levenshtein.editops(reference, hypothesis)]
    return Errors(len(reference), tags.count("replace"), tags.count("delete"), tags.count("insert"))


def pair_up(
    reference: Sequence[Hashable], hypothesis: Sequence[Hashable]
) -> list[tuple[int | None, int | None]]:
    """The places that the cheapest edit sets side by side; None faces a deletion or an insertion."""
    pairs: list[tuple[int | None, int | None]] = []
    for edit in Levenshtein.opcodes(reference, hypothesis):
        left, right = range(edit.src_start, edit.src_end), range(edit.dest_start, edit.dest_end)
        if edit.tag == "delete":
            pairs += [(place, None) for place in left]
        elif edit.tag == "insert":
            pairs += [(None, place) for place in right]
        else:
            pairs += zip(left, right, strict=True)
    return pairs


def pooled(errors: Iterable[Errors]) -> Errors:
    """Add up the errors of several clips."""
    return Errors(*map(sum, zip(*errors, strict=True)))


def chance_accuracy(strings: Sequence[tuple[Sequence[int], Sequence[int]]]) -> float | None:
    """The accuracy if each (reference, hypothesis) got an equally long stretch of the other hypotheses."""
    pool = np.array([symbol for _, read in strings for symbol in read], int)
    rng, errors, end = np.random.default_rng(0), [], 0
    for said, read in strings:
        end += len(read)
        others = len(pool) - len(read)
        if not others:
            return None
        for start in rng.integers(others, size=_CHANCE_DRAWS):
            places = end + (start + np.arange(len(read))) % others
            errors.append(count_errors(said, pool.take(places, mode="wrap").tolist()))
    return pooled(errors).accuracy if errors else None


def _resampled_ratios(numerators: Sequence[float], denominators: Sequence[float]) -> Floats:
    above, below = np.asarray(numerators), np.asarray(denominators)
    rng = np.random.default_rng(0)
    draws = (rng.integers(len(above), size=len(above)) for _ in range(RESAMPLES))
    return np.array([above[draw].sum() / max(below[draw].sum(), 1) for draw in draws])


def ratio_interval(numerators: Sequence[float], denominators: Sequence[float]) -> tuple[float, float]:
    """The 95% interval of Σ numerators / Σ denominators, by resampling the pairs."""
    low, high = np.percentile(_resampled_ratios(numerators, denominators), [2.5, 97.5])
    return float(low), float(high)


def accuracy_interval(clips: Sequence[Errors]) -> tuple[float, float]:
    """Resamples whole clips, because the errors inside one are not independent."""
    return ratio_interval([clip.total - clip.edits for clip in clips], [clip.total for clip in clips])


def paired_p_value(first: Sequence[float], second: Sequence[float]) -> float:
    """Two-sided sign-flip test of whether two systems' scores on the same items differ."""
    differences = np.subtract(first, second, dtype=float)
    rng = np.random.default_rng(0)
    flips = 10 * RESAMPLES
    uneven = differences[differences != 0]
    signs = (2.0 * rng.integers(2, size=(flips // 100, len(uneven))) - 1 for _ in range(100))
    sums = np.concatenate([flipped @ uneven for flipped in signs])
    return float((np.sum(np.abs(sums) >= abs(differences.sum()) - 1e-9) + 1) / (flips + 1))
