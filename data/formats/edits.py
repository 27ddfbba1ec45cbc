"""Joining up a track whose boundaries a person has moved.

A boundary is written twice, as one segment's end and the next one's start, and people change only one of
the two. So each editable format also tells where its segments ended when it was written, and the time
that is new is the one that was meant.
"""

from __future__ import annotations

import logging
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from visemic.data.language.inventory import SILENCE, SILENCE_NAME
from visemic.data.segments import Gap, Timeline, Viseme

TOLERANCE_SECONDS = 0.00075
"""Tables and ELAN round times to the millisecond, which moves them by less than this."""

log = logging.getLogger("visemic")


def with_edits_joined(track: Timeline, written_ends: Collection[float], path: Path) -> Timeline:
    """Make the segments cover the track with no overlap. Raises ValueError if the edits cannot be told."""
    joined: list[Viseme | Gap] = []
    for segment in track.timeline():
        if joined and joined[-1].end != segment.start:
            end, start = _meeting(joined[-1], segment, written_ends, path)
            joined[-1], segment = replace(joined[-1], end=end), replace(segment, start=start)
        joined += _silence(joined[-1].end if joined else 0.0, segment.start)
        joined.append(segment)
    joined += _silence(joined[-1].end if joined else 0.0, track.duration)
    if joined:
        if max(joined[-1].start, joined[-1].end - TOLERANCE_SECONDS) > track.duration:
            raise ValueError(f"an entry ends at {joined[-1].end:g} s, but it lasts only {track.duration:g} s")
        joined[0] = replace(joined[0], start=0.0)
        joined[-1] = replace(joined[-1], end=track.duration)
    visemes = tuple(segment for segment in joined if isinstance(segment, Viseme))
    return replace(track, visemes=visemes, gaps=tuple(gap for gap in joined if isinstance(gap, Gap)))


def _meeting(
    before: Viseme | Gap, after: Viseme | Gap, written_ends: Collection[float], path: Path
) -> tuple[float, float]:
    """Choose where one segment ends and the next starts. They stay apart where one between was deleted."""
    end, start = before.end, after.start
    if abs(start - end) <= TOLERANCE_SECONDS:
        return start, start
    if start < end and (after.end <= end or start <= before.start):
        raise ValueError(f"the entry from {before.start:g} to {end:g} s and the one at {start:g} s overlap")
    if start in written_ends and end not in written_ends:
        return end, end
    if end in written_ends and start not in written_ends:
        return start, start
    if start < end:
        log.warning("%s: entries overlap from %g to %g s; the later one is shown", path, start, end)
        return start, start
    log.warning("%s: no entry covers %g to %g s, so the mouth rests there", path, end, start)
    return end, start


def _silence(start: float, end: float) -> list[Viseme]:
    return [Viseme(start, end, SILENCE, SILENCE_NAME)] if end - start > TOLERANCE_SECONDS else []
