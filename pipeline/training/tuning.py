"""Setting any model's penalty, confidence and rejection on recordings that it was not trained on."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import NamedTuple, TypeVar

import numpy as np

from visemic.data.arrays import Ints
from visemic.data.frames import Frames
from visemic.data.language.inventory import SILENCE
from visemic.data.scoring import count_errors, spoken
from visemic.data.segments import Viseme
from visemic.decoding.decoder import Decoder, FreeLoop, likelihood_ratio
from visemic.decoding.forced import force_align
from visemic.models.search import Pruning
from visemic.recognisers.confidence import judge
from visemic.recognisers.model import Model
from visemic.runtime.recording import Recording

AnyModel = TypeVar("AnyModel", bound=Model)

LEAST_VISEMES = 100
"""With fewer to judge by, the usual settings are safer."""
_HOPELESS_RATIO, _WIDEST_GAP = 1000.0, 100.0


class Example(NamedTuple):
    """A held-out recording, and what was said in it."""

    frames: Frames
    visemes: Sequence[int]
    """One id for each phoneme or pause."""


@dataclass(frozen=True)
class Rejection:
    """How the threshold on a sentence's likelihood ratio is placed."""

    tail_percent: float = 8.0
    """It lies above the ratios of all but so many true sentences."""
    margin: float = 1.0
    """That level is multiplied by this."""
    impostors: int = 10
    """It then rises halfway to the ratios of the best of so many wrong sentences."""
    lowest: float = 0.0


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


def tune_penalty(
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
    model = penalised(start)
    visemes = np.arange(len(model.inventory)) if viseme_of is None else viseme_of
    scored = [(spoken(example.visemes), model.score_block(example.frames)) for example in examples]

    def edits(penalty: float) -> int:
        loop, total = FreeLoop(penalised(penalty)), 0
        for said, scores in scored:
            read = visemes[loop.best([scores]).symbols]
            total += count_errors(said, spoken(read.tolist())).edits
        return total

    return penalised(climb(edits, start, step, lowest))


def tune_confidence(model: AnyModel, examples: Sequence[Example], rejection: Rejection) -> AnyModel:
    """Calibrate an uncalibrated model, and set the level at which it rejects a sentence."""
    model = calibrated(model, judged(model, examples))
    return with_rejection(model, likelihood_ratios(model, examples, rejection.impostors), rejection)


def judged(model: Model, examples: Sequence[Example]) -> list[tuple[Viseme, bool]]:
    """Each viseme that the model reads in the examples, and whether it is right."""
    decoder, verdicts = Decoder(model), []
    for example in examples:
        track = decoder.read([example.frames], Recording(Path()))
        verdicts += judge(track.visemes, example.visemes)
    return verdicts


def calibrated(model: AnyModel, verdicts: Sequence[tuple[Viseme, bool]]) -> AnyModel:
    """Fit the confidence to what `judged` gave before any calibration."""
    right = np.array([right for _, right in verdicts])
    if not 0 < right.sum() < len(right):
        return model
    return replace(model, calibration=model.calibration.fitted([viseme for viseme, _ in verdicts], right))


def likelihood_ratios(model: Model, examples: Sequence[Example], impostors: int) -> list[tuple[float, float]]:
    """For each example, the ratio of its own string, and of the best of some other examples' strings."""
    loop, pruning, ratios = FreeLoop(model), Pruning(10 * model.pruning.beam), []
    for place, example in enumerate(examples):
        scores = [model.score_block(example.frames)]
        free = loop.best(scores)
        others = [
            other for other in (*examples[place:], *examples[:place]) if other.visemes != example.visemes
        ]
        pair = []
        for said in ([example], others[:impostors]):
            strings = [[str(viseme) for viseme in one.visemes if viseme != SILENCE] for one in said]
            forced = said and force_align(model.hmms, strings, lambda word: [(int(word),)], scores, pruning)
            pair.append(
                likelihood_ratio(forced.path, free, model.frame_rate_hz) if forced else _HOPELESS_RATIO
            )
        ratios.append((pair[0], pair[1]))
    return ratios


def with_rejection(model: AnyModel, ratios: Sequence[tuple[float, float]], rejection: Rejection) -> AnyModel:
    """Place the threshold among what `likelihood_ratios` gave."""
    true, impostors = np.minimum(ratios, _HOPELESS_RATIO).T
    threshold = rejection.margin * np.percentile(true, 100 - rejection.tail_percent)
    if rejection.impostors:
        gap = np.percentile(impostors, rejection.tail_percent) - threshold
        threshold += np.clip(gap, 0, _WIDEST_GAP) / 2
    return replace(model, rejection_per_second=max(float(threshold), rejection.lowest))
