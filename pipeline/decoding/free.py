"""Decoding with no words, and weighing a sentence against the result."""

from collections.abc import Iterable

import numpy as np

from visemic.data.arrays import Floats
from visemic.data.language.inventory import SILENCE
from visemic.models.graph import free_loop, plain_loop
from visemic.models.search import BestPath, HmmSet, Search, compose
from visemic.recognisers.confidence import SentenceTrial
from visemic.recognisers.model import Model

HOPELESS_RATIO = 1000.0
_LEAST_SECONDS = 0.3


class FreeLoop:
    """A loop over a model's visemes, or over those of other `hmms`. It serves any number of searches."""

    def __init__(self, model: Model, hmms: HmmSet | None = None) -> None:
        self._hmms, self._pruning = hmms or model.hmms, model.pruning
        self._graph = (plain_loop if self._hmms.context_free else free_loop)(len(self._hmms.tying))
        self._composed = compose(self._hmms, self._graph)

    def search(self) -> Search:
        """Start a search, which then takes scores."""
        return Search(self._hmms, self._graph, self._pruning, self._composed)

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
