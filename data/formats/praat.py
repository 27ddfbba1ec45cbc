"""A track as a Praat TextGrid, marked as a prediction."""

from __future__ import annotations

from visemic.data.textgrid import Interval, Tiers, as_prediction, render_tiers
from visemic.data.track import Track


def tiers_of(track: Track) -> Tiers:
    """What annotation tools show of a track."""
    tiers = {
        "visemes": [Interval(each.start, each.end, each.name) for each in track.visemes],
        "words": [Interval(each.start, each.end, each.word) for each in track.words],
        "gaps": [Interval(each.start, each.end, each.reason) for each in track.gaps],
    }
    return {name: tier for name, tier in tiers.items() if tier or name == "visemes"}


def render_textgrid(track: Track) -> str:
    return render_tiers(as_prediction(tiers_of(track), track.duration), track.duration)
