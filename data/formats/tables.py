"""A track as a table, for spreadsheets, R and pandas."""

from __future__ import annotations

import csv
import io
import json
from itertools import groupby
from pathlib import Path

from visemic.data.errors import InputError
from visemic.data.files.migrations import Tree
from visemic.data.formats.edits import TOLERANCE_SECONDS
from visemic.data.formats.native import about, parse_about, timeline_of
from visemic.data.segments import Gap, Timeline, Viseme
from visemic.data.spreadsheets import inert, parse_number, read_table

_COLUMNS = ("start", "end", "id", "viseme", "confidence", "word", "gap")
_COLUMNS_FOR_READING_BACK = ("intensity", "duration", "word_start", "word_end", "about")
_NUMBERS = ("start", "end", "confidence", "intensity", "duration", "word_start", "word_end")


def render_tsv(track: Timeline) -> str:
    """Write a tab-separated row for each viseme or gap."""
    return _render_segments(track, "\t")


def render_csv(track: Timeline) -> str:
    """Write a comma-separated row for each viseme or gap."""
    return _render_segments(track, ",")


def _render_segments(track: Timeline, delimiter: str) -> str:
    rows = [_segment_cells(segment) | _word_cells(segment, track) for segment in track.timeline()]
    if rows:
        rows[0]["about"] = json.dumps(about(track))
    text = io.StringIO()
    table = csv.DictWriter(
        text, (*_COLUMNS, *_COLUMNS_FOR_READING_BACK), delimiter=delimiter, lineterminator="\n"
    )
    table.writeheader()
    table.writerows(rows)
    return text.getvalue()


def _segment_cells(segment: Viseme | Gap) -> dict[str, str]:
    start, end = round(segment.start, 3), round(segment.end, 3)
    cells = {"start": f"{start:.3f}", "end": f"{end:.3f}", "duration": f"{end - start:.3f}"}
    if isinstance(segment, Gap):
        return cells | {"gap": inert(segment.reason)}
    cells |= {"id": str(segment.id), "viseme": inert(segment.name), "confidence": f"{segment.confidence:.3f}"}
    if segment.intensity is not None:
        cells["intensity"] = f"{segment.intensity:.3f}"
    return cells


def _word_cells(segment: Viseme | Gap, track: Timeline) -> dict[str, str]:
    word = track.word_at((segment.start + segment.end) / 2)
    if word is None:
        return {}
    return {"word": inert(word.word), "word_start": f"{word.start:.3f}", "word_end": f"{word.end:.3f}"}


def read_segments(path: Path) -> Timeline:
    """Read a table back. It needs the columns `start`, `end` and `viseme`, in any order."""
    (header_line, header), *lines = read_table(path)
    names = [name.lower() for name in header]
    if not {"start", "end", "viseme"} <= set(names):
        raise InputError(
            path, 'is not a track: it needs the columns "start", "end" and "viseme"', header_line
        )
    rows = [_row(dict(zip(names, cells, strict=True)), path, line) for line, cells in lines]
    rows.sort(key=lambda row: row["start"])
    whole = next((row["about"] for row in rows if "about" in row), "")
    last_end = max((row["end"] for row in rows), default=0)
    tree = {"source": str(path)} | parse_about(whole, last_end, path)
    tree["visemes"] = [{"viseme": ""} | row for row in rows if not _is_gap(row)]
    tree["gaps"] = [row | {"reason": row["gap"]} for row in rows if _is_gap(row)]
    tree["words"] = _words(rows)
    tree["written_ends"] = [row[edge] for row in rows if _is_unmoved(row) for edge in ("start", "end")]
    return timeline_of(tree, path)


def _row(cells: dict[str, str], path: Path, line: int) -> Tree:
    filled = {name: cell for name, cell in cells.items() if cell or name in ("start", "end")}
    return filled | {name: parse_number(filled[name], path, line) for name in _NUMBERS if name in filled}


def _is_gap(row: Tree) -> bool:
    return "gap" in row and "viseme" not in row


def _is_unmoved(row: Tree) -> bool:
    return "duration" in row and abs(row["end"] - row["start"] - row["duration"]) < TOLERANCE_SECONDS


def _words(rows: list[Tree]) -> list[Tree]:
    """A word whose times are not given lasts as long as its rows."""
    words = []
    for (word, _), group in groupby(rows, key=lambda row: (row.get("word"), row.get("word_start"))):
        run = list(group)
        if word:
            start, end = run[0].get("word_start", run[0]["start"]), run[-1].get("word_end", run[-1]["end"])
            words.append({"start": start, "end": end, "word": word})
    return words
