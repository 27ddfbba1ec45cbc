"""Baum-Welch by hmmlearn: the trainer of Table 3's single HMMs, and the yardstick for our own."""

from typing import Any

import numpy as np
from hmmlearn.hmm import CategoricalHMM

from visemic.data.arrays import Floats, Ints
from visemic.models.hmm import DiscreteHmms, Prior, Samples, normalised


class _Counter(CategoricalHMM):
    """Keeps the expected counts instead of applying them, since tied states pool theirs across models."""

    exits: Floats

    def _compute_likelihood(self, observed: Ints) -> Floats:
        likelihoods = np.array(super()._compute_likelihood(observed))
        likelihoods[-1] *= self.exits
        return likelihoods

    def _do_mstep(self, stats: dict[str, Any]) -> None:
        self.counts = stats

    def _init(self, observed: Ints, lengths: Ints | None = None) -> None:
        """Skips the warning that one rare context has too few frames for a whole model."""


def hmmlearn_baum_welch(
    hmms: DiscreteHmms, symbols: Ints, samples: Samples, weights: Floats, prior: Prior, iterations: int
) -> DiscreteHmms:
    """As `baum_welch`, for equal weights, which are all that hmmlearn takes."""
    if not np.allclose(weights, 1):
        raise ValueError("hmmlearn cannot weight samples")
    units, unit_of = np.unique(np.column_stack([samples.models, samples.states]), axis=0, return_inverse=True)
    for _ in range(iterations):
        moves, emitted = np.zeros_like(hmms.transitions), np.zeros_like(hmms.emissions)
        for number, (model, *states) in enumerate(units.tolist()):
            starts, ends, *_ = samples.only(np.flatnonzero(unit_of == number))
            counter = _Counter(
                3, n_features=emitted.shape[1], n_iter=1, init_params="", implementation="scaling"
            )
            counter.startprob_, counter.transmat_ = np.eye(3)[0], hmms.transitions[model]
            counter.emissionprob_, counter.exits = hmms.emissions[states], hmms.exits
            observed = np.concatenate([symbols[start:end] for start, end in zip(starts, ends, strict=True)])
            counter.fit(observed.astype(int)[:, None], ends - starts)
            moves[model] += counter.counts["trans"]
            emitted[states] += counter.counts["obs"]
        hmms = DiscreteHmms(
            normalised(moves + prior.transitions), normalised(emitted + prior.emissions), hmms.exits
        )
    return hmms
