"""What lip models and speech models have in common."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import ClassVar

import numpy as np

from visemic.data.arrays import Floats, Ints
from visemic.data.files.archive import Arrays, flatten, write_archive
from visemic.data.frames import Frames
from visemic.data.language.inventory import MPEG4, SILENCE, Inventory
from visemic.models.search import HmmSet, Pruning
from visemic.models.tying import STATES, roots_of
from visemic.recognisers.confidence import Calibration
from visemic.runtime.cache import Cache, digest
from visemic.runtime.recording import Recording

FORMAT = 2
"""The fields of a model and its parts are its file's layout: changing them needs a migration in `store`."""
_GAP_SPEECH_SCORE = -0.1
"""In a gap all states score alike, but for this slight bias toward silence."""


@dataclass(frozen=True)
class Card:
    """Where a model came from."""

    recipe: str
    description: str
    """What it was trained on, with credit, and how well it does."""
    talkers: int
    seconds: float
    clip_hashes: tuple[str, ...]
    """The content hash of each training clip, so that scores on those can be shown apart."""


@dataclass(frozen=True)
class OpenSettings:
    """How a model searches under a language model."""

    weight: float = 4.0
    """Multiplies the language model's log probabilities. Neighbouring frames tell much the same."""
    symbol_penalty: float = 0.0
    pause: float = -1.0
    """The log probability of a pause, as the next two are of unknown speech."""
    first_unknown: float = -14.0
    next_unknown: float = -3.5
    most_misfit: float = 0.28
    """Words give way to the free reading if their mean log posterior lies so far below that one's."""
    visemes: Calibration | None = None
    """For the visemes of the words that were found. Without it they are judged as free ones are."""
    words: Calibration | None = None


@dataclass(frozen=True)
class Model(ABC):
    """A subclass is a frozen dataclass of arrays, JSON values, tuples and more such dataclasses."""

    kind: ClassVar[str]
    front_ends: ClassVar[tuple[str, ...]]
    """Those that this release can compute. What a released one computes never changes."""
    medium: ClassVar[str]
    frame_rate_hz: ClassVar[int]
    gap_reason: ClassVar[str]
    knows_english: ClassVar[bool] = False
    """It is more accurate when it searches English words than when it decodes freely."""

    front_end: str
    """Names the stages whose output the model was trained on."""
    card: Card
    inventory: Inventory
    hmms: HmmSet
    pruning: Pruning
    most_word_hypotheses: int
    """Lips tell words apart so weakly that the true sentence needs many rivals kept beside it."""
    calibration: Calibration
    rejection_per_second: float
    """A sentence is rejected if it scores this far below the free loop, for each second of speech."""

    @abstractmethod
    def observe(self, recording: Recording, cache: Cache) -> Iterable[Frames]:
        """The model's features, in blocks. Frame i covers i / frame_rate_hz up to the next."""

    @abstractmethod
    def score(self, values: Floats) -> Floats:
        """(frames, tied states, members) finite log-likelihoods of one block's values."""

    def score_block(self, block: Frames) -> Floats:
        """Score as `score` does, with no evidence from the frames that could not be read."""
        scores = self.score(block.values)
        scores[~block.found] = np.where(self.state_visemes == SILENCE, 0, _GAP_SPEECH_SCORE)[:, None]
        return scores

    def for_words(self, scores: Floats, block: Frames) -> Floats:
        """What `score_block` gave, as a search among words takes it."""
        bias = self.word_bias
        return scores if bias is None else scores + block.found[:, None, None] * bias

    def state_posteriors(self, scores: Floats) -> Floats:
        """(frames, tied states) from what `score_block` gave, all being equally likely beforehand."""
        states = np.einsum("fsm,sm->fs", scores, self._pooling_weights[0]) * self.calibration.sharpness
        shares = np.exp(np.maximum(states - states.max(axis=1, keepdims=True), -50))
        return shares / shares.sum(axis=1, keepdims=True)

    def viseme_posteriors(self, scores: Floats) -> Floats:
        """(frames, visemes) the sum over each one's states."""
        return self.state_posteriors(scores) @ self._pooling_weights[1]

    @cached_property
    def _pooling_weights(self) -> tuple[Floats, Floats]:
        members = np.eye(len(self.inventory), dtype=np.float32)[self.state_visemes]
        return self.hmms.weights[self.state_visemes].astype(np.float32), members

    @cached_property
    def state_visemes(self) -> Ints:
        """(tied states,) the viseme that each belongs to."""
        return roots_of(self.hmms.tying) // STATES

    @property
    def value_roots(self) -> Ints:
        """For a model of sound, 3 × the viseme + the state of each of the scores that `observe` gives."""
        return roots_of(self.hmms.tying)

    @property
    def unheard(self) -> Floats:
        """For a model of sound, the scores of a frame that tells nothing."""
        return np.zeros(len(self.value_roots), np.float32)

    @property
    def word_hmms(self) -> HmmSet:
        """The HMMs as a search among words takes them."""
        return self.hmms

    @property
    def word_bias(self) -> Floats | None:
        """(tied states, 1) added to the scores when words are searched, if they are to differ."""
        return None

    @property
    def rival_hmms(self) -> HmmSet | None:
        """A sentence is weighed against a free loop of these. With None, the free reading itself serves."""
        return None if self.word_bias is None else self.hmms

    @property
    def word_visemes(self) -> Ints:
        """The viseme of each symbol of `word_hmms`."""
        return np.arange(len(self.inventory))

    def word_symbols(self, inventory: Inventory) -> dict[str, int]:
        """The symbol of `word_hmms` for each phoneme of any language: that of the nearest viseme."""
        nearest = inventory.nearest_in(self.inventory)
        return {phoneme: nearest[inventory.id_of(phoneme)] for phoneme in inventory.phonemes}

    @property
    def open_settings(self) -> OpenSettings:
        """The usual ones, on the scale of its scores."""
        return OpenSettings(OpenSettings.weight / self.calibration.sharpness * self.frame_rate_hz / 100)

    @property
    def name(self) -> str:
        """Its kind, its recipe and the start of its hash, as a track records them."""
        return f"{self.kind}/{self.card.recipe}/{self.key[:8]}"

    @property
    def clip_hashes(self) -> set[str]:
        """The content hash of every clip that it was trained on."""
        return set(self.card.clip_hashes)

    def rejection_level(self, seconds: float) -> float:
        """How far below the free loop a sentence of so much speech may score, for each second."""
        return self.rejection_per_second

    def advice(self, recording: Recording) -> str:
        """What to add to the line that says that a recording cannot be read."""
        return ""

    def check(self) -> None:
        """Raise ValueError unless the arrays fit each other. The compiled search trusts them to."""
        hmms, symbols = self.hmms, len(self.inventory)
        members = hmms.weights.shape[-1] if hmms.weights.ndim else 0
        require_shape("tying", hmms.tying, symbols, symbols, symbols, 3)
        require_shape("weights", hmms.weights, symbols, None)
        require_shape("transitions", hmms.log_transitions, symbols, members, 3, 3)
        require_shape("exits", hmms.log_exits, symbols, 3)
        require_shape("durations", hmms.log_durations, symbols, None)
        if hmms.tying.dtype.kind != "i" or hmms.tying.min() < 0 or hmms.tying.max() >= hmms.tying.size:
            raise ValueError("the tying table names states that do not exist")
        if not (
            self.pruning.beam > 0
            and all(0 < most <= 10**6 for most in (self.pruning.most, self.most_word_hypotheses))
        ):
            raise ValueError("the pruning settings are out of range")
        known = {*self.inventory.phonemes.values(), *self.inventory.exports.values()}
        if self.inventory.names[: len(MPEG4)] != MPEG4 or not known <= set(self.inventory.names):
            raise ValueError("the inventory is not MPEG-4's")

    @cached_property
    def key(self) -> str:
        """A hash of all that it holds."""
        return digest(self)

    def save(self, path: str | PathLike[str]) -> None:
        """Write the model as one file of plain arrays and JSON."""
        arrays: Arrays = {}
        header = {"format": FORMAT, "kind": self.kind, "model": flatten(self, arrays)}
        write_archive(Path(path), header, arrays)


def require_shape(name: str, array: Floats, *wanted: int | None) -> None:
    """Raise ValueError unless the array has this shape, where None stands for any length but 0."""
    fits = (got > 0 and want in (None, got) for got, want in zip(array.shape, wanted, strict=False))
    if array.ndim != len(wanted) or not all(fits):
        raise ValueError(f"{name} has shape {array.shape}, wanted {wanted}")
