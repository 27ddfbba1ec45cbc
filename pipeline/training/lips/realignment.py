"""Timing the visemes of silent clips that have only a transcript: a flat start, then realignment."""

from __future__ import annotations

import numpy as np

from visemic.data.arrays import Floats
from visemic.data.errors import InputError
from visemic.data.frames import join
from visemic.data.grammar import Grammar
from visemic.data.inventory import SILENCE
from visemic.data.track import Word
from visemic.lips.footage import Footage
from visemic.lips.model import LipModel
from visemic.models.graph import word_graph
from visemic.models.search import Pruning, Search
from visemic.stages.describe import GROUPS
from visemic.stages.normalise import normalise
from visemic.words import words_on

_MOTION_OUTSIDE = 0.03
"""Speech is first taken to lie between the moments that leave this share of the motion on each side."""


def flat_start(footage: Footage) -> Footage:
    """Share out each word's time, or failing that the time in which the mouth moves, evenly."""
    lexicon, labels, duration = footage.clip.lexicon, footage.labels, footage.parts[-1][2]
    stretches = [(word.start, word.end, [word.word]) for word in labels.timed_words]
    timed: list[tuple[float, float, int]] = []
    for start, end, words in stretches or [(*_moving_span(footage), list(labels.words))]:
        ids = [id for word in words for id in lexicon.spellings(word)[0]]
        edges = np.linspace(start, end, len(ids) + 1).tolist()
        timed += [(timed[-1][1] if timed else 0.0, start, SILENCE), *zip(edges, edges[1:], ids, strict=False)]
    return footage.labelled([*timed, (timed[-1][1], duration, SILENCE)], labels.timed_words)


def _moving_span(footage: Footage) -> tuple[float, float]:
    blocks = normalise(footage.mouths())
    motion = join(b.holding(np.square(b.values[:, GROUPS[2] : GROUPS[3]]).sum(axis=1)) for b in blocks)
    shares: Floats = np.cumsum(motion.values + 1e-9) / np.sum(motion.values + 1e-9)
    first, last = np.searchsorted(shares, [_MOTION_OUTSIDE, 1 - _MOTION_OUTSIDE])
    return float(motion.times[first]), float(motion.ends[last])


def realign(model: LipModel, footage: Footage) -> Footage:
    """The model's forced alignment of the transcript. It may be of another language, as a first guess."""
    lexicon, grammar = footage.clip.lexicon, Grammar.of_phrases([footage.labels.words])
    names, known = lexicon.inventory.names, model.inventory.names
    nearest = [known.index(name if name in known else lexicon.inventory.exports[name]) for name in names]

    def spellings(word: str) -> dict[tuple[int, ...], tuple[int, ...]]:
        return {tuple(nearest[id] for id in each): each for each in lexicon.spellings(word)}

    search = Search(model.hmms, word_graph(grammar, spellings), Pruning(40 * model.pruning.beam, 10_000))
    for block in model.read_features(normalise(footage.mouths())):
        search.push(model.score(block.values))
    if not (path := search.best()):
        raise InputError(footage.clip.path, "its transcript cannot be made to fit it")
    said, rate = words_on(path, grammar), model.frame_rate_hz
    ids = iter([id for each in said for id in spellings(each.word)[each.spelling]])
    timed = [(s.start / rate, s.end / rate, s.symbol and next(ids)) for s in path.segments]
    return footage.labelled(
        timed, tuple(Word(each.start / rate, each.end / rate, each.word) for each in said)
    )
