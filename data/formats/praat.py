"""A track as a Praat TextGrid, marked as a prediction."""

from __future__ import annotations

from visemic.data.files.textgrid import Interval, Tiers, as_prediction, render_tiers
from visemic.data.segments import Timeline


def tiers_of(track: Timeline) -> Tiers:
    """What annotation tools show of a track."""
    tiers = {
        "visemes": [Interval(viseme.start, viseme.end, viseme.name) for viseme in track.visemes],
        "words": [Interval(word.start, word.end, word.word) for word in track.words],
        "gaps": [Interval(gap.start, gap.end, gap.reason) for gap in track.gaps],
    }
    return {name: tier for name, tier in tiers.items() if tier or name == "visemes"}


def render_textgrid(track: Timeline) -> str:
    """Write the track's tiers, with one more that marks them as a prediction."""
    return render_tiers(as_prediction(tiers_of(track), track.duration), track.duration)
