"""The normalised mouth in both of its forms at once, for running one stage at a time.

A model computes only the form that it reads: `descriptors`, or the `patches` that an encoder takes.
"""

from collections.abc import Iterable, Iterator
from itertools import chain, islice, tee

import numpy as np

from visemic.data.frames import Frames
from visemic.stages.describe import FEATURES
from visemic.stages.descriptors import descriptors
from visemic.stages.patches import in_pairs, patches

DESCRIPTORS, PATCH = slice(0, FEATURES), slice(FEATURES, None)
"""The columns of each form."""


def normalise(mouths: Iterable[Frames], *, live: bool = False) -> Iterator[Frames]:
    """From MOUTH records at any rate to features at 50 frames a second."""
    one, other = tee(mouths)
    rows = chain.from_iterable(block.values for block in in_pairs(patches(other, live=live)))
    for block in descriptors(one, live=live):
        yield block.holding(np.hstack([block.values, list(islice(rows, block.size))]))
