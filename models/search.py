"""Joining HMMs into the best string: level building, free decoding, grammars and forced alignment.

All four are one search over different graphs. With no beam it is exact.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from visemic.data.arrays import Flags, Floats, Ints
from visemic.models import trellis
from visemic.models.graph import Graph, level_graph
from visemic.models.trellis import IMPOSSIBLE, ComposedGraph, Trellis


@dataclass(frozen=True)
class HmmSet:
    """Everything about a set of 3-state left-right models except what their states emit.

    Each symbol's model has one member, or several if it is boosted. All start in their first state.
    """

    tying: Ints
    """(symbols, left, right, 3) the tied states of each symbol in each context."""
    log_transitions: Floats
    """(symbols, members, from, to)"""
    log_exits: Floats
    """(symbols, 3) the score for ending in each state."""
    weights: Floats
    """(symbols, members) each member's share of its symbol's score."""
    log_durations: Floats
    """(symbols, longest + 1) the score for lasting each number of frames, insertion penalty included.

    It is −∞ outside the symbol's bounds. A longer silence is several silences in a row.
    """
    summed: bool = False
    """Score a segment by the sum over state paths (equation 4), not by the best one, which is quicker."""

    @cached_property
    def context_free(self) -> bool:
        """Whether each symbol has the same states whatever its neighbours are."""
        return bool((self.tying == self.tying[:, :1, :1]).all())


@dataclass(frozen=True)
class Pruning:
    """How much of the search may be thrown away."""

    beam: float
    """Drop a hypothesis once it is this far behind the best."""
    most: int = 20_000
    """Narrow the beam whenever more hypotheses than this are inside it."""


class Segment(NamedTuple):
    """One symbol on a path, between its neighbours. Its start and end count frames."""

    start: int
    end: int
    symbol: int
    left: int
    right: int
    word: int
    """The place in the grammar's arcs of the word that begins here, or NO_WORD."""


class BestPath(NamedTuple):
    """A path's log-likelihood and its segments."""

    score: float
    segments: list[Segment]

    @property
    def symbols(self) -> list[int]:
        """The symbol of each segment."""
        return [segment.symbol for segment in self.segments]


def compose(hmms: HmmSet, graph: Graph) -> ComposedGraph:
    """Put the models on the graph's arcs. One composed serves any number of searches."""
    states = hmms.tying[tuple(graph.contexts.T)].astype(np.int64)
    keys = (states[:, 0] << 40) | (states[:, 1] << 20) | states[:, 2]
    _, examples, arc_units = np.unique(keys, return_index=True, return_inverse=True)
    durations = _finite(np.pad(hmms.log_durations, ((0, 0), (0, 1)), constant_values=-np.inf))
    return ComposedGraph(
        first_arcs=graph.first_arcs,
        targets=graph.targets,
        arc_units=arc_units.astype(np.int32),
        unit_symbols=graph.contexts[examples, 0],
        unit_states=states[examples].astype(np.int32),
        log_transitions=_finite(hmms.log_transitions.transpose(0, 2, 3, 1)),
        log_exits=_finite(hmms.log_exits),
        weights=_finite(hmms.weights),
        log_durations=durations,
        duration_bounds=_finite(np.maximum.accumulate(durations[:, ::-1], axis=1)[:, ::-1]),
    )


class Search:
    """Push scores in blocks of any size; ask for the best path at any time."""

    def __init__(
        self, hmms: HmmSet, graph: Graph, pruning: Pruning | None, composed: ComposedGraph | None = None
    ):
        self._graph, self._composed, self._summed = graph, composed or compose(hmms, graph), hmms.summed
        arcs, longest = len(graph.targets), hmms.log_durations.shape[1]
        self._pruning = pruning or Pruning(-IMPOSSIBLE, arcs * longest)
        kept, units = min(2 * self._pruning.most, arcs * longest), len(self._composed.unit_symbols)
        runs = min(kept, units * longest) + units
        self._trellis = Trellis(
            counts=np.zeros(1, trellis.COUNTS),
            runs=np.empty(runs, trellis.RUN),
            forward=np.empty((runs, 3, hmms.weights.shape[1]), np.float32),
            hypotheses=np.empty(kept + arcs, trellis.HYPOTHESIS),
            nodes=np.empty(max(4 * len(graph.finals), 1 << 16), trellis.END_NODE),
        )
        self._trellis.nodes[0] = (0.0, -1, 0, 0, -1)
        self._trellis.counts["nodes"] = 1
        self._counts = self._trellis.counts[0]
        self.settled_frames = 0
        """Raise this to let the search forget what came before, so that its memory stays bounded."""

    @property
    def frames(self) -> int:
        """How many frames have been pushed."""
        return int(self._counts["frames"])

    def push(self, scores: Floats) -> None:
        """Take in (frames, tied states, members) finite log-likelihoods."""
        scores = np.ascontiguousarray(scores, np.float32)
        settings = self._summed, float(self._pruning.beam), self._pruning.most
        while (taken := trellis.advance(scores, self._composed, self._trellis, *settings)) < len(scores):
            scores, nodes = scores[taken:], self._trellis.nodes
            trellis.collect(self._trellis, self.settled_frames)
            if self._counts["nodes"] > len(nodes) // 2:
                self._trellis = self._trellis._replace(nodes=np.concatenate([nodes, np.empty_like(nodes)]))

    def best(self, finals: Flags | None = None) -> BestPath | None:
        """The best path that ends now at one of the graph's final junctions, or at one of `finals`."""
        first = int(self._counts["first_open_node"])
        ending = self._trellis.nodes[first : self._counts["nodes"]]
        allowed = np.flatnonzero((self._graph.finals if finals is None else finals)[ending["junction"]])
        if not len(allowed):
            return None
        node = allowed[ending["score"][allowed].argmax()]
        return BestPath(float(ending["score"][node]), self._backtrack(first + node))

    def leading(self) -> BestPath | None:
        """The best path so far, wherever it stands. Its last segment may still grow."""
        live = self._trellis.hypotheses[: self._counts["hypotheses"]]
        if not len(live):
            return None
        scores = live["entry"] + self._trellis.runs["bound"][live["run"]]
        _, arc, _, before = live[scores.argmax()].item()
        last = self._segment(int(self._trellis.nodes[before]["frame"]), self.frames, arc)
        return BestPath(float(scores.max()), [*self._backtrack(before), last])

    def _backtrack(self, node: int) -> list[Segment]:
        """The paper's step 3."""
        segments, nodes = [], self._trellis.nodes
        _, arc, _, end, before = nodes[node].item()
        while before >= 0 and end > self.settled_frames:
            _, earlier_arc, _, start, before = nodes[before].item()
            segments.append(self._segment(start, end, arc))
            arc, end = earlier_arc, start
        return segments[::-1]

    def _segment(self, start: int, end: int, arc: int) -> Segment:
        symbol, left, right = self._graph.contexts[arc].tolist()
        return Segment(start, end, symbol, left, right, int(self._graph.words[arc]))


def best_path(hmms: HmmSet, graph: Graph, scores: Floats, pruning: Pruning | None = None) -> BestPath | None:
    """The best complete path through `graph` for (frames, tied states, members) scores, if any."""
    search = Search(hmms, graph, pruning)
    search.push(scores)
    return search.best()


class LevelBuilder:
    """Level building (section 3) over a range of level counts. See `level_graph` for `cut`."""

    def __init__(self, hmms: HmmSet, levels: range, pruning: Pruning | None = None, *, cut: bool = False):
        self._hmms, self._levels, self._pruning = hmms, levels, pruning
        self._graph = level_graph(len(hmms.tying), max(levels), cut=cut)
        self._composed = compose(hmms, self._graph)

    def build(self, scores: Floats) -> dict[int, BestPath]:
        """The best path with each number of visemes that can fit.

        The one with the highest score is the best overall (equation 11).
        """
        graph, search = self._graph, Search(self._hmms, self._graph, self._pruning, self._composed)
        search.push(scores)
        paths = {level: search.best(graph.finals & (graph.levels == level)) for level in self._levels}
        return {level: path for level, path in paths.items() if path}


def _finite(values: Floats) -> Floats:
    return np.ascontiguousarray(np.maximum(values, IMPOSSIBLE), np.float32)
