"""One set of scores from lips and sound, each weighted moment by moment by how far it can be trusted."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain

import numpy as np
from scipy.ndimage import uniform_filter1d
from scipy.special import expit

from visemic.data.arrays import Floats
from visemic.data.frames import BLOCK_FRAMES, Frames, join, with_context
from visemic.decoding.synchrony import LEAST_EVIDENCE, Synchrony, agreement
from visemic.recognisers.model import Model
from visemic.stages.spectra import FAINT, FRAME_RATE_HZ, timed


@dataclass(frozen=True)
class Trust:
    """The sound's weight is a logistic function of its doubt and of its agreement with the lips."""

    bias: float = 4.0
    doubt_slope: float = -4.0
    agreement_slope: float = 8.0
    evidence_slope: float = 0.0
    prior_power: float = 0.7
    doubt_frames: int = 100
    agreement_frames: int = 400
    lips_beside_sound: float = 0.3
    lips_alone: float = 0.7


def seen_ratios(lips: Model, blocks: Iterable[Frames]) -> Iterator[Frames]:
    """(frames, visemes) how much likelier each viseme makes the picture. With no face, all are 1."""
    usual = (np.bincount(lips.state_visemes) / len(lips.state_visemes)).astype(np.float32)
    for block in blocks:
        ratios = lips.viseme_posteriors(lips.for_words(lips.score_block(block), block)) / usual
        yield block.holding(np.maximum(ratios, 1e-4) ** block.clarity.clip(0)[:, None])


def fused(
    sound: Model,
    heard: Iterable[Frames],
    seen: Iterable[Frames],
    synchrony: Synchrony,
    trust: Trust = Trust(),
) -> Iterator[Frames]:
    """What `sound.observe` gave, with the lips' ratios weighed in. The result is on the sound's clock."""
    visemes = len(sound.inventory)

    def weigh(frames: Frames, wanted: slice) -> Floats:
        scores, ratios, clarity = np.split(frames.values, [-visemes - 1, -1], axis=1)
        posteriors = sound.viseme_posteriors(sound.score(scores))
        doubt = -(posteriors * np.log(posteriors + 1e-9)).sum(axis=1)
        odds = trust.bias + trust.doubt_slope * uniform_filter1d(doubt, trust.doubt_frames)
        odds += trust.agreement_slope * uniform_filter1d(
            agreement(posteriors, ratios), trust.agreement_frames
        )
        odds += trust.evidence_slope * min(synchrony.evidence - LEAST_EVIDENCE, 5)
        own = np.where(frames.clarity > FAINT, expit(odds), 0)[:, None]
        own = 1 - clarity * (1 - own)  # with no face, the sound is all that there is
        lips = trust.lips_alone + own * (trust.lips_beside_sound - trust.lips_alone)
        weighted = own * scores + (1 - own) * trust.prior_power * sound.unheard
        weighted += lips / sound.calibration.sharpness * np.log(ratios)[:, sound.value_visemes]
        return weighted[wanted].astype(np.float32)

    reach = max(trust.doubt_frames, trust.agreement_frames) // 2
    return with_context(_side_by_side(heard, seen, synchrony.offset), reach, reach, weigh)


def _side_by_side(heard: Iterable[Frames], seen: Iterable[Frames], offset: float) -> Iterator[Frames]:
    """Each frame of sound, then the ratios and the clarity of the picture that goes with it."""
    pictures = iter(seen)
    held = next(pictures)

    def beside(block: Frames) -> Frames:
        nonlocal held
        moments = (block.times + block.ends) / 2 - offset
        while held.ends[-1] < moments[-1] and (more := next(pictures, None)):
            held = join([held, more])
        places = np.searchsorted(held.ends, moments).clip(max=held.size - 1)
        shown = ((moments >= 0) & (moments <= held.ends[-1]))[:, None]
        lips = np.where(shown, held.values[places], 1), held.clarity[places, None].clip(0) * shown
        held = held.cut(places[-1])
        return block.holding(np.hstack([block.values, *lips], dtype=np.float32))

    done = 0
    for block in heard:
        yield beside(block)
        done += block.size
    # The picture may go on after the sound has ended.
    for more in chain([held.cut(held.size)], pictures):
        held = join([held, more])
        while (left := int((held.ends[-1] + min(offset, 0)) * FRAME_RATE_HZ) - done) > 0:
            silent = timed(np.zeros((min(left, BLOCK_FRAMES), block.values.shape[1]), np.float32), done)
            yield beside(silent._replace(clarity=FAINT * silent.clarity))
            done += silent.size
