"""Decoding with no words, and weighing a sentence against the result."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from visemic.data.arrays import Floats
from visemic.data.language.inventory import SILENCE
from visemic.models.graph import free_loop
from visemic.models.search import BestPath, Search, compose
from visemic.recognisers.confidence import SentenceTrial
from visemic.recognisers.model import Model

HOPELESS_RATIO = 1000.0
_LEAST_SECONDS = 0.3


class FreeLoop:
    """A model's loop over all visemes. It serves any number of searches."""

    def __init__(self, model: Model) -> None:
        self._model, self._graph = model, free_loop(len(model.inventory))
        self._composed = compose(model.hmms, self._graph)

    def search(self) -> Search:
        """Start a search, which then takes scores."""
        return Search(self._model.hmms, self._graph, self._model.pruning, self._composed)

    def best(self, scores: Iterable[Floats]) -> BestPath:
        """Search blocks of scores. Unlike a track, the path keeps a symbol that follows itself."""
        search = self.search()
        for block in scores:
            search.push(block)
        return search.best() or search.leading() or BestPath(-np.inf, [])


def trial_of(
    sentence: BestPath, rival: BestPath, free: BestPath, frame_rate_hz: int, log_choices: float
) -> SentenceTrial:
    """Weigh a sentence against `rival`, the best of any visemes under the same scores.

    Where the `free` reading is silent, any sentence is hopeless.
    """
    speech = sum(segment.end - segment.start for segment in free.segments if segment.symbol != SILENCE)
    seconds = max(speech / frame_rate_hz, _LEAST_SECONDS)
    if not speech:
        return SentenceTrial(HOPELESS_RATIO if any(sentence.symbols) else 0.0, seconds, log_choices)
    return SentenceTrial((rival.score - sentence.score) / seconds, seconds, log_choices)
