"""Pronunciations: CMUdict, and a user's `lexicon.dict` laid over it."""

from __future__ import annotations

import re
import unicodedata
from bisect import bisect_left
from dataclasses import dataclass, field
from functools import cache, lru_cache
from importlib.util import find_spec
from pathlib import Path

from visemic.data.errors import InputError
from visemic.data.files.disk import content_hash
from visemic.data.files.text import read_lines
from visemic.data.language.inventory import Inventory, bundled_inventory
from visemic.data.language.text import fold, split_words

Pronunciation = tuple[str, ...]
Entries = dict[str, list[Pronunciation]]

_VARIANT = re.compile(r"\(\d+\)$")
_COMMENT = re.compile(r"^(;;|#).*|\s#.*")
_PROBABILITY = re.compile(r"\d+\.\d+|[01]|\d(\.\d+)?[eE]-\d+")
"""The Montreal Forced Aligner's dictionaries have up to four between a word and its phonemes."""
_OPTIONAL_MARKS = re.compile("[\u0300\u0301\u0591-\u05c7\u0640\u064b-\u0652\u0670]")
"""Stress accents, and the vowel points of Hebrew and Arabic: a word is the same without them."""
_OUTPUT = re.compile(r"^\[[^\]]*\](?= )")
"""What HTK prints for the word."""
_NOISE = re.compile(r"\[.*\]|<.*>|\+.*\+|!.*")
_CMUDICT = "cmudict-en-us.dict"
_FILLERS = ("sil", "sp", "spn", "nsn")


def english_file(name: str) -> Path:
    """One of the files of English that pocketsphinx brings, found without importing it."""
    package = find_spec("pocketsphinx")
    assert package and package.origin
    return Path(package.origin).parent / "model" / "en-us" / name


@cache
def dictionary_key() -> str:
    """Identify the English dictionary, for a cache key."""
    return content_hash(english_file(_CMUDICT))


@cache
def _cmudict_lines() -> list[str]:
    return sorted(english_file(_CMUDICT).read_text("utf-8").splitlines())


@cache
def cmudict() -> Entries:
    """The whole dictionary. A `Lexicon` looks single words up without parsing it."""
    entries: Entries = {}
    for word, *phonemes in map(str.split, _cmudict_lines()):
        entries.setdefault(word.partition("(")[0], []).append(tuple(phonemes))
    return entries


@lru_cache(maxsize=1 << 16)
def _look_up(word: str) -> list[Pronunciation]:
    lines, plain = _cmudict_lines(), re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFD", word))
    spans = [(f"{plain} ", f"{plain}!"), (f"{plain}(", f"{plain})")] if " " not in plain else []
    found = (lines[bisect_left(lines, low) : bisect_left(lines, high)] for low, high in spans)
    return [tuple(line.split()[1:]) for span in found for line in span]


@dataclass(frozen=True)
class Lexicon:
    """Every phoneme of every pronunciation that a lexicon gives is in its inventory."""

    entries: Entries = field(default_factory=dict)
    """The user's words. They replace the dictionary's entries."""
    inventory: Inventory = field(default_factory=bundled_inventory)

    @property
    def english(self) -> bool:
        """Whether the inventory is written in ARPAbet, so that CMUdict applies."""
        return self.inventory.english

    def words_in(self, text: str) -> tuple[str, ...]:
        """Split text into the words that are said, keeping this lexicon's own entries whole."""
        return split_words(text, known=self.entries, english=self.english)

    def pronunciations(self, word: str) -> list[Pronunciation]:
        """Empty for an unknown word."""
        word = fold(word)
        own = self.entries.get(word) or self.entries.get(_OPTIONAL_MARKS.sub("", word))
        return list(own or (_look_up(word) if self.english else ()))

    def can_guess(self, word: str) -> bool:
        """Whether English spelling gives a fair idea of how the word is said."""
        return self.english and word.isascii() and word.isprintable() and any(map(str.isalnum, word))

    def can_say(self, word: str) -> bool:
        """Whether the word is in the dictionary, or can be guessed."""
        return bool(self.pronunciations(word)) or self.can_guess(word)

    def viseme_pronunciations(self, word: str) -> list[tuple[int, ...]]:
        """The word's different strings of viseme ids."""
        return list(dict.fromkeys(map(self.inventory.ids_of, self.pronunciations(word))))

    @staticmethod
    def read(path: Path, inventory: Inventory | None = None) -> Lexicon:
        """Read lines of a word and its phonemes, as CMUdict, Kaldi and the Montreal Forced Aligner do."""
        inventory = inventory or bundled_inventory()
        entries: Entries = {}
        for number, line in read_lines(path):
            word, *written = _COMMENT.sub("", line).split() or [""]
            written = _OUTPUT.sub("", " ".join(written)).split()
            while written and written[0] not in inventory.phonemes and _PROBABILITY.fullmatch(written[0]):
                del written[0]
            if word and not written:
                raise InputError(
                    path, f'"{word}" has no phonemes; put spaces after it and between them', number
                )
            written = [s for s in written if s.lower() not in _FILLERS or s in inventory.phonemes]
            if not written or (_NOISE.fullmatch(word) and not all(map(inventory.phoneme, written))):
                continue
            phonemes = {symbol: inventory.phoneme(symbol) for symbol in written if symbol.strip("ˈˌ.")}
            if unknown := [symbol for symbol, phoneme in phonemes.items() if not phoneme]:
                cause = (
                    f'phoneme "{unknown[0]}" of "{word}" has no viseme; correct it or add it to visemes.tsv'
                )
                raise InputError(path, cause, number)
            pronunciation = tuple(phoneme for symbol in written if (phoneme := phonemes.get(symbol)))
            if not pronunciation:
                raise InputError(path, f'"{word}" has no phonemes', number)
            known = entries.setdefault(fold(_VARIANT.sub("", word)), [])
            if pronunciation not in known:
                known.append(pronunciation)
        return Lexicon(entries, inventory)
