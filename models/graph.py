"""Search graphs: which strings of symbols (visemes, or phonemes) may be decoded. Symbol 0 is silence."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from itertools import product
from typing import NamedTuple

import numpy as np

from visemic.data.arrays import Flags, Ints
from visemic.data.language.grammar import Grammar
from visemic.data.language.inventory import SILENCE

NO_WORD = -1

Step = tuple[int, int, int, int]
"""An arc before contexts are added: source, target, symbol, and the word that it begins."""


class Graph(NamedTuple):
    """Junctions joined by arcs, each arc one symbol between two known neighbours. Paths start at 0."""

    first_arcs: Ints
    """(junctions + 1,) junction j's arcs are first_arcs[j] up to first_arcs[j + 1]."""
    targets: Ints
    """(arcs,)"""
    contexts: Ints
    """(arcs, 3) the symbol, the one on its left and the one on its right."""
    words: Ints
    """(arcs,) the place in the grammar's arcs of the word that begins here, or NO_WORD."""
    finals: Flags
    """(junctions,) where a path may end."""
    levels: Ints
    """(junctions,) in a level graph, how many symbols other than silence lead here."""


@lru_cache(maxsize=4)
def free_loop(symbols: int) -> Graph:
    """Any symbol after any other."""
    return _with_contexts([(0, 0, symbol, NO_WORD) for symbol in range(symbols)], {0})


def plain_loop(symbols: int) -> Graph:
    """As `free_loop`, for models that have no contexts: one junction, and one arc for each symbol."""
    zeros = np.zeros(symbols, np.int32)
    return Graph(
        first_arcs=np.array([0, symbols], np.int32),
        targets=zeros,
        contexts=np.column_stack([np.arange(symbols, dtype=np.int32), zeros, zeros]),
        words=zeros + NO_WORD,
        finals=np.ones(1, bool),
        levels=zeros[:1],
    )


@lru_cache(maxsize=4)
def level_graph(symbols: int, most: int, *, cut: bool = False) -> Graph:
    """The video paper's trellis (figure 3): one level a viseme, and up to `most` levels.

    Silence may come before the first level and after the last, and is no level itself.
    No viseme follows itself. If the frames were `cut` out of running speech, their neighbours are unknown.
    """
    spoken = range(1, symbols)
    steps = [(0, 0, SILENCE, NO_WORD)] + [(0, symbols + first, first, NO_WORD) for first in spoken]
    # State level × symbols + k means that symbol k was the last; k = 0 is the closing silence.
    for level in range(1, most + 1):
        here, above = level * symbols, (level + 1) * symbols
        steps += [(here + last, here, SILENCE, NO_WORD) for last in range(symbols)]
        if level < most:
            steps += [(here + last, above + k, k, NO_WORD) for last in spoken for k in spoken if k != last]
    finals, outside = set(range(symbols, (most + 1) * symbols)), range(symbols) if cut else (SILENCE,)
    return _with_contexts(steps, finals, lambda state: state // symbols, outside)


def word_graph(grammar: Grammar, pronounce: Callable[[str], Iterable[Sequence[int]]]) -> Graph:
    """The grammar's sentences, each word in any way that `pronounce` gives, with optional pauses."""
    states = {0} | {state for source, target, _ in grammar.arcs for state in (source, target)}
    steps = [(state, state, SILENCE, NO_WORD) for state in sorted(states)]
    fresh = max(states) + 1
    # Words that end alike share their last states, and of words that look alike only the first is kept.
    before: dict[tuple[int, int], int] = {}
    firsts: dict[tuple[int, int, int], int] = {}
    for place, (source, target, word) in enumerate(grammar.arcs):
        for first, *rest in pronounce(word):
            state = target
            for symbol in reversed(rest):
                state = before.setdefault((state, symbol), fresh + len(before))
            firsts.setdefault((source, state, first), place)
    steps += [(source, target, symbol, place) for (source, target, symbol), place in firsts.items()]
    steps += [(source, target, symbol, NO_WORD) for (target, symbol), source in before.items()]
    return _with_contexts(steps, set(grammar.finals))


def _with_contexts(
    steps: list[Step],
    finals: set[int],
    level_of: Callable[[int], int] = lambda _: 0,
    outside: Sequence[int] = (SILENCE,),
) -> Graph:
    """A junction is a state, the symbol before it and the symbol promised next.

    `outside` is what may lie before the start and after the end.
    """
    leaving: dict[int, dict[int, list[tuple[int, int]]]] = defaultdict(lambda: defaultdict(list))
    for source, target, symbol, word in steps:
        leaving[source][symbol].append((target, word))
    for state, symbol in product(finals, outside):
        leaving[state].setdefault(symbol, [])
    start = (0, SILENCE, -1)
    junctions, numbers = [start], {start: 0}
    first_arcs: list[int] = [0]
    arcs: list[int] = []
    for state, before, promised in junctions:
        for symbol, left in product(leaving[state], outside) if promised < 0 else [(promised, before)]:
            for target, word in leaving[state][symbol]:
                for right in leaving[target]:
                    junction = (target, symbol, right)
                    if junction not in numbers:
                        numbers[junction] = len(junctions)
                        junctions.append(junction)
                    arcs += (numbers[junction], symbol, left, right, word)
        first_arcs.append(len(arcs) // 5)
    table = np.array(arcs, np.int32).reshape(-1, 5)
    return Graph(
        first_arcs=np.array(first_arcs, np.int32),
        targets=table[:, 0].copy(),
        contexts=table[:, 1:4].copy(),
        words=table[:, 4].copy(),
        finals=np.array([state in finals and promised in outside for state, _, promised in junctions]),
        levels=np.array([level_of(state) for state, _, _ in junctions], np.int32),
    )
