"""Searching among a grammar's sentences, and reading timed words and their look-alikes off a path."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from itertools import islice
from typing import NamedTuple

from visemic.data.language.acceptor import Arc, reach
from visemic.data.language.grammar import Grammar
from visemic.data.language.inventory import SILENCE
from visemic.models.graph import NO_WORD, word_graph
from visemic.models.search import BestPath, HmmSet, Pruning, Search, compose

Symbols = tuple[int, ...]
Pronounce = Callable[[str], Iterable[Symbols]]
"""Gives a word's pronunciations, in the symbols that the HMMs model."""


class AlignedWord(NamedTuple):
    """A word on a path. Its start and end count frames."""

    word: str
    start: int
    end: int
    pronunciation: Symbols
    starts: tuple[int, ...]
    """Of each symbol."""


class WordGraph:
    """A grammar's sentences with HMMs on their arcs. It serves any number of searches."""

    def __init__(self, hmms: HmmSet, grammar: Grammar, pronounce: Pronounce) -> None:
        self._hmms, self._grammar, self._pronounce = hmms, grammar, pronounce
        self._graph = word_graph(grammar, pronounce)
        self._composed = compose(hmms, self._graph)

    def search(self, pruning: Pruning, bonus: float = 0.0) -> Search:
        """Start a search, which then takes scores. Each symbol but silence earns `bonus`."""
        if not bonus:
            return Search(self._hmms, self._graph, pruning, self._composed)
        durations = self._hmms.log_durations.copy()
        durations[SILENCE + 1 :] += bonus
        return Search(replace(self._hmms, log_durations=durations), self._graph, pruning)

    @cached_property
    def branching(self) -> int:
        """The most words that may come next, anywhere in the grammar."""
        return max(map(len, _leaving(self._grammar).values()), default=0)

    def words_on(self, path: BestPath) -> list[AlignedWord]:
        """The words of a path that one of its searches found."""
        words: list[AlignedWord] = []
        for segment in path.segments:
            if segment.word != NO_WORD:
                _, _, text = self._grammar.arcs[segment.word]
                words.append(
                    AlignedWord(text, segment.start, segment.end, (segment.symbol,), (segment.start,))
                )
            elif segment.symbol != SILENCE:
                longer = (*words[-1].pronunciation, segment.symbol)
                words[-1] = words[-1]._replace(
                    end=segment.end, pronunciation=longer, starts=(*words[-1].starts, segment.start)
                )
        return words

    def log_choices(self, words: int) -> float:
        """The log of how many sentences the grammar has: all of them, or in a loop those of up to `words`."""
        leaving, finals = _leaving(self._grammar), self._grammar.finals
        ways, total = {0: 1}, 0
        for _ in range(max(words, 1) if self._loops else len(leaving)):
            following = Counter[int]()
            for state, count in ways.items():
                for _, target, _ in leaving.get(state, ()):
                    following[target] += count
            ways = following
            total += sum(count for state, count in ways.items() if state in finals)
        return math.log(max(total, 1))

    @cached_property
    def _loops(self) -> bool:
        order = TopologicalSorter[int]()
        for source, target, _ in self._grammar.arcs:
            order.add(target, source)
        try:
            order.prepare()
        except CycleError:
            return True
        return False

    def lookalikes(self, words: Sequence[AlignedWord]) -> list[tuple[str, ...]]:
        """For each word, the others that fill its place in a sentence that looks the same."""
        places = zip(words, self._arcs_alike(words), strict=True)
        return [tuple(sorted({word for _, _, word in arcs} - {aligned.word})) for aligned, arcs in places]

    def alike(self, path: BestPath, most: int) -> list[tuple[str, ...]]:
        """The path's sentence and then those that look the same, and so score the same: `most` in all."""
        words = self.words_on(path)
        partial: list[tuple[tuple[str, ...], int]] = [((), 0)]
        for arcs in self._arcs_alike(words):
            longer = (
                ((*text, word), end) for text, state in partial for start, end, word in arcs if start == state
            )
            partial = list(islice(longer, most))
        own = tuple(aligned.word for aligned in words)
        return list(dict.fromkeys([own, *(text for text, _ in partial)]))[:most]

    def _arcs_alike(self, words: Sequence[AlignedWord]) -> list[list[Arc]]:
        """For each word, the arcs in its place on the ways through the grammar that look the same."""
        leaving = _leaving(self._grammar)
        states, steps = {0}, []
        for aligned in words:
            arcs = [arc for state in sorted(states) for arc in leaving[state]]
            arcs = [arc for arc in arcs if aligned.pronunciation in self._pronounce(arc[2])]
            steps.append(arcs)
            states = {target for _, target, _ in arcs}
        # A sentence that was cut off has reached no final state.
        states = states & self._grammar.finals or states
        for arcs in reversed(steps):
            arcs[:] = [arc for arc in arcs if arc[1] in states]
            states = {source for source, _, _ in arcs}
        return steps

    def without(self, sentences: Iterable[Sequence[str]]) -> WordGraph:
        """The graph less these sentences: the grammar's product with their prefix tree."""
        banned, leaving, outside = Grammar.of_phrases(sentences), _leaving(self._grammar), -1
        following = {(source, word): target for source, target, word in banned.arcs}
        pairs, numbers, arcs = [(0, 0)], {(0, 0): 0}, []
        for state, prefix in pairs:
            for _, target, word in leaving[state]:
                pair = (target, following.get((prefix, word), outside))
                if pair not in numbers:
                    numbers[pair] = len(pairs)
                    pairs.append(pair)
                arcs.append((numbers[state, prefix], numbers[pair], word))
        finals = frozenset(
            number
            for (state, prefix), number in numbers.items()
            if state in self._grammar.finals and prefix not in banned.finals
        )
        return WordGraph(self._hmms, Grammar(_leading_to(finals, arcs), finals), self._pronounce)


def _leading_to(finals: frozenset[int], arcs: list[Arc]) -> tuple[Arc, ...]:
    """A dead end must go: it may fit so well that the beam drops every path that can finish."""
    sources = defaultdict(list)
    for source, target, _ in arcs:
        sources[target].append(source)
    useful = reach(finals, sources)
    return tuple(arc for arc in arcs if arc[1] in useful)


def _leaving(grammar: Grammar) -> dict[int, list[Arc]]:
    leaving = defaultdict(list)
    for arc in grammar.arcs:
        leaving[arc[0]].append(arc)
    return leaving
