"""From text as people write it to the words that are said."""

from __future__ import annotations

import html
import re
import unicodedata
from collections.abc import Container, Iterator

_APOSTROPHES = str.maketrans(dict.fromkeys("’‘ʼ`´", "'"))
_SILENT = re.compile("[ˈˌ\u00ad\u200e\u200f\u202a-\u202e\u2060\ufeff]")
_ASIDE = re.compile(r"\[[^\[\]]*\]|<[^<>]*>|\{[^{}]*\}")
"""How transcribers mark what is no speech: [laughs], <noise>, {cough}."""
_ENTITY = re.compile(r"&#?\w{2,8};")
"""Captions copied from the web keep these: don&#39;t."""
_PIECE = re.compile(r"[$£€]?\d+(?:[,.:/]\d+)*(?:%|(?:st|nd|rd|th)\b|(?![^\W_]))|[^\W_]+(?:'[^\W_]+)*|[&+@=]")
_NUMBER = re.compile(r"([$£€]?)(\d{1,3}(?:,\d{3}){1,3}|\d{1,4})(?:\.(\d+)|:([0-5]\d))?(%|st|nd|rd|th)?")

_SMALL = (  # noqa: SIM905
    "zero one two three four five six seven eight nine ten "
    "eleven twelve thirteen fourteen fifteen sixteen seventeen eighteen nineteen"
).split()
_TENS = dict(enumerate(("twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety"), 2))
_SCALES = {10**9: "billion", 10**6: "million", 1000: "thousand", 100: "hundred"}
_ORDINALS = {"one": "first", "two": "second", "three": "third", "five": "fifth", "eight": "eighth"}
_ORDINALS |= {"nine": "ninth", "twelve": "twelfth"} | {ten: f"{ten[:-1]}ieth" for ten in _TENS.values()}
_SIGNS = {"&": "and", "+": "plus", "@": "at", "=": "equals", "%": "percent"}
_MONEY = {"$": "dollar", "£": "pound", "€": "euro"}


def fold(word: str) -> str:
    """The form under which a word is looked up."""
    if word.isascii():
        return word.lower().replace("`", "'")
    return unicodedata.normalize("NFKC", _SILENT.sub("", word).translate(_APOSTROPHES)).lower()


def split_words(text: str, *, known: Container[str] = (), english: bool = True) -> tuple[str, ...]:
    """The folded words of `text`. A `known` word stays whole, whatever signs it holds.

    In English, numbers and signs are spelled out. One with no usual reading stays as it is written,
    so that it is reported as unknown instead of being guessed.
    """
    words: list[str] = []
    text = _ENTITY.sub(lambda entity: html.unescape(entity[0]), text)
    for token in _ASIDE.sub(lambda aside: aside[0] if aside[0] in known else " ", fold(text)).split():
        bare = token if token in known else token.strip(".,;:!?\"'“”„«»()…،؟")
        if bare.isalpha() or bare in known:
            words.append(bare)
            continue
        for piece in _pieces(token):
            if piece in known or not english:
                if piece not in _SIGNS:
                    words.append(piece)
            else:
                words += _spoken(piece)
    return tuple(words)


def _pieces(token: str) -> Iterator[str]:
    # To `re`, combining marks and joiners are not parts of words, so letters stand in for them.
    # A NUL is kept too, so that a garbled word is reported as unknown, not read as separate letters.
    masked = "".join("x" if unicodedata.category(c)[0] == "M" or c in "\u200c\u200d\0" else c for c in token)
    for piece in _PIECE.finditer(masked):
        if any(c.isalnum() or c in _SIGNS for c in token[piece.start() : piece.end()]):
            yield token[piece.start() : piece.end()]


def _spoken(piece: str) -> list[str]:
    if not (number := _NUMBER.fullmatch(piece)):
        return [_SIGNS.get(piece, piece)]
    money, whole, decimals, minutes, ending = number.groups()
    value = int(whole.replace(",", ""))
    if money and (decimals or minutes):
        return [piece]
    if minutes:
        return _cardinal(value) + _second_half(int(minutes), "o'clock")
    if whole == piece and len(whole) == 4 and (1100 <= value < 2000 or 2010 <= value < 2100):
        return _cardinal(value // 100) + _second_half(value % 100, "hundred")
    words = _digits(whole) if whole.startswith("0") and whole.isdigit() else _cardinal(value)
    if decimals:
        words += ["point", *_digits(decimals)]
    if ending == "%":
        words.append(_SIGNS[ending])
    elif ending:
        words[-1] = _ORDINALS.get(words[-1], f"{words[-1]}th")
    if money:
        words.append(_MONEY[money] if value == 1 else f"{_MONEY[money]}s")
    return words


def _digits(digits: str) -> list[str]:
    return [_SMALL[int(digit)] for digit in digits]


def _second_half(value: int, nothing: str) -> list[str]:
    """Of a year or a time: nineteen "oh five", ten "o'clock"."""
    if not value:
        return [nothing]
    return ["oh", *_cardinal(value)] if value < 10 else _cardinal(value)


def _cardinal(value: int) -> list[str]:
    if value < 20:
        return [_SMALL[value]]
    scale = next((scale for scale in _SCALES if value >= scale), 10)
    count, rest = divmod(value, scale)
    head = [_TENS[count]] if scale == 10 else [*_cardinal(count), _SCALES[scale]]
    return head + (_cardinal(rest) if rest else [])
