"""Context-dependent states, tied by decision trees. Video and sound share this."""

import heapq
from itertools import combinations, count
from typing import NamedTuple

import numpy as np

from visemic.data.arrays import Flags, Floats, Ints
from visemic.data.language.inventory import SILENCE

STATES = 3
_VARIANCE_FLOOR = 0.01
"""As a share of each feature's variance over all frames."""


class ContextStatistics(NamedTuple):
    """One diagonal Gaussian's worth of statistics for each state in each context that was seen."""

    contexts: Ints
    """(seen, 4) symbol, left neighbour, right neighbour, state: an index into a tying table."""
    counts: Floats
    """(seen,) frames"""
    sums: Floats
    """(seen, features)"""
    squares: Floats
    """(seen, features)"""

    def merged(self) -> ContextStatistics:
        """The same statistics with one row for each context."""
        contexts, rows = np.unique(self.contexts, axis=0, return_inverse=True)
        totals = [np.zeros((len(contexts), *column.shape[1:])) for column in self[1:]]
        for total, column in zip(totals, self[1:], strict=True):
            np.add.at(total, rows.ravel(), column)
        return ContextStatistics(contexts, *totals)

    @staticmethod
    def of_frames(contexts: Ints, features: Floats) -> ContextStatistics:
        """From (frames, 4) contexts and (frames, features)."""
        return ContextStatistics(contexts, np.ones(len(contexts)), features, features**2).merged()


def untied(symbols: int) -> Ints:
    """The tying table that ignores context: state s of symbol k is 3k + s."""
    states = np.arange(symbols * STATES, dtype=np.int32).reshape(symbols, 1, 1, STATES)
    return np.tile(states, (1, symbols, symbols, 1))


def tie_states(
    statistics: ContextStatistics,
    symbols: int,
    *,
    threshold: float = 0.0,
    max_states: int | None = None,
    min_frames: float = 50.0,
) -> Ints:
    """The tied state of every (symbol, left, right, state), seen or not.

    Each state of each symbol but silence roots a tree. The split that raises the log-likelihood most
    is made first, until none gains `threshold` or there are `max_states` leaves. A split leaves at
    least `min_frames` on either side. Tied state 3k + s always belongs to state s of symbol k.
    """
    contexts = statistics.contexts
    moments = np.column_stack(statistics[1:])
    floor = _VARIANCE_FLOOR * _variances(moments.sum(axis=0)) + 1e-12
    questions = _questions(contexts[:, 0], moments, symbols, floor)
    answers = np.concatenate([questions[:, contexts[:, 1]], questions[:, contexts[:, 2]]])
    tying, order = untied(symbols), count()
    splits: list[tuple[float, int, int, Ints]] = []

    def offer(rows: Ints) -> None:
        whole, yes = moments[rows].sum(axis=0), answers[:, rows] @ moments[rows]
        gains: Floats = (
            _log_likelihood(yes, floor) + _log_likelihood(whole - yes, floor) - _log_likelihood(whole, floor)
        )
        gains[np.minimum(yes[:, 0], whole[0] - yes[:, 0]) < max(min_frames, 1e-6)] = -np.inf
        if gains.max() > threshold:
            heapq.heappush(splits, (-gains.max(), next(order), int(gains.argmax()), rows))

    roots = tying[tuple(contexts.T)]
    for root in np.unique(roots[contexts[:, 0] != SILENCE]):
        offer(np.flatnonzero(roots == root))
    leaves = symbols * STATES
    while splits and (max_states is None or leaves < max_states):
        _, _, question, rows = heapq.heappop(splits)
        side, members = divmod(question, len(questions))
        asked = questions[members].reshape((1, 1, -1, 1) if side else (1, -1, 1, 1))
        tying[(tying == tying[tuple(contexts[rows[0]])]) & asked] = leaves
        leaves += 1
        offer(rows[answers[question, rows]])
        offer(rows[~answers[question, rows]])
    return tying


def roots_of(tying: Ints) -> Ints:
    """For each tied state, 3k + s: its symbol k and its place s in the symbol's model."""
    roots = np.empty(tying.max() + 1, np.int32)
    roots[tying] = untied(len(tying))
    return roots


def _variances(moments: Floats) -> Floats:
    frames = np.maximum(moments[..., :1], 1e-9)
    sums, squares = np.split(moments[..., 1:], 2, axis=-1)
    return squares / frames - (sums / frames) ** 2


def _log_likelihood(moments: Floats, floor: Floats) -> Floats:
    """Of the frames under their own Gaussian, less the terms that no split changes."""
    return -0.5 * moments[..., 0] * np.log(np.maximum(_variances(moments), floor)).sum(axis=-1)


def _questions(symbol_of_row: Ints, moments: Floats, symbols: int, floor: Floats) -> Flags:
    """(questions, symbols) the sets to ask about: each symbol, and the groups that merge bottom-up.

    They come from the data, so a new language needs no phonetician.
    """
    questions = list(np.eye(symbols, dtype=bool))
    groups = {k: moments[symbol_of_row == k].sum(axis=0) for k in np.unique(symbol_of_row).tolist()}
    while len(groups) > 2:
        pairs = list(combinations(groups, 2))
        first, second = (np.array([groups[pair[side]] for pair in pairs]) for side in (0, 1))
        apart = _log_likelihood(first, floor) + _log_likelihood(second, floor)
        one, other = pairs[int(np.argmin(apart - _log_likelihood(first + second, floor)))]
        groups[len(questions)] = groups.pop(one) + groups.pop(other)
        questions.append(questions[one] | questions[other])
    return np.array(questions)
