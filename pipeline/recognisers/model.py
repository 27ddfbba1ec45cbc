"""What lip models and speech models have in common, and the file that holds either."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from importlib import import_module
from os import PathLike
from pathlib import Path
from typing import ClassVar

from visemic.cache import Cache, digest
from visemic.confidence import Calibration
from visemic.data.archive import Arrays, flatten, read_archive, rebuild, write_archive
from visemic.data.arrays import Floats
from visemic.data.errors import InputError
from visemic.data.frames import Frames
from visemic.data.inventory import MPEG4, Inventory
from visemic.models.search import HmmSet, Pruning
from visemic.recording import Recording

FORMAT = 1
"""The fields of a model and of its parts are the file's layout: changing them needs a migration."""
_KINDS = {"video": ("visemic.lips.model", "LipModel"), "audio": ("visemic.speech.model", "SpeechModel")}


@dataclass(frozen=True)
class Card:
    recipe: str
    description: str
    """What it was trained on, with credit, and how well it does."""
    talkers: int
    seconds: float
    clip_hashes: tuple[str, ...]
    """The content hash of each training clip, so that scores on those can be shown apart."""


@dataclass(frozen=True)
class Model(ABC):
    """A subclass is a frozen dataclass of arrays, JSON values, tuples and more such dataclasses."""

    medium: ClassVar[str]
    frame_rate_hz: ClassVar[int]
    gap_reason: ClassVar[str]

    card: Card
    inventory: Inventory
    hmms: HmmSet
    pruning: Pruning
    calibration: Calibration
    rejection_per_second: float
    """A sentence is rejected if it scores this far below the free loop, for each second of speech."""

    @abstractmethod
    def observe(self, recording: Recording, cache: Cache) -> Iterable[Frames]:
        """The model's features, in blocks. Frame i covers i / frame_rate_hz up to the next."""

    @abstractmethod
    def score(self, values: Floats) -> Floats:
        """(frames, tied states, members) finite log-likelihoods of one block's values."""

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
        if not (self.pruning.beam > 0 and 0 < self.pruning.most <= 10**6):
            raise ValueError("the pruning settings are out of range")
        known = {*self.inventory.phonemes.values(), *self.inventory.exports.values()}
        if self.inventory.names[: len(MPEG4)] != MPEG4 or not known <= set(self.inventory.names):
            raise ValueError("the inventory is not MPEG-4's")

    @cached_property
    def key(self) -> str:
        return digest(self)

    def save(self, path: str | PathLike[str]) -> None:
        arrays: Arrays = {}
        header = {"format": FORMAT, "medium": self.medium, "model": flatten(self, arrays)}
        write_archive(Path(path), header, arrays)


def require_shape(name: str, array: Floats, *wanted: int | None) -> None:
    """None stands for any length but 0."""
    fits = (got > 0 and want in (None, got) for got, want in zip(array.shape, wanted, strict=False))
    if array.ndim != len(wanted) or not all(fits):
        raise ValueError(f"{name} has shape {array.shape}, wanted {wanted}")


def load_model(path: str | PathLike[str]) -> Model:
    """Read a model file. A process reads each one once."""
    path = Path(path)
    if not path.is_file():
        raise InputError(path, "no such model file")
    return _load(path, path.stat().st_ino, path.stat().st_mtime_ns)


@lru_cache(maxsize=4)
def _load(path: Path, *_identity: int) -> Model:
    header, arrays = read_archive(path)
    if header.get("format") != FORMAT:
        raise InputError(path, f"is in model format {header.get('format')}, not {FORMAT}; upgrade visemic")
    try:
        module, kind = _KINDS[header["medium"]]
        model: Model = rebuild(getattr(import_module(module), kind), header["model"], arrays)
        model.check()
    except (KeyError, ValueError, TypeError, IndexError) as error:
        raise InputError(path, f"is a damaged model: {error}") from error
    return model
