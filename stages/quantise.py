"""Vector quantisation: each frame becomes the number of its nearest codeword."""

import warnings
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from visemic.data.arrays import Floats, Ints

SYMBOLS = 128
_FRAMES_PER_FIT, _FRAMES_PER_SEEDING = 8000, 1500


@dataclass(frozen=True)
class Codebooks:
    """One codebook or several, each over its own subset of the features."""

    features: Ints
    """(codebooks, chosen)"""
    codewords: Floats
    """(codebooks, SYMBOLS, chosen)"""

    @cached_property
    def _ready(self) -> tuple[Floats, Floats]:
        codewords = self.codewords.astype(np.float32)
        return codewords, 0.5 * (codewords**2).sum(axis=2)

    def symbols(self, values: Floats) -> Ints:
        """(frames, codebooks) from (frames, features)."""
        symbols, columns = np.empty((len(values), len(self.features)), np.uint8), values.T.copy()
        for number, (chosen, codewords, half_norms) in enumerate(
            zip(self.features, *self._ready, strict=True)
        ):
            symbols[:, number] = (columns[chosen].T @ codewords.T - half_norms).argmax(axis=1)
        return symbols

    @staticmethod
    def fit(values: Floats, count: int, share: float, rng: np.random.Generator) -> Codebooks:
        """k-means, each time on a random `share` of the features."""
        from sklearn.cluster import KMeans, kmeans_plusplus
        from sklearn.exceptions import ConvergenceWarning
        from threadpoolctl import threadpool_limits

        features, codewords = [], []
        # On several threads k-means adds up in no fixed order. Repeated codewords do no harm.
        with threadpool_limits(1), warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            for _ in range(count):
                chosen = np.sort(rng.permutation(values.shape[1])[: round(share * values.shape[1])])
                count_used = max(min(len(values), _FRAMES_PER_FIT), SYMBOLS)
                frames = values[np.ix_(np.resize(rng.permutation(len(values)), count_used), chosen)]
                seeds, seed = frames[:_FRAMES_PER_SEEDING].astype(float), int(rng.integers(2**31))
                first, _ = kmeans_plusplus(seeds, SYMBOLS, random_state=seed, n_local_trials=1)
                features.append(chosen)
                codewords.append(KMeans(SYMBOLS, init=first, max_iter=5).fit(frames).cluster_centers_)
        return Codebooks(np.array(features), np.array(codewords, np.float16))
