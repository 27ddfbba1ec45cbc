"""The model that hears phonemes, and pools them into visemes. The bundled speech model is one.

samples → mel bands → convolutional network → posteriors of each phoneme's three states
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np

from visemic.data.arrays import Floats, Ints
from visemic.data.frames import Frames, gathered, with_context
from visemic.data.language.inventory import SILENCE, SILENCE_NAME, Inventory
from visemic.models.delay_network import DelayNetwork
from visemic.models.embedded import plain_hmms
from visemic.models.search import HmmSet
from visemic.models.sound_network import STRIDE, SoundNetwork
from visemic.models.tying import STATES, untied
from visemic.recognisers.model import Model, OpenSettings, require_shape
from visemic.recognisers.speech import analysis_of
from visemic.runtime.cache import Cache
from visemic.runtime.recording import Recording
from visemic.stages import bands, spectra

_LIVE_STEPS = 16, 5
"""Live, the network looks only so far back and ahead."""
_BLOCK_FRAMES = 1500
"""The context on both sides of a block is computed twice, so blocks are long."""
_WORD_SECONDS, _MOST_WORDS, _LENIENCY = 0.5, 6, 0.4
_LEAST_LOGIT = -30.0


@dataclass(frozen=True)
class PhonemeModel(Model):
    """Its word symbols are silence, the phonemes, and then each viseme as "any of its phonemes"."""

    kind: ClassVar[str] = "phonemes"
    front_ends: ClassVar[tuple[str, ...]] = ("bands-1",)
    medium: ClassVar[str] = "audio"
    frame_rate_hz: ClassVar[int] = spectra.FRAME_RATE_HZ
    gap_reason: ClassVar[str] = "no sound"
    knows_english: ClassVar[bool] = True
    rate_hz: ClassVar[int] = bands.RATE_HZ

    network: SoundNetwork
    head: DelayNetwork
    """From the network's steps to the logits of each of their frames. `adapt` trains this part."""
    log_priors: Floats
    """(3 × phonemes,) of each state."""
    prior_power: float
    """When words are searched, the posteriors are divided by the priors to this power."""
    settings: OpenSettings

    def observe(self, recording: Recording, cache: Cache) -> Iterable[Frames]:
        """(frames, 3 × phonemes) log posteriors."""
        return self.hear(self.features(recording, cache), live=recording.live)

    def features(self, recording: Recording, cache: Cache) -> Iterator[Frames]:
        """The network's input."""
        powers = analysis_of(recording, cache, self.rate_hz, "bands", bands.bands_of_windows, pauses=True)
        return bands.features(powers, live=recording.live)

    def hear(self, features: Iterable[Frames], *, live: bool = False) -> Iterator[Frames]:
        """From features to log posteriors."""
        reach = self.network.reach + self.head.reach
        before, after = _LIVE_STEPS if live else (reach, reach)
        blocks = features if live else gathered(features, _BLOCK_FRAMES)
        return with_context(blocks, STRIDE * (before + 1), STRIDE * (after + 1), self._log_posteriors)

    def _log_posteriors(self, frames: Frames, wanted: slice) -> Floats:
        """Steps count from the start of the recording, wherever this block begins."""
        if (frames.clarity[wanted] <= spectra.FAINT).all():  # a hole in the sound may last for hours
            silence = np.where(self.value_roots < STATES, 0, _LEAST_LOGIT).astype(np.float32)
            return np.tile(silence, (wanted.stop - wanted.start, 1))
        skipped = -round(frames.times[0] * self.frame_rate_hz) % STRIDE if wanted.start >= STRIDE else 0
        steps = self.network.run(frames.values[skipped:])
        first, inside = divmod(wanted.start - skipped, STRIDE)
        posteriors = self.posteriors_of(steps, slice(first, -(-(wanted.stop - skipped) // STRIDE)))
        return posteriors[inside:][: wanted.stop - wanted.start]

    def posteriors_of(self, steps: Floats, wanted: slice) -> Floats:
        """The log posteriors of each frame of the wanted ones of the network's steps."""
        logits = self.head.score_padded(steps, wanted).reshape(-1, len(self.log_priors))
        logits = np.maximum(np.nan_to_num(logits - logits.max(axis=1, keepdims=True)), _LEAST_LOGIT)
        logits -= np.log(np.exp(logits).sum(axis=1, keepdims=True))
        logits[:, 1:STATES] = logits[:, :1]  # silence is learned as one state
        return logits

    def score(self, values: Floats) -> Floats:
        """A viseme's state is as likely as that state of all its phonemes together."""
        return np.log(np.exp(values) @ self._pooling + np.float32(1e-30))[..., None]

    def for_words(self, scores: Floats, block: Frames) -> Floats:
        """Words are told apart by their phonemes."""
        phonemes = (block.values - self.prior_power * self.log_priors).reshape(block.size, -1, STATES)
        visemes = [phonemes[:, self._phoneme_visemes == k].max(axis=1) for k in range(1, len(self.inventory))]
        symbols = np.concatenate([phonemes, np.stack(visemes, axis=1)], axis=1)
        symbols[~block.found] = scores[~block.found].reshape(-1, len(self.inventory), STATES)[
            :, self.word_visemes
        ]
        return symbols.reshape(block.size, -1, 1)

    @cached_property
    def phonemes(self) -> tuple[str, ...]:
        """In the order of the network's outputs."""
        return SILENCE_NAME, *self.inventory.phonemes

    @cached_property
    def value_roots(self) -> Ints:
        """The state of a viseme that each state of a phoneme belongs to."""
        return (STATES * self._phoneme_visemes[:, None] + np.arange(STATES)).ravel()

    @property
    def unheard(self) -> Floats:
        """With nothing heard, the posteriors are the priors."""
        return self.log_priors

    @cached_property
    def word_hmms(self) -> HmmSet:
        """One model for each word symbol, with no contexts: the network has seen those."""
        return plain_hmms(len(self.word_visemes), 0.0)

    @property
    def rival_hmms(self) -> HmmSet:
        """A sentence is weighed against free phonemes."""
        return self.word_hmms

    @cached_property
    def word_visemes(self) -> Ints:
        """The viseme of each word symbol."""
        return np.append(self._phoneme_visemes, np.arange(1, len(self.inventory)))

    def word_symbols(self, inventory: Inventory) -> dict[str, int]:
        """A phoneme of another alphabet is heard as any that looks the same."""
        before = len(self.phonemes) - 1
        alike = {name: k and before + k for name, k in super().word_symbols(inventory).items()}
        if inventory.phonemes.keys() >= self.inventory.phonemes.keys():
            alike |= {name: symbol for symbol, name in enumerate(self.phonemes) if symbol != SILENCE}
        return alike

    def rejection_level(self, seconds: float) -> float:
        """A wrong word may fit well by chance, but a long wrong sentence never does."""
        return (
            self.rejection_per_second * float(np.clip(seconds / _WORD_SECONDS, 1, _MOST_WORDS)) ** _LENIENCY
        )

    @property
    def open_settings(self) -> OpenSettings:
        """Those that it was tuned with."""
        return self.settings

    @cached_property
    def _phoneme_visemes(self) -> Ints:
        return np.array(self.inventory.ids_of(self.phonemes))

    @cached_property
    def _pooling(self) -> Floats:
        return np.eye(STATES * len(self.inventory), dtype=np.float32)[self.value_roots]

    def check(self) -> None:
        """Raise ValueError unless the networks lead to the states of its phonemes."""
        super().check()
        states = STATES * len(self.phonemes)
        self.network.check(bands.BANDS, bands.CHANNELS)
        self.head.check(self.network.width, STRIDE * states)
        require_shape("weights", self.hmms.weights, len(self.inventory), 1)
        require_shape("priors", self.log_priors, states)
        if not np.array_equal(self.hmms.tying, untied(len(self.inventory))):
            raise ValueError("its visemes have tied states")
        if set(self._phoneme_visemes) != set(range(len(self.inventory))) or not self.settings.weight > 0:
            raise ValueError("a viseme has no phoneme, or the settings for words are out of range")
