"""Discrete 3-state left-right HMMs: forward scores and sample-weighted Baum-Welch.

One call works on the models of all visemes at once, since contexts may share states.
"""

from typing import NamedTuple

import numpy as np
from numba import njit

from visemic.data.arrays import Floats, Ints
from visemic.data.kernels import kernel


class Samples(NamedTuple):
    """Segments of one long string of symbols, each to be explained by one model."""

    starts: Ints
    ends: Ints
    models: Ints
    """(samples,) whose transitions and exits apply."""
    states: Ints
    """(samples, 3) which rows of the emission table apply."""

    def only(self, which: Ints) -> Samples:
        """The samples at these places."""
        return Samples(*(column[which] for column in self))


class DiscreteHmms(NamedTuple):
    """Several models that share one table of tied states."""

    transitions: Floats
    """(models, 3, 3) upper triangular. Every model starts in its first state."""
    emissions: Floats
    """(tied states, alphabet)"""
    exits: Floats
    """(3,) the weight of ending in each state. All ones is equation 4."""


class Prior(NamedTuple):
    """Counts that are added to those from the data."""

    transitions: Floats
    emissions: Floats


def phase_of(offsets: Ints, lengths: Ints) -> Ints:
    """The third of its segment that each frame lies in: the initial, articulation or end phase."""
    return (6 * offsets + 3) // (2 * lengths)


def phase_counts(symbols: Ints, samples: Samples, weights: Floats, shape: tuple[int, int]) -> Floats:
    """Each state's weighted counts of the symbols in its phase of the samples."""
    lengths = samples.ends - samples.starts
    rows = np.repeat(np.arange(len(lengths)), lengths)
    offsets = np.arange(len(rows)) - np.repeat(np.cumsum(lengths) - lengths, lengths)
    states = samples.states[rows, phase_of(offsets, lengths[rows])]
    cells = states * shape[1] + symbols[samples.starts[rows] + offsets]
    return np.bincount(cells, weights[rows], shape[0] * shape[1]).reshape(shape)


def normalised(counts: Floats) -> Floats:
    """Turn counts into probabilities along the last axis."""
    return counts / counts.sum(axis=-1, keepdims=True)


def baum_welch(
    hmms: DiscreteHmms, symbols: Ints, samples: Samples, weights: Floats, prior: Prior, iterations: int
) -> DiscreteHmms:
    """Re-estimate, with every sample's counts multiplied by its weight."""
    for _ in range(iterations):
        moves, emitted = _expected_counts(hmms, symbols, samples, weights)
        hmms = DiscreteHmms(
            normalised(moves + prior.transitions), normalised(emitted + prior.emissions), hmms.exits
        )
    return hmms


@njit(inline="always")
def _forward(
    hmms: DiscreteHmms, symbols: Ints, model: int, states: tuple[int, int, int], alphas: Floats
) -> float:
    """Equations 3 and 4. Leaves each frame's scaled forward variables in `alphas`, and its scale last."""
    move, emit, (first, second, third) = hmms.transitions[model], hmms.emissions, states
    a, b, c, log_scale, scale = 1.0, 0.0, 0.0, 0.0, 1.0
    for t, symbol in enumerate(symbols):
        if t:
            a, b, c = (
                a * move[0, 0],
                a * move[0, 1] + b * move[1, 1],
                a * move[0, 2] + b * move[1, 2] + c * move[2, 2],
            )
        a, b, c = a * emit[first, symbol], b * emit[second, symbol], c * emit[third, symbol]
        shrink = 1 / (a + b + c)
        a, b, c, scale = a * shrink, b * shrink, c * shrink, scale * shrink
        alphas[t, 0], alphas[t, 1], alphas[t, 2], alphas[t, 3] = a, b, c, shrink
        if not 1e-100 < scale < 1e100:
            log_scale, scale = log_scale + np.log(scale), 1.0
    return np.log((a * hmms.exits[0] + b * hmms.exits[1] + c * hmms.exits[2]) / scale) - log_scale


@kernel(error_model="numpy")
def forward_scores(hmms: DiscreteHmms, symbols: Ints, samples: Samples) -> Floats:
    """The log-likelihood of each sample under its model. Emissions and exits must be positive."""
    starts, ends, models, states = samples
    alphas, scores = np.empty(((ends - starts).max(), 4)), np.empty(len(starts))
    for n in range(len(starts)):
        tied = states[n, 0], states[n, 1], states[n, 2]
        scores[n] = _forward(hmms, symbols[starts[n] : ends[n]], models[n], tied, alphas)
    return scores


@kernel(error_model="numpy")
def _expected_counts(
    hmms: DiscreteHmms, symbols: Ints, samples: Samples, weights: Floats
) -> tuple[Floats, Floats]:
    starts, ends, models, states = samples
    moves, emitted = np.zeros_like(hmms.transitions), np.zeros_like(hmms.emissions)
    alphas, betas, ahead = np.empty(((ends - starts).max(), 4)), np.empty(3), np.empty(3)
    for n in range(len(starts)):
        seen, model, tied = (
            symbols[starts[n] : ends[n]],
            models[n],
            (states[n, 0], states[n, 1], states[n, 2]),
        )
        _forward(hmms, seen, model, tied, alphas)
        last = len(seen) - 1
        ending = (
            alphas[last, 0] * hmms.exits[0]
            + alphas[last, 1] * hmms.exits[1]
            + alphas[last, 2] * hmms.exits[2]
        )
        for i in range(3):
            betas[i] = weights[n] * hmms.exits[i] / ending
        for t in range(last, -1, -1):
            for i in range(3):
                emitted[tied[i], seen[t]] += alphas[t, i] * betas[i]
                ahead[i] = betas[i] * hmms.emissions[tied[i], seen[t]] * alphas[t, 3]
            for i in range(3 if t else 0):
                betas[i] = 0
                for j in range(i, 3):
                    onward = hmms.transitions[model, i, j] * ahead[j]
                    moves[model, i, j] += alphas[t - 1, i] * onward
                    betas[i] += onward
    return moves, emitted
