"""Setting part of a corpus aside, to tune or test on what a model has never met."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

_MOST_OVERSHOOT = 3
"""A talker stays in training if holding them out would take this many times the share that was asked."""


@dataclass(frozen=True)
class HeldOut:
    """Whole talkers. Where none can be spared, it is every so many items instead."""

    talkers: frozenset[str]
    share: float

    @staticmethod
    def choose(
        talkers: Sequence[str],
        share: float,
        rng: np.random.Generator,
        *,
        least: int = 0,
        most: int | None = None,
    ) -> HeldOut:
        """Draw `share` of the talkers, but `least` to `most` of them. `talkers` has each item's talker."""
        counts = Counter(talkers)
        wanted = max(math.floor(share * len(counts)), least)
        room = _MOST_OVERSHOOT * share * len(talkers)
        chosen: list[str] = []
        for talker in rng.permutation(sorted(counts)).tolist():
            if len(chosen) < wanted and counts[talker] <= room:
                chosen.append(talker)
                room -= counts[talker]
        return HeldOut(frozenset(chosen[:most]), share)

    def holds(self, talker: str, number: int) -> bool:
        """Whether the item by this talker, at this place among all items, is kept from training."""
        if self.talkers:
            return talker in self.talkers
        return math.floor((number + 1) * self.share) > math.floor(number * self.share)
