"""From a path through a word graph to timed words, their look-alikes and other readings."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from visemic.data.grammar import Grammar
from visemic.data.inventory import SILENCE
from visemic.models.graph import NO_WORD
from visemic.models.search import Path

Spelling = tuple[int, ...]
Speller = Callable[[str], Sequence[Spelling]]


class Said(NamedTuple):
    word: str
    start: int
    end: int
    spelling: Spelling


def words_on(path: Path, grammar: Grammar) -> list[Said]:
    said: list[Said] = []
    for segment in path.segments:
        if segment.word != NO_WORD:
            said.append(Said(grammar.arcs[segment.word][2], segment.start, segment.end, (segment.symbol,)))
        elif segment.symbol != SILENCE:
            said[-1] = said[-1]._replace(end=segment.end, spelling=(*said[-1].spelling, segment.symbol))
    return said


def lookalikes(said: Sequence[Said], grammar: Grammar, spell: Speller) -> list[tuple[str, ...]]:
    """For each word, the others that fill its place in a sentence of the grammar that looks the same."""
    leaving = _leaving(grammar)
    states, steps = {0}, []
    for each in said:
        arcs = [arc for state in states for arc in leaving[state] if each.spelling in spell(arc[2])]
        steps.append(arcs)
        states = {target for _, target, _ in arcs}
    # A sentence that was cut off has reached no final state.
    states, others = states & grammar.finals or states, []
    for each, arcs in zip(said[::-1], steps[::-1], strict=True):
        arcs = [arc for arc in arcs if arc[1] in states]
        others.append(tuple(sorted({word for _, _, word in arcs} - {each.word})))
        states = {source for source, _, _ in arcs}
    return others[::-1]


def without(grammar: Grammar, sentences: Iterable[Sequence[str]]) -> Grammar:
    """The grammar less these sentences: its product with their prefix tree."""
    banned, leaving, outside = Grammar.of_phrases(sentences), _leaving(grammar), -1
    following = {(source, word): target for source, target, word in banned.arcs}
    pairs, numbers, arcs = [(0, 0)], {(0, 0): 0}, []
    for state, prefix in pairs:
        for _, target, word in leaving[state]:
            pair = (target, following.get((prefix, word), outside))
            if pair not in numbers:
                numbers[pair] = len(pairs)
                pairs.append(pair)
            arcs.append((numbers[state, prefix], numbers[pair], word))
    finals = (
        n for (state, prefix), n in numbers.items() if state in grammar.finals and prefix not in banned.finals
    )
    return Grammar(tuple(arcs), frozenset(finals))


def _leaving(grammar: Grammar) -> dict[int, list[tuple[int, int, str]]]:
    leaving = defaultdict(list)
    for arc in grammar.arcs:
        leaving[arc[0]].append(arc)
    return leaving
