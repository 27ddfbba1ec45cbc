"""Guessing how an English word is said, by analogy with the dictionary words that are spelt like it."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from functools import cache, lru_cache
from itertools import islice

from visemic.data.language.lexicon import Lexicon, Pronunciation, cmudict
from visemic.data.language.text import split_words

_VOWELS = "AA AE AH AO AW AY EH ER EY IH IY OW OY UH UW"
_SOUNDS = dict.fromkeys("aeio", f"{_VOWELS} Y W W+AH W+AA") | {
    "u": f"{_VOWELS} W Y+UW Y+AH Y+UH Y+ER",
    "y": f"Y {_VOWELS}",
    **{"b": "B", "c": "K S CH SH", "d": "D T JH", "f": "F V", "g": "G JH ZH F K", "h": "HH"},
    **{"j": "JH Y HH ZH", "k": "K", "l": "L AH+L", "m": "M AH+M M+AH", "n": "N NG AH+N", "p": "P F"},
    **{"q": "K", "r": "R ER", "s": "S Z SH ZH IH+Z", "t": "T TH DH SH CH", "v": "V F", "w": "W V F"},
    **{"x": "K+S G+Z Z K+SH", "z": "Z S ZH T+S", "'": "IH"},
}
"""What each letter can stand for, besides nothing."""
_REACH = 4
"""The most letters of context on each side."""
_WITNESSES = 25
_ENOUGH_SPELLINGS = 3


def pronunciations_of(word: str, lexicon: Lexicon) -> list[Pronunciation]:
    """The lexicon's, or else a guess. Empty if there can be none."""
    known = lexicon.pronunciations(word)
    return known or ([guess_pronunciation(word)] if lexicon.can_guess(word) else [])


@lru_cache(maxsize=1 << 12)
def guess_pronunciation(word: str) -> Pronunciation:
    """ARPAbet for a word in lower-case ASCII. Numbers are read out, and a part with no vowel is spelt."""
    lexicon, said = Lexicon(), list[str]()
    for part in (piece for run in re.findall(r"[a-z']+|\d{1,2}", word) for piece in split_words(run)):
        if known := lexicon.pronunciations(part):
            said += known[0]
        elif re.search("[aeiouy]", part):
            said += by_analogy(part)
        else:
            said += (phoneme for letter in part.replace("'", "") for phoneme in cmudict()[letter][0])
    return tuple(said)


def by_analogy(word: str) -> Pronunciation:
    """Each letter sounds as it does in the other words that share the most letters around it."""
    marked, said = f" {word} ", list[str]()
    for place in range(1, len(marked) - 1):
        for phoneme in _vote(marked, place):
            # Two letters may both claim one sound: a doubled letter, or a vowel and its r.
            if not (said and said[-1] in (phoneme, f"E{phoneme}")):
                said.append(phoneme)
    return tuple(said)


def _vote(marked: str, place: int) -> Pronunciation:
    spans = {
        (max(place - before, 0), min(place + after + 1, len(marked)))
        for before in range(_REACH + 1)
        for after in range(_REACH + 1)
    }
    votes, spellings = dict[Pronunciation, float](), 0
    for start, stop in sorted(spans, key=lambda span: (span[0] - span[1], -span[0])):
        found = Counter(islice(_witnesses(marked[start:stop], place - start, marked.strip()), _WITNESSES))
        weight = 2.0 ** (stop - start) * (1 if start < place < stop - 1 else 0.25)
        for sound, count in found.items():
            votes[sound] = votes.get(sound, 0) + weight * count / (found.total() + 1)
        spellings += bool(found) and start < place < stop - 1
        if spellings >= _ENOUGH_SPELLINGS:
            break
    return max(votes, key=votes.__getitem__, default=())


@cache
def _spellings() -> str:
    """Out of alphabetical order, so that the first few matches are a fair sample."""
    words = filter(re.compile("[a-z']+").fullmatch, cmudict())
    return f" {' '.join(sorted(words, key=lambda word: sum(word.encode()) % 101))} "


def _witnesses(letters: str, offset: int, unknown: str) -> Iterator[Pronunciation]:
    """The sound of letters[offset] in each other word that holds `letters`."""
    text, found = _spellings(), -1
    while (found := text.find(letters, found + 1)) >= 0:
        start = text.rfind(" ", 0, found + offset) + 1
        word = text[start : text.index(" ", start)]
        if word != unknown and (sounds := _share_out(word, cmudict()[word][0])):
            yield sounds[found + offset - start]


@lru_cache(maxsize=1 << 16)
def _share_out(letters: str, phonemes: Pronunciation) -> tuple[Pronunciation, ...] | None:
    """Each letter's phonemes, given as early as they can be. None if the letters cannot say them."""
    if not letters:
        return None if phonemes else ()
    for sound in (*(tuple(sound.split("+")) for sound in _SOUNDS[letters[0]].split()), ()):
        if (
            phonemes[: len(sound)] == sound
            and (rest := _share_out(letters[1:], phonemes[len(sound) :])) is not None
        ):
            return (sound, *rest)
    return None
