"""Setting any model's penalty, confidence and rejection on recordings that it was not trained on."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from visemic.data.arrays import Ints
from visemic.data.frames import Frames
from visemic.data.language.inventory import SILENCE
from visemic.data.scoring import Errors, count_errors, pooled, spoken
from visemic.data.segments import Viseme
from visemic.decoding.decoder import Decoder
from visemic.decoding.forced import force_align
from visemic.decoding.free import HOPELESS_RATIO, FreeLoop, trial_of
from visemic.models.search import BestPath, Pruning
from visemic.recognisers.confidence import SentenceCalibration, SentenceTrial, judge
from visemic.recognisers.model import Model
from visemic.runtime.recording import Recording

LEAST_VISEMES = 100
"""With fewer to judge by, the usual settings are safer."""
_WIDEST_GAP = 100.0
_LEAST_TRIALS = 10
_LISTED_TO_ONE = 5
"""The odds, beforehand, that what is said is in the grammar."""


class Example(NamedTuple):
    """A held-out recording, and what was said in it."""

    frames: Frames
    visemes: Sequence[int]
    """One id for each phoneme or pause."""


class TrialPair(NamedTuple):
    """One recording's true sentence, and its best wrong one."""

    true: SentenceTrial
    impostor: SentenceTrial


@dataclass(frozen=True)
class Rejection:
    """How the threshold on a sentence's likelihood ratio is placed."""

    tail_percent: float = 8.0
    """It lies above the ratios of all but so many true sentences."""
    margin: float = 1.0
    """That level is multiplied by this."""
    impostors: int = 19
    """It then rises halfway to the ratios of the best of so many wrong sentences."""
    lowest: float = -HOPELESS_RATIO


def too_few(visemes: Sequence[Sequence[int]]) -> bool:
    """Whether these held-out strings are too little to tune on."""
    return sum(len(spoken(string)) for string in visemes) < LEAST_VISEMES


def climb(cost: Callable[[float], float], start: float, step: float, lowest: float = -np.inf) -> float:
    """Walk from `start` to the setting that costs least, two steps being enough to cross a bump."""
    cost, best = cache(cost), start
    while True:
        nearby = [max(best + steps * step, lowest) for steps in (0, -1, 1, -2, 2)]
        found = min(nearby, key=cost)
        if found == best:
            return best
        best = found


def tune_penalty[AnyModel: Model](
    penalised: Callable[[float], AnyModel],
    examples: Sequence[Example],
    *,
    start: float,
    step: float,
    lowest: float,
    viseme_of: Ints | None = None,
) -> AnyModel:
    """Choose, of the models that `penalised` gives for each insertion penalty, the one that errs least.

    `viseme_of` maps the model's symbols, if they are phonemes.
    """
    best = climb(
        lambda penalty: free_errors(penalised(penalty), examples, viseme_of).edits, start, step, lowest
    )
    return penalised(best)


def free_errors(model: Model, examples: Sequence[Example], viseme_of: Ints | None = None) -> Errors:
    """Decode the examples with no words, and count the errors."""
    loop, errors = FreeLoop(model), []
    for example in examples:
        read = loop.best([model.score_block(example.frames)]).symbols
        visemes = read if viseme_of is None else viseme_of[read].tolist()
        errors.append(count_errors(spoken(example.visemes), spoken(visemes)))
    return pooled(errors)


def tune_confidence[AnyModel: Model](
    model: AnyModel, examples: Sequence[Example], rejection: Rejection
) -> AnyModel:
    """Calibrate an uncalibrated model, and set the level at which it rejects a sentence."""
    model = calibrated(model, judged(model, examples))
    return with_rejection(model, sentence_trials(model, examples, rejection.impostors), rejection)


def judged(model: Model, examples: Sequence[Example]) -> list[tuple[Viseme, bool]]:
    """Each viseme that the model reads in the examples, and whether it is right."""
    decoder, verdicts = Decoder(model), []
    for example in examples:
        track = decoder.read([example.frames], Recording(Path()))
        verdicts += judge(track.visemes, example.visemes)
    return verdicts


def calibrated[AnyModel: Model](model: AnyModel, verdicts: Sequence[tuple[Viseme, bool]]) -> AnyModel:
    """Fit the confidence to what `judged` gave before any calibration."""
    right = np.array([right for _, right in verdicts])
    if not 0 < right.sum() < len(right):
        return model
    return replace(
        model,
        calibration=model.calibration.fitted([viseme for viseme, _ in verdicts], right, len(model.inventory)),
    )


def sentence_trials(model: Model, examples: Sequence[Example], impostors: int) -> list[TrialPair]:
    """Try each example's own string, and the best of the other examples' that are nearest in length."""
    loop, rivals = FreeLoop(model), FreeLoop(model, model.rival_hmms)
    pruning, pairs = Pruning(10 * model.pruning.beam), []
    strings = [tuple(str(viseme) for viseme in example.visemes if viseme != SILENCE) for example in examples]
    for example, own in zip(examples, strings, strict=True):
        plain = model.score_block(example.frames)
        scores = [model.for_words(plain, example.frames)]
        free, rival, trials = loop.best([plain]), rivals.best(scores), []
        others = [other for other in dict.fromkeys(strings) if other != own]
        others = [others[place] for place in np.argsort([abs(len(other) - len(own)) for other in others])]
        for said in ([own], others[:impostors]):
            forced = said and force_align(model.word_hmms, said, lambda word: [(int(word),)], scores, pruning)
            path = forced.path if forced else BestPath(-np.inf, free.segments)
            trial = trial_of(
                path, rival, free, model.frame_rate_hz, math.log(1 + min(len(others), impostors))
            )
            trials.append(trial._replace(ratio=min(trial.ratio, HOPELESS_RATIO)))
        pairs.append(TrialPair(*trials))
    return pairs


def with_rejection[AnyModel: Model](
    model: AnyModel, pairs: Sequence[TrialPair], rejection: Rejection
) -> AnyModel:
    """Place the threshold among the trials' ratios and, if there are impostors, calibrate the sentences."""
    threshold = rejection.margin * np.percentile(
        [pair.true.ratio for pair in pairs], 100 - rejection.tail_percent
    )
    if rejection.impostors:
        gap = np.percentile([pair.impostor.ratio for pair in pairs], rejection.tail_percent) - threshold
        threshold += np.clip(gap, 0, _WIDEST_GAP) / 2
        model = replace(model, calibration=replace(model.calibration, sentences=_sentence_calibration(pairs)))
    return replace(model, rejection_per_second=max(float(threshold), rejection.lowest))


def _sentence_calibration(pairs: Sequence[TrialPair]) -> SentenceCalibration | None:
    """Each recording is tried against a list that holds its sentence, and now and then one that lacks it."""
    pairs = [pair for pair in pairs if max(pair.true.ratio, pair.impostor.ratio) < HOPELESS_RATIO]
    if len(pairs) < _LEAST_TRIALS:
        return None
    listed = [min(pair) for pair in pairs] * _LISTED_TO_ONE
    right = [pair.true <= pair.impostor for pair in pairs] * _LISTED_TO_ONE
    return SentenceCalibration.fit(listed + [pair.impostor for pair in pairs], right + [False] * len(pairs))
