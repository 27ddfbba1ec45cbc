"""Drawing cuts to train on, augmented afresh each time and with the talkers in balance."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import chain

import numpy as np

from visemic.data.arrays import Floats
from visemic.runtime.workers import Workers
from visemic.training.checkpoints import Checkpoints
from visemic.training.lips.augmentation import Augmented, Features, augment
from visemic.training.lips.corpus import Cut

_CUTS_A_TASK = 48

Draw = tuple[Cut, int]
"""A cut, and the seed of its augmentation."""


@dataclass(frozen=True)
class Sampler:
    """What it draws depends on its generator alone, however many workers there are."""

    cuts: Sequence[Cut]
    features: Features
    augmentation: float
    talker_power: float
    workers: Workers
    rng: np.random.Generator
    silent_share: float = 0.1
    checkpoints: Checkpoints = field(default_factory=Checkpoints)
    """For the network that is trained on what it draws."""

    @property
    def speech_seconds(self) -> float:
        """How much speech there is to draw from."""
        return sum(cut.speech_seconds for cut in self.cuts)

    def choose(self, count: int) -> list[Draw]:
        """Choose so many cuts. Without augmentation a cut is always the same, so none is chosen twice."""
        seconds = np.array([cut.speech_seconds + 0.2 for cut in self.cuts])
        totals = Counter[str]()
        for cut, length in zip(self.cuts, seconds.tolist(), strict=True):
            totals[cut.talker] += length
        odds = seconds * [cut.weight * totals[cut.talker] ** (self.talker_power - 1) for cut in self.cuts]
        count = count if self.augmentation else min(count, len(odds))
        places = self.rng.choice(len(odds), count, replace=bool(self.augmentation), p=odds / odds.sum())
        return [(self.cuts[place], int(self.rng.integers(2**32))) for place in places]

    def augmented(self, draws: Sequence[Draw], pca: Floats | None = None) -> Iterator[Augmented]:
        """The features of each draw, or their principal components, as they are asked for."""
        tasks = [draws[first : first + _CUTS_A_TASK] for first in range(0, len(draws), _CUTS_A_TASK)]
        work = partial(_augment_all, self.features, self.augmentation, self.silent_share, pca)
        return chain.from_iterable(self.workers.results(work, tasks))

    def draw(self, count: int, pca: Floats | None = None) -> Iterator[Augmented]:
        """Choose so many cuts, and give their features."""
        return self.augmented(self.choose(count), pca)


def _augment_all(
    features: Features, strength: float, silent_share: float, pca: Floats | None, draws: Sequence[Draw]
) -> list[Augmented]:
    results = [augment(cut, features, strength, seed, silent_share) for cut, seed in draws]
    return results if pca is None else [result._replace(values=result.values @ pca) for result in results]
