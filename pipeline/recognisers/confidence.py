"""Confidence: the chance that a decoded viseme or sentence is right."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from visemic.data.arrays import Flags, Floats, Ints
from visemic.data.language.inventory import SILENCE
from visemic.data.scoring import pair_up, spoken
from visemic.data.segments import Viseme

_EDGE = 1e-4
_INDICATOR_SCALE = 0.5


class SentenceTrial(NamedTuple):
    """A grammar's best sentence for one recording."""

    ratio: float
    """The log of how much likelier the free visemes are, for each second of speech."""
    seconds: float
    """Of speech."""
    log_choices: float
    """The log of how many such sentences the grammar offered."""


@dataclass(frozen=True)
class SentenceCalibration:
    """The odds of a sentence: its evidence, against the odds of picking it blindly from the grammar."""

    ratio_slope: float
    seconds_slope: float
    intercept: float

    def probability(self, trial: SentenceTrial) -> float:
        """The chance that this sentence, or one that looks the same, is what was said."""
        evidence = trial.seconds * (self.ratio_slope * trial.ratio + self.seconds_slope)
        return float(1 / (1 + np.exp(np.clip(trial.log_choices - evidence - self.intercept, -30, 30))))

    @staticmethod
    def fit(trials: Sequence[SentenceTrial], right: Sequence[bool]) -> SentenceCalibration:
        """Fit to trials whose grammars were of about one size."""
        from sklearn.linear_model import LogisticRegression

        ratios, seconds, log_choices = np.array(trials).T
        fit = LogisticRegression(max_iter=1000).fit(np.column_stack([ratios * seconds, seconds]), right)
        ratio_slope, seconds_slope = fit.coef_[0].tolist()
        return SentenceCalibration(ratio_slope, seconds_slope, float(fit.intercept_[0] + log_choices.mean()))


@dataclass(frozen=True)
class Calibration:
    """A logistic map from a viseme's mean posterior and its length. The default changes nothing."""

    sharpness: float = 1.0
    """Scales the states' log-likelihoods before they are turned into posteriors."""
    slope: float = 1.0
    length_slope: float = 0.0
    intercept: float = 0.0
    viseme_intercepts: tuple[float, ...] = ()
    """Some visemes are right more often than others with the same posterior."""
    clarity_power: float = 1.0
    """The confidence is scaled by the frames' clarity to this power. An encoder's posteriors need none."""
    sentences: SentenceCalibration | None = None
    """Without it, words share their visemes' confidence, and the n best share all of the probability."""

    def apply(self, ids: Ints, posteriors: Floats, seconds: Floats) -> Floats:
        """The chance that these visemes, with these mean posteriors and lengths, are right."""
        odds = _evidence(posteriors, seconds) @ (self.slope, self.length_slope) + self.intercept
        if self.viseme_intercepts:
            odds += np.take(self.viseme_intercepts, ids, mode="clip")
        return 1 / (1 + np.exp(-odds))

    def fitted(self, visemes: Sequence[Viseme], right: Flags, inventory_size: int) -> Calibration:
        """Fit to visemes that were decoded, on held-out talkers, with no calibration."""
        from sklearn.linear_model import LogisticRegression

        posteriors, seconds = np.array(
            [(viseme.confidence, viseme.end - viseme.start) for viseme in visemes]
        ).T
        # Scaling the indicators down pulls a rare viseme's intercept toward the rest.
        indicators = _INDICATOR_SCALE * np.eye(inventory_size)[[viseme.id for viseme in visemes]]
        fit = LogisticRegression().fit(np.hstack([_evidence(posteriors, seconds), indicators]), right)
        slope, length_slope, *own = fit.coef_[0].tolist()
        intercepts = tuple(_INDICATOR_SCALE * value for value in own)
        shared = float(fit.intercept_[0])
        return replace(
            self, slope=slope, length_slope=length_slope, intercept=shared, viseme_intercepts=intercepts
        )

    def shifted(self, verdicts: Sequence[tuple[Viseme, bool]]) -> Calibration:
        """Move the curve until these visemes, which it judged, are as sure as they are right.

        A few held-out seconds can tell that much, where they could not redraw it.
        """
        confidences = np.clip([viseme.confidence for viseme, _ in verdicts], _EDGE, 1 - _EDGE)
        odds, right = np.log(confidences / (1 - confidences)), sum(right for _, right in verdicts)
        shifts = np.linspace(-4, 4, 161)
        expected = (1 / (1 + np.exp(-odds - shifts[:, None]))).sum(axis=1)
        shift = shifts[np.abs(expected + shifts - right).argmin()]  # the shift's own term is a weak prior
        return replace(self, intercept=self.intercept + float(shift))


def _evidence(posteriors: Floats, seconds: Floats) -> Floats:
    posteriors = np.clip(posteriors, _EDGE, 1 - _EDGE)
    return np.column_stack([np.log(posteriors / (1 - posteriors)), np.log(np.clip(seconds, 0.02, 0.3) / 0.1)])


def judge(visemes: Sequence[Viseme], reference: Sequence[int]) -> list[tuple[Viseme, bool]]:
    """Each decoded viseme but silence, and whether scoring pairs it with the same one in `reference`."""
    said, truth = [viseme for viseme in visemes if viseme.id != SILENCE], spoken(reference)
    pairs = pair_up(truth, [viseme.id for viseme in said])
    return [(said[j], i is not None and truth[i] == said[j].id) for i, j in pairs if j is not None]


def calibration_error(confidences: Floats, right: Flags, bins: int = 10) -> float:
    """The expected calibration error, over equal-width bins."""
    places = np.minimum((np.asarray(confidences) * bins).astype(int), bins - 1)
    return float(np.abs(np.bincount(places, np.subtract(confidences, right))).sum() / len(places))
