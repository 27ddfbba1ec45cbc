"""Open-vocabulary decoding: any words of a dictionary, under an n-gram language model.

Speech that is no such word is read as free symbols, stretch by stretch, by the same search.
"""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import numpy as np

from visemic.data.arrays import Floats, Ints
from visemic.data.errors import InputError
from visemic.data.frames import Frames
from visemic.data.language.inventory import SILENCE
from visemic.data.language.lexicon import Lexicon, cmudict
from visemic.data.language.ngrams import END, START, Ngrams, Trie, english_ngrams, read_arpa
from visemic.decoding.worded import FoundWord, Pronouncer, Worded
from visemic.decoding.words import Symbols
from visemic.models.search import BestPath, HmmSet, Pruning
from visemic.models.token_search import Heard, TokenSearch
from visemic.models.tokens import NOTHING, PAUSE, UNKNOWN, Language
from visemic.models.tying import STATES
from visemic.models.word_tree import word_tree
from visemic.recognisers.model import Model, OpenSettings

_BEAM = 14.0
"""In the language model's nats."""
_MOST_HYPOTHESES = 2500

Entry = tuple[int, Symbols]
"""A word's id and one way to say it."""


class TreeSearch:
    """One recording's search through a tree of words. `finish` makes the result from its best path."""

    def __init__(
        self, model: Model, search: TokenSearch, finish: Callable[[list[Heard], Ints, Floats], Worded]
    ) -> None:
        self._model, self._search, self._finish = model, search, finish

    def push(self, scores: Floats, block: Frames) -> None:
        """Take in a block, with what `Model.score_block` gave for it."""
        self._search.push(without_contexts(self._model.word_hmms, self._model.for_words(scores, block)))

    def result(self, free: BestPath, clock: Floats) -> Worded:
        """The best path's words and visemes."""
        heard = self._search.best()
        symbols = [symbol for word in heard for symbol in word.symbols]
        lengths = np.concatenate([np.diff(word.edges) for word in heard])
        return self._finish(heard, np.repeat(self._model.word_visemes[symbols], lengths), clock)


class Vocabulary:
    """A model with the tree of a language model's words. Calling it starts a search."""

    def __init__(self, model: Model, lexicon: Lexicon | None = None, arpa: Path | None = None) -> None:
        """Without an `arpa` file, the language is English."""
        ngrams, pronounce = read_arpa(arpa) if arpa else english_ngrams(), Pronouncer(model, lexicon)
        entries = _entries(ngrams, pronounce, guess=bool(arpa))
        if arpa and not entries:
            raise InputError(arpa, "none of its words is in the dictionary; pass a --lexicon that has them")
        ids = {word: ngrams.vocabulary.index(word) for word in (START, END) if word in ngrams.vocabulary}
        self._start, as_history = ids.get(START, NOTHING), np.arange(len(ngrams.vocabulary), dtype=np.int32)
        if END in ids:
            entries.append((ids[END], (SILENCE,)))
            as_history[ids[END]] = self._start
        unigrams = ngrams.trie.log_probabilities[[word for word, _ in entries]]
        symbols = pronounce.symbols.values()
        self._language = language_of(entries, unigrams, ngrams.trie, symbols, model.open_settings)._replace(
            as_history=as_history, forgets=True
        )
        self._model, self._words, self._pronounce = model, ngrams.vocabulary, pronounce

    def __call__(self) -> TreeSearch:
        """Start a search."""
        pruning = Pruning(_BEAM * self._language.weight, _MOST_HYPOTHESES)
        return TreeSearch(self._model, TokenSearch(self._language, pruning, self._start), self._finish)

    def _finish(self, heard: list[Heard], labels: Ints, _clock: Floats) -> Worded:
        settings = self._model.open_settings
        words = [
            FoundWord(self._words[word], self._pronounce(self._words[word])[tuple(symbols)], edges)
            for word, symbols, edges in heard
            if word >= 0 and any(symbols)
        ]
        return Worded(
            labels, words, guessed=True, viseme_calibration=settings.visemes, word_calibration=settings.words
        )


def language_of(
    entries: Sequence[Entry], look_ahead: Floats, trie: Trie, symbols: Iterable[int], settings: OpenSettings
) -> Language:
    """Add the pause, and each of `symbols` as unknown speech. `look_ahead` has a value for each entry."""
    unknown = [(UNKNOWN, (symbol,)) for symbol in sorted(set(symbols) - {SILENCE})]
    words, pronunciations = zip(*entries, *unknown, (PAUSE, (SILENCE,)), strict=True)
    look_ahead = np.concatenate([look_ahead, [settings.next_unknown] * len(unknown), [settings.pause]])
    return Language(
        tree=word_tree(np.array(words), pronunciations, look_ahead),
        trie=trie,
        as_history=np.arange(max(words) + 1, dtype=np.int32),
        weight=float(settings.weight),
        symbol_penalty=float(settings.symbol_penalty),
        pause=float(settings.pause),
        first_unknown=float(settings.first_unknown),
        next_unknown=float(settings.next_unknown),
        forgets=False,
        end=NOTHING,
        cues=np.zeros((0, 2)),
    )


def without_contexts(hmms: HmmSet, scores: Floats) -> Floats:
    """From (frames, tied states, members) to (frames, symbols, 3): each state in its likeliest context."""
    if hmms.context_free and scores.shape[2] == 1:
        return scores[:, hmms.tying[:, 0, 0], 0] * hmms.weights.astype(np.float32)
    pooled = np.empty((len(scores), len(hmms.tying), STATES), np.float32)
    for symbol, state in np.ndindex(pooled.shape[1:]):
        tied = np.unique(hmms.tying[symbol, ..., state])
        pooled[:, symbol, state] = (scores[:, tied] @ hmms.weights[symbol]).max(axis=1)
    return pooled


def _entries(ngrams: Ngrams, pronounce: Pronouncer, *, guess: bool) -> list[Entry]:
    """Words that cannot be pronounced, such as <unk>, are left out."""
    lexicon, symbol_of = pronounce.lexicon, pronounce.symbols.__getitem__
    dictionary = cmudict() if lexicon.english else {}
    possible = ngrams.trie.log_probabilities[: len(ngrams.vocabulary)] > -np.inf
    entries: list[Entry] = []
    for number, word in enumerate(ngrams.vocabulary):
        if not possible[number] or word.startswith(("<", "[")):
            continue
        if word in dictionary and word not in lexicon.entries:
            entries += [(number, tuple(map(symbol_of, phonemes))) for phonemes in dictionary[word]]
        elif lexicon.pronunciations(word) or (guess and lexicon.can_guess(word)):
            entries += [(number, symbols) for symbols in pronounce(word)]
    return entries
