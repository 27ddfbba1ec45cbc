"""One search of a large vocabulary: push scores in blocks of any size, then ask for the words."""

from typing import NamedTuple

import numpy as np

from visemic.data.arrays import Floats
from visemic.models import tokens
from visemic.models.search import Pruning
from visemic.models.tokens import NOTHING, Language, Tokens

_ROOM = 4
"""A frame may hold this many times the hypotheses that pruning aims at."""


class Heard(NamedTuple):
    """A word on the best path, a PAUSE or an UNKNOWN symbol."""

    word: int
    symbols: list[int]
    edges: list[int]
    """The frame at which each symbol starts, then the one at which the last ends."""


class TokenSearch:
    """Its memory follows the length of the best path, and not that of the search."""

    def __init__(
        self, language: Language, pruning: Pruning, first_history: int, worst: float = -np.inf
    ) -> None:
        """No state scores further below its frame's best than `worst`."""
        self._language, self._pruning, self._worst = language, pruning, worst
        room = _ROOM * pruning.most
        self._tokens = Tokens(
            counts=np.zeros(1, tokens.COUNTS),
            hypotheses=np.empty((2, room), tokens.HYPOTHESIS),
            slots=np.empty(1 << (room.bit_length() + 1), np.int32),
            traces=np.empty(16 * room, tokens.TRACE),
        )
        self._tokens.traces[0] = (0, NOTHING, first_history, NOTHING, False, 0, 0)
        self._tokens.counts["traces"] = 1

    def push(self, scores: Floats) -> None:
        """Take in (frames, symbols, 3) finite log-likelihoods."""
        behind = scores - scores.max(axis=(1, 2), keepdims=True)
        scores = np.ascontiguousarray(np.maximum(behind, self._worst), np.float32)
        settings = float(self._pruning.beam), self._pruning.most
        while (taken := tokens.advance(scores, self._language, self._tokens, *settings)) < len(scores):
            scores, traces = scores[taken:], self._tokens.traces
            tokens.collect(self._tokens)
            if self._tokens.counts[0]["traces"] > len(traces) // 2:
                self._tokens = self._tokens._replace(traces=np.concatenate([traces, np.empty_like(traces)]))

    def best(self) -> list[Heard]:
        """The words of the best path, which cover every frame that was pushed."""
        node, word, before = tokens.best_ending(self._language, self._tokens)
        steps = [(node, word, int(self._tokens.counts[0]["frames"]))]
        while before:
            node, word, *_, frame, before = self._tokens.traces[before].item()
            steps.append((node, word, frame))
        heard, symbols, edges = [], [], [0]
        for node, word, frame in reversed(steps):
            symbols.append(int(self._language.tree.symbols[node]))
            edges.append(frame)
            if word != NOTHING:
                heard.append(Heard(word, symbols, edges))
                symbols, edges = [], [frame]
        return heard
