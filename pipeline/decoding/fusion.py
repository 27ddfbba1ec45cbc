"""One set of scores from lips and sound, each weighted moment by moment by how far it can be trusted."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain

import numpy as np
from scipy.ndimage import uniform_filter1d
from scipy.special import expit

from visemic.data.arrays import Floats
from visemic.data.frames import BLOCK_FRAMES, Frames, join, with_context
from visemic.decoding.synchrony import agreement
from visemic.models.tying import STATES, roots_of
from visemic.recognisers.model import Model
from visemic.stages.spectra import FAINT, FRAME_RATE_HZ, timed

_LEAST_RATIO = 1e-3
_DOUBT_FRAMES, _AGREEMENT_FRAMES = 200, 500


@dataclass(frozen=True)
class Trust:
    """Two logistic gates weigh the sound: whether it is this mouth's, and whether it is clear.

    Agreement is the mean log-likelihood ratio of a frame that this mouth made this sound. Doubt is the mean
    entropy of the sound's posteriors. The values were set on development talkers.
    """

    least_agreement: float = 0.0
    same_slope: float = 20.0
    most_doubt: float = 0.85
    doubt_slope: float = 10.0
    agreement_slope: float = 6.0
    usual_agreement: float = 0.3
    unclear_weight: float = 0.5
    """Of sound that is this mouth's but is not clear. Clear sound has 1."""
    other_voice: float = 0.5
    """In unclear sound, no posterior falls below this share of its prior."""
    lips_beside_sound: float = 0.5
    lips_alone: float = 0.7
    prior_power: float = 1.0
    """The priors take the place of the weight that the sound loses, times this."""


def seen_ratios(lips: Model, blocks: Iterable[Frames]) -> Iterator[Frames]:
    """(frames, visemes, 3) how much likelier each state makes the picture. With no face, all are 1."""
    roots = roots_of(lips.hmms.tying)
    members = np.eye(STATES * len(lips.inventory), dtype=np.float32)[roots]
    members[roots < STATES, :STATES] = 1  # silence may have one state for all three
    members /= np.maximum(members.mean(axis=0), 1e-9)
    for block in blocks:
        states = lips.state_posteriors(lips.for_words(lips.score_block(block), block))
        ratios = np.maximum(states @ members, _LEAST_RATIO) ** block.clarity.clip(0)[:, None]
        yield block.holding(ratios.reshape(block.size, -1, STATES))


def fused(
    sound: Model,
    heard: Iterable[Frames],
    seen: Iterable[Frames],
    offset: float,
    trust: Trust = Trust(),
) -> Iterator[Frames]:
    """What `sound.observe` gave, with the lips' ratios weighed in.

    The result is on the sound's clock, and each frame's clarity is the weight that its sound had.
    """
    states = STATES * len(sound.inventory)

    def weigh(frames: Frames, wanted: slice) -> Floats:
        scores, ratios, shown = np.split(frames.values, [-states - 1, -1], axis=1)
        posteriors = sound.viseme_posteriors(sound.score(scores))
        doubt = uniform_filter1d(-(posteriors * np.log(posteriors + 1e-9)).sum(axis=1), _DOUBT_FRAMES)
        by_viseme = ratios.reshape(frames.size, -1, STATES).mean(axis=2)
        agreed = uniform_filter1d(agreement(posteriors, by_viseme), _AGREEMENT_FRAMES)
        same = expit(trust.same_slope * (agreed - trust.least_agreement)) * (frames.clarity > FAINT)
        clear = expit(
            trust.doubt_slope * (trust.most_doubt - doubt)
            + trust.agreement_slope * (agreed - trust.usual_agreement)
        )
        own = (same * (trust.unclear_weight + (1 - trust.unclear_weight) * clear))[:, None]
        own = 1 - shown * (1 - own)  # with no face, the sound is all that there is
        lips = trust.lips_alone + (same * clear)[:, None] * (trust.lips_beside_sound - trust.lips_alone)
        # A second voice may be the one that is heard, so unclear sound can rule nothing out.
        floor = np.log(trust.other_voice * shown * (1 - clear[:, None]) + 1e-30) + sound.unheard
        weighted = own * np.logaddexp(scores, floor) + (1 - own) * trust.prior_power * sound.unheard
        weighted += lips / sound.calibration.sharpness * np.log(ratios)[:, sound.value_roots]
        readable = (frames.clarity > 0)[:, None] | (shown > 0)
        return np.hstack([weighted, np.maximum(own, FAINT) * readable], dtype=np.float32)[wanted]

    reach = _AGREEMENT_FRAMES // 2
    for block in with_context(_side_by_side(heard, seen, offset), reach, reach, weigh):
        yield block._replace(clarity=block.values[:, -1], values=block.values[:, :-1])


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
        lips = (
            np.where(shown, held.values[places].reshape(block.size, -1), 1),
            held.clarity[places, None].clip(0) * shown,
        )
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
