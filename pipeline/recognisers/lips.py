"""The model that reads visemes from video, and its chain of stages:

pictures → tracked mouth → encoder or descriptors, 50 fps → PCA → projection → 128 symbols → boosted HMMs
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from visemic.data.arrays import Floats, Ints
from visemic.data.errors import UsageError
from visemic.data.frames import Frames
from visemic.data.language.inventory import SILENCE
from visemic.models.search import HmmSet
from visemic.recognisers.encoder import Encoder
from visemic.recognisers.front_end import Descriptors, FrontEnd, features_of, sound_advice
from visemic.recognisers.members import Members
from visemic.recognisers.model import Model, require_shape
from visemic.recognisers.projection import Projection
from visemic.runtime.cache import Cache, Feed, digest
from visemic.runtime.recording import Recording
from visemic.stages.quantise import SYMBOLS, Codebooks
from visemic.stages.resample import FRAME_RATE_HZ

if TYPE_CHECKING:
    from hmmlearn.hmm import CategoricalHMM

_PROGRESS_BONUS = 1.0


@dataclass(frozen=True)
class LipModel(Model):
    """If `hmms` has one member, the members follow one state path and their scores pool frame by frame."""

    kind: ClassVar[str] = "lips"
    front_ends: ClassVar[tuple[str, ...]] = (Descriptors.name, Encoder.name)
    medium: ClassVar[str] = "video"
    frame_rate_hz: ClassVar[int] = FRAME_RATE_HZ
    gap_reason: ClassVar[str] = "no face"

    key_frame_seconds: float
    encoder: Encoder | None
    """Without one, the model reads the fixed descriptors."""
    pca: Floats
    """(features, components)"""
    projection: Projection | None
    codebooks: Codebooks
    members: Members
    state_scores: Floats
    """(tied states,) added at every frame: a share of each state's log prior."""
    word_state_scores: Floats | None
    """Take their place when words are searched, since the words say which visemes are likely."""

    def observe(self, recording: Recording, cache: Cache) -> Feed:
        """(frames, codebooks) symbols."""
        quantise = partial(self._quantise, live=recording.live)
        return self.components(recording, cache).then("symbols", self._keys[1], quantise)

    def components(self, recording: Recording, cache: Cache) -> Feed:
        """(frames, components) the output of PCA."""
        features = features_of(self.front, recording, cache, self.key_frame_seconds)
        return features.then("pca", self._keys[0], self._reduce)

    def read_mouths(self, mouths: Iterable[Frames]) -> Iterator[Frames]:
        """As `observe`, from MOUTH records that are already at hand."""
        return self.symbols_of(self.front.features(mouths))

    def read_features(self, normalised: Iterable[Frames]) -> Iterator[Frames]:
        """As `observe`, from what `stages.normalise` gives."""
        return self.symbols_of(self.front.from_normalised(normalised))

    def symbols_of(self, features: Iterable[Frames]) -> Iterator[Frames]:
        """As `observe`, from the front end's features."""
        return self._quantise(self._reduce(features))

    def _reduce(self, features: Iterable[Frames]) -> Iterator[Frames]:
        return (block.holding(block.values @ self.pca) for block in features)

    def _quantise(self, components: Iterable[Frames], live: bool = False) -> Iterator[Frames]:
        for block in self.projection.project(components, live=live) if self.projection else components:
            yield block.holding(self.codebooks.symbols(block.values))

    def score(self, values: Ints) -> Floats:
        """Look up each symbol's log-likelihood ratio under each tied state."""
        tables, streams = self._tables, values.T[np.arange(len(self._tables)) % values.shape[1]]
        if self.hmms.weights.shape[1] > 1:
            return np.stack([table[symbols] for table, symbols in zip(tables, streams, strict=True)], axis=2)
        scores = tables[0][streams[0]]
        for table, symbols in zip(tables[1:], streams[1:], strict=True):
            scores += table[symbols]
        return scores[..., None]

    @property
    def front(self) -> FrontEnd:
        """What turns the tracked mouth into features."""
        return self.encoder or Descriptors()

    @property
    def clip_hashes(self) -> set[str]:
        """Of every clip that it or its encoder was trained on."""
        return super().clip_hashes.union(self.encoder.card.clip_hashes if self.encoder else ())

    @cached_property
    def word_hmms(self) -> HmmSet:
        """A viseme of its usual length earns a little. Otherwise paths that lag crowd out the true one."""
        if self.word_state_scores is None:
            return self.hmms
        durations = self.hmms.log_durations - self.hmms.log_durations.max(axis=1, keepdims=True)
        durations[SILENCE + 1 :] += _PROGRESS_BONUS
        return replace(self.hmms, log_durations=durations)

    @property
    def word_bias(self) -> Floats | None:
        """Swaps the one set of state scores for the other."""
        if self.word_state_scores is None:
            return None
        return (self.word_state_scores - self.state_scores).astype(np.float32)[:, None]

    def advice(self, recording: Recording) -> str:
        """Say so if the file has sound to turn to."""
        return sound_advice(recording)

    @cached_property
    def _keys(self) -> tuple[str, str]:
        return digest(self.pca), digest(self.projection, self.codebooks)

    @cached_property
    def _tables(self) -> Floats:
        tables = self.members.log_emissions.astype(np.float32) + self.state_scores.astype(np.float32)
        if self.hmms.weights.shape[1] == 1:
            tables *= self.members.shares[self.state_visemes].T[:, None].astype(np.float32)
        return np.nan_to_num(tables).clip(-1e4, 1e4)

    def to_hmmlearn(
        self, viseme: str, left: str = "sil", right: str = "sil"
    ) -> list[tuple[float, CategoricalHMM]]:
        """The share and the HMM of each member of a viseme between two neighbours."""
        if unknown := {viseme, left, right} - set(self.inventory.names):
            raise UsageError(f'"{unknown.pop()}" is no viseme; choose from {" ".join(self.inventory.names)}')
        context = tuple(map(self.inventory.names.index, (viseme, left, right)))
        return self.members.to_hmmlearn(context[0], self.hmms.tying[context])

    def check(self) -> None:
        """Raise ValueError unless each stage takes what the one before it gives."""
        super().check()
        if self.front_end != self.front.name:
            raise ValueError("its front end is not the one that it names")
        if self.encoder:
            self.encoder.check()
        states = int(self.hmms.tying.max()) + 1
        require_shape("pca", self.pca, self.front.groups[-1], None)
        self.members.check(len(self.inventory), states)
        count = len(self.members.log_emissions)
        for scores in (self.state_scores, self.word_state_scores):
            require_shape("state scores", self.state_scores if scores is None else scores, states)
        require_shape("codebook features", features := self.codebooks.features, None, None)
        require_shape("codewords", self.codebooks.codewords, len(features), SYMBOLS, features.shape[1])
        if self.projection:
            self.projection.check(self.pca.shape[1], self.hmms.tying)
        width = states if self.projection else self.pca.shape[1]
        if features.dtype.kind != "i" or features.min() < 0 or features.max() >= width:
            raise ValueError("a codebook names features that do not exist")
        if self.hmms.weights.shape[1] not in (1, count) or len(np.unique(self.hmms.tying)) != states:
            raise ValueError("its members or tied states do not add up")
        if not 0 <= self.key_frame_seconds <= 10:
            raise ValueError("its key frames are too far apart")
