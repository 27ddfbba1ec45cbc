"""What the three searches among words have in common: a grammar, a language model and a script."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from visemic.data.arrays import Floats, Ints
from visemic.data.errors import VisemicError
from visemic.data.frames import Frames
from visemic.data.language.lexicon import Lexicon
from visemic.data.segments import Reading, Span
from visemic.decoding.words import Symbols
from visemic.models.search import BestPath
from visemic.recognisers.confidence import Calibration
from visemic.recognisers.model import Model

POOR_FIT = "the transcript fits poorly; check that it is this recording's"


class FoundWord(NamedTuple):
    """A word of the result. Its start and end count frames."""

    word: str
    start: int
    end: int
    alternatives: tuple[str, ...] = ()


@dataclass(frozen=True)
class Worded:
    """What a search among words made of a recording."""

    labels: Ints | None
    """Each frame's viseme. None leaves the free reading in place."""
    words: Sequence[FoundWord] = ()
    probability: float | None = None
    """That the whole sentence is right, if the model can tell."""
    nbest: tuple[Reading, ...] = ()
    rejected: bool = False
    warnings: Sequence[str] = ()
    viseme_calibration: Calibration | None = None
    word_calibration: Calibration | None = None
    doubts: Sequence[Span] = ()
    """Where a script and the speech differ."""


class WordSearch(Protocol):
    """One recording's search."""

    def push(self, scores: Floats, block: Frames) -> None:
        """Take in a block, with what `Model.score_block` gave for it."""

    def result(self, free: BestPath, clock: Floats) -> Worded:
        """Frame i lasts from `clock[i]` to `clock[i + 1]`. Raises Unfit if there can be no result."""


WordSearcher = Callable[[], WordSearch]
"""Starts a search."""


class Unfit(Exception):
    """The words cannot be those of the recording. The message says why."""


class Pronouncer:
    """Gives words in the symbols of a model's `word_hmms`, and keeps a warning for each that it guessed."""

    def __init__(self, model: Model, lexicon: Lexicon | None) -> None:
        self.lexicon = lexicon or Lexicon(inventory=model.inventory)
        self.warnings: list[str] = []
        self.symbols = model.word_symbols(model.inventory)
        self._known: dict[str, list[Symbols]] = {}

    def __call__(self, word: str) -> list[Symbols]:
        """Each different way to say the word."""
        if word not in self._known:
            self._known[word] = self._pronounce(word)
        return self._known[word]

    def _pronounce(self, word: str) -> list[Symbols]:
        pronunciations = self.lexicon.pronunciations(word)
        if not pronunciations and self.lexicon.can_guess(word):
            from visemic.data.language.pronounce import guess_pronunciation

            pronunciations = [guess_pronunciation(word)]
            self.warnings.append(f'"{word}" is not in the dictionary; read as {" ".join(pronunciations[0])}')
        if not pronunciations or not all(pronunciations):
            raise VisemicError(f'"{word}" is not in the dictionary; add it to a lexicon and pass --lexicon')
        try:
            ways = (tuple(self.symbols[phoneme] for phoneme in phonemes) for phonemes in pronunciations)
            return list(dict.fromkeys(ways))
        except KeyError as error:
            raise VisemicError(f'"{word}" has the phoneme {error}, which the model does not know') from None


def frame_labels(path: BestPath | None, first: int, stop: int) -> Ints:
    """The symbol of each frame from `first` up to `stop`. It is silence where the path has none."""
    labels = np.zeros(stop - first, int)
    for segment in path.segments if path else ():
        labels[max(segment.start - first, 0) : max(segment.end - first, 0)] = segment.symbol
    return labels
