"""A track as the tiers that annotation tools show, and as a Praat TextGrid that is marked as a prediction."""

from __future__ import annotations

import json
from bisect import bisect_left, bisect_right
from pathlib import Path

from visemic.data.errors import InputError
from visemic.data.files.migrations import Tree
from visemic.data.files.textgrid import Interval, Tiers, as_prediction, fill_holes, read_tiers, render_tiers
from visemic.data.formats.native import about, parse_about, timeline_of
from visemic.data.segments import Timeline
from visemic.data.spreadsheets import parse_number

_MEASURES = ("confidence", "intensity")


def tiers_of(track: Timeline) -> Tiers:
    """Give what annotation tools show of a track, and what it takes to read the track back."""
    tiers = {
        "visemes": [Interval(viseme.start, viseme.end, viseme.name) for viseme in track.visemes],
        "words": [Interval(word.start, word.end, word.word) for word in track.words],
        "phones": [Interval(phone.start, phone.end, phone.phoneme) for phone in track.phones],
        "gaps": [Interval(gap.start, gap.end, gap.reason) for gap in track.gaps],
    }
    for measure in _MEASURES:
        values = [(viseme, getattr(viseme, measure)) for viseme in track.visemes]
        tiers[measure] = [Interval(v.start, v.end, f"{value:g}") for v, value in values if value is not None]
    tiers["about"] = [Interval(0, track.duration, json.dumps(about(track)))]
    return {name: tier for name, tier in tiers.items() if tier or name == "visemes"}


def render_textgrid(track: Timeline) -> str:
    """Write the track's tiers, with one more that marks them as a prediction."""
    return render_tiers(as_prediction(tiers_of(track), track.duration), track.duration)


def read_textgrid(path: Path) -> Timeline:
    """Read a TextGrid that has a tier of visemes."""
    return timeline_of_tiers(read_tiers(path), path, str(path))


def timeline_of_tiers(tiers: Tiers, path: Path, source: str) -> Timeline:
    """Read tiers back. The one of visemes has the last word, since it is the one that people correct."""
    if "visemes" not in tiers:
        raise InputError(path, 'has no tier named "visemes"')
    labelled = {name: [interval for interval in tier if interval.text] for name, tier in tiers.items()}
    whole = "".join(interval.text for interval in labelled.get("about", []))
    last_end = max((interval.end for interval in [*tiers["visemes"], *tiers.get("gaps", [])]), default=0)
    tree: Tree = {"source": source} | parse_about(whole, last_end, path)
    tree |= {"visemes": [], "gaps": []}
    annotated = {interval.start for interval in tiers["visemes"]}
    for interval in fill_holes(tiers["visemes"], tree["duration"]):
        gaps = [] if interval.text else _overlapping(labelled.get("gaps", []), interval)
        if gaps:
            tree["gaps"] += _gap_rows(gaps, interval)
        elif interval.text or interval.start in annotated:
            tree["visemes"].append(_viseme_row(interval, labelled, path))
    tree["words"] = [{"start": w.start, "end": w.end, "word": w.text} for w in labelled.get("words", [])]
    tree["phones"] = [{"start": p.start, "end": p.end, "phoneme": p.text} for p in labelled.get("phones", [])]
    tree["written_ends"] = [interval.end for interval in tiers.get("confidence", [])]
    return timeline_of(tree, path)


def _overlapping(tier: list[Interval], span: Interval) -> list[Interval]:
    first = bisect_right(tier, span.start, key=lambda interval: interval.end)
    return tier[first : bisect_left(tier, span.end, key=lambda interval: interval.start)]


def _gap_rows(gaps: list[Interval], blank: Interval) -> list[Tree]:
    """The gaps are stretched or cut to fill the blank that the visemes leave."""
    edges = [blank.start, *(gap.start for gap in gaps[1:]), blank.end]
    return [
        {"start": start, "end": end, "reason": gap.text}
        for gap, start, end in zip(gaps, edges, edges[1:], strict=False)
    ]


def _viseme_row(viseme: Interval, tiers: Tiers, path: Path) -> Tree:
    """A viseme takes the measures that stand under its middle."""
    row: Tree = {"start": viseme.start, "end": viseme.end, "viseme": viseme.text}
    middle = (viseme.start + viseme.end) / 2
    for measure in _MEASURES:
        for interval in _overlapping(tiers.get(measure, []), Interval(middle, middle + 1e-9, "")):
            row[measure] = parse_number(interval.text, path, interval.line)
    return row
