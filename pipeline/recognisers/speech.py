"""The model that reads visemes from sound."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from visemic.data.arrays import Floats
from visemic.data.frames import Frames, with_context
from visemic.data.language.inventory import SILENCE
from visemic.models.delay_network import DelayNetwork
from visemic.models.mixtures import Mixtures
from visemic.models.tying import STATES
from visemic.recognisers.model import Model, require_shape
from visemic.runtime.cache import Cache
from visemic.runtime.recording import Recording
from visemic.stages import mfcc, sound, spectra

RATES_HZ = (8_000, 16_000)
STRIDE = 2
"""A network takes in this many frames side by side and scores them all, which halves its work."""
_SYLLABLE_FRAMES, _NEARBY_FRAMES = 21, 100
_OUT_OF_THE_QUESTION = -20.0
"""The score of speech, against silence, in a frame that holds no sound at all."""


@dataclass(frozen=True)
class SpeechModel(Model):
    """Tied context-dependent viseme HMMs. Their states are scored by `mixtures` or else by `network`."""

    kind: ClassVar[str] = "speech"
    front_ends: ClassVar[tuple[str, ...]] = ("mfcc-1",)
    medium: ClassVar[str] = "audio"
    frame_rate_hz: ClassVar[int] = spectra.FRAME_RATE_HZ
    gap_reason: ClassVar[str] = "no sound"

    rate_hz: int
    """Sound is resampled to this: 8,000 for a model of telephone speech."""
    mixtures: Mixtures | None
    network: DelayNetwork | None
    heard: tuple[bool, ...]
    """For each viseme, whether training held any of it. The others are decoded only if a word needs them."""
    least_voice: float = 0.0
    """Where no sound nearby has this `voice`, silence is favoured. Music has little. 0 favours nothing."""

    def observe(self, recording: Recording, cache: Cache) -> Iterable[Frames]:
        """(frames, tied states) log-likelihoods."""
        features = mfcc.features(cepstra_of(recording, cache, self.rate_hz, pauses=True), live=recording.live)
        return self.hear(features, live=recording.live)

    def hear(self, features: Iterable[Frames], *, live: bool = False) -> Iterator[Frames]:
        """From features to the scores of the tied states. Live sound cannot wait to hear if a voice comes."""
        reach = STRIDE * (self.network.reach + 1) - 1 if self.network else 0
        scores = with_context(features, reach, reach, self._state_scores)
        if live or not self.least_voice:
            return scores
        reach = _NEARBY_FRAMES + _SYLLABLE_FRAMES
        return with_context(scores, reach, reach, self._voice_gated)

    def state_scores(self, features: Floats) -> Floats:
        """`hear` for a whole utterance."""
        return self._state_scores(spectra.timed(features), slice(0, len(features)))

    def score(self, values: Floats) -> Floats:
        """`observe` has scored the states already, and each model has one member."""
        return values[..., None].copy()

    def _state_scores(self, frames: Frames, wanted: slice) -> Floats:
        if self.network:
            scores = _in_strides(self.network, frames, wanted)
        else:
            assert self.mixtures
            scores = self.mixtures.score(frames.values[wanted])
        scores -= scores.max(axis=1, keepdims=True)
        # A viseme that was never heard was never split, so these are all of its states.
        scores[:, np.flatnonzero(~np.repeat(self.heard, STATES))] = scores.min(axis=1, keepdims=True)
        silent = np.where(np.arange(scores.shape[1]) < STATES, 0, _OUT_OF_THE_QUESTION)
        scores[mfcc.soundless(frames.values[wanted])] = silent
        return np.nan_to_num(scores, copy=False).clip(-1e4, out=scores)

    def _voice_gated(self, frames: Frames, wanted: slice) -> Floats:
        nearby = sliding_window_view(np.pad(voice(frames.values), _NEARBY_FRAMES), 2 * _NEARBY_FRAMES + 1)
        scores = frames.values[wanted].copy()
        scores[:, :STATES] += (2 * (self.least_voice - nearby[wanted].max(axis=1))).clip(0, self.least_voice)[
            :, None
        ]
        return scores

    def check(self) -> None:
        """Raise ValueError unless the mixtures or the network fit the tied states."""
        super().check()
        states, symbols = int(self.hmms.tying.max()) + 1, len(self.inventory)
        require_shape("weights", self.hmms.weights, symbols, 1)
        if self.rate_hz not in RATES_HZ or len(self.heard) != symbols or states < STATES * symbols:
            raise ValueError("its sample rate or its list of visemes is wrong")
        if self.network:
            self.network.check(STRIDE * mfcc.FEATURES, STRIDE * states)
        elif self.mixtures:
            require_shape("mixture weights", self.mixtures.weights, states, None)
            for name, array in (("means", self.mixtures.means), ("variances", self.mixtures.variances)):
                require_shape(name, array, *self.mixtures.weights.shape, mfcc.FEATURES)
            if self.mixtures.variances.min() <= 0:
                raise ValueError("a variance is not positive")
        else:
            raise ValueError("it has neither mixtures nor a network")


def voice(scores: Floats) -> Floats:
    """How far silence scores below the best state, on average over a syllable around each frame."""
    padded = np.pad(-scores[:, SILENCE], _SYLLABLE_FRAMES // 2)
    return np.convolve(padded, np.full(_SYLLABLE_FRAMES, 1 / _SYLLABLE_FRAMES), "valid")


def _in_strides(network: DelayNetwork, frames: Frames, wanted: slice) -> Floats:
    """Frames are grouped from the start of the recording, wherever this block begins."""
    early = round(frames.times[0] * spectra.FRAME_RATE_HZ) % STRIDE
    places = np.arange(STRIDE * -(-(early + frames.size) // STRIDE)) - early
    steps = frames.values[places.clip(0, frames.size - 1)].reshape(-1, STRIDE * mfcc.FEATURES)
    first, skipped = divmod(early + wanted.start, STRIDE)
    scores = network.score_padded(steps, slice(first, -(-(early + wanted.stop) // STRIDE)))
    return scores.reshape(STRIDE * len(scores), -1)[skipped:][: wanted.stop - wanted.start]


def cepstra_of(recording: Recording, cache: Cache, rate_hz: int, *, pauses: bool = False) -> Iterable[Frames]:
    """Read the sound at `rate_hz` and take its cepstra, through the cache."""
    return analysis_of(recording, cache, rate_hz, "cepstra", mfcc.cepstra_of_windows, pauses=pauses)


def analysis_of(
    recording: Recording, cache: Cache, rate_hz: int, stage: str, analysis: spectra.Analysis, *, pauses: bool
) -> Iterable[Frames]:
    """Read the sound at `rate_hz` and analyse its windows, through the cache.

    With `pauses`, a long hole in a file's sound is a gap of few frames. Otherwise frame i is at i / 100 s.
    """

    def read() -> Iterator[Frames]:
        if not pauses or recording.span or recording.arrays is not None:
            return spectra.analysed(recording.samples(rate_hz), rate_hz, analysis)
        stretches = sound.read_stretches(
            recording.path, recording.warnings, rate_hz, live=recording.live, number=recording.stream
        )
        return spectra.analysed_with_pauses(stretches, rate_hz, analysis)

    return cache.feed(recording, stage, (rate_hz, pauses), read)
