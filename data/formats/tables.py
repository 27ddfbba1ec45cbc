"""Tables for spreadsheets, R and pandas."""

from __future__ import annotations

import csv
import io
import math
from bisect import bisect_right

from visemic.data.language.inventory import MPEG4
from visemic.data.segments import Gap, Timeline


def render_tsv(track: Timeline) -> str:
    """Write a tab-separated row for each viseme or gap."""
    return _render_segments(track, "\t")


def render_csv(track: Timeline) -> str:
    """Write a comma-separated row for each viseme or gap."""
    return _render_segments(track, ",")


def _render_segments(track: Timeline, delimiter: str) -> str:
    text, starts = io.StringIO(), [word.start for word in track.words]
    table = csv.writer(text, delimiter=delimiter, lineterminator="\n")
    table.writerow(["start", "end", "id", "viseme", "confidence", "word", "gap"])
    for segment in track.timeline():
        middle, times = (segment.start + segment.end) / 2, (f"{segment.start:.3f}", f"{segment.end:.3f}")
        place = bisect_right(starts, middle) - 1
        word = inert(track.words[place].word) if place >= 0 and middle < track.words[place].end else ""
        if isinstance(segment, Gap):
            table.writerow([*times, "", "", "", word, inert(segment.reason)])
        else:
            table.writerow([*times, segment.id, inert(segment.name), f"{segment.confidence:.3f}", word, ""])
    return text.getvalue()


def inert(cell: str) -> str:
    """A spreadsheet would run a cell that begins like a formula."""
    cell = " ".join(cell.replace("\0", " ").split())
    return f"'{cell}" if cell.startswith(("=", "+", "-", "@")) else cell


def render_curves(track: Timeline, fps: float = 30) -> str:
    """One row a frame, and one column a viseme in the Oculus SDK's order."""
    import numpy as np

    from visemic.data.curves import weight_curves

    times = np.arange(math.floor(track.duration * fps + 1e-6) + 1) / fps
    text = io.StringIO()
    table = np.column_stack([times, weight_curves(track, times)])
    np.savetxt(
        text, table, ["%.4f"] + ["%.3f"] * len(MPEG4), ",", header=",".join(["time", *MPEG4]), comments=""
    )
    return text.getvalue()
