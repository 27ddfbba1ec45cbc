"""A recording to be read: a file, a pipe, or arrays in memory."""

import hashlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from io import IOBase
from os import PathLike
from pathlib import Path
from typing import SupportsFloat

import numpy as np

from visemic.data.arrays import Floats
from visemic.data.corpus import Clip
from visemic.data.errors import UsageError
from visemic.data.files.disk import File, content_hash, remembered_hash
from visemic.data.segments import Span

Source = File | Floats | Iterable[Floats]


@dataclass(frozen=True)
class Recording:
    """One input, with how it is to be read and what went wrong in reading it."""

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

    medium: str | None = None
    """Of `arrays`. A file may hold both."""
    span: Span | None = None
    """Only this stretch of a file's picture is read, and times count from its start."""
    offset: float = 0.0
    """The stretch of sound that goes with `span` comes so many seconds later."""
    stream: int | None = None
    """Which of the file's pictures, or of its sound tracks, is read, counting from 1. None is the default."""

    @staticmethod
    def of(
        source: Source,
        *,
        fps: float | None,
        sample_rate: int | None,
        face: int | None,
        stream: int | None = None,
    ) -> Recording:
        """Check what a caller of the API gave: a file, frames at `fps`, or samples at `sample_rate`."""
        if isinstance(source, str | PathLike):
            if fps or sample_rate:
                raise UsageError("fps and sample_rate are for arrays; a file has its own")
            return Recording(Path(source), face=face, stream=stream)
        if isinstance(source, bytes | IOBase) or not isinstance(source, Iterable):
            raise UsageError(f"got {type(source).__name__}; wanted a file's name, frames or samples")
        if (fps is None) == (sample_rate is None):
            raise UsageError("arrays need either fps=, for frames, or sample_rate=, for samples")
        if fps is not None:
            if not (isinstance(fps, SupportsFloat) and 0.1 <= float(fps) <= 10_000):
                raise UsageError(f"fps is {fps!r}; wanted a number from 0.1 to 10,000")
            return Recording(Path("frames"), source, float(fps), face=face, medium="video")
        blocks = [source] if isinstance(source, np.ndarray) else source
        return Recording(Path("samples"), blocks, sample_rate or 0, medium="audio")

    @cached_property
    def key(self) -> str | None:
        """The hash of its content with the stream that was chosen, or None if it can be read only once."""
        once = self.arrays is not None or self.live or not self.path.is_file()
        if once:
            return None
        if not self.span:
            return content_hash(self.path) + (f"-{self.stream}" if self.stream else "")
        stretch = f"{remembered_hash(self.path)} {self.span} {self.offset}"
        return hashlib.sha256(stretch.encode()).hexdigest()[:32]

    def samples(self, rate_hz: int) -> Iterator[Floats]:
        """Blocks of its sound, as mono samples at `rate_hz`."""
        from visemic.stages import sound

        if self.arrays is not None:
            return sound.from_arrays(self.arrays, self.rate_hz, rate_hz, live=self.live)
        span = self.span and (self.span[0] + self.offset, self.span[1] + self.offset)
        return sound.read_sound(
            self.path, self.warnings, rate_hz, live=self.live, span=span, number=self.stream
        )


def recording_of(clip: Clip) -> Recording:
    """What is read for one clip of a corpus."""
    if not clip.cut:
        return Recording(clip.path)
    return Recording(clip.path, face=clip.cut.face, span=clip.cut.span, offset=clip.cut.offset)
