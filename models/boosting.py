"""AdaBoost over discrete HMMs (the video paper's section 2), and the durations of its section 3."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import cycle
from typing import NamedTuple

import numpy as np

from visemic.data.arrays import Floats, Ints
from visemic.data.language.inventory import SILENCE
from visemic.models.hmm import (
    DiscreteHmms,
    Prior,
    Samples,
    baum_welch,
    forward_scores,
    normalised,
    phase_counts,
)
from visemic.models.tying import roots_of

Reestimator = Callable[[DiscreteHmms, Ints, Samples, Floats, Prior, int], DiscreteHmms]

_FIRST_TRANSITIONS = np.array([[0.5, 0.4, 0.1], [0, 0.6, 0.4], [0, 0, 1]])
_MIN_MISSED_SHARE = 1e-3


@dataclass(frozen=True)
class Boosting:
    """How a boosted model's members are trained."""

    members: int = 20
    step: float = 1.0
    """A missed sample's weight grows by exp(step × α). 1 is AdaBoost, and 0 reweights nothing."""
    iterations: int = 3
    """Of Baum-Welch, for each member."""
    smoothing_frames: float = 20.0
    """Each state gets this many frames' worth of the symbols' overall distribution."""
    backoff_frames: float = 0.0
    """And this many of its own distribution over all contexts."""
    exits: tuple[float, float, float] = (1.0, 1.0, 1.0)
    """The weight of ending in each state."""


class Segments(NamedTuple):
    """Training samples: stretches of the symbol strings, each one viseme."""

    starts: Ints
    ends: Ints
    contexts: Ints
    """(samples, 3) the viseme, the one on its left and the one on its right."""

    def only(self, which: Ints) -> Segments:
        """The samples at these places."""
        return Segments(*(column[which] for column in self))

    def as_viseme(self, visemes: Ints, tying: Ints) -> Samples:
        """The samples, to be scored as `visemes` between their own neighbours."""
        visemes = np.broadcast_to(visemes, self.starts.shape).astype(np.int64)
        return Samples(
            self.starts, self.ends, visemes, tying[visemes, self.contexts[:, 1], self.contexts[:, 2]]
        )


class Ensemble(NamedTuple):
    """Member m reads codebook m, or the only one."""

    transitions: Floats
    """(visemes, members, 3, 3)"""
    emissions: Floats
    """(members, tied states, alphabet) each symbol's probability over its overall frequency.

    The ratio changes no decision under one codebook, and keeps visemes comparable under several.
    """
    alphas: Floats
    """(visemes, members) 0 once a viseme has stopped, and throughout for one that had no samples."""
    exits: Floats


def synthesise(member_scores: Floats, alphas: Floats) -> Floats:
    """Combine each boosted model's members into one log-likelihood (equations 1 and 5).

    member_scores is (members, samples, visemes); the result drops the first axis.
    """
    return np.where(
        alphas.any(axis=1), np.einsum("msv,vm->sv", member_scores, member_shares(alphas)), -np.inf
    )


def member_shares(alphas: Floats) -> Floats:
    """Each member's α as a share of its viseme's."""
    return alphas / np.maximum(alphas.sum(axis=1, keepdims=True), 1e-12)


def member_alpha(missed_share: Floats, classes: int) -> Floats:
    """The multi-class rule: a member counts for something as long as it beats a guess."""
    error = np.clip(missed_share, _MIN_MISSED_SHARE, 1 - 1e-9)
    return np.log((1 - error) / error) + np.log(max(classes - 1, 1))


def boost(
    symbols: Ints,
    alphabet: int,
    segments: Segments,
    tying: Ints,
    settings: Boosting,
    train: Reestimator = baum_welch,
    expected: Floats | None = None,
) -> Ensemble:
    """Train every viseme's members from (frames, codebooks) symbols.

    `expected` is (codebooks, tied states, alphabet) counts that are added to each codebook's own.
    """
    truth, visemes, every = segments.contexts[:, 0], len(tying), np.arange(len(segments.starts))
    samples, counts = segments.as_viseme(truth, tying), np.bincount(truth, minlength=visemes)
    weights, scores = np.ones(len(truth)), np.zeros((settings.members, len(truth), visemes), np.float32)
    growing, members, alphas = counts > 0, [], np.zeros((visemes, settings.members))
    streams = cycle(np.ascontiguousarray(symbols.T, np.uint8))
    for number, seen in zip(range(settings.members), streams, strict=False):
        prior_counts = 0.0 if expected is None else expected[number % len(expected)]
        member = _train_member(seen, alphabet, samples, weights, tying, settings, train, prior_counts)
        scores[number] = own = rival_scores(member, seen, segments, tying)
        rivals = synthesise(scores[:number], alphas[:, :number]) if number else own.copy()
        rivals[:, counts == 0] = rivals[every, truth] = -np.inf
        missed = own[every, truth] < rivals.max(axis=1)
        missed_share = np.bincount(truth, weights * missed, visemes) / np.maximum(counts, 1)
        alpha = member_alpha(missed_share, int(np.count_nonzero(counts)))
        # A viseme keeps its first member however poor, or it could never be decoded.
        alpha = alpha if number else np.maximum(alpha, 1e-3)
        growing &= alpha > 0
        if not growing.any():
            break
        alphas[:, number] = alpha * growing
        members.append(member)
        weights *= np.exp(settings.step * alphas[truth, number] * missed)
        weights *= counts[truth] / np.bincount(truth, weights)[truth]
    transitions, emissions, exits = map(np.array, zip(*members, strict=True))
    return Ensemble(transitions.swapaxes(0, 1), emissions, alphas[:, : len(members)], exits[0])


def _train_member(
    symbols: Ints,
    alphabet: int,
    samples: Samples,
    weights: Floats,
    tying: Ints,
    settings: Boosting,
    train: Reestimator,
    prior_counts: Floats | float,
) -> DiscreteHmms:
    """Start from the statistics of the three phases, then run Baum-Welch."""
    roots = roots_of(tying)
    counts = phase_counts(symbols, samples, weights, (len(roots), alphabet))
    overall = normalised(np.bincount(symbols, minlength=alphabet) + 1.0)
    pooled = np.tile(overall, (3 * len(tying), 1))
    np.add.at(pooled, roots, counts)
    added = settings.smoothing_frames * overall + settings.backoff_frames * normalised(pooled)[roots]
    added += prior_counts
    transitions = np.tile(_FIRST_TRANSITIONS, (len(tying), 1, 1))
    start = DiscreteHmms(transitions, normalised(counts + added), np.array(settings.exits))
    trained = train(
        start, symbols, samples, weights, Prior(3 * _FIRST_TRANSITIONS, added), settings.iterations
    )
    return trained._replace(emissions=trained.emissions / overall)


def rival_scores(member: DiscreteHmms, symbols: Ints, segments: Segments, tying: Ints) -> Floats:
    """(samples, visemes) the score of each viseme's member for each sample."""
    rivals = (segments.as_viseme(np.array(viseme), tying) for viseme in range(len(tying)))
    return np.column_stack([forward_scores(member, symbols, samples) for samples in rivals])


def log_durations(segments: Segments, visemes: int, longest: int) -> Floats:
    """(visemes, longest + 1) a log-normal fit to each viseme's lengths in frames.

    A viseme with no samples gets −∞ throughout, so it is never decoded. Silence may last any time.
    """
    table, frames = np.full((visemes, longest + 1), -np.inf), np.log(np.arange(1, longest + 1))
    for viseme in np.unique(segments.contexts[:, 0]):
        lengths = np.log((segments.ends - segments.starts)[segments.contexts[:, 0] == viseme])
        shape = -0.5 * ((frames - lengths.mean()) / max(lengths.std(), 0.3)) ** 2 - frames
        table[viseme, 1:] = shape - np.logaddexp.reduce(shape)
    table[SILENCE, 1:] = 0
    return table
