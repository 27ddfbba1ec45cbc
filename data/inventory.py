"""Viseme inventories: which visemes exist, and which phonemes look like each."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from visemic.data.errors import InputError
from visemic.data.files import read_lines

MPEG4 = ("sil", "PP", "FF", "TH", "DD", "kk", "CH", "SS", "nn", "RR", "aa", "E", "ih", "oh", "ou")
SILENCE = 0
SILENCE_NAME = MPEG4[SILENCE]


@dataclass(frozen=True)
class Inventory:
    """A viseme's id is its place in `names`. The first 15 are always MPEG-4's."""

    names: tuple[str, ...]
    phonemes: dict[str, str]
    """Each phoneme's viseme."""
    exports: dict[str, str] = field(default_factory=dict)
    """The MPEG-4 viseme that stands in for each viseme beyond the 15."""

    def __len__(self) -> int:
        return len(self.names)

    def id_of(self, phoneme: str) -> int:
        """The id of the phoneme's viseme. Raises KeyError for a phoneme that is not in the map."""
        return SILENCE if phoneme == SILENCE_NAME else self.names.index(self.phonemes[phoneme])

    def ids_of(self, phonemes: Iterable[str]) -> tuple[int, ...]:
        return tuple(map(self.id_of, phonemes))

    @staticmethod
    def read(path: Path) -> Inventory:
        """Read a `visemes.tsv`: a viseme, its phonemes, and for a new viseme the one it exports as."""
        names, phonemes, exports = list(MPEG4), {}, {}
        for number, line in read_lines(path):
            viseme, members, export, *_ = [*map(str.strip, line.split("\t")), "", ""]
            if viseme.casefold() == "viseme":
                continue
            if viseme not in names:
                if export not in MPEG4:
                    cause = f'"{viseme}" is no MPEG-4 viseme; name the one it exports as in a third column'
                    raise InputError(path, cause, number)
                names.append(viseme)
                exports[viseme] = export
            phonemes |= dict.fromkeys(members.split(), viseme)
        return Inventory(tuple(names), phonemes, exports)


@cache
def bundled_inventory(language: str = "english") -> Inventory:
    return Inventory.read(Path(__file__).with_name("inventories") / f"{language}.tsv")
