"""Aligning a script that may differ from what was said: lines missing, words unspoken, or said again.

Each token of the script is a word of its own in a bigram model. The next token costs nothing, and any
other costs more the further off it is. So a difference spoils only its own stretch, and can be named.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from visemic.data.arrays import Flags, Floats, Ints
from visemic.data.frames import Frames
from visemic.data.language.grammar import Grammar
from visemic.data.language.lexicon import Lexicon
from visemic.data.language.ngrams import Trie
from visemic.data.language.script import Token
from visemic.data.segments import Span
from visemic.decoding.sentences import Sentences
from visemic.decoding.vocabulary import TreeSearch, language_of
from visemic.decoding.worded import POOR_FIT, FoundWord, Pronouncer, Unfit, Ways, Worded, WordSearch
from visemic.models.search import BestPath, Pruning
from visemic.models.token_search import Heard, TokenSearch
from visemic.models.tokens import UNKNOWN
from visemic.recognisers.model import Model

_AHEAD, _BACK = 60, 30
"""A jump over more tokens than this costs the same wherever it lands."""
_SKIP, _RETAKE, _FAR = -8.0, -11.0, -18.0
_PER_LOG_DISTANCE = -1.5
_ASIDE = -4.0
"""The log probability that a token which may be no speech is said."""
_FIRST_UNKNOWN, _NEXT_UNKNOWN = -9.0, -2.5
_BEAM = 32.0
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
        trie = _neighbours(np.array([False, *(token.optional for token in tokens)]))
        settings = replace(model.open_settings, first_unknown=_FIRST_UNKNOWN, next_unknown=_NEXT_UNKNOWN)
        symbols = self._pronounce.symbols.values()
        self._language = language_of(entries, np.zeros(len(entries)), trie, symbols, settings)
        if any(token.cue for token in tokens):
            cues = np.array([(0, np.inf), *(token.cue or (0, np.inf) for token in tokens)])
            cues += (-_CUE_MARGIN_SECONDS, _CUE_MARGIN_SECONDS)
            self._language = self._language._replace(cues=cues * model.frame_rate_hz)
        self._exact = None
        if not model.word_hmms.context_free and len(tokens) <= _MOST_EXACT_TOKENS:
            places = [str(place) for place, token in enumerate(tokens) if not token.optional]
            self._exact = Sentences(model, Grammar.of_phrases([places]), self._pronounce, forced=True)

    def __call__(self) -> WordSearch:
        """Start a search."""
        pruning = Pruning(_BEAM * self._language.weight, _MOST_HYPOTHESES)
        tolerant = TreeSearch(self._model, TokenSearch(self._language, pruning, 0), self._finish)
        return _ExactFirst(self._exact(), tolerant, self._tokens) if self._exact else tolerant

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


class _ExactFirst:
    """The tree knows no contexts, so a model that needs them first takes a short script as it is written."""

    def __init__(self, exact: WordSearch, tolerant: WordSearch, tokens: Sequence[Token]) -> None:
        self._exact, self._tolerant, self._tokens = exact, tolerant, tokens

    def push(self, scores: Floats, block: Frames) -> None:
        self._exact.push(scores, block)
        self._tolerant.push(scores, block)

    def result(self, free: BestPath, clock: Floats) -> Worded:
        tolerant = self._tolerant.result(free, clock)
        try:
            exact = self._exact.result(free, clock)
        except Unfit:
            if POOR_FIT in tolerant.warnings:
                raise
            return tolerant
        if POOR_FIT in exact.warnings and POOR_FIT not in tolerant.warnings:
            return tolerant
        words = [
            word._replace(word=self._tokens[int(word.word)].written, place=int(word.word))
            for word in exact.words
        ]
        return replace(exact, words=words)


def _neighbours(optional: Flags) -> Trie:
    """The bigram over places. Place 0 is the start, and skipping an optional token costs nothing."""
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
