"""The learned step between PCA and the quantiser."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from visemic.data.arrays import Floats, Ints
from visemic.data.frames import Frames, with_context
from visemic.data.language.inventory import SILENCE
from visemic.models.delay_network import DelayNetwork
from visemic.models.tying import STATES, roots_of

_SYLLABLE_FRAMES, _NEARBY_FRAMES = 6, 30
_LIVE_LENIENCY = 3.5


@dataclass(frozen=True)
class Projection:
    """Gives posteriors of the tied states, from two networks over the frames around each one."""

    network: DelayNetwork
    delay: int
    """The network is centred this many frames before the one that it judges, so live input waits less."""
    short_context: DelayNetwork
    """Sees too little to know words by heart, and so steadies the other on words that are new to it."""
    roots: Ints
    """(tied states,) the short one knows no contexts, so each state takes this output of it."""
    short_context_share: float
    power: float
    """The posteriors are raised to this, so that the quantiser sees the runners-up too."""
    least_speech: float = 0.0
    """Where no syllable nearby is speech with this probability, all is silence. 0 silences nothing."""

    def project(self, blocks: Iterable[Frames], *, live: bool = False) -> Iterator[Frames]:
        """From principal components to the powered posteriors of the tied states."""
        reach = self.network.reach
        powered = with_context(blocks, reach + self.delay, reach - self.delay, self._compute)
        if not self.least_speech:
            return powered
        before = _NEARBY_FRAMES + _SYLLABLE_FRAMES
        return with_context(powered, before, 0 if live else _NEARBY_FRAMES, partial(self._gated, live))

    def _gated(self, live: bool, frames: Frames, wanted: slice) -> Floats:
        """A smile or a chew is a little like speech throughout, but nowhere very like it."""
        speech = np.where(frames.found, 1 - frames.values[:, SILENCE] ** (1 / self.power), 0)
        if live:  # waiting for a whole syllable would silence the start of each sentence
            nearby, least = _windows(speech, _NEARBY_FRAMES, 0), self.least_speech**_LIVE_LENIENCY
        else:
            syllables = _windows(speech, _SYLLABLE_FRAMES - 1, 0).mean(axis=1)
            nearby, least = _windows(syllables, _NEARBY_FRAMES, _NEARBY_FRAMES), self.least_speech
        values = frames.values[wanted].copy()
        values[nearby[wanted].max(axis=1) < least] = np.arange(values.shape[1]) == SILENCE
        return values

    def _compute(self, frames: Frames, wanted: slice) -> Floats:
        earlier = slice(wanted.start - self.delay, wanted.stop - self.delay)
        logits = (1 - self.short_context_share) * self.network.score_padded(frames.values, earlier)
        logits += (self.short_context_share * self.short_context.score_padded(frames.values, wanted))[
            :, self.roots
        ]
        logits = np.maximum(logits - logits.max(axis=1, keepdims=True), -30)
        return np.exp(self.power * (logits - np.log(np.exp(logits).sum(axis=1, keepdims=True))))

    def check(self, components: int, tying: Ints) -> None:
        """Raise ValueError unless it leads from so many components to these tied states."""
        self.network.check(components, len(self.roots))
        self.short_context.check(components, STATES * len(tying))
        if self.roots.dtype.kind != "i" or not np.array_equal(self.roots, roots_of(tying)):
            raise ValueError("the projection does not fit the tied states")
        if not (
            0 <= self.delay <= self.network.reach
            and 0 < self.power <= 1
            and 0 <= self.short_context_share <= 1
        ):
            raise ValueError("the projection's settings are out of range")


def _windows(values: Floats, before: int, after: int) -> Floats:
    return sliding_window_view(np.pad(values, (before, after), "edge"), before + 1 + after)
