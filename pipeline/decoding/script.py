"""Aligning a script that may differ from what was said: lines missing, words unspoken, or said again.

Each token of the script is a word of its own in a bigram model. The next token costs nothing, and any
other costs more the further off it is. So a difference spoils only its own stretch, and can be named.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from visemic.data.arrays import Flags, Floats, Ints
from visemic.data.frames import Frames
from visemic.data.language.grammar import Grammar
from visemic.data.language.lexicon import Lexicon
from visemic.data.language.ngrams import Trie
from visemic.data.language.script import Token
from visemic.data.segments import Span
from visemic.decoding.sentences import Sentences, SentenceSearch
from visemic.decoding.vocabulary import TreeSearch, language_of
from visemic.decoding.worded import (
    POOR_FIT,
    FoundWord,
    Pronouncer,
    Unfit,
    Ways,
    Worded,
    WordSearch,
    WordSearcher,
)
from visemic.models.search import BestPath, Pruning
from visemic.models.token_search import Heard, TokenSearch
from visemic.models.tokens import UNKNOWN
from visemic.recognisers.model import Model

_AHEAD, _BACK = 60, 30
"""A jump over more tokens than this costs the same wherever it lands."""
_SKIP, _RETAKE, _FAR = -15.0, -17.0, -26.0
_PER_LOG_DISTANCE = -1.5
_ASIDE = -4.0
"""The log probability that a token which may be no speech is said."""
_FIRST_UNKNOWN, _NEXT_UNKNOWN = -12.0, -3.5
_WORST_FRAME = -2.0
"""The model may mishear a true word, so 10 ms can count only so much against it."""
_FOREIGN_STIFFNESS = 2.0
"""A model of English mishears another language more, and so is slower to doubt its script."""
_MOST_HELD_SECONDS = 120.0
_BEAM = 44.0
_MOST_HYPOTHESES = 600
_CUE_MARGIN_SECONDS = 1.5
_MOST_EXACT_TOKENS = 60
_LEAST_UNKNOWN_SYMBOLS = 3
"""Fewer are a breath or a hesitation, which is no reason to doubt a script."""
_MOST_WARNINGS = 20
_QUOTED_TOKENS = 8


class Difference(NamedTuple):
    """One place where the script and the speech part."""

    span: Span
    warning: str


class _ByPlace(Pronouncer):
    """Its words are the places of tokens, written as numbers."""

    def __init__(self, model: Model, lexicon: Lexicon | None, tokens: Sequence[Token]) -> None:
        super().__init__(model, lexicon)
        self._tokens = tokens

    def __call__(self, word: str) -> Ways:
        token = self._tokens[int(word)]
        for said in () if token.optional else token.readings[0]:
            super().__call__(said)  # warns of a guess
        return self.ways_of(token.pronunciations(self.lexicon))


class Script:
    """A model with the tree of a script's tokens. Calling it starts a search. Token i has the id i + 1."""

    def __init__(self, model: Model, tokens: Sequence[Token], lexicon: Lexicon | None = None) -> None:
        self._model, self._tokens, self._pronounce = model, tokens, _ByPlace(model, lexicon, tokens)
        entries = [(place + 1, way) for place in range(len(tokens)) for way in self._pronounce(str(place))]
        trie = _neighbours(np.array([False, *(token.optional for token in tokens), False]))
        settings = replace(model.open_settings, first_unknown=_FIRST_UNKNOWN, next_unknown=_NEXT_UNKNOWN)
        self._worst = _WORST_FRAME * settings.weight * 100 / model.frame_rate_hz
        if model.knows_english and not self._pronounce.lexicon.english:
            settings = replace(settings, weight=_FOREIGN_STIFFNESS * settings.weight)
        language = language_of(
            entries, np.zeros(len(entries)), trie, self._pronounce.symbols.values(), settings
        )
        cues = np.array([(0, np.inf), *(token.cue or (0, np.inf) for token in tokens)])
        cues += (-_CUE_MARGIN_SECONDS, _CUE_MARGIN_SECONDS)
        self._language = language._replace(end=len(tokens) + 1, cues=cues * model.frame_rate_hz)

    def __call__(self) -> WordSearch:
        """Start a search."""
        if len(self._tokens) > _MOST_EXACT_TOKENS:
            return self._tolerant()
        # The tree knows no contexts, so a model that needs them first takes a short script as it is written.
        exact_first = not self._model.word_hmms.context_free
        return _Either(self.exact, self._tolerant, exact_first)

    def _tolerant(self) -> WordSearch:
        pruning = Pruning(_BEAM * self._language.weight, _MOST_HYPOTHESES)
        return TreeSearch(self._model, TokenSearch(self._language, pruning, 0, self._worst), self._finish)

    def exact(self) -> WordSearch:
        """Start a search that takes the script as it is written."""
        return _AsWritten(self._sentence, self._tokens)

    @cached_property
    def _sentence(self) -> Sentences:
        places = [str(place) for place, token in enumerate(self._tokens) if not token.optional]
        return Sentences(self._model, Grammar.of_phrases([places]), self._pronounce, forced=True)

    def _finish(self, heard: list[Heard], labels: Ints, clock: Floats) -> Worded:
        said = [word for word in heard if word.word > 0]
        words = [self._found(word) for word in said]
        differences = list(self._differences(heard, clock))
        warnings = [difference.warning for difference in differences[:_MOST_WARNINGS]]
        if len(differences) > _MOST_WARNINGS:
            warnings.append(f"the script differs in {len(differences) - _MOST_WARNINGS} more places")
        if 2 * len({word.word for word in said}) < sum(not token.optional for token in self._tokens):
            warnings.insert(0, POOR_FIT)
        doubts = [difference.span for difference in differences]
        return Worded(labels, words, warnings=[*self._pronounce.warnings, *warnings], doubts=doubts)

    def _found(self, heard: Heard) -> FoundWord:
        place = heard.word - 1
        phonemes = self._pronounce(str(place))[tuple(heard.symbols)]
        return FoundWord(self._tokens[place].written, phonemes, heard.edges, place=place)

    def _differences(self, heard: list[Heard], clock: Floats) -> Iterator[Difference]:
        """Look at what lies between each token that was said and the next."""
        frames, ever_said = len(clock) - 1, {word.word for word in heard}
        last, unknown = Heard(0, [], [0]), list[Heard]()
        for word in [*heard, Heard(len(self._tokens) + 1, [], [frames])]:
            if word.word == UNKNOWN:
                unknown.append(word)
            elif word.word > 0:
                start, end = float(clock[last.edges[-1]]), float(clock[word.edges[0]])
                skipped = [k for k in range(last.word + 1, word.word) if k not in ever_said]
                if skipped := [k for k in skipped if not self._tokens[k - 1].optional]:
                    ever_said.update(skipped)
                    yield Difference((start, end), f"at {start:.1f} s, {self._quoted(skipped)} is not said")
                elif word.word <= last.word:
                    again = self._quoted(range(word.word, last.word + 1))
                    yield Difference((start, end), f"at {end:.1f} s, {again} is said again")
                if len(unknown) >= _LEAST_UNKNOWN_SYMBOLS:
                    start, end = float(clock[unknown[0].edges[0]]), float(clock[unknown[-1].edges[-1]])
                    before = range(max(last.word - 2, 1), last.word + 1)
                    place = f"after {self._quoted(before)}" if before else "before its first words"
                    warning = f"{start:.1f} to {end:.1f} s has speech that the script lacks, {place}"
                    yield Difference((start, end), warning)
                last, unknown = word, []

    def _quoted(self, ids: Sequence[int]) -> str:
        written = [self._tokens[k - 1].written for k in ids]
        if len(written) <= _QUOTED_TOKENS:
            return f'"{" ".join(written)}"'
        half = _QUOTED_TOKENS // 2
        return f'"{" ".join([*written[:half], "…", *written[-half:]])}" ({len(written)} words)'


class _AsWritten(SentenceSearch):
    """Forces every token that is surely speech, in order."""

    def __init__(self, sentence: Sentences, tokens: Sequence[Token]) -> None:
        super().__init__(sentence)
        self._tokens = tokens

    def result(self, free: BestPath, clock: Floats) -> Worded:
        worded = super().result(free, clock)
        words = [
            word._replace(word=self._tokens[int(word.word)].written, place=int(word.word))
            for word in worded.words
        ]
        return replace(worded, words=words)


class _Either:
    """Runs one search, and the other only if that fits poorly. If both do, the script is forced."""

    def __init__(self, exact: WordSearcher, tolerant: WordSearcher, exact_first: bool) -> None:
        first, self._second = (exact, tolerant) if exact_first else (tolerant, exact)
        self._search, self._exact_first = first(), exact_first
        self._held: list[tuple[Floats, Frames]] | None = []

    def push(self, scores: Floats, block: Frames) -> None:
        self._search.push(scores, block)
        if self._held is not None:
            self._held = [*self._held, (scores, block)] if block.ends[-1] < _MOST_HELD_SECONDS else None

    def result(self, free: BestPath, clock: Floats) -> Worded:
        first = _attempt(self._search, free, clock)
        if not _fits(first) and self._held:
            search = self._second()
            for scores, block in self._held:
                search.push(scores, block)
            second = _attempt(search, free, clock)
            first = second if _fits(second) or not self._exact_first else first
        if isinstance(first, Unfit):
            raise first
        return first


def _attempt(search: WordSearch, free: BestPath, clock: Floats) -> Worded | Unfit:
    try:
        return search.result(free, clock)
    except Unfit as error:
        return error


def _fits(result: Worded | Unfit) -> bool:
    return isinstance(result, Worded) and POOR_FIT not in result.warnings


def _neighbours(optional: Flags) -> Trie:
    """The bigram over places. The outer two are its ends. Skipping an optional token is free."""
    count, required = len(optional), np.cumsum(~optional)
    places = np.arange(count)[:, None]
    lasts = places + np.arange(-_AHEAD, _BACK)
    inside = (lasts >= 0) & (lasts < count)
    places, lasts = np.broadcast_to(places, lasts.shape)[inside], lasts[inside]
    skipped = np.maximum(required[places - 1] - required[lasts], 0)
    ahead = np.where(skipped > 0, _SKIP + _PER_LOG_DISTANCE * np.log(np.maximum(skipped, 1)), 0)
    back = _RETAKE + _PER_LOG_DISTANCE * np.log(np.maximum(lasts - places, 0) + 1)
    costs = np.where(places > lasts, ahead, back) + _ASIDE * (optional[places] & ~optional[lasts])
    firsts = count + np.append(0, inside.sum(axis=1).cumsum())
    return Trie(
        words=np.concatenate([np.arange(count), lasts]).astype(np.int32),
        first_children=np.append(firsts, np.full(len(lasts), firsts[-1])).astype(np.int32),
        log_probabilities=np.concatenate([np.full(count, _FAR), costs]).astype(np.float32),
        backoffs=np.zeros(count + len(lasts), np.float32),
    )
