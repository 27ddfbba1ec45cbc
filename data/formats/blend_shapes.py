"""Blend shapes as a table, with a row for each frame and a column for each shape."""

from __future__ import annotations

import csv
import io
from collections.abc import Sequence

import numpy as np

from visemic.data.arrays import Floats
from visemic.data.curves import frame_times, mouth_curves
from visemic.data.files.disk import File
from visemic.data.language.inventory import MPEG4
from visemic.data.rigs import load_rig
from visemic.data.segments import Timeline
from visemic.data.spreadsheets import inert

FPS = 30


def render_curves(track: Timeline, fps: float = FPS, rig: File | None = None) -> str:
    """Write the weights of a rig's shapes, or else of the 15 visemes in the Oculus SDK's order."""
    times = frame_times(track, fps)
    if rig is None:
        return _table(MPEG4, times, mouth_curves(track, times))
    chosen = load_rig(rig)
    return _table(chosen.shapes, times, chosen.curves(track, times))


def render_arkit(track: Timeline, fps: float = FPS) -> str:
    """Write the weights of ARKit's 52 blend shapes."""
    return render_curves(track, fps, "arkit")


def render_vrm(track: Timeline, fps: float = FPS) -> str:
    """Write the weights of VRM's five vowel expressions."""
    return render_curves(track, fps, "vrm")


def render_oculus(track: Timeline, fps: float = FPS) -> str:
    """Write the weights of the Oculus visemes, under Ready Player Me's names for them."""
    return render_curves(track, fps, "oculus")


def _table(names: Sequence[str], times: Floats, weights: Floats) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerow(["time", *map(inert, names)])
    np.savetxt(text, np.column_stack([times, weights]), ["%.4f"] + ["%.3f"] * len(names), ",")
    return text.getvalue()
