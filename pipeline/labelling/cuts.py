"""Cutting a long recording into utterances, at its pauses and around its doubted stretches."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from visemic.data.segments import Span

LONGEST_UNCUT_SECONDS = 20.0
_SHORTEST_SECONDS, _LONGEST_SECONDS = 2.0, 8.0
_MARGIN_SECONDS = 1.0
"""The most of a pause that is kept at each end."""


class Utterance(NamedTuple):
    """A stretch of a recording, and which of its words lie in it."""

    start: float
    end: float
    words: slice


def utterances(words: Sequence[Span], breaks: Sequence[Span], duration: float) -> Iterator[Utterance]:
    """No utterance overlaps one of `breaks`, or spans one that has no length. Words are in order."""
    if not breaks and duration <= LONGEST_UNCUT_SECONDS:
        yield Utterance(0.0, duration, slice(0, len(words)))
        return
    starts, ends = np.reshape(words, (-1, 2)).T
    middles, reached = (starts + ends) / 2, 0.0
    for until, resumed in [*sorted(breaks), (duration, duration)]:
        first, stop = np.searchsorted(middles, [reached, until]).tolist()
        yield from _at_pauses(starts.tolist(), ends.tolist(), range(first, stop), (reached, until))
        reached = max(reached, resumed)


def _at_pauses(starts: list[float], ends: list[float], places: range, within: Span) -> Iterator[Utterance]:
    """Each ends at the longest pause that leaves it a fair length."""
    first, start = places.start, within[0]
    while first < places.stop:
        start, stop = max(start, starts[first] - _MARGIN_SECONDS), first + 1
        while stop < places.stop and ends[stop] - start <= _LONGEST_SECONDS:
            stop += 1
        choices = [k for k in range(first, stop) if ends[k] - start >= _SHORTEST_SECONDS]
        if stop < places.stop and choices:
            stop = 1 + max(choices, key=lambda k: starts[k + 1] - ends[k])
        limit = (ends[stop - 1] + starts[stop]) / 2 if stop < places.stop else within[1]
        end = min(limit, ends[stop - 1] + _MARGIN_SECONDS)
        yield Utterance(start, end, slice(first, stop))
        first, start = stop, end
