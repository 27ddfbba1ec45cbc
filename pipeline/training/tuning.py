"""Setting a model's penalty, confidence and rejection on recordings that it was not trained on."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import NamedTuple, TypeVar

import numpy as np

from visemic.confidence import judge
from visemic.data.frames import Frames
from visemic.data.grammar import Grammar
from visemic.data.inventory import SILENCE
from visemic.data.scoring import count_errors, spoken
from visemic.data.track import Viseme
from visemic.decoding import Decoder, shortfall
from visemic.model import Model
from visemic.models.graph import free_loop, word_graph
from visemic.models.search import Pruning, best_path
from visemic.recording import Recording

AnyModel = TypeVar("AnyModel", bound=Model)

LEAST_VISEMES = 100
"""With fewer to judge by, the usual settings are safer."""
_STRANGERS, _TAIL_PERCENT = 10, 8
_HOPELESS, _WIDEST_GAP = 1000.0, 100.0


class Example(NamedTuple):
    frames: Frames
    """As the model's `observe` gives them."""
    visemes: Sequence[int]
    """One id for each phoneme or pause that was said."""


def climb(cost: Callable[[float], float], start: float, step: float, lowest: float = -np.inf) -> float:
    """Walk from `start` to the setting that costs least, two steps being enough to cross a bump."""
    cost, best = cache(cost), start
    while (found := min((max(best + n * step, lowest) for n in (0, -1, 1, -2, 2)), key=cost)) != best:
        best = found
    return best


def read_all(model: Model, examples: Sequence[Example]) -> list[tuple[Viseme, ...]]:
    decoder = Decoder(model)
    return [decoder.read([each.frames], Recording(Path())).visemes for each in examples]


def edits(model: Model, examples: Sequence[Example]) -> int:
    pairs = zip(examples, read_all(model, examples), strict=True)
    return sum(count_errors(spoken(each.visemes), spoken(v.id for v in read)).edits for each, read in pairs)


def judged(model: Model, examples: Sequence[Example]) -> list[tuple[Viseme, bool]]:
    pairs = zip(examples, read_all(model, examples), strict=True)
    return [pair for each, read in pairs for pair in judge(read, each.visemes)]


def calibrated(model: AnyModel, verdicts: Sequence[tuple[Viseme, bool]]) -> AnyModel:
    """`verdicts` are what `judged` gave before any calibration."""
    right = np.array([right for _, right in verdicts])
    if not 0 < right.sum() < len(right):
        return model
    return replace(model, calibration=model.calibration.fitted([viseme for viseme, _ in verdicts], right))


def true_shortfall(model: Model, example: Example) -> float:
    """How far what was truly said scores below the free loop. Rejection must lie above most of these."""
    return _shortfall_of(model, example, [example])


def shortfalls(model: Model, examples: Sequence[Example]) -> list[tuple[float, float]]:
    """Of each example's own string, and of the best of some other examples' strings."""
    found = []
    for place, example in enumerate(examples):
        others = [each for each in (*examples[place:], *examples[:place]) if each.visemes != example.visemes]
        found.append((true_shortfall(model, example), _shortfall_of(model, example, others[:_STRANGERS])))
    return found


def with_rejection(model: AnyModel, pairs: Sequence[tuple[float, float]]) -> AnyModel:
    """Midway between most of the true `shortfalls` and most of the strangers'."""
    true, strangers = np.minimum(pairs, _HOPELESS).T
    kept, refused = np.percentile(true, 100 - _TAIL_PERCENT), np.percentile(strangers, _TAIL_PERCENT)
    return replace(
        model, rejection_per_second=float(max(kept, (kept + min(refused, kept + _WIDEST_GAP)) / 2))
    )


def _shortfall_of(model: Model, example: Example, said: Sequence[Example]) -> float:
    phrases = [[str(viseme) for viseme in each.visemes if viseme != SILENCE] for each in said]
    graph = word_graph(Grammar.of_phrases(phrases), lambda word: [[int(word)]])
    scores = model.score(example.frames.values)
    forced = best_path(model.hmms, graph, scores, Pruning(10 * model.pruning.beam))
    free = best_path(model.hmms, free_loop(len(model.inventory)), scores, model.pruning)
    return shortfall(forced, free, model.frame_rate_hz) if forced and free else _HOPELESS
