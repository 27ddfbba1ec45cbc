"""Fitting the weights that turn a phrasebook's cues into probabilities."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

from visemic.data.arrays import Floats
from visemic.experiments.phrase_clips import Sample, draw_phrasebook

_BOOKS = 100
"""For each kind of phrase."""
_SIZES = (1, 2, 4, 8, 12, 16, 30)
_TAKES = ((0,), (1,), (1,), (2,), (3,), (5,), (0, 1, 2, 3))
"""Each phrase of a book has one of these numbers of takes."""
_LEAST_SAMPLES = 3
_OWN, _OTHER, _UNRELATED = 30, 10, 2
"""A book meets so many of its own phrases, of the talker's other phrases, and of other speech."""
_RIDGE = 1e-5


class Trial(NamedTuple):
    """One utterance against one phrasebook."""

    cues: Floats
    truth: int
    """The place of the phrase that was said. None of them is -1."""


def fit_cue_weights(
    kinds: Sequence[Sequence[Sample]], unrelated: Sequence[Sample], rng: np.random.Generator
) -> list[float]:
    """Maximise the likelihood of the truth, over books of many sizes from each kind of phrase."""
    trials = [trial for samples in kinds for _ in range(_BOOKS) for trial in _trials(samples, unrelated, rng)]
    cues = np.zeros((len(trials), max(_SIZES) + 1, trials[0].cues.shape[1]))
    absent = np.full(cues.shape[:2], -1e9)
    absent[:, -1] = 0
    for row, trial in enumerate(trials):
        cues[row, : len(trial.cues)] = trial.cues
        absent[row, : len(trial.cues)] = 0
    truths = np.arange(len(trials)), [trial.truth for trial in trials]

    def loss_and_gradient(weights: Floats) -> tuple[float, Floats]:
        log_probabilities = log_softmax(cues @ weights + absent, axis=1)
        expected = np.einsum("tp,tpc->c", np.exp(log_probabilities), cues) / len(trials)
        loss = _RIDGE * weights @ weights / 2 - log_probabilities[truths].mean()
        return loss, _RIDGE * weights + expected - cues[truths].mean(axis=0)

    return minimize(loss_and_gradient, np.zeros(cues.shape[2]), jac=True).x.round(2).tolist()


def _trials(
    samples: Sequence[Sample], unrelated: Sequence[Sample], rng: np.random.Generator
) -> Iterator[Trial]:
    counts = Counter(str(sample.text) for sample in samples)
    common = sorted(text for text, count in counts.items() if count >= _LEAST_SAMPLES)
    choices = _TAKES[rng.integers(len(_TAKES))]
    texts = rng.permutation(common)[: rng.choice(_SIZES)].tolist()
    takes = {text: min(int(rng.choice(choices)), counts[text] - 1) for text in texts}
    book, unused = draw_phrasebook(samples, takes, rng)
    places: dict[str | None, int] = {entry.text: place for place, entry in enumerate(book.entries)}
    own = [sample for sample in unused if sample.text in places]
    other = [sample for sample in unused if sample.text not in places]
    for group, count in (own, _OWN), (other, _OTHER), (unrelated, _UNRELATED):
        for number in rng.integers(len(group), size=count) if group else ():
            for utterance in group[number].utterances[:1]:
                yield Trial(book.cues(utterance), places.get(group[number].text, -1))
