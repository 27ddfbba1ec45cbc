"""What is known of a clip's speech: its words, and perhaps its timed visemes."""

from __future__ import annotations

import zlib
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TypeVar

from visemic.data.errors import InputError
from visemic.data.language.lexicon import Lexicon
from visemic.data.language.script import Token, plain_tokens
from visemic.data.segments import Phoneme, Span, Viseme, Word

Timed = TypeVar("Timed", Viseme, Word, Phoneme)

RECOGNISED = "model-labelled from the sound"


@dataclass(frozen=True)
class Labels:
    """What one label file says of one clip."""

    path: Path
    words: tuple[str, ...]
    visemes: tuple[Viseme, ...] = ()
    """From a TextGrid: one segment for each viseme or phone, silences included, with no holes."""
    timed_words: tuple[Word, ...] = ()
    """From a TextGrid or a GRID alignment."""
    phones: tuple[Phoneme, ...] = field(default=(), compare=False)
    doubts: tuple[Span, ...] = ()
    """Stretches whose labels are not to be trusted. They are neither scored nor trained on."""
    origin: str = field(default="", compare=False)
    """If we timed them: RECOGNISED, or the `fingerprint` of the transcript that we aligned."""
    warnings: tuple[str, ...] = field(default=(), compare=False)
    """One line for each of the doubts that aligning them raised."""
    in_step: bool = field(default=False, compare=False)
    """Their offset from the picture has been taken out already."""
    lines: tuple[int | None, ...] = field(default=(), compare=False)
    """Where in the file each word stands."""
    clip: Path | None = field(default=None, compare=False)
    lexicon_path: Path = field(default=Path("lexicon.dict"), compare=False)
    """Where new words belong."""
    script: tuple[Token, ...] = field(default=(), compare=False)
    """From a transcript: all that is written. `words` has the usual reading of what is surely speech."""

    @property
    def tokens(self) -> tuple[Token, ...]:
        """What an aligner is given."""
        return self.script or plain_tokens(self.words)

    @property
    def timed_by_sound(self) -> bool:
        """Whether its visemes were timed by us, from the sound. Another's TextGrid is taken as it is."""
        ours = bool(self.origin) or self.path.suffix.lower() != ".textgrid"
        return bool(self.visemes) and ours and not self.in_step

    def within(self, start: float, end: float) -> Labels:
        """The timed labels of one stretch, with times from its start."""

        def moved(segments: Sequence[Timed]) -> tuple[Timed, ...]:
            first = bisect_right(segments, start + 1e-3, key=lambda segment: segment.end)
            stop = bisect_left(segments, end - 1e-3, key=lambda segment: segment.start)
            return tuple(
                replace(segment, start=max(segment.start - start, 0), end=min(segment.end, end) - start)
                for segment in segments[first:stop]
            )

        return Labels(self.path, (), moved(self.visemes), moved(self.timed_words), moved(self.phones))

    @property
    def fingerprint(self) -> str:
        """Names these words, so that a TextGrid can tell if its transcript has changed."""
        return f"script {zlib.crc32(ascii(self.words).encode()):08x}"

    def check_words(self, lexicon: Lexicon) -> None:
        """Raise InputError at the first word that has no pronunciation, and whose own cannot be guessed."""
        for place, word in enumerate(self.words):
            if not lexicon.can_say(word):
                line = self.lines[place] if place < len(self.lines) else None
                where = f"{self.path.name}, line {line}" if line else self.path.name
                cause = f'"{word}" ({where}) is not in the dictionary; add it to {self.lexicon_path}'
                raise InputError(self.clip or self.path, cause)
