"""A track on its way to a file, for the formats that name the recording or link to it."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path, PurePath

from visemic.data.segments import Timeline


@dataclass(frozen=True)
class Placed(Timeline):
    """A track with its clip's name, such as `ana/hello`, and the folder that it is written to."""

    name: str = ""
    folder: Path = Path()


def placed(track: Timeline, name: str | None = None, folder: Path = Path()) -> Placed:
    """Place a track, unless it has its place. By default it is named as its recording, and lies here."""
    if isinstance(track, Placed):
        return track
    return Placed(**vars(track), name=name or PurePath(track.source).stem, folder=folder)
