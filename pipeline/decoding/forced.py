"""Forced alignment: the times at which known words are said."""

from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import NamedTuple

from visemic.data.arrays import Floats
from visemic.data.frames import Frames
from visemic.data.language.grammar import Grammar
from visemic.data.language.lexicon import Lexicon
from visemic.decoding.worded import Pronouncer
from visemic.decoding.words import AlignedWord, Pronounce, WordGraph
from visemic.models.search import BestPath, HmmSet, Pruning
from visemic.recognisers.model import Model
from visemic.stages.sphinx import Phone


class ForcedAlignment(NamedTuple):
    """The best path through some words, and where it puts each."""

    path: BestPath
    words: list[AlignedWord]


def force_align(
    hmms: HmmSet,
    sentences: Iterable[Sequence[str]],
    pronounce: Pronounce,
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
    pronounce = Pronouncer(model, lexicon)
    scores = (model.for_words(model.score_block(block), block) for block in blocks)
    alignment = force_align(model.word_hmms, [words], pronounce, scores, pruning)
    if not alignment:
        return None
    return [
        Phone(start / model.frame_rate_hz, end / model.frame_rate_hz, phoneme, place, 0.0)
        for place, aligned in enumerate(alignment.words)
        for phoneme, (start, end) in zip(
            pronounce(aligned.word)[aligned.pronunciation],
            pairwise([*aligned.starts, aligned.end]),
            strict=True,
        )
    ]
