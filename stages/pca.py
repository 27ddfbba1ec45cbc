"""Principal components of the front end's features."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from visemic.data.arrays import Floats

_WHITENING = 0.25
"""Each component is divided by its variance to this power. ½ would raise the noise to the signal's size."""


def fit_pca(features: Floats, components: Sequence[int], groups: Sequence[int]) -> Floats:
    """A (features, components) matrix: so many components of each group, at a mean variance of 1.

    `groups` says where each begins and the last ends. The features have next to no mean to subtract,
    so to apply the matrix is to multiply by it.
    """
    from scipy.linalg import block_diag
    from sklearn.decomposition import PCA

    blocks = []
    for (start, stop), count in zip(pairwise(groups), components, strict=True):
        # Each frame beside its negative holds the mean at 0.
        group = np.resize(features[:, start:stop], (max(len(features), count), stop - start)).astype(float)
        fit = PCA(count, svd_solver="covariance_eigh").fit(np.vstack([group, -group]))
        variances = fit.explained_variance_ + 1e-6
        gains = variances**-_WHITENING
        blocks.append(fit.components_.T * gains / np.sqrt(np.mean(variances * gains**2)))
    return block_diag(*blocks).astype(np.float32)
