"""Setting a model's insertion penalty, confidence and rejection on speech that it was not trained on."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from visemic.confidence import Calibration, judge
from visemic.data.arrays import Floats, Ints
from visemic.data.frames import join
from visemic.data.grammar import Grammar
from visemic.data.inventory import SILENCE
from visemic.data.scoring import count_errors, spoken
from visemic.decoding import Decoder
from visemic.models.embedded import with_penalty
from visemic.models.graph import free_loop, word_graph
from visemic.models.search import Pruning, Search, best_path, compose
from visemic.recording import Recording
from visemic.speech.model import SpeechModel
from visemic.stages import mfcc

_LEAST_VISEMES = 100
"""With fewer to judge by, the usual settings are safer."""
_REJECTION_MARGIN = 1.5


class Example(NamedTuple):
    features: Floats
    visemes: Sequence[int]
    """One id for each phoneme or pause that was said."""


class Scale(NamedTuple):
    """The usual settings for one kind of state score, in nats."""

    penalty: float
    penalty_step: float
    beam: float
    sharpness: float
    rejection_per_second: float


MIXTURE_SCALE = Scale(penalty=16.0, penalty_step=4.0, beam=45.0, sharpness=0.25, rejection_per_second=300.0)
NETWORK_SCALE = Scale(penalty=4.0, penalty_step=1.0, beam=10.0, sharpness=1.0, rejection_per_second=80.0)


def penalised(model: SpeechModel, penalty: float) -> SpeechModel:
    """A new symbol pays its penalty at once, so the beam widens with it."""
    beam = (NETWORK_SCALE if model.network else MIXTURE_SCALE).beam + max(penalty, 0)
    return replace(model, hmms=with_penalty(model.hmms, penalty), pruning=replace(model.pruning, beam=beam))


def climb(edits: Callable[[float], int], start: float, step: float) -> float:
    """Walk from `start` to the setting with the fewest edits, two steps being enough to cross a bump."""
    edits, best = cache(edits), start
    while (
        found := min((best + n * step for n in (0, -1, 1, -2, 2) if best + n * step >= 0), key=edits)
    ) != best:
        best = found
    return best


class FreeLoop:
    """The bare viseme loop. Unlike a track, its strings keep a symbol that follows itself."""

    def __init__(self, model: SpeechModel) -> None:
        self._model, self._graph = model, free_loop(len(model.inventory))
        self._network = compose(model.hmms, self._graph)

    def read(self, scores: Floats) -> list[int]:
        search = Search(self._model.hmms, self._graph, self._model.pruning, self._network)
        search.push(scores[..., None])
        path = search.best() or search.leading()
        return path.symbols if path else []


def _too_few(examples: Sequence[Example]) -> bool:
    return sum(len(spoken(each.visemes)) for each in examples) < _LEAST_VISEMES


def with_best_penalty(model: SpeechModel, examples: Sequence[Example], viseme_of: Ints) -> SpeechModel:
    """`viseme_of` maps the model's symbols, which may be phonemes."""
    if _too_few(examples):
        return model
    scale = NETWORK_SCALE if model.network else MIXTURE_SCALE
    heard = [(spoken(each.visemes), model.state_scores(each.features)) for each in examples]

    def edits(penalty: float) -> int:
        loop = FreeLoop(penalised(model, penalty))
        return sum(count_errors(said, spoken(viseme_of[loop.read(s)].tolist())).edits for said, s in heard)

    return penalised(model, climb(edits, scale.penalty, scale.penalty_step))


def tuned(model: SpeechModel, examples: Sequence[Example]) -> SpeechModel:
    if _too_few(examples):
        return model
    scale = NETWORK_SCALE if model.network else MIXTURE_SCALE
    model = with_best_penalty(model, examples, np.arange(len(model.inventory)))
    model = replace(model, calibration=Calibration(scale.sharpness))
    heard, decoder = [join(model.hear([mfcc.timed(each.features)])) for each in examples], Decoder(model)
    pairs = zip(examples, (decoder.read([each], Recording(Path())).visemes for each in heard), strict=True)
    judged = [pair for each, read in pairs for pair in judge(read, each.visemes)]
    right = np.array([right for _, right in judged])
    if 0 < right.sum() < len(right):
        model = replace(model, calibration=model.calibration.fitted([viseme for viseme, _ in judged], right))
    shortfalls = [
        _shortfall(model, model.score(f.values), e.visemes) for f, e in zip(heard, examples, strict=True)
    ]
    limit = _REJECTION_MARGIN * float(np.percentile(shortfalls, 97))
    return replace(model, rejection_per_second=max(limit, scale.rejection_per_second / 2))


def _shortfall(model: SpeechModel, scores: Floats, visemes: Sequence[int]) -> float:
    """How far what was truly said scores below the free loop, for each second of speech."""
    said = Grammar.of_phrases([[str(viseme) for viseme in visemes if viseme != SILENCE]])
    graph, pruning = word_graph(said, lambda word: [[int(word)]]), Pruning(10 * model.pruning.beam)
    forced = best_path(model.hmms, graph, scores, pruning)
    free = best_path(model.hmms, free_loop(len(model.inventory)), scores, model.pruning)
    if not forced or not free:
        return 0.0
    speech = sum(each.end - each.start for each in free.segments if each.symbol != SILENCE)
    return (free.score - forced.score) / max(speech / model.frame_rate_hz, 0.3)
