"""Pronunciations: CMUdict, and a user's `lexicon.dict` laid over it."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from visemic.data.errors import InputError
from visemic.data.files import read_lines
from visemic.data.inventory import Inventory, bundled_inventory

Pronunciation = tuple[str, ...]
Entries = dict[str, list[Pronunciation]]


def fold(word: str) -> str:
    """The form under which a word is looked up."""
    return unicodedata.normalize("NFC", word).lower().replace("’", "'")


def split_words(text: str) -> tuple[str, ...]:
    return tuple(re.findall(r"\w+(?:'\w+)*", fold(text)))


def _entries(lines: Iterable[str]) -> Entries:
    entries: Entries = {}
    for line in lines:
        word, *phonemes = line.split()
        entries.setdefault(word.partition("(")[0], []).append(tuple(phonemes))
    return entries


@cache
def cmudict() -> Entries:
    from pocketsphinx import get_model_path

    return _entries(Path(get_model_path("en-us/cmudict-en-us.dict")).read_text("utf-8").splitlines())


@dataclass(frozen=True)
class Lexicon:
    """Every phoneme of every pronunciation that a lexicon gives is in its inventory."""

    entries: Entries = field(default_factory=dict)
    """The user's words. They replace the dictionary's entries."""
    inventory: Inventory = field(default_factory=bundled_inventory)

    @property
    def english(self) -> bool:
        """Whether the inventory is written in ARPAbet, so that CMUdict applies."""
        return self.inventory.phonemes.keys() >= bundled_inventory().phonemes.keys()

    def pronunciations(self, word: str) -> list[Pronunciation]:
        """Empty for an unknown word."""
        word = fold(word)
        return self.entries.get(word) or (cmudict().get(word, []) if self.english else [])

    def spellings(self, word: str) -> list[tuple[int, ...]]:
        """The word's different strings of viseme ids."""
        return list(dict.fromkeys(map(self.inventory.ids_of, self.pronunciations(word))))

    @staticmethod
    def read(path: Path, inventory: Inventory | None = None) -> Lexicon:
        inventory = inventory or bundled_inventory()
        lines = []
        for number, line in read_lines(path):
            word, *phonemes = line.split()
            if unknown := [phoneme for phoneme in phonemes if phoneme not in inventory.phonemes]:
                raise InputError(path, f'phoneme "{unknown[0]}" has no viseme; add it to visemes.tsv', number)
            lines.append(" ".join([fold(word), *phonemes]))
        return Lexicon(_entries(lines), inventory)
