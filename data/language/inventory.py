"""Viseme inventories: which visemes exist, and which phonemes look like each."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from visemic.data.errors import InputError
from visemic.data.files.text import read_rows
from visemic.data.language.alphabets import from_ipa

MPEG4 = ("sil", "PP", "FF", "TH", "DD", "kk", "CH", "SS", "nn", "RR", "aa", "E", "ih", "oh", "ou")
SILENCE = 0
SILENCE_NAME = MPEG4[SILENCE]
MAX_VISEMES = 100
OCULUS_VOWELS = {"ih": "I", "oh": "O", "ou": "U"}
"""What avatars made for the Oculus SDK call three of the visemes."""

_STRESS = re.compile(r"[ˈˌ]|(?<=\D)[012]$")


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
        """The id of each phoneme's viseme."""
        return tuple(map(self.id_of, phonemes))

    def nearest_in(self, other: Inventory) -> list[int]:
        """For each viseme, its id in `other`, or that of the MPEG-4 viseme which stands in for it."""
        known = (name if name in other.names else self.exports[name] for name in self.names)
        return [other.names.index(name) for name in known]

    def phoneme(self, written: str) -> str | None:
        """The phoneme meant. It may have a stress mark, or be English in lower case or IPA."""
        if written in self.phonemes:
            return written
        bare = _STRESS.sub("", unicodedata.normalize("NFC", written))
        if bare in self.phonemes:
            return bare
        if not self.english:
            return None
        return bare.upper() if bare.isascii() and bare.upper() in self.phonemes else from_ipa(bare)

    @property
    def english(self) -> bool:
        """Whether it holds all of ARPAbet."""
        return self.phonemes.keys() >= bundled_inventory().phonemes.keys()

    def viseme(self, written: str) -> str | None:
        """The viseme meant by `written`, in any case, or under its name in the Oculus SDK."""
        if written in self.names:
            return written
        aliases = {short.lower(): name for name, short in OCULUS_VOWELS.items()}
        return (aliases | {name.lower(): name for name in self.names}).get(written.lower())

    @staticmethod
    def read(path: Path) -> Inventory:
        """Read a `visemes.tsv`: a viseme, its phonemes, and for a new viseme the one it exports as."""
        names, phonemes, exports = list(MPEG4), dict[str, str](), dict[str, str]()
        standard = {name.lower(): name for name in MPEG4}
        for number, (viseme, members, export) in _map_rows(path):
            if viseme not in names and not export:
                viseme = standard.get(viseme.lower(), viseme)
            if viseme not in names:
                if not members or len(viseme.split()) != 1:
                    raise InputError(path, "expected a viseme, a tab and its phonemes", number)
                if export.lower() not in standard:
                    cause = f'"{viseme}" is no MPEG-4 viseme; name the one it exports as in a third column'
                    raise InputError(path, cause, number)
                names.append(viseme)
                exports[viseme] = standard[export.lower()]
            for phoneme in unicodedata.normalize("NFC", members).replace(",", " ").split():
                if phonemes.setdefault(phoneme, viseme) != viseme:
                    cause = f'phoneme "{phoneme}" is under both {phonemes[phoneme]} and {viseme}; keep one'
                    raise InputError(path, cause, number)
        if not phonemes:
            raise InputError(path, "lists no phonemes; each row needs a viseme, a tab and its phonemes")
        if len(names) > MAX_VISEMES:
            raise InputError(path, f"has {len(names)} visemes, more than the limit of {MAX_VISEMES}")
        return Inventory(tuple(names), phonemes, exports)


def _map_rows(path: Path) -> Iterator[tuple[int, list[str]]]:
    """Under a header the columns go by name, and whatever stands above it is a title."""
    rows, order = read_rows(path), [0, 1, 2]
    for place, (_, cells) in enumerate(rows):
        titles = [cell.lower().removesuffix("s") for cell in cells]
        if "viseme" in titles:
            rank = {"viseme": 0, "phoneme": 1, "phone": 1}
            ranks = [rank.get(title, 2) for title in (*titles, "", "")]
            order = sorted(range(len(ranks)), key=ranks.__getitem__)[:3]
            rows = rows[place + 1 :]
            break
    for number, cells in rows:
        yield number, [cells[column] if column < len(cells) else "" for column in order]


@cache
def bundled_inventory(language: str = "english") -> Inventory:
    """One of the inventories in `data/inventories`."""
    return Inventory.read(Path(__file__).parents[1] / "inventories" / f"{language}.tsv")
