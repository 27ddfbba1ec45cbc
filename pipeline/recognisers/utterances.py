"""Finding what is mouthed between two pauses, and describing it.

An utterance is found from features that do not look ahead, and its pictures are then encoded again as a
clip of their own. So it gets the same features in a take, in a long file and in front of a camera.
"""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.special import log_softmax, softmax

from visemic.data.arrays import Floats
from visemic.data.errors import UsageError
from visemic.data.frames import Frames, join, with_context
from visemic.data.segments import Span
from visemic.models.tying import STATES
from visemic.recognisers.encoder import Encoder
from visemic.recognisers.lips import LipModel
from visemic.recognisers.model import Model
from visemic.stages.describe import GROUPS
from visemic.stages.descriptors import descriptors
from visemic.stages.patches import PAIR
from visemic.stages.resample import FRAME_RATE_HZ

PAUSE_SECONDS = 0.5
"""An utterance ends when the mouth has rested for this long."""
LONGEST_SECONDS = 15.0
"""Speech with no pause is cut here, which bounds the memory."""
FLOW = slice(int(GROUPS[2]), int(GROUPS[3]))
"""The optical flow among the descriptors."""

_LEAST_CHANGE = 0.35
"""The mouth is moving if the encoder's features change by so many standard deviations in a pair of frames."""
_BRISK_CHANGE = 0.9
"""Speech soon changes them this much, where a swaying head seldom does."""
_LEAST_SPEECH = 0.5
_CLEAR_SPEECH, _SYLLABLE_FRAMES = 0.9, 6
"""A smile or a chew is a little like speech throughout, but has no syllable that is this surely speech."""
_BREAK_SECONDS, _TWITCH_SECONDS = 0.19, 0.17
"""A burst that is no longer than a twitch, as a cut in the video is, neither starts nor ends an utterance."""
_MARGIN_SECONDS = 0.2


class Utterance(NamedTuple):
    """Some speech with a pause on each side. Its arrays have one row for each pair of frames."""

    start: float
    end: float
    mouths: Frames
    """Its MOUTH records with a margin, on a clock that starts at 0."""
    features: Floats
    """The last hidden layer of the encoder's head, and then the optical flow."""
    log_posteriors: Floats
    """Of the three states of each MPEG-4 viseme."""


def encoder_of(model: Model) -> Encoder:
    """The model's encoder. Raises UsageError if it has none."""
    if not isinstance(model, LipModel) or not model.encoder:
        raise UsageError("phrases are found by a lip model that has an encoder, as the bundled one does")
    return model.encoder


def find_utterances(
    encoder: Encoder, mouths: Iterable[Frames], pause_seconds: float = PAUSE_SECONDS
) -> Iterator[Utterance]:
    """Give each utterance in some MOUTH records as soon as the pause after it has passed."""
    held: deque[Frames] = deque()

    def holding() -> Iterator[Frames]:
        for block in mouths:
            held.append(block)
            yield block

    endpointer = _Endpointer(pause_seconds, _look_ahead(encoder) / FRAME_RATE_HZ)
    for block in _activity(encoder, holding()):
        for span in endpointer.push(block):
            yield _describe(encoder, join(held), span)
        needed_from = min(endpointer.start, block.ends[-1]) - _MARGIN_SECONDS
        while held and held[0].ends[-1] < needed_from:
            held.popleft()
    for span in endpointer.close():
        yield _describe(encoder, join(held), span)


def _look_ahead(encoder: Encoder) -> int:
    """How many frames the head sees beyond the one that it judges."""
    return encoder.head.reach - encoder.delay


def _activity(encoder: Encoder, mouths: Iterable[Frames]) -> Iterator[Frames]:
    """Rows of the chance that a syllable is speech, whether the frame is active, and whether more may be."""
    before = encoder.head.reach + encoder.delay + _SYLLABLE_FRAMES
    features = encoder.features(mouths, live=True)
    return with_context(features, before, _look_ahead(encoder), partial(_judge, encoder))


def _judge(encoder: Encoder, frames: Frames, wanted: slice) -> Floats:
    """The head takes a mouth that has stopped while open for speech, so an active frame must also move."""
    places = np.arange(frames.size)
    earlier = np.maximum(places - PAIR, 0)
    differences = (frames.values - frames.values[earlier]) * encoder.head.scales
    change = np.sqrt(np.square(differences).mean(axis=1)) * (frames.found & frames.found[earlier])
    ahead = np.minimum(places[wanted, None] + np.arange(1, _look_ahead(encoder) + 1), frames.size - 1)
    moves_soon = (change[ahead] > _BRISK_CHANGE).any(axis=1)

    judged = slice(wanted.start - encoder.delay - (_SYLLABLE_FRAMES - 1), wanted.stop - encoder.delay)
    posteriors = softmax(encoder.head.score_padded(frames.values, judged), axis=1)
    speech = posteriors[:, STATES:].sum(axis=1)
    syllables = np.convolve(speech, np.full(_SYLLABLE_FRAMES, 1 / _SYLLABLE_FRAMES), "valid")
    active = (change[wanted] > _LEAST_CHANGE) & (speech[_SYLLABLE_FRAMES - 1 :] > _LEAST_SPEECH)
    return np.column_stack([syllables, active, moves_soon])


@dataclass
class _Burst:
    """Active frames with hardly a break between them."""

    start: float
    end: float
    clear_speech: bool = False


class _Endpointer:
    """Groups the bursts that no pause parts, and keeps the groups that hold clear speech."""

    def __init__(self, pause_seconds: float, look_ahead_seconds: float) -> None:
        self._pause_seconds, self._look_ahead_seconds = pause_seconds, look_ahead_seconds
        self._bursts: list[_Burst] = []

    @property
    def start(self) -> float:
        """Of the open group. It is infinite while there is none."""
        return self._bursts[0].start if self._bursts else np.inf

    def push(self, block: Frames) -> Iterator[Span]:
        rows = zip(block.times.tolist(), block.ends.tolist(), block.values.tolist(), strict=True)
        for start, end, (syllable, active, moves_soon) in rows:
            if active and (not self._bursts or start - self._bursts[-1].end > _BREAK_SECONDS):
                self._bursts.append(_Burst(start, end))
            if not self._bursts:
                continue
            last = self._bursts[-1]
            last.clear_speech |= syllable >= _CLEAR_SPEECH
            if active:
                last.end = end
            # Frames ahead are not yet judged, but speech does not resume without a brisk movement.
            rested_until = end if moves_soon else end + self._look_ahead_seconds
            paused = not active and rested_until - last.end >= self._pause_seconds - 1e-6
            if paused or end - self.start >= LONGEST_SECONDS:
                yield from self.close()

    def close(self) -> Iterator[Span]:
        bursts = [burst for burst in self._bursts if burst.end - burst.start > _TWITCH_SECONDS]
        self._bursts = []
        if any(burst.clear_speech for burst in bursts):
            yield bursts[0].start, bursts[-1].end


def _describe(encoder: Encoder, mouths: Frames, span: Span) -> Utterance:
    start, end = span
    first = int(np.searchsorted(mouths.ends, start - _MARGIN_SECONDS + 1e-6))
    stop = int(np.searchsorted(mouths.times, end + _MARGIN_SECONDS - 1e-6))
    clip = mouths.cut(first, stop)
    origin = clip.times[0]
    clip = clip._replace(times=clip.times - origin, ends=clip.ends - origin)

    encoded = join(encoder.features([clip]))
    flow = join(descriptors([clip])).values[:, FLOW]
    hidden = _without_output_layer(encoder).state_logits(encoded.values)
    log_posteriors = log_softmax(encoder.state_logits(encoded.values), axis=1)

    # A change is measured from the pair before, so the last active pair is already at rest.
    first, stop = np.searchsorted(encoded.times, [start - origin - 1e-6, end - origin - 1e-6])
    first = min(first, encoded.size - 1)
    rows = slice(first, max(stop - PAIR, first + 1), PAIR)
    features = np.hstack([hidden[rows], flow[rows]], dtype=np.float32)
    return Utterance(round(start, 3), round(end, 3), clip, features, log_posteriors[rows])


def _without_output_layer(encoder: Encoder) -> Encoder:
    width = len(encoder.head.weights)
    return replace(encoder, head=replace(encoder.head, weights=np.eye(width), bias=np.zeros(width)))
