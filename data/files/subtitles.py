"""SubRip and WebVTT files."""

from __future__ import annotations

import re
from pathlib import Path
from typing import NamedTuple

from visemic.data.errors import InputError
from visemic.data.files.text import read_text

SUBTITLE_SUFFIXES = (".srt", ".vtt")
_TIME = r"(?:(\d+):)?(\d\d?):(\d\d?[.,]\d+)"
_TIMING = re.compile(rf"\s*{_TIME}\s*-->\s*{_TIME}")


class Line(NamedTuple):
    """One line of a script. In subtitles it has the times of its cue."""

    number: int
    text: str
    cue: tuple[float, float] | None = None


def read_subtitles(path: Path) -> list[Line]:
    """The lines of every cue. Rolling captions show a line again in the next cue, and it is taken once."""
    lines: list[Line] = []
    cue, in_cue, shown, showing = None, False, list[str](), list[str]()
    for number, text in enumerate(read_text(path).split("\n"), start=1):
        if timing := _TIMING.match(text):
            times = _seconds(*timing.groups()[:3]), _seconds(*timing.groups()[3:])
            rolls = cue is not None and times[0] - cue[1] < 0.05
            cue, in_cue, shown, showing = times, True, showing if rolls else [], []
        elif "-->" in text:
            raise InputError(path, "expected times such as 00:01:02,500 --> 00:01:04,000", number)
        elif not text:
            in_cue = False
        elif in_cue and (plain := re.sub("<[^<>]*>", "", text).strip()):
            if showing or shown[-1:] != [plain] or len(plain.split()) < 3:
                lines.append(Line(number, text.strip(), cue))
            showing.append(plain)
    return lines


def _seconds(hours: str | None, minutes: str, seconds: str) -> float:
    return 3600 * int(hours or 0) + 60 * int(minutes) + float(seconds.replace(",", "."))
