"""One person's phrases, and the chance that an utterance is each of them."""

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations, islice
from typing import NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.special import softmax

from visemic.data.arrays import Floats
from visemic.data.language.inventory import MPEG4
from visemic.data.segments import Reading
from visemic.models.tying import STATES
from visemic.models.warping import warped_distance
from visemic.recognisers.model import require_shape
from visemic.recognisers.utterances import FLOW, PAUSE_SECONDS, Utterance

THRESHOLD = 0.58
"""A less likely phrase is rejected. On the development clips it keeps 85%, with 12 phrases of 3 takes."""
PAUSE_RANGE_SECONDS = (0.4, 3.0)
CUES = {
    "recorded": 11.44,
    "log of the number of phrases": -0.57,
    "nearest distance": -25.56,
    "distance beyond the nearest": -39.6,
    "distance beyond, over the takes": 9.44,
    "spread": 7.2,
    "scarcity": 5.68,
    "typed": 4.37,
    "typed, log of the number of phrases": -0.43,
    "typed, nearest distance": -2.79,
    "typed, distance beyond the nearest": -1.57,
}
"""Each cue's weight, as `visemic reproduce phrases` fits it. Their order is that of a model file."""

_FLOW_WIDTH = FLOW.stop - FLOW.start
_GROUPS = (slice(None, -_FLOW_WIDTH), slice(-_FLOW_WIDTH, None))
"""The columns of the hidden layer and of the flow, which get an equal say."""
_SMOOTHING_FRAMES = 0.7
_SHRINKAGE = 3.0
"""Whitening adds the mean variance this many times to each, since a few takes give a poor covariance."""
_SLACK_FRAMES, _SKIP_COST = 5, 0.5
_WORST_TYPED_COST = 8.0
_USUAL_SPREAD, _USUAL_SPREAD_PAIRS = 0.42, 2
"""The distance between takes of one phrase, and how many of the person's own pairs it counts for."""
_MOST_PAIRS = 6


@dataclass(frozen=True)
class Take:
    """One recording of a phrase."""

    name: str
    features: Floats
    """Those of its utterance."""


@dataclass(frozen=True)
class Entry:
    """A phrase. It is matched by its takes, or while it has none by the visemes of its English words."""

    text: str
    takes: tuple[Take, ...] = ()
    visemes: tuple[int, ...] = ()


class Whitening(NamedTuple):
    """Centres some features, and evens out the directions in which a person's takes vary."""

    mean: Floats
    matrix: Floats

    @staticmethod
    def fit(frames: Floats) -> Whitening:
        """Fit to (frames, features)."""
        mean = frames.mean(axis=0)
        variances, axes = np.linalg.eigh((frames - mean).T @ (frames - mean) / len(frames))
        return Whitening(mean, axes / np.sqrt(variances.clip(0) + _SHRINKAGE * variances.mean() + 1e-9))

    def apply(self, frames: Floats) -> Floats:
        """Give each frame as a unit vector."""
        return _unit((frames - self.mean) @ self.matrix)


@dataclass(frozen=True)
class Phrasebook:
    """Each phrase has log-odds against speech that is none of them: a weighted sum of its `cues`."""

    entries: tuple[Entry, ...]
    pause_seconds: float = PAUSE_SECONDS
    cue_weights: tuple[float, ...] = tuple(CUES.values())

    def rank(self, utterance: Utterance) -> list[Reading]:
        """Every phrase, the likeliest first. What the probabilities lack of 1 is the chance of none."""
        log_odds = self.cues(utterance) @ self.cue_weights
        probabilities = softmax(np.append(log_odds, 0)).round(4).tolist()
        order = np.argsort(-log_odds, kind="stable")
        return [Reading(self.entries[place].text, probabilities[place]) for place in order]

    def cues(self, utterance: Utterance) -> Floats:
        """(phrases, CUES) what has a say in each phrase's odds."""
        recorded, typed = self.distances(utterance.features), self._typed_distances(utterance.log_posteriors)
        log_size, root_length = np.log(len(self.entries)), np.sqrt(len(utterance.features))
        rows = []
        for place, entry in enumerate(self.entries):
            if entry.takes:
                beyond = recorded[place] - recorded.min()
                cues = {
                    "recorded": 1,
                    "log of the number of phrases": log_size,
                    "nearest distance": recorded.min(),
                    "distance beyond the nearest": beyond,
                    "distance beyond, over the takes": beyond / len(entry.takes),
                    "spread": self.spread,
                    "scarcity": self._scarcity,
                }
            else:
                cues = {
                    "typed": 1,
                    "typed, log of the number of phrases": log_size,
                    "typed, nearest distance": typed.min(),
                    "typed, distance beyond the nearest": (typed[place] - typed.min()) * root_length,
                }
            rows.append([cues.get(name, 0) for name in CUES])
        return np.array(rows)

    def distances(self, features: Floats) -> Floats:
        """(phrases,) the mean distance from some features to each one's takes. With none it is infinite."""
        distances = np.full(len(self.entries), np.inf)
        if self._whitenings:
            frames = self._embed(features)
            for place, templates in enumerate(self._templates):
                if templates:
                    distances[place] = np.mean([_distance(frames, template) for template in templates])
        return distances

    def _typed_distances(self, log_posteriors: Floats) -> Floats:
        """A viseme's state costs as much as it is less likely than the frame's best state."""
        costs = np.minimum(log_posteriors.max(axis=1, keepdims=True) - log_posteriors, _WORST_TYPED_COST)
        by_viseme = costs.reshape(len(costs), -1, STATES)
        distances = np.full(len(self.entries), np.inf)
        for place, entry in enumerate(self.entries):
            if not entry.takes:
                distances[place] = warped_distance(by_viseme[:, entry.visemes].reshape(len(costs), -1))
        return distances

    @cached_property
    def _features(self) -> list[Floats]:
        return [take.features for entry in self.entries for take in entry.takes]

    @cached_property
    def _whitenings(self) -> list[Whitening]:
        if not self._features:
            return []
        frames = np.vstack(self._features, dtype=np.float32)
        return [Whitening.fit(frames[:, columns]) for columns in _GROUPS]

    def _embed(self, features: Floats) -> Floats:
        groups = zip(_GROUPS, self._whitenings, strict=True)
        parts = [whitening.apply(features[:, columns]) for columns, whitening in groups]
        return _unit(gaussian_filter1d(np.hstack(parts), _SMOOTHING_FRAMES, axis=0))

    @cached_property
    def _templates(self) -> list[list[Floats]]:
        return [[self._embed(take.features) for take in entry.takes] for entry in self.entries]

    @cached_property
    def spread(self) -> float:
        """How far apart this person's takes of one phrase are. Someone who varies more is allowed more."""
        pairs = (pair for own in self._templates for pair in islice(combinations(own, 2), _MOST_PAIRS))
        distances = [_distance(*pair) for pair in pairs]
        return float(np.mean(distances + [_USUAL_SPREAD] * _USUAL_SPREAD_PAIRS))

    @cached_property
    def _scarcity(self) -> float:
        """Whitening that was fitted to few frames puts every new utterance further off."""
        return sum(map(len, self._features)) ** -0.5

    def check(self, hidden_width: int) -> None:
        """Raise ValueError unless the takes fit a head of this width, and the settings are in range."""
        if not self.entries or not all(entry.takes or entry.visemes for entry in self.entries):
            raise ValueError("it has no phrases, or one that is neither recorded nor typed")
        for features in self._features:
            require_shape("a take", features, None, hidden_width + _FLOW_WIDTH)
        if not all(0 <= viseme < len(MPEG4) for entry in self.entries for viseme in entry.visemes):
            raise ValueError("a phrase has visemes that do not exist")
        least, most = PAUSE_RANGE_SECONDS
        if not least <= self.pause_seconds <= most or len(self.cue_weights) != len(CUES):
            raise ValueError("the settings of its phrases are out of range")


def _unit(vectors: Floats) -> Floats:
    return vectors / (np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-6)


def _distance(frames: Floats, template: Floats) -> float:
    return warped_distance(1 - frames @ template.T, _SLACK_FRAMES, _SKIP_COST)
