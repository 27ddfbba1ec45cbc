"""The model that reads visemes from video."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from visemic.data.arrays import Floats, Ints
from visemic.data.errors import UsageError
from visemic.data.frames import Frames, with_context
from visemic.models.delay_network import DelayNetwork
from visemic.models.tying import STATES, roots_of
from visemic.recognisers.front_end import normalised_of
from visemic.recognisers.model import Model, require_shape
from visemic.runtime.cache import Cache, Feed, digest
from visemic.runtime.recording import Recording
from visemic.stages.describe import FEATURES
from visemic.stages.quantise import SYMBOLS, Codebooks
from visemic.stages.resample import FRAME_RATE_HZ

if TYPE_CHECKING:
    from hmmlearn.hmm import CategoricalHMM


@dataclass(frozen=True)
class Projection:
    """The learned step between PCA and the quantiser: posteriors of the tied states, from two networks."""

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

    def project(self, blocks: Iterable[Frames]) -> Iterator[Frames]:
        """From principal components to the powered posteriors of the tied states."""
        reach = self.network.reach
        return with_context(blocks, reach + self.delay, reach - self.delay, self._compute)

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


@dataclass(frozen=True)
class Members:
    """The boosted models' members. Member m reads codebook m, or the only one."""

    transitions: Floats
    """(visemes, members, 3, 3)"""
    log_emissions: Floats
    """(members, symbols, tied states) the log of a symbol's probability over its overall frequency."""
    frequencies: Floats
    """(members, symbols)"""
    shares: Floats
    """(visemes, members) each member's α, as a share of its viseme's."""


@dataclass(frozen=True)
class LipModel(Model):
    """If `hmms` has one member, the members follow one state path and their scores pool frame by frame."""

    kind: ClassVar[str] = "lips"
    front_ends: ClassVar[tuple[str, ...]] = ("descriptors-1",)
    medium: ClassVar[str] = "video"
    frame_rate_hz: ClassVar[int] = FRAME_RATE_HZ
    gap_reason: ClassVar[str] = "no face"

    key_frame_seconds: float
    pca: Floats
    """(features, components)"""
    projection: Projection | None
    codebooks: Codebooks
    members: Members
    state_scores: Floats
    """(tied states,) added at every frame: a share of each state's log prior."""

    def observe(self, recording: Recording, cache: Cache) -> Feed:
        """(frames, codebooks) symbols."""
        return self.components(recording, cache).then("symbols", self._keys[1], self._quantise)

    def components(self, recording: Recording, cache: Cache) -> Feed:
        """(frames, components) the output of PCA."""
        normalised = normalised_of(recording, cache, self.key_frame_seconds)
        return normalised.then("pca", self._keys[0], self._reduce)

    def read_features(self, normalised: Iterable[Frames]) -> Iterator[Frames]:
        """As `observe`, from features that are already at hand."""
        return self._quantise(self._reduce(normalised))

    def _reduce(self, normalised: Iterable[Frames]) -> Iterator[Frames]:
        return (block.holding(block.values @ self.pca) for block in normalised)

    def _quantise(self, components: Iterable[Frames]) -> Iterator[Frames]:
        for block in self.projection.project(components) if self.projection else components:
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

    @cached_property
    def _keys(self) -> tuple[str, str]:
        return digest(self.pca), digest(self.projection, self.codebooks)

    @cached_property
    def _tables(self) -> Floats:
        tables = self.members.log_emissions.astype(np.float32) + self.state_scores.astype(np.float32)
        if self.hmms.weights.shape[1] == 1:
            tables *= self.members.shares[roots_of(self.hmms.tying) // STATES].T[:, None].astype(np.float32)
        return np.nan_to_num(tables).clip(-1e4, 1e4)

    def to_hmmlearn(
        self, viseme: str, left: str = "sil", right: str = "sil"
    ) -> list[tuple[float, CategoricalHMM]]:
        """The share and the HMM of each member of a viseme between two neighbours."""
        from hmmlearn.hmm import CategoricalHMM

        if unknown := {viseme, left, right} - set(self.inventory.names):
            raise UsageError(f'"{unknown.pop()}" is no viseme; choose from {" ".join(self.inventory.names)}')
        context, members, converted = (
            tuple(map(self.inventory.names.index, (viseme, left, right))),
            self.members,
            [],
        )
        for number, share in enumerate(members.shares[context[0]].tolist()):
            hmm = CategoricalHMM(STATES, n_features=SYMBOLS, init_params="", params="te")
            ratios = np.exp(members.log_emissions[number][:, self.hmms.tying[context]].T.astype(float))
            emissions = ratios * members.frequencies[number]
            hmm.startprob_, hmm.transmat_ = np.eye(STATES)[0], members.transitions[context[0], number]
            hmm.emissionprob_ = emissions / emissions.sum(axis=1, keepdims=True)
            converted.append((share, hmm))
        return converted

    def check(self) -> None:
        """Raise ValueError unless each stage takes what the one before it gives."""
        super().check()
        states, visemes, members = int(self.hmms.tying.max()) + 1, len(self.inventory), self.members
        require_shape("pca", self.pca, FEATURES, None)
        require_shape("emissions", members.log_emissions, None, SYMBOLS, states)
        require_shape("frequencies", members.frequencies, count := len(members.log_emissions), SYMBOLS)
        require_shape("member transitions", members.transitions, visemes, count, STATES, STATES)
        require_shape("shares", members.shares, visemes, count)
        require_shape("state scores", self.state_scores, states)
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
