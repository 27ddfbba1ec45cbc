"""Rhubarb Lip Sync's formats and its nine mouth shapes, so that the importers written for it work."""

from __future__ import annotations

import json
import math
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from typing import NamedTuple
from xml.etree.ElementTree import Element, SubElement

from visemic.data.errors import UsageError
from visemic.data.formats.markup import render_document
from visemic.data.language.inventory import MPEG4
from visemic.data.segments import Gap, Timeline, Viseme

HOLD_SECONDS = 0.08
"""Two frames at 24 or 25 fps: animation "on twos"."""
SWITCH_FPS = 24
SHAPES = dict(zip(MPEG4, "XAGBBBBBBEDCBEF", strict=True))
PRESTON_BLAIR = dict(zip("ABCDEFGHX", ("MBP", "etc", "E", "AI", "O", "U", "FV", "L", "rest"), strict=True))
REST = SHAPES["sil"]
EXTENDED = "GHX"
"""A character need not have these three, and Rhubarb then shows the basic shapes in `_BASIC`."""
_BASIC = {"G": "A", "H": "C", "X": "A"}
_CLOSURES = (SHAPES["PP"], SHAPES["FF"])
_LONG_NN_SECONDS = 0.12
"""From this length the raised tongue is seen, which is shape H."""
_WIDE_SECONDS, _WIDE_INTENSITY = 0.1, 0.75
"""Only an `aa` that is this long and this strong opens as wide as D."""
_WEAK_INTENSITY = 0.4
_UNSTRESSED_WORDS = frozenset({"a", "an", "and", "as", "at", "but", "from", "of", "the", "to", "was"})
_TICKS_PER_SECOND = 100


class Cue(NamedTuple):
    """One mouth shape, and when it is shown."""

    start: int
    end: int
    shape: str


def mouth_cues(track: Timeline, rate_hz: float, hold_seconds: float, shapes: str = EXTENDED) -> list[Cue]:
    """Give the cues for a character that has the extended `shapes`, on a grid of `rate_hz`."""
    shown = stand_ins(shapes)
    cues = []
    for shape, group in groupby(_held(track, rate_hz, hold_seconds), lambda cue: shown[cue.shape]):
        run = list(group)
        cues.append(Cue(run[0].start, run[-1].end, shape))
    return cues


def stand_ins(shapes: str) -> dict[str, str]:
    """Map each of the nine shapes to the one that is shown for it."""
    letters = set() if shapes.lower() == "none" else set(shapes.upper()) - set(", ")
    if not letters <= PRESTON_BLAIR.keys():
        raise UsageError(f'shapes is "{shapes}"; wanted some of the letters {EXTENDED}, or "none"')
    return {shape: shape if shape in letters else _BASIC.get(shape, shape) for shape in PRESTON_BLAIR}


def _held(track: Timeline, rate_hz: float, hold_seconds: float) -> list[Cue]:
    """Shapes on a grid of `rate_hz`, each held for at least `hold_seconds` if the track is that long.

    A brief shape is lengthened or dropped. Closed lips are what viewers check, so they take the place
    of the shape before them sooner than come late.
    """
    hold, total = max(round(hold_seconds * rate_hz), 1), max(math.floor(track.duration * rate_hz + 1e-6), 1)
    held: list[Cue] = []
    for start, end, shape in _runs(track, rate_hz):
        closure = shape in _CLOSURES
        late = bool(held) and held[-1].start + hold - start > hold / 2
        if closure and late and held[-1].shape not in _CLOSURES:
            start = held.pop().start
        if not held:
            held.append(Cue(0, end, shape))
        elif held[-1].shape == shape:
            held[-1] = held[-1]._replace(end=end)
        else:
            free = held[-1].start + hold
            due = free <= start + hold if closure else end - max(free, held[-1].end) >= hold / 2
            begin = max(min(start, total - hold), free)
            if due and begin + hold <= total:
                held.append(Cue(begin, end, shape))
    held = held or [Cue(0, total, REST)]
    ends = [*(cue.start for cue in held[1:]), total]
    return [cue._replace(end=end) for cue, end in zip(held, ends, strict=True)]


def _runs(track: Timeline, rate_hz: float) -> Iterator[Cue]:
    for shape, group in groupby(track.timeline(), key=lambda segment: _shape(track, segment)):
        run = list(group)
        yield Cue(round(run[0].start * rate_hz), round(run[-1].end * rate_hz), shape)


def _shape(track: Timeline, segment: Viseme | Gap) -> str:
    """A vowel that is short or unstressed opens less than its viseme would."""
    if isinstance(segment, Gap):
        return REST
    name, seconds = track.standard_name(segment), round(segment.end - segment.start, 6)
    intensity = 1.0 if segment.intensity is None else segment.intensity
    if name == "nn" and seconds >= _LONG_NN_SECONDS:
        return "H"
    if name in ("aa", "E") and intensity < _WEAK_INTENSITY:
        return "B"
    if name == "aa":
        word = track.word_at((segment.start + segment.end) / 2)
        unstressed = word is not None and word.word.lower() in _UNSTRESSED_WORDS
        if unstressed or seconds < _WIDE_SECONDS or intensity < _WIDE_INTENSITY:
            return "C"
    return SHAPES[name]


def _in_seconds(track: Timeline, hold_seconds: float, shapes: str) -> list[tuple[str, str, str]]:
    return [
        (f"{start / _TICKS_PER_SECOND:.2f}", f"{end / _TICKS_PER_SECOND:.2f}", shape)
        for start, end, shape in mouth_cues(track, _TICKS_PER_SECOND, hold_seconds, shapes)
    ]


def render_tsv(track: Timeline, hold_seconds: float = HOLD_SECONDS, shapes: str = EXTENDED) -> str:
    """Write Rhubarb's table of times and shapes."""
    cues = _in_seconds(track, hold_seconds, shapes)
    return (
        "".join(f"{start}\t{shape}\n" for start, _, shape in cues)
        + f"{cues[-1][1]}\t{stand_ins(shapes)[REST]}\n"
    )


def render_json(track: Timeline, hold_seconds: float = HOLD_SECONDS, shapes: str = EXTENDED) -> str:
    """Write Rhubarb's JSON of mouth cues."""
    cues = _in_seconds(track, hold_seconds, shapes)
    metadata = json.dumps({"soundFile": str(Path(track.source).absolute()), "duration": float(cues[-1][1])})
    rows = ",\n".join('    {{ "start": {}, "end": {}, "value": "{}" }}'.format(*cue) for cue in cues)
    return f'{{\n  "metadata": {metadata},\n  "mouthCues": [\n{rows}\n  ]\n}}\n'


def render_xml(track: Timeline, hold_seconds: float = HOLD_SECONDS, shapes: str = EXTENDED) -> str:
    """Write Rhubarb's XML of mouth cues."""
    cues, root = _in_seconds(track, hold_seconds, shapes), Element("rhubarbResult")
    metadata, listed = SubElement(root, "metadata"), SubElement(root, "mouthCues")
    SubElement(metadata, "soundFile").text = str(Path(track.source).absolute())
    SubElement(metadata, "duration").text = cues[-1][1]
    for start, end, shape in cues:
        SubElement(listed, "mouthCue", start=start, end=end).text = shape
    return render_document(root)


def render_moho(
    track: Timeline, fps: float = SWITCH_FPS, hold_seconds: float = HOLD_SECONDS, shapes: str = EXTENDED
) -> str:
    """Write Moho's switch data, with Rhubarb's letters."""
    return _switch_data(mouth_cues(track, fps, hold_seconds, shapes), shapes, {})


def render_opentoonz(
    track: Timeline, fps: float = SWITCH_FPS, hold_seconds: float = HOLD_SECONDS, shapes: str = EXTENDED
) -> str:
    """Write switch data with Preston Blair's names for the shapes."""
    return _switch_data(mouth_cues(track, fps, hold_seconds, shapes), shapes, PRESTON_BLAIR)


def _switch_data(cues: list[Cue], shapes: str, names: dict[str, str]) -> str:
    """Frames count from 1, and the last line closes the mouth."""
    switches = [*((cue.start, cue.shape) for cue in cues), (cues[-1].end, stand_ins(shapes)[REST])]
    return "MohoSwitch1\n" + "".join(f"{frame + 1} {names.get(shape, shape)}\n" for frame, shape in switches)
