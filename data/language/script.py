"""A script as tokens: what is written, and the ways in which it may be said."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice, product

from visemic.data.language.lexicon import Lexicon
from visemic.data.language.numbers import Words, roman_readings
from visemic.data.language.text import PUNCTUATION, WRITTEN, fold, piece_readings, unescaped
from visemic.data.segments import Span

_MOST_READINGS = 12
_MARKUP = re.compile(
    r"</?(?:[ibu]|font|c|v|ruby|rt|lang)(?:[ .][^<>]*)?>|<[\d:.]+>|\{\\[^{}]*\}", re.IGNORECASE
)
_ASIDE = re.compile(
    r"\[[^\[\]]*\]|<[^<>]*>|\{[^{}]*\}|\([^()]*\)|\*[^*\s][^*]*\*"
    r"|^[-–>\s]*(?:[A-Z][\w.'’-]*)(?: (?:[A-Z][\w.'’-]*|\d+)){0,2}(?: ?\([^()]*\))?:(?=\s|$)"
)
"""Brackets and stars hold stage directions and noises, and a line may begin with its speaker's name."""
_EDGES = PUNCTUATION + "‘’[]<>{}*_—–♪"
_DRAWN_OUT = re.compile(r"([a-z])\1{2,}")


@dataclass(frozen=True, slots=True)
class Token:
    """One written word or number."""

    written: str
    readings: tuple[Words, ...]
    """Each is some words of the dictionary. The first is the most usual."""
    optional: bool = False
    """It may be no speech at all, as a speaker's name or a stage direction is."""
    cue: Span | None = None
    """When its subtitle is shown."""


def plain_tokens(words: Iterable[str]) -> tuple[Token, ...]:
    """Each word is said as it is written."""
    return tuple(Token(word, ((word,),)) for word in words)


def script_tokens(
    line: str, lexicon: Lexicon, cue: Span | None = None, *, optional: bool = False
) -> tuple[Token, ...]:
    """The tokens of one line. An aside that cannot be pronounced is dropped."""
    tokens = []
    for text, aside in _parts(_MARKUP.sub("", unescaped(line)), lexicon):
        for written in WRITTEN.findall(text):
            readings = _readings(written, lexicon)
            if readings and (not (aside or optional) or all(map(lexicon.can_say, readings[0]))):
                bare = written if fold(written) in lexicon.entries else written.strip(_EDGES)
                tokens.append(Token(bare, readings, aside or optional, cue))
    return tuple(tokens)


def _parts(line: str, lexicon: Lexicon) -> Iterator[tuple[str, bool]]:
    """Each stretch of the line, and whether it is an aside."""
    reached = 0
    for aside in _ASIDE.finditer(line):
        if fold(aside[0]) not in lexicon.entries:
            yield line[reached : aside.start()], False
            yield aside[0], True
            reached = aside.end()
    yield line[reached:], False


def _readings(written: str, lexicon: Lexicon) -> tuple[Words, ...]:
    pieces = piece_readings(fold(written), lexicon.entries, lexicon.english)
    pieces = [[short for way in ways for short in _shortened(way, lexicon)] for ways in pieces]
    readings = [tuple(chain(*parts)) for parts in islice(product(*pieces), _MOST_READINGS)] if pieces else []
    bare = written.strip(_EDGES)
    if (
        lexicon.english
        and bare.isupper()
        and bare.isalpha()
        and bare.isascii()
        and bare.lower() not in lexicon.entries
    ):
        # Capitals may be a numeral or initials, unless they are a word.
        others = [*roman_readings(bare), *([tuple(bare.lower())] if 1 < len(bare) <= 5 else [])]
        is_word = lexicon.pronunciations(bare) and not re.fullmatch("[IVX]+", bare)
        readings = readings + roman_readings(bare) if is_word else others + readings
    return tuple(dict.fromkeys(readings))


def _shortened(way: Words, lexicon: Lexicon) -> list[Words]:
    """A word that is drawn out, as "noooo" is, becomes the words that it may be."""
    if len(way) > 1 or not _DRAWN_OUT.search(way[0]) or lexicon.pronunciations(way[0]):
        return [way]
    spellings = [_DRAWN_OUT.sub(r"\1" * times, way[0]) for times in (1, 2)]
    return [(word,) for word in spellings if lexicon.pronunciations(word)] or [(spellings[-1],)]
