"""What is particular to tuning a lip model."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from visemic.data.frames import Frames, join
from visemic.recognisers.lips import LipModel
from visemic.recognisers.model import Model
from visemic.stages.resample import FRAME_RATE_HZ
from visemic.training.lips.augmentation import augment
from visemic.training.lips.corpus import Cut
from visemic.training.tuning import Example, Rejection, tune_confidence, tune_penalty

_PENALTY_STEP, _LOWEST_PENALTY = 0.5, -4.0


def examples_of(model: LipModel, cuts: Iterable[Cut]) -> list[Example]:
    """The front end's features of each cut as it is, and its visemes."""
    examples = []
    for cut in cuts:
        plain = augment(cut, model.front.features, 0, 0)
        if plain.labelled.any():
            times = np.arange(len(plain.values) + 1) / FRAME_RATE_HZ
            frames = Frames(times[:-1], times[1:], plain.labelled.astype(np.float32), plain.values)
            said = cut.segments[np.unique(plain.segments[plain.labelled])]["context"][:, 0]
            examples.append(Example(frames, said.tolist()))
    return examples


def quantised(model: LipModel, examples: Sequence[Example]) -> list[Example]:
    """The examples in the model's symbols."""
    return [example._replace(frames=join(model.symbols_of([example.frames]))) for example in examples]


def penalised[AnyModel: Model](model: AnyModel, more: float) -> AnyModel:
    """The model with each viseme costing so much more."""
    durations = model.hmms.log_durations.copy()
    durations[1:] -= more
    pruning = replace(model.pruning, beam=model.pruning.beam + max(more, 0))
    return replace(model, hmms=replace(model.hmms, log_durations=durations), pruning=pruning)


def with_best_penalty[AnyModel: Model](model: AnyModel, examples: Sequence[Example]) -> AnyModel:
    """Tune the insertion penalty on examples that the model can score."""
    return tune_penalty(
        partial(penalised, model), examples, start=0, step=_PENALTY_STEP, lowest=_LOWEST_PENALTY
    )


def tune_lips(model: LipModel, examples: Sequence[Example]) -> LipModel:
    """Set the insertion penalty, the confidence and the rejection on held-out features."""
    if not examples:
        return model
    symbols = quantised(model, examples)
    return tune_confidence(with_best_penalty(model, symbols), symbols, Rejection())
