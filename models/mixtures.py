"""Diagonal Gaussian mixtures, one for each HMM state: scoring, re-estimation and growth."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from visemic.data.arrays import Floats, Ints

MIN_FRAMES = 3.0
"""A Gaussian that labelled_clips fewer frames keeps its mean and variance."""
FRAMES_TO_SPLIT = 80.0
_SPLIT_DEVIATIONS = 0.2
_UNUSED = -1e30
_NEGLIGIBLE = -40.0
"""Log shares are cut off here, because subnormal floats are very slow."""
_FRAMES_AT_ONCE = 128


@dataclass(frozen=True)
class Mixtures:
    """A state with fewer Gaussians than others fills its row with weights of 0."""

    weights: Floats
    """(states, gaussians)"""
    means: Floats
    """(states, gaussians, features)"""
    variances: Floats
    """(states, gaussians, features)"""

    def __len__(self) -> int:
        return len(self.weights)

    def __getstate__(self) -> dict[str, Any]:
        return {"weights": self.weights, "means": self.means, "variances": self.variances}

    @staticmethod
    def single(means: Floats, variances: Floats) -> Mixtures:
        """One Gaussian a state, from two (states, features) arrays."""
        return Mixtures(np.ones((len(means), 1)), means[:, None], variances[:, None])

    @property
    def gaussians(self) -> int:
        """How many Gaussians are in use, over all states."""
        return int(np.count_nonzero(self.weights))

    def take(self, states: Ints) -> Mixtures:
        """The mixtures of these states, in this order."""
        return Mixtures(self.weights[states], self.means[states], self.variances[states])

    def compact(self) -> Mixtures:
        """The same mixtures in the form that a model file keeps."""
        return Mixtures(*(array.astype(np.float32) for array in (self.weights, self.means, self.variances)))

    def collapsed(self) -> Mixtures:
        """The one Gaussian with each mixture's mean and variance."""
        weights = self.weights[..., None]
        means = (weights * self.means).sum(axis=1)
        spread = (weights * (self.variances + (self.means - means[:, None]) ** 2)).sum(axis=1)
        return Mixtures.single(means, spread)

    @cached_property
    def _coefficients(self) -> Floats:
        """(gaussians, states, moments) a weighted log-density is linear in a frame's moments."""
        precisions = 1 / self.variances.astype(float)
        constants = -0.5 * (np.log(2 * np.pi / precisions) + self.means**2 * precisions).sum(axis=2)
        constants += np.log(self.weights, out=np.full(self.weights.shape, _UNUSED), where=self.weights > 0)
        terms = [constants[..., None], self.means * precisions, -0.5 * precisions]
        return np.ascontiguousarray(np.concatenate(terms, axis=2).transpose(1, 0, 2), np.float32)

    def explain(self, moments: Floats, states: Ints | slice = slice(None)) -> tuple[Floats, Floats, Floats]:
        """The (frames, states) log-likelihoods, and each Gaussian's share of them as a fraction.

        Its numerators are (frames, gaussians, states) and its denominators (frames, states).
        """
        coefficients = self._coefficients[:, states]
        parts = (moments @ coefficients.reshape(-1, moments.shape[1]).T).reshape(-1, *coefficients.shape[:2])
        best = parts.max(axis=1)
        parts -= best[:, None]
        np.exp(np.maximum(parts, _NEGLIGIBLE, out=parts), out=parts)
        totals = parts.sum(axis=1)
        return best + np.log(totals), parts, totals

    def score(self, features: Floats) -> Floats:
        """(frames, states) log-likelihoods."""
        starts = range(0, len(features), _FRAMES_AT_ONCE)
        return np.concatenate(
            [self.explain(moments_of(features[i : i + _FRAMES_AT_ONCE]))[0] for i in starts]
        )

    def updated(self, moments: Floats, floor: Floats) -> Mixtures:
        """The maximum-likelihood estimate from each Gaussian's (states, gaussians, moments) sums."""
        counts = moments[..., 0] * (self.weights > 0)
        means, squares = np.split(moments[..., 1:] / np.maximum(counts, 1e-9)[..., None], 2, axis=2)
        fed, totals = counts[..., None] >= MIN_FRAMES, counts.sum(axis=1, keepdims=True)
        return Mixtures(
            np.where(totals >= MIN_FRAMES, counts / np.maximum(totals, 1e-9), self.weights),
            np.where(fed, means, self.means),
            np.where(fed, np.maximum(squares - means**2, floor), self.variances),
        )

    def adapted(self, moments: Floats, prior_frames: float) -> Mixtures:
        """The maximum a posteriori means, the present ones counting as `prior_frames` frames."""
        sums = np.split(moments[..., 1:], 2, axis=2)[0]
        means = (prior_frames * self.means + sums) / (prior_frames + moments[..., :1])
        return Mixtures(self.weights, means, self.variances)

    def grown(self, gaussians: int, state_frames: Floats) -> Mixtures:
        """Split each state's heaviest Gaussian until it has `gaussians`, or too few frames to feed more."""
        extra = [(0, 0), (0, max(gaussians - self.weights.shape[1], 0))]
        weights = np.pad(self.weights, extra)
        means = np.pad(self.means, [*extra, (0, 0)])
        variances = np.pad(self.variances, [*extra, (0, 0)], constant_values=1)
        for slot in range(weights.shape[1]):
            rows = np.flatnonzero(
                (weights[:, slot] == 0) & (weights.max(axis=1) * state_frames >= FRAMES_TO_SPLIT)
            )
            heaviest = rows, weights[rows].argmax(axis=1)
            step = _SPLIT_DEVIATIONS * np.sqrt(variances[heaviest])
            weights[heaviest] /= 2
            weights[rows, slot], variances[rows, slot] = weights[heaviest], variances[heaviest]
            means[rows, slot] = means[heaviest] + step
            means[heaviest] -= step
        used = np.flatnonzero(weights.any(axis=0))
        return Mixtures(weights[:, used], means[:, used], variances[:, used])


def moments_of(features: Floats) -> Floats:
    """(frames, 1 + 2 × features): 1, the features and their squares."""
    features = features.astype(np.float32, copy=False)
    return np.hstack([np.ones((len(features), 1), np.float32), features, features**2])
