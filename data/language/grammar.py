"""Grammars: which sentences may be said."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

from visemic.data.errors import InputError
from visemic.data.files.text import line_at, read_text
from visemic.data.language.acceptor import MAX_ARCS, Acceptor, TooLarge
from visemic.data.language.jsgf import read_jsgf
from visemic.data.language.lexicon import Lexicon

MAX_CHARACTERS = 2_000_000
_JSGF = re.compile(r"^[ \t]*(#JSGF|grammar\s+\S+;|(public\s*)?<[^<>\s]+>\s*=)", re.MULTILINE | re.IGNORECASE)
_BULLET = re.compile(r"^\s*\d+[.)]\s+(?=\S)")


@dataclass(frozen=True)
class Grammar:
    """A word acceptor with no empty arcs. Sentences start in state 0."""

    arcs: tuple[tuple[int, int, str], ...]
    """Source state, target state, word."""
    finals: frozenset[int]

    @property
    def words(self) -> list[str]:
        """Every word that it uses, in alphabetical order."""
        return sorted({word for _, _, word in self.arcs})

    @staticmethod
    def of_phrases(phrases: Iterable[Sequence[str]]) -> Grammar:
        """Phrases that begin alike share their first states."""
        targets: dict[tuple[int, str], int] = {}
        finals = set()
        for phrase in phrases:
            state = 0
            for word in phrase:
                state = targets.setdefault((state, word), len(targets) + 1)
            finals.add(state)
        arcs = tuple((source, target, word) for (source, word), target in targets.items())
        return Grammar(arcs, frozenset(finals))


def read_grammar(path: str | PathLike[str], lexicon: Lexicon | None = None) -> Grammar:
    """Read JSGF, or one phrase a line. `lexicon` says which words stay whole, and if numbers are English."""
    path, lexicon = Path(path), lexicon or Lexicon()
    text = read_text(path)
    if len(text) > MAX_CHARACTERS:
        raise InputError(path, f"is longer than the limit of {MAX_CHARACTERS:,} characters for a grammar")
    reader = read_jsgf if path.suffix.lower() in (".jsgf", ".gram") or _JSGF.search(text) else _read_phrases
    try:
        grammar = Grammar(*reader(text, path, lexicon).compact())
    except TooLarge:
        raise InputError(path, f"expands past the limit of {MAX_ARCS:,} word arcs; simplify it") from None
    except RecursionError:
        raise InputError(path, "its rules and brackets are nested too deeply") from None
    if not grammar.arcs:
        raise InputError(path, "allows no sentence")
    return grammar


def _read_phrases(text: str, path: Path, lexicon: Lexicon) -> Acceptor:
    lines = ["" if line.lstrip().startswith("#") else line for line in text.split("\n")]
    if found := re.search(r"[|\[]", text := "\n".join(lines)):
        cause = f'"{found[0]}" has no meaning in a list of phrases; write each phrase on a line, or use JSGF'
        raise InputError(path, cause, line_at(text, found.start()))
    acceptor = Acceptor()
    for line in _without_numbers(lines):
        if words := lexicon.words_in(_BULLET.sub("", line)):
            acceptor.join(Acceptor.START, Acceptor.END, words)
    return acceptor


def _without_numbers(lines: list[str]) -> list[str]:
    """A column of numbers beside the phrases holds their ids or counts."""
    lines = [line for line in lines if line.strip()]
    columns = [(r"^\s*[\d.]+\s*[\t;]", r"^\s*[\d.]+,(?!\d)"), (r"[\t;]\s*[\d.]+\s*$", r"(?<!\d),[\d.]+\s*$")]
    for column in map("|".join, columns):
        rows = [re.sub(column, "", line) for line in lines]
        is_header = bool(lines) and rows[0] == lines[0]
        if is_header and not re.search(r"[\t;,]", lines[0]):
            continue
        if lines[1:] and all(
            row != line and row.strip() for row, line in zip(rows[1:], lines[1:], strict=True)
        ):
            lines = rows[is_header:]
    return lines
