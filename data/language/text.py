"""From text as people write it to the words that are said."""

from __future__ import annotations

import html
import re
import unicodedata
from collections.abc import Container, Iterator

from visemic.data.language.numbers import SIGNS, Words, readings_of

_APOSTROPHES = str.maketrans(dict.fromkeys("’‘ʼ`´", "'"))
_SILENT = re.compile("[ˈˌ\u00ad\u200e\u200f\u202a-\u202e\u2060\ufeff]")
_ASIDE = re.compile(r"\[[^\[\]]*\]|<[^<>]*>|\{[^{}]*\}")
"""How transcribers mark what is no speech: [laughs], <noise>, {cough}."""
_ENTITY = re.compile(r"&#?\w{2,8};")
"""Captions copied from the web keep these: don&#39;t."""
_PIECE = re.compile(
    r"[$£€]\d+(?:[,.]\d+)* (?:thousand|[mb]illion|trillion)\b"
    r"|(?:(?<![^\s(])[-−])?[$£€]?\d+(?:[,.:/]\d+)*(?:%|(?:st|nd|rd|th|'?s)\b|(?![^\W_]))"
    r"|[^\W_]+(?:'[^\W_]+)*|[&+@=]"
)
WRITTEN = re.compile(r"\S*[$£€][\d,.]+ (?:thousand|[mb]illion|trillion)\b\S*|\S+", re.IGNORECASE)
"""One token as it is written. An amount of money may hold a space."""
PUNCTUATION = ".,;:!?\"'“”„«»()…،؟"


def fold(word: str) -> str:
    """The form under which a word is looked up."""
    if word.isascii():
        return word.lower().replace("`", "'")
    return unicodedata.normalize("NFKC", _SILENT.sub("", word).translate(_APOSTROPHES)).lower()


def split_words(text: str, *, known: Container[str] = (), english: bool = True) -> tuple[str, ...]:
    """The folded words of `text`. A `known` word stays whole, whatever signs it holds.

    In English, numbers and signs are spelled out in the commonest way.
    """
    text = _ASIDE.sub(lambda aside: aside[0] if aside[0] in known else " ", fold(unescaped(text)))
    pieces = (ways for token in WRITTEN.findall(text) for ways in piece_readings(token, known, english))
    return tuple(word for ways in pieces for word in ways[0])


def unescaped(text: str) -> str:
    """With each HTML entity as its character."""
    return _ENTITY.sub(lambda entity: html.unescape(entity[0]), text)


def piece_readings(token: str, known: Container[str], english: bool) -> list[list[Words]]:
    """For each word or number in a folded token, the ways to say it."""
    bare = token if token in known else token.strip(PUNCTUATION)
    if bare.isalpha() or bare in known:
        return [[(bare,)]]
    if english:
        return [[(piece,)] if piece in known else readings_of(piece) for piece in _pieces(token)]
    return [[tuple(piece.lstrip("-−").split())] for piece in _pieces(token) if piece not in SIGNS]


def _pieces(token: str) -> Iterator[str]:
    # To `re`, combining marks and joiners are not parts of words, so letters stand in for them.
    # A NUL is kept too, so that a garbled word is reported as unknown, not read as separate letters.
    masked = "".join("x" if unicodedata.category(c)[0] == "M" or c in "\u200c\u200d\0" else c for c in token)
    for piece in _PIECE.finditer(masked):
        if any(c.isalnum() or c in SIGNS for c in token[piece.start() : piece.end()]):
            yield token[piece.start() : piece.end()]
