"""A track: a timeline that can be saved in any format, and loaded from our JSON."""

from __future__ import annotations

from dataclasses import dataclass
from os import PathLike
from pathlib import Path

from visemic.data.files.text import read_text
from visemic.data.formats import save_track
from visemic.data.formats.native import parse_timeline
from visemic.data.segments import Timeline


@dataclass(frozen=True)
class Track(Timeline):
    """What `decode` returns. Iterating over it gives its visemes."""

    def save(self, path: str | PathLike[str], *, format: str | None = None) -> None:
        """Write the track in `format`, or in the one that the extension names."""
        save_track(self, path, format=format)


def load_track(path: str | PathLike[str]) -> Track:
    """Read a track that was saved as our JSON."""
    return parse_track(read_text(Path(path)), Path(path))


def parse_track(text: str, path: Path) -> Track:
    """Read a track from the text of our JSON. `path` is for messages."""
    return Track(**vars(parse_timeline(text, path)))
