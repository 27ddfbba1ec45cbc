"""Forced alignment: the times at which known words are said."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from visemic.data.arrays import Floats
from visemic.data.frames import Frames
from visemic.data.language.grammar import Grammar
from visemic.data.language.inventory import MPEG4, SILENCE
from visemic.data.language.lexicon import Lexicon, Pronunciation
from visemic.decoding.words import AlignedWord, Pronouncer, Symbols, WordGraph
from visemic.models.search import BestPath, HmmSet, Pruning
from visemic.recognisers.model import Model
from visemic.stages.sphinx import Phone

_UNSEEN = MPEG4.index("kk")
"""Stands in for a phoneme that a language files under silence. It still takes time."""


class ForcedAlignment(NamedTuple):
    """The best path through some words, and where it puts each."""

    path: BestPath
    words: list[AlignedWord]


def force_align(
    hmms: HmmSet,
    sentences: Iterable[Sequence[str]],
    pronounce: Pronouncer,
    scores: Iterable[Floats],
    pruning: Pruning,
) -> ForcedAlignment | None:
    """Align the best of `sentences` to blocks of (frames, tied states, members) scores, if one fits."""
    graph = WordGraph(hmms, Grammar.of_phrases(sentences), pronounce)
    search = graph.search(pruning)
    for block in scores:
        search.push(block)
    path = search.best()
    return path and ForcedAlignment(path, graph.words_on(path))


def align_phones(
    model: Model, words: Sequence[str], lexicon: Lexicon, blocks: Iterable[Frames], pruning: Pruning
) -> list[Phone] | None:
    """Time the phonemes of `words`, without the pauses, in what `model.observe` gave.

    The model may be of another language: each phoneme is read as the nearest viseme that it has.
    """
    symbol_of = model.word_symbols(lexicon.inventory)
    unseen = int(np.flatnonzero(model.word_visemes == _UNSEEN)[-1])
    ways: dict[str, dict[Symbols, Pronunciation]] = {word: {} for word in words}
    for word, by_symbols in ways.items():
        for phonemes in lexicon.pronunciations(word):
            by_symbols.setdefault(tuple(symbol_of[phoneme] or unseen for phoneme in phonemes), phonemes)
    scores = (model.for_words(model.score_block(block), block) for block in blocks)
    alignment = force_align(model.word_hmms, [words], ways.__getitem__, scores, pruning)
    if not alignment:
        return None
    spoken = (segment for segment in alignment.path.segments if segment.symbol != SILENCE)
    rate, phones = model.frame_rate_hz, []
    for place, aligned in enumerate(alignment.words):
        for phoneme in ways[aligned.word][aligned.pronunciation]:
            segment = next(spoken)
            phones.append(Phone(segment.start / rate, segment.end / rate, phoneme, place, 0.0))
    return phones
