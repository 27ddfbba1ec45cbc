"""What the three searches among words have in common: a grammar, a language model and a script."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from visemic.data.arrays import Floats, Ints
from visemic.data.errors import VisemicError
from visemic.data.frames import Frames
from visemic.data.language.inventory import MPEG4
from visemic.data.language.lexicon import Lexicon, Pronunciation
from visemic.data.language.pronounce import pronunciations_of
from visemic.data.segments import Reading, Span
from visemic.decoding.words import Symbols
from visemic.models.search import BestPath
from visemic.recognisers.confidence import Calibration
from visemic.recognisers.model import Model

Ways = dict[Symbols, Pronunciation]

POOR_FIT = "the transcript fits poorly; check that it is this recording's"


class FoundWord(NamedTuple):
    """A word of the result."""

    word: str
    phonemes: Pronunciation
    edges: Sequence[int]
    """The frame at which each phoneme starts, then the one at which the last ends."""
    alternatives: tuple[str, ...] = ()
    place: int = 0
    """Among a script's tokens."""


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
    guessed: bool = False
    """The words are a language model's guesses, and stand only where the evidence bears them out."""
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
        self.symbols = model.word_symbols(self.lexicon.inventory)
        # A phoneme that its language files under silence still takes time.
        unseen = int(np.flatnonzero(model.word_visemes == MPEG4.index("kk"))[-1])
        self.symbols = {phoneme: symbol or unseen for phoneme, symbol in self.symbols.items()}
        if self.lexicon.english or self.symbols.keys() <= model.inventory.phonemes.keys():
            self.symbols |= {name: k for name, k in model.word_symbols(model.inventory).items() if k}
        self._known: dict[str, Ways] = {}

    def __call__(self, word: str) -> Ways:
        """Each different way to say the word."""
        if word not in self._known:
            self._known[word] = self._pronounce(word)
        return self._known[word]

    def _pronounce(self, word: str) -> Ways:
        pronunciations = pronunciations_of(word, self.lexicon)
        if not pronunciations or not all(pronunciations):
            raise VisemicError(f'"{word}" is not in the dictionary; add it to a lexicon and pass --lexicon')
        if not self.lexicon.pronunciations(word):
            self.warnings.append(f'"{word}" is not in the dictionary; read as {" ".join(pronunciations[0])}')
        return self.ways_of(pronunciations)

    def ways_of(self, pronunciations: Iterable[Pronunciation]) -> Ways:
        """Of those that the model cannot tell apart, the first is kept."""
        ways: Ways = {}
        for phonemes in pronunciations:
            ways.setdefault(tuple(self.symbols[phoneme] for phoneme in phonemes), phonemes)
        return ways


def frame_labels(path: BestPath | None, first: int, stop: int) -> Ints:
    """The symbol of each frame from `first` up to `stop`. It is silence where the path has none."""
    labels = np.zeros(stop - first, int)
    for segment in path.segments if path else ():
        labels[max(segment.start - first, 0) : max(segment.end - first, 0)] = segment.symbol
    return labels
