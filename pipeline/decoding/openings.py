"""How far the mouth is open in every picture, measured while it is being tracked for decoding.

For speed, the tracker finds the lips in only some pictures, and the jaw in fewer still. A ridge regression
on the mouth's pixels fills in the pictures between, which costs far less than finding them again.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from visemic.data.arrays import Floats
from visemic.data.frames import Frames
from visemic.runtime.cache import Cache, Feed
from visemic.runtime.recording import Recording
from visemic.stages.measures import MEASURES, measures

_JAW, _LIPS = MEASURES.index("jaw_opening"), MEASURES.index("lip_opening")
_JAW_SHARE = 0.3
_MOUTH_PIXELS = np.s_[:, 16:48:2, 12:52:3]
_RIDGE = 0.1


@dataclass(frozen=True)
class MouthWatch(Cache):
    """A cache that measures the tracked mouths on their way through it. A pipe shows them only once."""

    _feeds: list[Feed] = field(default_factory=list)
    _measured: list[Floats] = field(default_factory=list)

    def feed(
        self, recording: Recording, stage: str, settings: Any, read: Callable[[], Iterable[Frames]]
    ) -> Feed:
        """Start a chain of stages as any cache does, and watch it if it tracks the mouth."""

        def watched() -> Iterator[Frames]:
            for block in read():
                self._measured.append(_openings(block))
                yield block

        if stage != "mouths":
            return super().feed(recording, stage, settings, read)
        self._feeds.append(super().feed(recording, stage, settings, watched))
        return self._feeds[-1]

    def openings(self) -> Floats:
        """Give (2, pictures) times and openings, in spans of the eyes. A close-up has none."""
        blocks = list(self._measured) or [_openings(block) for feed in self._feeds[:1] for block in feed]
        return np.concatenate([np.zeros((2, 0)), *blocks], axis=1)


def _openings(block: Frames) -> Floats:
    """The opening is mostly the gap between the lips, and partly the jaw's drop from its highest."""
    tracked = block.found & block.values["pose"].any(axis=1)
    openings = np.zeros(block.size)
    for shot in np.unique(block.values["shot"][tracked]):
        pictures = tracked & (block.values["shot"] == shot)
        mouths = block.values[pictures]
        lengths, likeness = measures(mouths), _likeness(mouths["crop"])
        lips = _filled_in(lengths[:, _LIPS], likeness)
        jaw = _filled_in(lengths[:, _JAW], likeness)
        openings[pictures] = (1 - _JAW_SHARE) * lips + _JAW_SHARE * (jaw - jaw.min())
    return np.array([block.times[tracked], openings[tracked]])


def _likeness(crops: Floats) -> Floats:
    """Give the (pictures, pictures) products of the mouths' pixels, each at unit contrast."""
    pixels = crops[_MOUTH_PIXELS].reshape(len(crops), -1).astype(np.float32)
    pixels -= pixels.mean(axis=1, keepdims=True)
    pixels /= np.linalg.norm(pixels, axis=1, keepdims=True) + 1e-3
    pixels -= pixels.mean(axis=0)
    return (pixels @ pixels.T).astype(float)


def _filled_in(held: Floats, likeness: Floats) -> Floats:
    """The tracker repeats a measure until it takes the next, so only the changes are to be learned from."""
    fresh = np.flatnonzero(np.diff(held, prepend=np.inf))
    known, mean = likeness[np.ix_(fresh, fresh)], held[fresh].mean()
    ridge = _RIDGE * np.trace(known) / len(fresh) + 1e-6
    return mean + likeness[:, fresh] @ np.linalg.solve(known + ridge * np.eye(len(fresh)), held[fresh] - mean)
