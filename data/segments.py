"""The records of what was said when, in seconds from the start of the file."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass, field

Span = tuple[float, float]
"""A start and an end."""


@dataclass(frozen=True, slots=True)
class Viseme:
    """One mouth shape. Its confidence is the chance that it is right."""

    start: float
    end: float
    id: int
    name: str
    confidence: float = 1.0
    intensity: float | None = None
    """How strongly it is made, from 0 to 1. It is None in silence, and where nothing was measured."""


@dataclass(frozen=True, slots=True)
class Gap:
    """A stretch that could not be read."""

    start: float
    end: float
    reason: str


@dataclass(frozen=True, slots=True)
class Word:
    """One word, and when it is said."""

    start: float
    end: float
    word: str
    confidence: float = 1.0
    alternatives: tuple[str, ...] = ()
    """Other words that the grammar allows here and that look the same."""


@dataclass(frozen=True, slots=True)
class Phoneme:
    """One sound of a word, as the lexicon writes it."""

    start: float
    end: float
    phoneme: str


@dataclass(frozen=True, slots=True)
class Reading:
    """One sentence of an n-best list."""

    text: str
    probability: float


@dataclass(frozen=True)
class Timeline:
    """All that is known of one recording's speech.

    `visemes` and `gaps` together cover 0 to `duration` with no overlap.
    """

    source: str
    duration: float
    visemes: tuple[Viseme, ...]
    gaps: tuple[Gap, ...] = ()
    words: tuple[Word, ...] = ()
    nbest: tuple[Reading, ...] = ()
    rejected: bool = False
    """A grammar was given and the speech fits nothing in it."""
    warnings: tuple[str, ...] = ()
    exports: dict[str, str] = field(default_factory=dict)
    """The MPEG-4 viseme that stands in for each viseme beyond the 15."""
    evidence: str = ""
    """What was read: "video", "audio" or "both". It is empty in a track that does not say."""
    model: str = ""
    """The names of the models that read it."""
    offset: float | None = None
    """The seconds by which the sound comes after the picture, if both were read."""
    phones: tuple[Phoneme, ...] = ()
    """Those of `words`."""

    def __iter__(self) -> Iterator[Viseme]:
        return iter(self.visemes)

    def __len__(self) -> int:
        return len(self.visemes)

    def timeline(self) -> list[Viseme | Gap]:
        """The visemes and the gaps, in order."""
        segments: list[Viseme | Gap] = [*self.visemes, *self.gaps]
        return sorted(segments, key=lambda segment: (segment.start, segment.end))

    def word_at(self, time: float) -> Word | None:
        """The word that is being said at this time, if any."""
        place = bisect_right(self.words, time, key=lambda word: word.start) - 1
        return self.words[place] if place >= 0 and time < self.words[place].end else None

    def standard_name(self, segment: Viseme | Gap) -> str:
        """The MPEG-4 viseme to show for a segment. In a gap the mouth rests."""
        return "sil" if isinstance(segment, Gap) else self.exports.get(segment.name, segment.name)
