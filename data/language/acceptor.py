"""Making a word acceptor deterministic and small, with a bound on the work that it may take."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable

MAX_ARCS = 50_000
_MAX_STEPS = 2_000_000

Arc = tuple[int, int, str]


class TooLarge(Exception):
    """The grammar needs more states, arcs or work than the limits allow."""

    pass


class Acceptor:
    """A word acceptor under construction, which may have empty arcs. It runs from START to END."""

    START, END = 0, 1

    def __init__(self) -> None:
        self._worded: dict[int, list[tuple[str, int]]] = defaultdict(list)
        self._empty: dict[int, list[int]] = defaultdict(list)
        self._states, self._steps = 2, 0

    def _spend(self, steps: int) -> None:
        self._steps += steps
        if self._steps > _MAX_STEPS:
            raise TooLarge

    def state(self) -> int:
        """Add a state, and return its number."""
        self._spend(4)
        self._states += 1
        return self._states - 1

    def join(self, source: int, target: int, words: tuple[str, ...] = ()) -> None:
        """Add a way from `source` to `target` that says these words."""
        self._spend(1)
        for word in words[:-1]:
            self._worded[source].append((word, source := self.state()))
        if words:
            self._worded[source].append((words[-1], target))
        else:
            self._empty[source].append(target)

    def compact(self) -> tuple[tuple[Arc, ...], frozenset[int]]:
        """The arcs and final states of an acceptor of the same sentences, which starts in state 0."""
        leaving, finals = self._determinise()
        same = _merge_alike(leaving, finals)
        order, numbers, arcs = [same[0]], {same[0]: 0}, []
        for state in order:
            for word, target in leaving[state]:
                if same[target] not in numbers:
                    numbers[same[target]] = len(order)
                    order.append(same[target])
                arcs.append((numbers[state], numbers[same[target]], word))
        if len(arcs) > MAX_ARCS:
            raise TooLarge
        return tuple(arcs), frozenset(numbers[state] for state in order if state in finals)

    def _determinise(self) -> tuple[list[list[tuple[str, int]]], set[int]]:
        """The subset construction, over the states from which the end can be reached."""
        backward = defaultdict(list)
        for source in range(self._states):
            for target in (*self._empty.get(source, ()), *(to for _, to in self._worded.get(source, ()))):
                backward[target].append(source)
        useful = reach([self.END], backward)

        def closure(states: Iterable[int]) -> frozenset[int]:
            reached = reach(states, self._empty)
            self._spend(len(reached))
            return frozenset(s for s in reached if s == self.END or (s in self._worded and s in useful))

        subsets = [closure([self.START])]
        numbers, known = {subsets[0]: 0}, dict[frozenset[int], int]()
        leaving: list[list[tuple[str, int]]] = []
        for subset in subsets:
            moves = defaultdict(set)
            for state in subset - {self.END}:
                self._spend(len(self._worded[state]))
                for word, target in self._worded[state]:
                    if target in useful:
                        moves[word].add(target)
            leaving.append([])
            for word in sorted(moves):
                if (targets := frozenset(moves[word])) not in known:
                    after = closure(targets)
                    if after not in numbers:
                        numbers[after] = len(subsets)
                        subsets.append(after)
                    known[targets] = numbers[after]
                leaving[-1].append((word, known[targets]))
        return leaving, {number for number, subset in enumerate(subsets) if self.END in subset}


def reach(states: Iterable[int], links: dict[int, list[int]]) -> set[int]:
    """These states, and all that the links lead to from them."""
    reached = set(waiting := list(states))
    while waiting:
        fresh = set(links.get(waiting.pop(), ())) - reached
        reached |= fresh
        waiting += fresh
    return reached


def _merge_alike(leaving: list[list[tuple[str, int]]], finals: set[int]) -> list[int]:
    """For each state, one with the same futures. Ends come first, so without loops the result is minimal."""
    same, first = list(range(len(leaving))), dict[object, int]()
    stack, seen = [(0, iter(leaving[0]))], {0}
    while stack:
        state, arcs = stack[-1]
        if (target := next((to for _, to in arcs if to not in seen), None)) is not None:
            seen.add(target)
            stack.append((target, iter(leaving[target])))
        else:
            stack.pop()
            futures = state in finals, tuple((word, same[to]) for word, to in leaving[state])
            same[state] = first.setdefault(futures, state)
    return same
