"""Tables for spreadsheets, R and pandas."""

from __future__ import annotations

import csv
import io
import math
from bisect import bisect_right

from visemic.data.inventory import MPEG4
from visemic.data.track import Gap, Track


def render_tsv(track: Track) -> str:
    return _render_segments(track, "\t")


def render_csv(track: Track) -> str:
    return _render_segments(track, ",")


def _render_segments(track: Track, delimiter: str) -> str:
    text, starts = io.StringIO(), [word.start for word in track.words]
    table = csv.writer(text, delimiter=delimiter, lineterminator="\n")
    table.writerow(["start", "end", "id", "viseme", "confidence", "word", "gap"])
    for each in track.timeline():
        middle, times = (each.start + each.end) / 2, (f"{each.start:.3f}", f"{each.end:.3f}")
        place = bisect_right(starts, middle) - 1
        word = inert(track.words[place].word) if place >= 0 and middle < track.words[place].end else ""
        if isinstance(each, Gap):
            table.writerow([*times, "", "", "", word, inert(each.reason)])
        else:
            table.writerow([*times, each.id, inert(each.name), f"{each.confidence:.3f}", word, ""])
    return text.getvalue()


def inert(cell: str) -> str:
    """A spreadsheet would run a cell that begins like a formula."""
    cell = " ".join(cell.replace("\0", " ").split())
    return f"'{cell}" if cell.startswith(("=", "+", "-", "@")) else cell


def render_curves(track: Track, fps: float = 30) -> str:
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
