"""A track: a timeline that can be saved in any format, and loaded from those that people edit."""

from __future__ import annotations

from dataclasses import dataclass
from os import PathLike
from pathlib import Path

from visemic.data.formats import Setting, read_timeline, save_track
from visemic.data.formats.native import parse_timeline
from visemic.data.segments import Timeline


@dataclass(frozen=True)
class Track(Timeline):
    """What `decode` returns. Iterating over it gives its visemes."""

    def save(
        self,
        path: str | PathLike[str],
        *,
        format: str | None = None,
        force: bool = False,
        **settings: Setting,
    ) -> None:
        """Write the track in `format`, or in the one that the extension names.

        The animation formats take some of `fps`, `hold_seconds`, `shapes`, `rig` and `avatar`.
        Without `force`, it replaces only what visemic wrote for the same recording and no one has edited.
        """
        save_track(self, path, format=format, force=force, **settings)


def load_track(path: str | PathLike[str]) -> Track:
    """Read a track that was saved as JSON, TextGrid, ELAN, CSV or TSV, with any edits made since."""
    return Track(**vars(read_timeline(Path(path))))


def parse_track(text: str, path: Path) -> Track:
    """Read a track from the text of our JSON. `path` is for messages."""
    return Track(**vars(parse_timeline(text, path)))
