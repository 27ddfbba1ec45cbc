"""How numbers and signs are said in English. Each function gives every usual way, the commonest first."""

from __future__ import annotations

import re
from collections.abc import Callable
from itertools import product

Words = tuple[str, ...]

_SMALL = (  # noqa: SIM905
    "zero one two three four five six seven eight nine ten "
    "eleven twelve thirteen fourteen fifteen sixteen seventeen eighteen nineteen"
).split()
_TENS = dict(enumerate(("twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety"), 2))
_SCALES = {10**12: "trillion", 10**9: "billion", 10**6: "million", 1000: "thousand", 100: "hundred"}
_ORDINALS = {"one": "first", "two": "second", "three": "third", "five": "fifth", "eight": "eighth"}
_ORDINALS |= {"nine": "ninth", "twelve": "twelfth"} | {ten: f"{ten[:-1]}ieth" for ten in _TENS.values()}
SIGNS = {"&": "and", "+": "plus", "@": "at", "=": "equals", "%": "percent"}
_MONEY = {"$": "dollar", "£": "pound", "€": "euro"}
_COINS = {"$": "cent", "£": "pence", "€": "cent"}
_FRACTIONS = {2: ("half", "halves"), 4: ("quarter", "quarters")}
_NUMERALS = {"I": 1, "V": 5, "X": 10, "L": 50, "C": 100, "D": 500, "M": 1000}
_WHOLE = r"(\d{1,3}(?:,\d{3}){1,4}|\d{1,15})"
_SCALE = f"(?: ({'|'.join(_SCALES.values())}))?"


def readings_of(piece: str) -> list[Words]:
    """The ways to say a folded number or sign. Anything else is said as it is written."""
    if piece in SIGNS:
        return [(SIGNS[piece],)]
    if piece[0] in "-−" and piece[1:]:
        return [(*sign, *rest) for sign in (["minus"], ["negative"], []) for rest in readings_of(piece[1:])]
    if piece.endswith("%"):
        return [(*rest, "percent") for rest in readings_of(piece[:-1])]
    for pattern, read in _KINDS:
        if match := re.fullmatch(pattern, piece, re.ASCII):
            return list(dict.fromkeys(read(*match.groups())))
    return [(piece,)]


def roman_readings(written: str) -> list[Words]:
    """The ways to say a Roman numeral of two capitals or more. Empty for anything else."""
    if len(written) < 2 or not re.fullmatch(
        "M{0,3}(CM|CD|D?C{0,3})(XC|XL|L?X{0,3})(IX|IV|V?I{0,3})", written
    ):
        return []
    values = [_NUMERALS[letter] for letter in written]
    value = sum(-own if own < after else own for own, after in zip(values, [*values[1:], 0], strict=True))
    ordinal = _as_ordinal(_cardinal(value))
    return [*_whole(str(value)), ("the", *ordinal), ordinal]


def _whole(digits: str) -> list[Words]:
    value = int(digits.replace(",", ""))
    counted = [_cardinal(value), _cardinal(value, "and")]
    counted += [("a", *way[1:]) for way in counted if value >= 100 and way[0] == "one"]
    if "," in digits or len(digits) == 1:
        return counted
    if digits.startswith("0") or len(digits) > 9:
        return [_digits(digits), _digits(digits, "oh"), *counted]
    paired = [_cardinal(value // 100) + _second_half(value % 100, "hundred")] if 100 < value < 10_000 else []
    is_year = 1100 <= value < 2000 or 2010 <= value < 2100
    ways = paired + counted if is_year else counted + paired
    return [*ways, _digits(digits), _digits(digits, "oh")]


def _decimal(whole: str, decimals: str) -> list[Words]:
    return [(*way, "point", *_digits(decimals, zero)) for way in _whole(whole)[:2] for zero in ("zero", "oh")]


def _money(sign: str, whole: str, decimals: str | None, scale: str | None) -> list[Words]:
    unit = _MONEY[sign] if whole == "1" and not scale else f"{_MONEY[sign]}s"
    if scale or not decimals or len(decimals) != 2:
        amounts = _decimal(whole, decimals) if decimals else _whole(whole)[:4]
        return [(*way, *([scale] if scale else []), name) for name in (unit, _MONEY[sign]) for way in amounts]
    units, coins = _whole(whole)[0], _cardinal(int(decimals))
    coin = _COINS[sign] if decimals == "01" or sign == "£" else f"{_COINS[sign]}s"
    if not int(decimals):
        return [(*units, unit)]
    ways = [(*units, unit, *coins), (*units, *coins), (*units, unit, "and", *coins, coin)]
    return [(*coins, coin)] if whole == "0" else ways


def _time(hours: str, minutes: str) -> list[Words]:
    return [_cardinal(int(hours)) + _second_half(int(minutes), nothing) for nothing in ("o'clock", "")]


def _ordinal(whole: str) -> list[Words]:
    return [_as_ordinal(way) for way in _whole(whole)[:2]]


def _decade(whole: str) -> list[Words]:
    *head, last = _whole(whole)[0]
    return [(*head, f"{last[:-1]}ies" if last.endswith("y") else f"{last}s")]


def _fraction(above: str, below: str) -> list[Words]:
    count, (*head, part) = _cardinal(int(above)), _as_ordinal(_cardinal(int(below)))
    name = *head, _FRACTIONS.get(int(below), (part, f"{part}s"))[int(above) != 1]
    shares = [count + name, *([("a", *name), name] if above == "1" else [])]
    apart = [(*count, *between, *_cardinal(int(below))) for between in ([], ["over"], ["out", "of"])]
    return shares + apart if 0 < int(above) < int(below) <= 10 else apart


def _lettered(before: str, whole: str, after: str) -> list[Words]:
    """As in 221B and mp3."""
    parts = [[(letters,), tuple(letters)] if letters else [()] for letters in (before, after)]
    numbers = sorted(_whole(whole), key=len)
    return [first + number + last for first, number, last in product(parts[0], numbers, parts[1])]


def _as_ordinal(words: Words) -> Words:
    return *words[:-1], _ORDINALS.get(words[-1], f"{words[-1]}th")


def _digits(digits: str, zero: str = "zero") -> Words:
    return tuple(_SMALL[int(digit)] if int(digit) else zero for digit in digits)


def _second_half(value: int, nothing: str) -> Words:
    """Of a year or a time: nineteen "oh five", ten "o'clock"."""
    if not value:
        return tuple(nothing.split())
    return ("oh", *_cardinal(value)) if value < 10 else _cardinal(value)


def _cardinal(value: int, joiner: str = "") -> Words:
    if value < 20:
        return (_SMALL[value],)
    scale = next((scale for scale in _SCALES if value >= scale), 10)
    count, rest = divmod(value, scale)
    head = (_TENS[count],) if scale == 10 else (*_cardinal(count, joiner), _SCALES[scale])
    between = (joiner,) if joiner and scale > 10 and rest < 100 else ()
    return head + between + _cardinal(rest, joiner) if rest else head


_KINDS: tuple[tuple[str, Callable[..., list[Words]]], ...] = (
    (_WHOLE, _whole),
    (rf"{_WHOLE}\.(\d+)", _decimal),
    (rf"([$£€]){_WHOLE}(?:\.(\d+))?{_SCALE}", _money),
    (r"(\d{1,2}):([0-5]\d)", _time),
    (rf"{_WHOLE}(?:st|nd|rd|th)", _ordinal),
    (r"(\d0|\d{3}0)'?s", _decade),
    (r"(\d{1,3})/(\d{1,3})", _fraction),
    (r"([a-z]*)(\d{1,6})([a-z]*)", _lettered),
)
