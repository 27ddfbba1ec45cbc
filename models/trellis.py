"""The compiled inner loop of the search: the video paper's equations 2 to 10, a frame at a time.

A *run* is one model scoring the frames since one start frame. A *hypothesis* is an arc of the graph
entered at that frame; arcs whose tied states are the same share a run. An *end node* records the best
way to have reached a junction at a frame. Scores are log-likelihoods.
"""

import math
from typing import NamedTuple

import numpy as np
from numba import njit

from visemic.data.arrays import Floats, Ints
from visemic.data.kernels import kernel

IMPOSSIBLE = -1e30
"""Stands for log 0. It is finite, so that the loops over members can be vectorised."""
_PRUNING_BINS = 64

RUN = np.dtype([("unit", "i4"), ("age", "i4"), ("bound", "f4"), ("closing", "f4")])
HYPOTHESIS = np.dtype([("entry", "f8"), ("arc", "i4"), ("run", "i4"), ("before", "i8")])
END_NODE = np.dtype([("score", "f8"), ("arc", "i4"), ("junction", "i4"), ("frame", "i8"), ("before", "i8")])
COUNTS = np.dtype([(name, "i8") for name in ("frames", "runs", "hypotheses", "nodes", "first_open_node")])


class ComposedGraph(NamedTuple):
    """A graph with a unit on each arc. A unit is a symbol with three tied states."""

    first_arcs: Ints
    targets: Ints
    arc_units: Ints
    unit_symbols: Ints
    unit_states: Ints
    log_transitions: Floats
    """(symbols, from, to, members)"""
    log_exits: Floats
    weights: Floats
    log_durations: Floats
    duration_bounds: Floats
    """The best that `log_durations` still offers a run of each age."""


class Trellis(NamedTuple):
    """The state of one search, in arrays that the kernels fill."""

    counts: Ints
    """One COUNTS record: how much of each array below is in use."""
    runs: Ints
    forward: Floats
    """(runs, states, members) the forward variables of equation 3."""
    hypotheses: Ints
    nodes: Ints
    """Those from `first_open_node` on ended at the latest frame."""


@kernel()
def advance(
    scores: Floats, composed: ComposedGraph, trellis: Trellis, summed: bool, beam: float, most: int
) -> int:
    """Take in (frames, tied states, members) scores. Returns how many frames there was room for."""
    junctions, units = len(composed.first_arcs) - 1, len(composed.unit_symbols)
    counts = trellis.counts[0]
    run_of_unit, node_of_junction = np.full(units, -1), np.full(junctions, -1)
    for frame in range(len(scores)):
        if counts.nodes + junctions > len(trellis.nodes):
            return frame
        _open_arcs(composed, trellis, run_of_unit)
        _extend_runs(scores[frame], composed, trellis, summed)
        counts.frames += 1
        _close_and_prune(composed, trellis, node_of_junction, _threshold(trellis, beam, most), most)
    return len(scores)


@kernel()
def _open_arcs(composed: ComposedGraph, trellis: Trellis, run_of_unit: Ints) -> None:
    counts, runs, hypotheses, nodes = trellis.counts[0], trellis.runs, trellis.hypotheses, trellis.nodes
    first_arcs, arc_units = composed.first_arcs, composed.arc_units
    first_new = new_run = counts.runs
    new = counts.hypotheses
    for node in range(counts.first_open_node, counts.nodes):
        for arc in range(first_arcs[nodes[node].junction], first_arcs[nodes[node].junction + 1]):
            unit = arc_units[arc]
            if run_of_unit[unit] < 0:
                run_of_unit[unit] = new_run
                runs[new_run].unit, runs[new_run].age = unit, 0
                new_run += 1
            hypothesis = hypotheses[new]
            hypothesis.entry, hypothesis.before = nodes[node].score, node
            hypothesis.arc, hypothesis.run = arc, run_of_unit[unit]
            new += 1
    for run in range(first_new, new_run):
        run_of_unit[runs[run].unit] = -1
    counts.runs, counts.hypotheses = new_run, new


@njit(inline="always", fastmath={"nnan", "ninf", "nsz"})
def _either(a: float, b: float, summed: bool) -> float:
    if summed and abs(a - b) < 16:
        return max(a, b) + math.log1p(math.exp(-abs(a - b)))
    return max(a, b)


@kernel(fastmath={"nnan", "ninf", "nsz"})
def _extend_runs(scores: Floats, composed: ComposedGraph, trellis: Trellis, summed: bool) -> None:
    """Equations 3 and 4 for each member, then their synthesis by equation 5."""
    runs, forward, moves, exits = trellis.runs, trellis.forward, composed.log_transitions, composed.log_exits
    weights, states, symbols = composed.weights, composed.unit_states, composed.unit_symbols
    durations, bounds = composed.log_durations, composed.duration_bounds
    never = np.float32(IMPOSSIBLE)
    for r in range(trellis.counts[0].runs):
        run = runs[r]
        k, first, second, third = (
            symbols[run.unit],
            states[run.unit, 0],
            states[run.unit, 1],
            states[run.unit, 2],
        )
        exit_a, exit_b, exit_c = exits[k, 0], exits[k, 1], exits[k, 2]
        bound = closing = np.float32(0)
        if run.age == 0:
            for m in range(scores.shape[1]):
                forward[r, 0, m], forward[r, 1, m], forward[r, 2, m] = scores[first, m], never, never
                bound += weights[k, m] * scores[first, m]
                closing += weights[k, m] * (scores[first, m] + exit_a)
        else:
            for m in range(scores.shape[1]):
                a, b, c = forward[r, 0, m], forward[r, 1, m], forward[r, 2, m]
                c = _either(c + moves[k, 2, 2, m], b + moves[k, 1, 2, m], summed)
                c = _either(c, a + moves[k, 0, 2, m], summed) + scores[third, m]
                b = _either(b + moves[k, 1, 1, m], a + moves[k, 0, 1, m], summed) + scores[second, m]
                a = a + moves[k, 0, 0, m] + scores[first, m]
                forward[r, 0, m], forward[r, 1, m], forward[r, 2, m] = a, b, c
                bound += weights[k, m] * max(a, b, c)
                closing += weights[k, m] * _either(
                    _either(a + exit_a, b + exit_b, summed), c + exit_c, summed
                )
        run.age += 1
        run.bound, run.closing = bound + bounds[k, run.age], closing + durations[k, run.age]


@kernel()
def share_that_holds(bins: Ints, most: int) -> float:
    """The share of a histogram's bins, from the first, that holds under `most`. It is at least one bin."""
    full = count = 0
    while full < len(bins) and count + bins[full] < most:
        count += bins[full]
        full += 1
    return max(full, 1) / len(bins)


@kernel()
def _threshold(trellis: Trellis, beam: float, most: int) -> float:
    """The score that keeps the hypotheses within `beam` of the best, and about `most` of them at most."""
    runs, hypotheses = trellis.runs, trellis.hypotheses[: trellis.counts[0].hypotheses]
    best: float = IMPOSSIBLE
    for hypothesis in hypotheses:
        best = max(best, hypothesis.entry + runs[hypothesis.run].bound)
    if len(hypotheses) > most:
        bins = np.zeros(_PRUNING_BINS + 1, np.int64)
        for hypothesis in hypotheses:
            behind: float = (best - hypothesis.entry - runs[hypothesis.run].bound) / beam
            bins[int(min(behind, 1.0) * _PRUNING_BINS)] += 1
        beam *= share_that_holds(bins[:-1], most)
    return max(best - beam, IMPOSSIBLE * 1e-10)


@kernel()
def _close_and_prune(
    composed: ComposedGraph, trellis: Trellis, node_of_junction: Ints, threshold: float, most: int
) -> None:
    """Equations 6 to 10: keep the best arc into each junction, with its back pointer."""
    counts, runs, hypotheses, nodes = trellis.counts[0], trellis.runs, trellis.hypotheses, trellis.nodes
    targets, forward = composed.targets, trellis.forward
    counts.first_open_node = new = counts.nodes
    moved_to, kept = np.full(counts.runs, -1, np.int32), 0
    for h in range(counts.hypotheses):
        hypothesis = hypotheses[h]
        run = runs[hypothesis.run]
        score = hypothesis.entry + run.closing
        if score >= threshold:
            junction = targets[hypothesis.arc]
            if node_of_junction[junction] < 0:
                node_of_junction[junction], nodes[new].score = new, IMPOSSIBLE
                new += 1
            node = nodes[node_of_junction[junction]]
            if score > node.score:
                node.score, node.arc, node.junction = score, hypothesis.arc, junction
                node.frame, node.before = counts.frames, hypothesis.before
        if hypothesis.entry + run.bound >= threshold and kept < 2 * most:
            moved_to[hypothesis.run] = 0
            hypotheses[kept] = hypothesis
            kept += 1
    for node_number in range(counts.first_open_node, new):
        node_of_junction[nodes[node_number].junction] = -1
    live = 0
    for r in range(counts.runs):
        if moved_to[r] == 0:
            moved_to[r], runs[live] = live, runs[r]
            for state in range(3):
                for m in range(forward.shape[2]):
                    forward[live, state, m] = forward[r, state, m]
            live += 1
    for h in range(kept):
        hypotheses[h].run = moved_to[hypotheses[h].run]
    counts.nodes, counts.hypotheses, counts.runs = new, kept, live


@kernel()
def collect(trellis: Trellis, settled_frames: int) -> None:
    """Drop the end nodes that no live path passes through, and the history before `settled_frames`."""
    counts, nodes = trellis.counts[0], trellis.nodes
    hypotheses = trellis.hypotheses[: counts.hypotheses]
    moved_to = np.full(counts.nodes, -1)
    moved_to[counts.first_open_node :] = 0
    for hypothesis in hypotheses:
        moved_to[hypothesis.before] = 0
    for number in range(counts.nodes - 1, -1, -1):
        if nodes[number].frame <= settled_frames:
            nodes[number].before = -1
        elif moved_to[number] == 0:
            moved_to[nodes[number].before] = 0
    live = 0
    for number in range(counts.nodes):
        if moved_to[number] == 0:
            moved_to[number], nodes[live] = live, nodes[number]
            if nodes[live].before >= 0:
                nodes[live].before = moved_to[nodes[live].before]
            live += 1
    for hypothesis in hypotheses:
        hypothesis.before = moved_to[hypothesis.before]
    counts.first_open_node -= counts.nodes - live
    counts.nodes = live
