"""Finding how far a clip's sound is out of step with its picture."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

import numpy as np
from scipy.special import softmax

from visemic.data.arrays import Floats, Ints
from visemic.data.frames import Frames, join
from visemic.data.language.inventory import Inventory, bundled_inventory
from visemic.data.segments import Viseme
from visemic.models.tying import STATES
from visemic.recognisers.encoder import Encoder
from visemic.stages.resample import FRAME_RATE_HZ

MOST_SECONDS = 0.4
_SHIFTS = np.arange(-round(MOST_SECONDS * FRAME_RATE_HZ), round(MOST_SECONDS * FRAME_RATE_HZ) + 1)
_COST_PER_FRAME = 0.8
"""In nats. A short or unclear clip stays near its talker's usual offset."""
_LEAST_CLIPS = 5
_NO_LABEL = -1


def agreement(
    encoder: Encoder, mouths: Iterable[Frames], visemes: Sequence[Viseme], inventory: Inventory
) -> Floats:
    """For each offset that is tried, the log-likelihood ratio of the labels under what the encoder sees."""
    frames = join(encoder.features(mouths))
    states = softmax(encoder.state_logits(frames.values), axis=1)
    posteriors = states.reshape(frames.size, -1, STATES).sum(axis=2) + 1e-4
    ratios = np.log(posteriors / posteriors.mean(axis=0))[:, inventory.nearest_in(bundled_inventory())]
    scores = []
    for shift in _SHIFTS:
        labels = frame_labels(visemes, frames.times + (shift + 0.5) / FRAME_RATE_HZ)
        known = frames.found & (labels != _NO_LABEL)
        scores.append(ratios[known, labels[known]].sum())
    return np.array(scores)


def best_offsets(agreements: Sequence[Floats]) -> list[float]:
    """How many seconds late the sound is, in each of one talker's clips."""
    usual = 0
    if len(agreements) >= _LEAST_CLIPS:
        usual = _SHIFTS[np.sum(agreements, axis=0).argmax()]
    costs = _COST_PER_FRAME * np.abs(_SHIFTS - usual)
    return [float(_SHIFTS[np.argmax(scores - costs)] / FRAME_RATE_HZ) for scores in agreements]


def frame_labels(visemes: Sequence[Viseme], times: Floats) -> Ints:
    """The id of the viseme at each time, or -1 where there is none."""
    starts, ends, ids = np.array([(viseme.start, viseme.end, viseme.id) for viseme in visemes]).T
    places = np.minimum(np.searchsorted(ends, times, "right"), len(ends) - 1)
    return np.where((starts[places] <= times) & (times < ends[places]), ids[places], _NO_LABEL).astype(int)
