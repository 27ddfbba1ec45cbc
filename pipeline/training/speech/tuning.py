"""Setting a model's insertion penalty, confidence and rejection on speech that it was not trained on."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from visemic import tuning
from visemic.confidence import Calibration
from visemic.data.arrays import Floats, Ints
from visemic.data.frames import join
from visemic.data.scoring import count_errors, spoken
from visemic.models.embedded import with_penalty
from visemic.models.graph import free_loop
from visemic.models.search import Search, compose
from visemic.models.tying import STATES, roots_of
from visemic.speech.model import SpeechModel, voice
from visemic.stages import mfcc

_REJECTION_MARGIN = 1.1
_LEAST_VOICE_SHARE = 0.5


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


MIXTURE_SCALE = Scale(penalty=16.0, penalty_step=4.0, beam=45.0, sharpness=0.25, rejection_per_second=200.0)
NETWORK_SCALE = Scale(penalty=3.0, penalty_step=1.0, beam=6.0, sharpness=1.0, rejection_per_second=120.0)


def penalised(model: SpeechModel, penalty: float) -> SpeechModel:
    """A new symbol pays its penalty at once, so the beam widens with it."""
    beam = (NETWORK_SCALE if model.network else MIXTURE_SCALE).beam + max(penalty, 0)
    return replace(model, hmms=with_penalty(model.hmms, penalty), pruning=replace(model.pruning, beam=beam))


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
    return sum(len(spoken(each.visemes)) for each in examples) < tuning.LEAST_VISEMES


def with_best_penalty(model: SpeechModel, examples: Sequence[Example], viseme_of: Ints) -> SpeechModel:
    """`viseme_of` maps the model's symbols, which may be phonemes."""
    if _too_few(examples):
        return model
    scale = NETWORK_SCALE if model.network else MIXTURE_SCALE
    heard = [(spoken(each.visemes), model.state_scores(each.features)) for each in examples]

    def edits(penalty: float) -> float:
        loop = FreeLoop(penalised(model, penalty))
        return sum(count_errors(said, spoken(viseme_of[loop.read(s)].tolist())).edits for said, s in heard)

    return penalised(model, tuning.climb(edits, scale.penalty, scale.penalty_step, lowest=0))


def tuned(model: SpeechModel, examples: Sequence[Example]) -> SpeechModel:
    if _too_few(examples):
        return model
    scale = NETWORK_SCALE if model.network else MIXTURE_SCALE
    model = with_best_penalty(model, examples, np.arange(len(model.inventory)))
    if model.network:
        usual = np.median([voice(model.state_scores(each.features)).max() for each in examples])
        model = replace(model, least_voice=_LEAST_VOICE_SHARE * float(usual))
    heard = [tuning.Example(join(model.hear([mfcc.timed(e.features)])), e.visemes) for e in examples]
    model = replace(model, calibration=Calibration(scale.sharpness))
    model = tuning.calibrated(model, tuning.judged(model, heard))
    limit = _REJECTION_MARGIN * np.percentile([tuning.true_shortfall(model, each) for each in heard], 97)
    return replace(model, rejection_per_second=max(float(limit), scale.rejection_per_second))


def leaning(model: SpeechModel, viseme: int, nats: float) -> SpeechModel:
    """The network's score of each frame of `viseme` is raised by `nats`."""
    assert model.network
    own = np.resize(roots_of(model.hmms.tying) // STATES == viseme, len(model.network.bias))
    bias = (model.network.bias + nats * own).astype(np.float32)
    return replace(model, network=replace(model.network, bias=bias))
