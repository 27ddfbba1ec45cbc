"""Formats for browsers and avatars: WebVTT, Amazon Polly's speech marks and TalkingHead's arrays."""

from __future__ import annotations

import html
import json
from typing import Any

from visemic.data.language.inventory import MPEG4, OCULUS_VOWELS, SILENCE_NAME
from visemic.data.segments import Timeline

_POLLY = dict(
    zip(MPEG4, ("sil", "p", "f", "T", "t", "k", "S", "s", "t", "r", "a", "E", "i", "o", "u"), strict=True)
)


def _milliseconds(seconds: float) -> int:
    return round(1000 * seconds)


def render_vtt(track: Timeline) -> str:
    """One cue a viseme. A gap has none."""
    cues = [
        f"\n{_timestamp(v.start)} --> {_timestamp(v.end)}\n{html.escape(' '.join(v.name.split()), False)}\n"
        for v in track
        if _milliseconds(v.end) > _milliseconds(v.start)
    ]
    return "WEBVTT\n" + "".join(cues)


def _timestamp(seconds: float) -> str:
    whole, thousandths = divmod(_milliseconds(seconds), 1000)
    return f"{whole // 3600:02}:{whole // 60 % 60:02}:{whole % 60:02}.{thousandths:03}"


def render_polly(track: Timeline) -> str:
    """A word's `start` and `end` are its byte offsets in the words joined by spaces."""
    marks: list[dict[str, Any]] = []
    offset = 0
    for word in track.words:
        end = offset + len(word.word.encode(errors="replace"))
        marks.append(
            {
                "time": _milliseconds(word.start),
                "type": "word",
                "start": offset,
                "end": end,
                "value": word.word,
            }
        )
        offset = end + 1
    shapes = [(segment.start, _POLLY[track.standard_name(segment)]) for segment in track.timeline()]
    # A mark has no end, so without a last silence the mouth would stay open.
    if not shapes or shapes[-1][1] != SILENCE_NAME:
        shapes.append((track.duration, SILENCE_NAME))
    marks += [{"time": _milliseconds(start), "type": "viseme", "value": shape} for start, shape in shapes]
    marks.sort(key=lambda mark: mark["time"])
    return "".join(json.dumps(mark, separators=(",", ":")) + "\n" for mark in marks)


def render_talkinghead(track: Timeline) -> str:
    """The argument of `speakAudio`, less its audio. It reads the visemes only if `words` is there."""
    shapes = [(v.start, v.end, track.standard_name(v)) for v in track]
    rows = {
        "words": [(word.start, word.end, word.word) for word in track.words],
        "visemes": [(a, b, OCULUS_VOWELS.get(name, name)) for a, b, name in shapes if name != SILENCE_NAME],
    }
    arrays: dict[str, list[Any]] = {}
    for key, spans in rows.items():
        arrays[key] = [text for _, _, text in spans]
        arrays[f"{key[0]}times"] = [_milliseconds(start) for start, _, _ in spans]
        arrays[f"{key[0]}durations"] = [_milliseconds(end) - _milliseconds(start) for start, end, _ in spans]
    return json.dumps(arrays) + "\n"
