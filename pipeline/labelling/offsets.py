"""Finding how far a clip's sound is out of step with its picture."""

from collections.abc import Iterable, Sequence

import numpy as np
from scipy.special import softmax

from visemic.data.arrays import Floats, Ints
from visemic.data.frames import Frames, join
from visemic.data.language.inventory import MPEG4, Inventory, bundled_inventory
from visemic.data.segments import Viseme
from visemic.decoding.synchrony import SHIFTS, Synchrony, best_shift, shift_scores
from visemic.models.tying import STATES
from visemic.recognisers.encoder import Encoder
from visemic.stages.resample import FRAME_RATE_HZ

_LEAST_CLIPS = 5
_NO_LABEL = -1


def agreement(
    encoder: Encoder, mouths: Iterable[Frames], visemes: Sequence[Viseme], inventory: Inventory
) -> Floats:
    """For each offset that is tried, the log-likelihood ratio of the labels under what the encoder sees."""
    frames = join(encoder.features(mouths))
    states = softmax(encoder.state_logits(frames.values), axis=1)
    posteriors = states.reshape(frames.size, -1, STATES).sum(axis=2) + 1e-4
    seen = np.where(frames.found[:, None], posteriors / posteriors.mean(axis=0), 1)
    return shift_scores(as_posteriors(visemes, inventory, frames.size), seen)


def as_posteriors(visemes: Sequence[Viseme], inventory: Inventory, frames: int, start: float = 0.0) -> Floats:
    """Labels as `shift_scores` takes the sound, for so many frames of picture from `start` on."""
    labels = frame_labels(visemes, start + (np.arange(frames + SHIFTS.max()) + 0.5) / FRAME_RATE_HZ)
    heard = np.eye(len(MPEG4), dtype=np.float32)[inventory.nearest_in(bundled_inventory())][labels]
    heard[labels == _NO_LABEL] = 1 / len(MPEG4)
    return heard


def best_offsets(agreements: Sequence[Floats], durations: Sequence[float]) -> list[Synchrony]:
    """Of each of one talker's clips. With several, a short or unclear one stays near their usual offset."""
    usual = 0.0
    if len(agreements) >= _LEAST_CLIPS:
        usual = best_shift(np.sum(agreements, axis=0), sum(durations)).offset
    return [best_shift(*clip, usual) for clip in zip(agreements, durations, strict=True)]


def frame_labels(visemes: Sequence[Viseme], times: Floats) -> Ints:
    """The id of the viseme at each time, or -1 where there is none."""
    starts, ends, ids = np.array([(viseme.start, viseme.end, viseme.id) for viseme in visemes]).T
    places = np.minimum(np.searchsorted(ends, times, "right"), len(ends) - 1)
    return np.where((starts[places] <= times) & (times < ends[places]), ids[places], _NO_LABEL).astype(int)
