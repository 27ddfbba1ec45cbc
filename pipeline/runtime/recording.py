"""A recording to be read: a file, a pipe, or arrays in memory."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from visemic.data.arrays import Floats
from visemic.data.files import content_hash


@dataclass(frozen=True)
class Recording:
    path: Path
    """For arrays, only a name for messages."""
    arrays: Iterable[Floats] | None = None
    """Images one by one, or blocks of samples."""
    rate_hz: float = 0.0
    """Of `arrays`: frames or samples a second."""
    live: bool = False
    """Stages yield small blocks and look ahead as little as they can."""
    face: int | None = None
    warnings: list[str] = field(default_factory=list)
    """Stages add to this as they read."""

    @cached_property
    def key(self) -> str | None:
        """The hash of its content, or None if it can be read only once."""
        once = self.arrays is not None or self.live or not self.path.is_file()
        return None if once else content_hash(self.path)
