"""What is particular to tuning a speech model: the scale of its scores, and its voice gate."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from visemic.data.arrays import Ints
from visemic.data.frames import join
from visemic.models.embedded import with_penalty
from visemic.recognisers.confidence import Calibration
from visemic.recognisers.speech import SpeechModel, voice
from visemic.training.tuning import Example, Rejection, too_few, tune_confidence, tune_penalty

_REJECTION = Rejection(tail_percent=3, margin=1.1, impostors=0)
_LEAST_VOICE_SHARE = 0.5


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
    beam = _scale_of(model).beam + max(penalty, 0)
    return replace(model, hmms=with_penalty(model.hmms, penalty), pruning=replace(model.pruning, beam=beam))


def with_best_penalty(
    model: SpeechModel, examples: Sequence[Example], viseme_of: Ints | None = None
) -> SpeechModel:
    """Tune the insertion penalty on examples of MFCC. `viseme_of` maps the symbols, if they are phonemes."""
    if too_few([example.visemes for example in examples]):
        return model
    scale, heard = _scale_of(model), as_heard(replace(model, least_voice=0.0), examples)
    walk = {"start": scale.penalty, "step": scale.penalty_step, "lowest": 0.0}
    return tune_penalty(partial(penalised, model), heard, viseme_of=viseme_of, **walk)


def tune_speech(model: SpeechModel, examples: Sequence[Example]) -> SpeechModel:
    """Set the penalty, the voice gate, the confidence and the rejection on examples of MFCC."""
    if too_few([example.visemes for example in examples]):
        return model
    scale, model = _scale_of(model), with_best_penalty(model, examples)
    if model.network:
        usual = np.median([voice(model.state_scores(example.frames.values)).max() for example in examples])
        model = replace(model, least_voice=_LEAST_VOICE_SHARE * float(usual))
    model = replace(model, calibration=Calibration(scale.sharpness))
    return tune_confidence(
        model, as_heard(model, examples), replace(_REJECTION, lowest=scale.rejection_per_second)
    )


def _scale_of(model: SpeechModel) -> Scale:
    return NETWORK_SCALE if model.network else MIXTURE_SCALE


def as_heard(model: SpeechModel, examples: Sequence[Example]) -> list[Example]:
    """From examples of MFCC to examples of the model's scores."""
    return [example._replace(frames=join(model.hear([example.frames]))) for example in examples]
