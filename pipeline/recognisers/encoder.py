"""The front end "encoder-1": a convolutional network over the tracked mouth, trained once on many faces."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

from visemic.data.arrays import Floats
from visemic.data.frames import Frames, with_context
from visemic.data.language.inventory import MPEG4
from visemic.models.delay_network import DelayNetwork
from visemic.models.image_network import ImageNetwork
from visemic.models.tying import STATES
from visemic.recognisers.detector import MouthDetector
from visemic.recognisers.model import Card
from visemic.runtime.cache import digest
from visemic.stages.describe import PATCH_SHAPE
from visemic.stages.normalise import PATCH
from visemic.stages.patches import CHANNELS, GRID, PAIR, channels, in_pairs, pair_context, patches


@dataclass(frozen=True)
class Encoder:
    """Gives a vector for each frame, at 50 frames a second. In a gap it is all zeros."""

    name: ClassVar[str] = "encoder-1"
    stage: ClassVar[str] = "encoder"

    card: Card
    network: ImageNetwork
    """From one image of `channels` to the vectors of both frames of its pair."""
    detector: MouthDetector
    head: DelayNetwork
    """Scores the three states of each MPEG-4 viseme. A projection starts as a copy of it."""
    delay: int
    """The head is centred this many frames before the one that it judges."""

    @property
    def groups(self) -> tuple[int, ...]:
        """Its features are one group for PCA."""
        return 0, len(self.network.bias) // PAIR

    @cached_property
    def key(self) -> str:
        """A hash of all that has a say in its output."""
        return digest(self.network, self.detector)

    def features(
        self, mouths: Iterable[Frames], *, live: bool = False, grid: Floats = GRID
    ) -> Iterator[Frames]:
        """From MOUTH records at any rate to its vectors."""
        seen = self.detector.mark_hidden(patches(mouths, live=live, grid=grid))
        return self._encode(in_pairs(seen), live)

    def from_normalised(self, blocks: Iterable[Frames]) -> Iterator[Frames]:
        """As `features`, from what `normalise` gives."""
        return self._encode((block.holding(block.values[:, PATCH]) for block in blocks), live=False)

    def _encode(self, blocks: Iterable[Frames], live: bool) -> Iterator[Frames]:
        def compute(frames: Frames, wanted: slice) -> Floats:
            images, inside = channels(frames, wanted, live=live)
            vectors = self.network.run(images).reshape(PAIR * len(images), -1)[inside]
            return vectors * frames.found[wanted, None]

        return with_context(blocks, *pair_context(live), compute)

    def state_logits(self, features: Floats) -> Floats:
        """(frames, 3 × 15) its own reading of the vectors of a whole clip."""
        return self.head.score_padded(features, slice(-self.delay, len(features) - self.delay))

    def check(self) -> None:
        """Raise ValueError unless its networks fit each other."""
        self.network.check((*PATCH_SHAPE, CHANNELS), PAIR * self.groups[-1])
        self.detector.check()
        self.head.check(self.groups[-1], STATES * len(MPEG4))
        if not 0 <= self.delay <= self.head.reach:
            raise ValueError("the encoder's delay is out of range")
