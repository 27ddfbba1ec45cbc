"""The audio paper's transformation of phoneme models into viseme models (its section II)."""

import numpy as np

from visemic.data.arrays import Floats, Ints
from visemic.models.embedded import GaussianHmms
from visemic.models.mixtures import Mixtures
from visemic.models.tying import STATES


def influence(frames: Floats) -> Floats:
    """Each phoneme's share of its viseme's frames (equation 5). With no frames at all, equal shares."""
    return frames / frames.sum() if frames.sum() > 0 else np.full(len(frames), 1 / len(frames))


def transform_means(means: Floats, weights: Floats) -> Floats:
    """The weighted mean of (phonemes, states, features) means (equation 2)."""
    return np.tensordot(weights, means, 1)


def transform_variances(variances: Floats) -> Floats:
    """The largest of (phonemes, states, features) variances, feature by feature (equation 3)."""
    return variances.max(axis=0)


def transform_transitions(transitions: Floats, weights: Floats) -> Floats:
    """The weighted mean of (phonemes, ...) transition probabilities (equation 4)."""
    return np.tensordot(weights, transitions, 1)


def transform(phonemes: GaussianHmms, frames: Floats, viseme_of: Ints, visemes: int) -> GaussianHmms:
    """Each viseme's model as the weighted combination of its phonemes' models (equation 1).

    `phonemes` are context-independent, `frames` counts the training frames of each, and `viseme_of`
    gives each one's viseme. A phoneme that was never heard has no say, not even in the variance. A
    viseme with no phonemes gets the combination of all, which nothing sounds like.
    """
    single = phonemes.mixtures.collapsed()
    means, variances = (array.reshape(len(frames), STATES, -1) for array in (single.means, single.variances))
    models = []
    for viseme in range(visemes):
        pool = np.flatnonzero(viseme_of == viseme) if viseme in viseme_of else np.arange(len(frames))
        weights = influence(frames[pool])
        models.append(
            (
                transform_means(means[pool], weights),
                transform_variances(variances[pool[weights > 0]]),
                transform_transitions(phonemes.stays[pool], weights),
            )
        )
    new_means, new_variances, stays = zip(*models, strict=True)
    return GaussianHmms(
        Mixtures.single(np.concatenate(new_means), np.concatenate(new_variances)), np.array(stays)
    )
