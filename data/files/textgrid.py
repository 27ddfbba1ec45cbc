"""Praat's TextGrid text files, long and short.

Reading follows Praat's own rule: only numbers and quoted texts count, and the stated counts must be met.
praatio's reader silently drops intervals from a short file that lacks its last line feed or is cut off,
and refuses the exponents that Praat itself writes for tiny times.
"""

from __future__ import annotations

import math
import re
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from visemic.data.errors import InputError
from visemic.data.files.disk import file_errors
from visemic.data.files.text import read_text

MARK_TIER = "visemic"
_MARK = "prediction {}: delete this tier to use the file as labels"
_BINARY = b"ooBinaryFile"
_TOKEN = re.compile(r'"((?:[^"]|"")*+)"|!.*|\[[^\]\n]*\]|(?<![^\s=])([-+.\d][^\s!]*)|\n')


class Interval(NamedTuple):
    """One labelled stretch of a tier."""

    start: float
    end: float
    text: str
    line: int | None = None


Tiers = dict[str, list[Interval]]


def as_prediction(tiers: Tiers, duration: float) -> Tiers:
    """The mark is a tier because Praat keeps nothing else when it saves. Its checksum reveals edits."""
    tiers = {name: list(fill_holes(tier, duration)) for name, tier in tiers.items()}
    return tiers | {MARK_TIER: [Interval(0, duration, _mark(tiers))]}


def is_untouched_prediction(tiers: Tiers) -> bool:
    """Whether visemic wrote these tiers and nobody has edited them since."""
    others = {name: tier for name, tier in tiers.items() if name != MARK_TIER}
    return [interval.text for interval in tiers.get(MARK_TIER, ())] == [_mark(others)]


def _mark(tiers: Tiers) -> str:
    content = [
        (name, [f"{start:.6f} {end:.6f} {text.strip()}" for start, end, text, _ in tier])
        for name, tier in tiers.items()
    ]
    return _MARK.format(f"{zlib.crc32(ascii(content).encode()):08x}")


def render_tiers(tiers: Tiers, duration: float) -> str:
    """Write interval tiers in Praat's long text form."""
    span = ["xmin = 0", f"xmax = {_number(duration)}"]
    lines = ['File type = "ooTextFile"', 'Object class = "TextGrid"', "", *span, "tiers? <exists>"]
    lines += [f"size = {len(tiers)}", "item []:"]
    for number, (name, tier) in enumerate(tiers.items(), start=1):
        intervals = list(fill_holes(tier, duration))
        head = ['class = "IntervalTier"', f"name = {_quoted(name)}", *span]
        lines.append(f"    item [{number}]:")
        lines += [f"        {line}" for line in (*head, f"intervals: size = {len(intervals)}")]
        for place, (start, end, text, _) in enumerate(intervals, start=1):
            body = (f"xmin = {_number(start)}", f"xmax = {_number(end)}", f"text = {_quoted(text)}")
            lines += [f"        intervals [{place}]:", *(f"            {line}" for line in body)]
    return "\n".join(lines) + "\n"


def fill_holes(intervals: Iterable[Interval], duration: float) -> Iterator[Interval]:
    """Praat wants a tier's intervals to touch, from 0 to the end."""
    reached = 0.0
    for interval in intervals:
        start, end = max(round(interval.start, 6), reached), round(min(interval.end, duration), 6)
        if end > start:
            if start > reached:
                yield Interval(reached, start, "")
            yield interval._replace(start=start, end=end)
            reached = end
    if reached < round(duration, 6):
        yield Interval(reached, round(duration, 6), "")


def _number(seconds: float) -> str:
    return f"{seconds:.6f}".rstrip("0").rstrip(".")


def _quoted(text: str) -> str:
    return '"' + text.replace('"', '""') + '"'


def read_tiers(path: Path) -> Tiers:
    """The interval tiers by name. Point tiers are passed over."""
    with file_errors(path), path.open("rb") as file:
        if file.read(len(_BINARY)) == _BINARY:
            raise InputError(path, 'is a binary TextGrid; in Praat, choose "Save as text file"')
    content = read_text(path)
    if "ooTextFile" not in content[:1000] or '"TextGrid"' not in content[:1000]:
        raise InputError(path, 'is not a TextGrid; in Praat, choose "Save as text file"', 1)
    tokens, tiers = _Tokens(path, content), {}
    tokens.text(), tokens.text(), tokens.number(), tokens.number()
    for _ in range(tokens.count()):
        kind, name, _, _ = tokens.text(), tokens.text().strip(), tokens.number(), tokens.number()
        if kind not in ("IntervalTier", "TextTier"):
            raise tokens.error(f'"{kind}" is no kind of tier; is a count of intervals above it wrong?')
        if kind == "TextTier":
            for _ in range(tokens.count()):
                tokens.number(), tokens.text()
            continue
        while name in tiers:
            name += " (again)"
        tiers[name] = list(_intervals(tokens))
    tokens.finish()
    return tiers


def _intervals(tokens: _Tokens) -> Iterator[Interval]:
    reached = 0.0
    for _ in range(tokens.count()):
        start, end, text = tokens.number(), tokens.number(), tokens.text()
        if end < start or start < reached - 1e-4:
            raise tokens.error(f"the interval from {start:g} to {end:g} s is out of order")
        reached = end
        yield Interval(start, end, text.strip(), tokens.line)


class _Tokens:
    def __init__(self, path: Path, content: str) -> None:
        self._path, self._matches, self.line = path, _TOKEN.finditer(content), 1

    def _next(self) -> re.Match[str] | None:
        for match in self._matches:
            self.line += match[0].count("\n")
            if match.lastindex:
                return match
        return None

    def _expect(self, group: int, wanted: str) -> str:
        match = self._next()
        if match is None or match.lastindex != group:
            raise self.error(f"expected {wanted}, got {match[0][:40] if match else 'the end of the file'}")
        return match[group]

    def error(self, cause: str) -> InputError:
        return InputError(self._path, cause, self.line)

    def text(self) -> str:
        return self._expect(1, "a quoted text").replace('""', '"')

    def number(self) -> float:
        written = self._expect(2, "a number")
        try:
            value = float(written)
        except ValueError:
            value = math.nan
        if not abs(value) < 1e9:
            raise self.error(f'"{written}" is no time or count; write it like 1.25')
        return value

    def count(self) -> int:
        return int(self.number())

    def finish(self) -> None:
        if self._next():
            raise self.error("there are more intervals or tiers than the file's counts say")
