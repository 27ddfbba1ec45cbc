"""Weighing each tied state's evidence against its viseme's, and against how common both are."""

from typing import NamedTuple

import numpy as np

from visemic.data.arrays import Floats, Ints
from visemic.data.language.inventory import SILENCE
from visemic.models.boosting import Segments
from visemic.models.hmm import phase_counts
from visemic.models.tying import STATES, roots_of
from visemic.training.lips.recipes import SearchWeights


class Priors(NamedTuple):
    """For each tied state: its viseme, that viseme's share of all frames, and its own share of those."""

    visemes: Ints
    of_viseme: Floats
    in_viseme: Floats

    @staticmethod
    def of(segments: Segments, tying: Ints) -> Priors:
        """Count the frames of each phase of the training samples."""
        samples, visemes = segments.as_viseme(segments.contexts[:, 0], tying), roots_of(tying) // STATES
        one_symbol, equal_weights = np.zeros(segments.ends[-1], int), np.ones(len(segments.ends))
        frames = phase_counts(one_symbol, samples, equal_weights, (len(visemes), 1))[:, 0] + 1
        totals = np.bincount(visemes, frames)[visemes]
        return Priors(visemes, totals / frames.sum(), frames / totals)

    def state_scores(self, weights: SearchWeights) -> Floats:
        """What each state gains at every frame. Silence has no contexts, so it gets the average one's."""
        spoken = self.visemes != SILENCE
        contexts = np.log(self.in_viseme)
        contexts[~spoken] = contexts[spoken].mean()
        scores = weights.prior_weight * np.log(self.of_viseme) + weights.context_prior_weight * contexts
        return scores - scores.mean()

    def backed_off(self, ratios: Floats, weights: SearchWeights) -> Floats:
        """From (..., tied states) likelihood ratios to log ratios that are partly their visemes'."""
        same_viseme = self.visemes[:, None] == self.visemes
        of_viseme = (ratios * self.in_viseme) @ same_viseme
        return np.log(ratios) + weights.viseme_share * np.log(of_viseme / ratios)
