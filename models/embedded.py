"""Gaussian-mixture HMMs, and their embedded Baum-Welch re-estimation from unsegmented transcripts."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numba import njit

from visemic.data.arrays import Floats, Ints
from visemic.data.kernels import kernel
from visemic.data.language.inventory import SILENCE
from visemic.models.mixtures import MIN_FRAMES, Mixtures, moments_of
from visemic.models.search import HmmSet
from visemic.models.tying import STATES, untied

FLAT_STAY = 0.6
LONGEST_FRAMES = 150
PAUSE_FRAMES = range(6, 12)
"""The search builds any longer pause from several of these, which keeps few hypotheses alive."""
_STAY_BOUNDS = (0.05, 0.98)
_NEVER = -1e30


@dataclass(frozen=True)
class GaussianHmms:
    """A 3-state left-right model for each symbol, be it a phoneme or a viseme. Symbol 0 is silence."""

    mixtures: Mixtures
    stays: Floats
    """(symbols, 3) the chance of staying in each state. The rest goes to the next one."""
    tying: Ints | None = None
    """(symbols, left, right, 3) for context-dependent models."""

    @staticmethod
    def flat(symbols: int, mean: Floats, variance: Floats) -> GaussianHmms:
        """The flat start: every state has the mean and variance of all the data."""
        mixtures = Mixtures.single(*(np.tile(row, (symbols * STATES, 1)) for row in (mean, variance)))
        return GaussianHmms(mixtures, np.full((symbols, STATES), FLAT_STAY))

    def states_of(self, symbols: Ints) -> Ints:
        """The tied states that a string of symbols passes through."""
        contexts = contexts_of(symbols)
        return (
            STATES * contexts[:, 0] + contexts[:, 3] if self.tying is None else self.tying[tuple(contexts.T)]
        )

    def updated(self, statistics: Statistics, floor: Floats) -> GaussianHmms:
        """The models that these statistics make likeliest."""
        frames, stayed = statistics.visits
        stays = np.clip(stayed / np.maximum(frames, 1e-9), *_STAY_BOUNDS)
        mixtures = self.mixtures.updated(statistics.moments, floor)
        return replace(self, mixtures=mixtures, stays=np.where(frames >= MIN_FRAMES, stays, self.stays))

    def for_search(self, scale: float = 1.0, penalty: float = 0.0) -> HmmSet:
        """`scale` multiplies the log-likelihoods, and each symbol but silence costs `penalty`."""
        return _left_right(self.stays, self.tying, scale, penalty)


def plain_hmms(symbols: int, penalty: float) -> HmmSet:
    """Models with no contexts and no preference for any length, for a network that has learned both."""
    return _left_right(np.full((symbols, STATES), 0.5), None, 1.0, penalty)


def _left_right(stays: Floats, tying: Ints | None, scale: float, penalty: float) -> HmmSet:
    symbols, states = len(stays), np.arange(STATES)
    moves, exits = np.full((symbols, 1, STATES, STATES), -np.inf), np.full((symbols, STATES), -np.inf)
    moves[:, 0, states, states] = np.log(stays)
    moves[:, 0, states[:-1], states[1:]] = np.log1p(-stays[:, :-1])
    exits[:, -1] = np.log1p(-stays[:, -1])
    # A frame of silence costs the same whichever way it is spent, so pauses may be cut anywhere.
    exits[SILENCE] = moves[SILENCE, 0][np.triu_indices(STATES)] = np.log(stays[SILENCE].max())
    hmms = HmmSet(
        tying=untied(symbols) if tying is None else tying,
        log_transitions=moves,
        log_exits=exits,
        weights=np.full((symbols, 1), scale),
        log_durations=np.full((symbols, LONGEST_FRAMES + 1), -np.inf),
    )
    hmms.log_durations[:, STATES:] = 0
    hmms.log_durations[SILENCE] = np.where(np.isin(range(LONGEST_FRAMES + 1), PAUSE_FRAMES), 0, -np.inf)
    return with_penalty(hmms, penalty)


def with_penalty(hmms: HmmSet, penalty: float) -> HmmSet:
    """The same models with another insertion penalty."""
    durations = hmms.log_durations.copy()
    durations[1:][np.isfinite(durations[1:])] = -penalty
    return replace(hmms, log_durations=durations)


def stays_of(hmms: HmmSet) -> Floats:
    """(symbols, 3) the probability that each state follows itself."""
    return np.exp(np.diagonal(hmms.log_transitions[:, 0], axis1=1, axis2=2))


def likeliest_states(hmms: HmmSet, symbols: Ints, scores: Floats) -> Ints:
    """The tied state of each frame, given its (frames, tied states) scores and the string that was said."""
    states, stays = hmms.tying[tuple(contexts_of(symbols).T)].astype(np.int64), stays_of(hmms)[symbols]
    _, occupied, _ = forward_backward(
        scores, states, stays.ravel().astype(float), np.zeros(len(symbols), bool)
    )
    return states[occupied.argmax(axis=1)]


def contexts_of(symbols: Ints) -> Ints:
    """(3 × symbols, 4) the symbol, left neighbour, right neighbour and state of each link of the chain."""
    padded = np.concatenate([[SILENCE], symbols, [SILENCE]])
    triples = np.column_stack([symbols, padded[:-2], padded[2:]]).repeat(STATES, axis=0)
    return np.column_stack([triples, np.tile(np.arange(STATES), len(symbols))])


class Occupancy(NamedTuple):
    """How likely each state of one utterance is at each frame."""

    log_likelihood: float
    frames: Floats
    """(frames, links) the chance of being in each link of the utterance's chain of states."""
    stayed: Floats
    """(links,) how often each is expected to follow itself."""


@dataclass
class Statistics:
    """What one round of Baum-Welch gathers. Those of several parts of a corpus add up."""

    moments: Floats
    """(states, gaussians, moments)"""
    visits: Floats
    """(2, symbols, 3) the frames spent in each state, and how many of them it was not left after."""
    log_likelihood: float = 0.0

    @staticmethod
    def empty(hmms: GaussianHmms) -> Statistics:
        """The statistics of no speech, shaped for these models."""
        states, gaussians, features = hmms.mixtures.means.shape
        return Statistics(np.zeros((states, gaussians, 1 + 2 * features)), np.zeros((2, *hmms.stays.shape)))

    def __add__(self, other: Statistics) -> Statistics:
        likelihood = self.log_likelihood + other.log_likelihood
        return Statistics(self.moments + other.moments, self.visits + other.visits, likelihood)

    @property
    def state_frames(self) -> Floats:
        """How many frames each tied state has been given."""
        return self.moments[..., 0].sum(axis=1)


def expect(
    hmms: GaussianHmms, symbols: Ints, features: Floats, statistics: Statistics | None = None
) -> Occupancy | None:
    """Forward-backward over the models of `symbols` joined end to end, adding to `statistics`.

    Any silence in the string may be skipped. None means that there are too few frames for the rest.
    """
    states, columns = np.unique(hmms.states_of(symbols), return_inverse=True)
    moments = moments_of(features)
    scores, shares, totals = hmms.mixtures.explain(moments, states)
    optional = (symbols == SILENCE) & (len(symbols) > 1)
    occupancy = Occupancy(
        *forward_backward(scores, columns, hmms.stays[symbols].ravel().astype(float), optional)
    )
    if occupancy.log_likelihood < _NEVER / 2:
        return None
    if statistics:
        shares *= (occupancy.frames @ np.eye(len(states), dtype=np.float32)[columns] / totals)[:, None]
        sums = shares.reshape(len(moments), -1).T @ moments
        statistics.moments[states] += sums.reshape(-1, len(states), moments.shape[1]).transpose(1, 0, 2)
        for total, links in zip(
            statistics.visits, (occupancy.frames.sum(axis=0), occupancy.stayed), strict=True
        ):
            np.add.at(total, symbols, links.reshape(-1, STATES))
        statistics.log_likelihood += occupancy.log_likelihood
    return occupancy


@njit(inline="always", fastmath=True)
def _log_add(a: float, b: float) -> float:
    gap = abs(a - b)
    return max(a, b) + math.log1p(math.exp(-gap)) if 0 <= gap < 14 and a > _NEVER / 2 else max(a, b)


@kernel(fastmath=True)
def forward_backward(
    scores: Floats, columns: Ints, stays: Floats, optional: Ints
) -> tuple[float, Floats, Floats]:
    """Link i emits scores[:, columns[i]]. Each optional symbol is skipped with probability ½.

    The backward pass comes first and is exact. The forward pass then follows only the links that are
    occupied, in plain probabilities.
    """
    frames, links = len(scores), len(columns)
    log_stays, log_moves = np.log(stays), np.log1p(-stays)
    halves = np.zeros(links + 1)
    halves[:links:STATES] = np.where(optional, math.log(0.5), 0.0)
    # ahead[t, i]: the log-likelihood of frames t onward, given link i at t. Link `links` is the end.
    ahead = np.full((frames + 1, links + STATES + 1), _NEVER)
    ahead[frames, links] = 0.0
    for t in range(frames - 1, -1, -1):
        later = ahead[t + 1]
        for i in range(links):
            onward = later[i + 1]
            if halves[i + 1]:
                onward = _log_add(onward, later[i + 1 + STATES]) + halves[i + 1]
            ahead[t, i] = _log_add(later[i] + log_stays[i], onward + log_moves[i]) + scores[t, columns[i]]
    total = _log_add(ahead[0, 0], ahead[0, STATES]) + halves[0] if halves[0] else ahead[0, 0]
    occupied, stayed = np.zeros((frames + 1, links + STATES + 1), np.float32), np.zeros(links)
    if total > _NEVER / 2:
        occupied[0, 0] = math.exp(ahead[0, 0] + halves[0] - total)
        occupied[0, STATES] = math.exp(ahead[0, STATES] + halves[0] - total) if halves[0] else 0.0
    for t in range(frames):
        for i in range(links):
            if occupied[t, i] < 1e-7:
                occupied[t, i] = 0.0
                continue
            rest, later = ahead[t, i] - scores[t, columns[i]] - math.log(occupied[t, i]), ahead[t + 1]
            stay = math.exp(later[i] + log_stays[i] - rest)
            stayed[i] += stay
            occupied[t + 1, i] += stay
            leave = log_moves[i] + halves[i + 1] - rest
            occupied[t + 1, i + 1] += math.exp(later[i + 1] + leave)
            if halves[i + 1]:
                occupied[t + 1, i + 1 + STATES] += math.exp(later[i + 1 + STATES] + leave)
    return total, occupied[:frames, :links].copy(), stayed
