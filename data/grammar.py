"""Grammars: which sentences may be said."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Grammar:
    """A word acceptor with no empty arcs. Sentences start in state 0."""

    arcs: tuple[tuple[int, int, str], ...]
    """Source state, target state, word."""
    finals: frozenset[int]

    @property
    def words(self) -> list[str]:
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
