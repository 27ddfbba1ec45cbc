"""The members of the boosted HMMs: what their states emit, and their form in hmmlearn."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from visemic.data.arrays import Floats, Ints
from visemic.models.tying import STATES
from visemic.recognisers.model import require_shape
from visemic.stages.quantise import SYMBOLS

if TYPE_CHECKING:
    from hmmlearn.hmm import CategoricalHMM


@dataclass(frozen=True)
class Members:
    """Member m reads codebook m, or the only one."""

    transitions: Floats
    """(visemes, members, 3, 3)"""
    log_emissions: Floats
    """(members, symbols, tied states) the log of a symbol's probability over its overall frequency."""
    frequencies: Floats
    """(members, symbols)"""
    shares: Floats
    """(visemes, members) each member's α, as a share of its viseme's."""

    def to_hmmlearn(self, viseme: int, states: Ints) -> list[tuple[float, CategoricalHMM]]:
        """The share and the HMM of each member of a viseme with these three tied states."""
        from hmmlearn.hmm import CategoricalHMM

        converted = []
        for number, share in enumerate(self.shares[viseme].tolist()):
            ratios = np.exp(self.log_emissions[number][:, states].T.astype(float))
            emissions = ratios * self.frequencies[number]
            hmm = CategoricalHMM(STATES, n_features=SYMBOLS, init_params="", params="te")
            hmm.startprob_ = np.eye(STATES)[0]
            hmm.transmat_ = self.transitions[viseme, number]
            hmm.emissionprob_ = emissions / emissions.sum(axis=1, keepdims=True)
            converted.append((share, hmm))
        return converted

    def check(self, visemes: int, states: int) -> None:
        """Raise ValueError unless the arrays fit so many visemes and tied states."""
        require_shape("emissions", self.log_emissions, None, SYMBOLS, states)
        count = len(self.log_emissions)
        require_shape("frequencies", self.frequencies, count, SYMBOLS)
        require_shape("member transitions", self.transitions, visemes, count, STATES, STATES)
        require_shape("shares", self.shares, visemes, count)
