"""Searching a large vocabulary under an n-gram model, by passing tokens through a tree of its words.

A *hypothesis* is a node of the tree after one last word, with a score for each of its symbol's three
states. A *trace* records that a path left a node at a frame. Two words are no part of the language model:
a PAUSE, and one UNKNOWN symbol, whose runs stand for speech that is no word of the vocabulary.
"""

from typing import NamedTuple

import numpy as np
from numba import njit

from visemic.data.arrays import Floats, Ints
from visemic.data.kernels import kernel
from visemic.data.language.ngrams import Trie
from visemic.models.trellis import share_that_holds
from visemic.models.word_tree import ROOT, WordTree

NOTHING, PAUSE, UNKNOWN = -1, -2, -3
"""NOTHING is no word: in a history, or on a trace that lies inside one."""
IMPOSSIBLE = -1e30
_PRUNING_BINS = 64
_OUTSIDE_CUE = -1.0
"""So slight that subtitles which are all out of step still align."""
_WORD_BEAM_SHARE = 0.8
_uncounted = kernel(_nrt=False)
"""For kernels that allocate nothing. Counting references to their many arrays would be most of their work."""

HYPOTHESIS = np.dtype([("key", "i8"), ("node", "i8"), ("scores", "f8", 3), ("traces", "i8", 3)])
TRACE = np.dtype(
    [(name, "i4") for name in ("node", "word", "last", "earlier", "adrift", "frame")] + [("before", "i8")]
)
"""`last` and `earlier` are the history after it. It is `adrift` if unknown speech came since those."""
COUNTS = np.dtype([(name, "i8") for name in ("frames", "hypotheses", "traces")] + [("best", "f8")])


class Language(NamedTuple):
    """What may be said, and how likely it is. Log probabilities are multiplied by `weight`."""

    tree: WordTree
    trie: Trie
    as_history: Ints
    """(words,) what each word leaves as the last one. The end of a sentence leaves the start of one."""
    weight: float
    symbol_penalty: float
    pause: float
    """The log probability of a pause."""
    first_unknown: float
    """That of the first symbol of unknown speech."""
    next_unknown: float
    forgets: bool
    """Unknown speech wipes the history."""
    end: int
    """The word that follows the last one without being said, or NOTHING."""
    cues: Floats
    """(words, 2) the frames between which each is expected, or no rows. Elsewhere it is less likely."""


class Tokens(NamedTuple):
    """The state of one search, in arrays that the kernels fill."""

    counts: Ints
    """One COUNTS record."""
    hypotheses: Ints
    """(2, room) those of the last frame and of the next, by turns."""
    slots: Ints
    """A hash table from the keys of the next frame's hypotheses to their places."""
    traces: Ints


@_uncounted
def log_probability(trie: Trie, word: int, last: int, earlier: int) -> float:
    """Of `word` after the two before it, backing off as an ARPA model does."""
    result = trie.log_probabilities[word]
    if last == NOTHING:
        return result
    bigram = _child(trie, word, last)
    if bigram >= 0 and not np.isnan(trie.log_probabilities[bigram]):
        result = trie.log_probabilities[bigram]
    else:
        result += trie.backoffs[last]
    if earlier == NOTHING:
        return result
    trigram = _child(trie, bigram, earlier) if bigram >= 0 else -1
    if trigram >= 0:
        return trie.log_probabilities[trigram]
    history = _child(trie, last, earlier)
    return result + trie.backoffs[history] if history >= 0 else result


@njit(inline="always")
def _child(trie: Trie, node: int, word: int) -> int:
    low, high = trie.first_children[node], trie.first_children[node + 1]
    while low < high:
        middle = (low + high) // 2
        if trie.words[middle] == word:
            return middle
        if trie.words[middle] < word:
            low = middle + 1
        else:
            high = middle
    return -1


@kernel()
def advance(scores: Floats, language: Language, tokens: Tokens, beam: float, most: int) -> int:
    """Take in (frames, symbols, 3) scores, whose best is 0. Returns how many frames there was room for."""
    counts = tokens.counts[0]
    for frame in range(len(scores)):
        if counts.traces + 2 * tokens.hypotheses.shape[1] > len(tokens.traces):
            return frame
        old = tokens.hypotheses[counts.frames % 2, : counts.hypotheses]
        floor = _floor(old, counts.best, beam, most) + _best_gain(old, scores[frame], language, counts.best)
        counts.hypotheses, counts.best = 0, IMPOSSIBLE
        tokens.slots[:] = -1
        if counts.frames == 0:
            _enter_children(scores[0], language, tokens, ROOT, 0.0, 0, IMPOSSIBLE)
        _stay_or_move_on(scores[frame], language, tokens, old, floor)
        _leave_nodes(scores[frame], language, tokens, old, floor, floor + (1 - _WORD_BEAM_SHARE) * beam)
        counts.frames += 1
    return len(scores)


@kernel()
def _floor(hypotheses: Ints, best: float, beam: float, most: int) -> float:
    """The score that keeps the hypotheses within `beam` of the best, and about `most` of them at most."""
    if len(hypotheses) <= most:
        return best - beam
    bins = np.zeros(_PRUNING_BINS + 1, np.int64)
    for hypothesis in hypotheses:
        own = hypothesis.scores
        bins[int(min((best - max(own[0], own[1], own[2])) / beam, 1.0) * _PRUNING_BINS)] += 1
    return best - beam * share_that_holds(bins[:-1], most)


@_uncounted
def _best_gain(hypotheses: Ints, scores: Floats, language: Language, best: float) -> float:
    """What the leading hypothesis gains by staying put. The floor moves with it, so a path always lives."""
    for hypothesis in hypotheses:
        for state in range(3):
            if hypothesis.scores[state] == best:
                return scores[language.tree.symbols[hypothesis.node], state]
    return 0.0


@_uncounted
def _stay_or_move_on(scores: Floats, language: Language, tokens: Tokens, old: Ints, floor: float) -> None:
    symbols = language.tree.symbols
    for hypothesis in old:
        place = -1
        for state in range(3):
            source = state - 1 if state and hypothesis.scores[state - 1] > hypothesis.scores[state] else state
            score = hypothesis.scores[source] + scores[symbols[hypothesis.node], state]
            if score >= floor:
                place = _place_of(tokens, hypothesis.key, hypothesis.node) if place < 0 else place
                _offer(tokens, place, state, score, hypothesis.traces[source])


@_uncounted
def _leave_nodes(
    scores: Floats, language: Language, tokens: Tokens, old: Ints, floor: float, word_floor: float
) -> None:
    tree, counts, traces = language.tree, tokens.counts[0], tokens.traces
    for hypothesis in old:
        node, score, before = hypothesis.node, hypothesis.scores[2], hypothesis.traces[2]
        if score < floor:
            continue
        # Each trace is written on trial, and kept only if it leads somewhere.
        _trace(tokens, language, node, NOTHING, before)
        counts.traces += _enter_children(scores, language, tokens, node, score, counts.traces, floor)
        if score < word_floor:
            continue
        for word in tree.words[tree.first_words[node] : tree.first_words[node + 1]]:
            ended = score + language.weight * (
                word_score(language, word, traces[before]) - tree.look_ahead[node]
            )
            if ended >= word_floor and counts.traces + len(old) + 1 < len(traces):
                _trace(tokens, language, node, word, before)
                counts.traces += _enter_children(scores, language, tokens, ROOT, ended, counts.traces, floor)


@njit(inline="always")
def word_score(language: Language, word: int, before: np.void) -> float:
    """The log probability of a word after the trace `before`."""
    if word == PAUSE:
        return language.pause
    if word == UNKNOWN:
        return language.next_unknown if before["adrift"] else language.first_unknown
    score = log_probability(language.trie, word, before["last"], before["earlier"])
    if len(language.cues) and not language.cues[word, 0] <= before["frame"] <= language.cues[word, 1]:
        score += _OUTSIDE_CUE
    return score


@njit(inline="always")
def _trace(tokens: Tokens, language: Language, node: int, word: int, before: int) -> None:
    counts = tokens.counts[0]
    trace, earlier = tokens.traces[counts.traces], tokens.traces[before]
    trace.node, trace.word, trace.frame, trace.before = node, word, counts.frames, before
    trace.last, trace.earlier, trace.adrift = earlier.last, earlier.earlier, earlier.adrift
    if word >= 0:
        trace.last, trace.adrift = language.as_history[word], False
        trace.earlier = earlier.last if trace.last == word else NOTHING
    elif word == UNKNOWN:
        trace.adrift = True
        if language.forgets:
            trace.last = trace.earlier = NOTHING


@_uncounted
def _enter_children(
    scores: Floats, language: Language, tokens: Tokens, node: int, score: float, trace: int, floor: float
) -> bool:
    tree, entered = language.tree, False
    history = 2 * (tokens.traces[trace].last - NOTHING) + tokens.traces[trace].adrift
    score -= language.weight * tree.look_ahead[node] + language.symbol_penalty
    for child in range(tree.first_children[node], tree.first_children[node + 1]):
        entry = score + language.weight * tree.look_ahead[child] + scores[tree.symbols[child], 0]
        if entry >= floor:
            place = _place_of(tokens, history * len(tree.symbols) + child, child)
            entered |= _offer(tokens, place, 0, entry, trace)
    return entered


@njit(inline="always")
def _place_of(tokens: Tokens, key: int, node: int) -> int:
    """Find or add a hypothesis of the next frame. −1 if there is no room."""
    counts, slots = tokens.counts[0], tokens.slots
    new = tokens.hypotheses[1 - counts.frames % 2]
    slot = (key * 0x9E3779B1 >> 15) & (len(slots) - 1)
    while slots[slot] >= 0 and new[slots[slot]].key != key:
        slot = (slot + 1) & (len(slots) - 1)
    if slots[slot] < 0 and counts.hypotheses < len(new):
        hypothesis = new[counts.hypotheses]
        hypothesis.key, hypothesis.node = key, node
        for state in range(3):
            hypothesis.scores[state], hypothesis.traces[state] = IMPOSSIBLE, 0
        slots[slot] = counts.hypotheses
        counts.hypotheses += 1
    return slots[slot]


@njit(inline="always")
def _offer(tokens: Tokens, place: int, state: int, score: float, trace: int) -> bool:
    counts = tokens.counts[0]
    hypothesis = tokens.hypotheses[1 - counts.frames % 2, place]
    better = place >= 0 and score > hypothesis.scores[state]
    if better:
        hypothesis.scores[state], hypothesis.traces[state] = score, trace
        counts.best = max(counts.best, score)
    return better


@kernel()
def collect(tokens: Tokens) -> None:
    """Drop the traces that no live path passes through."""
    counts, traces = tokens.counts[0], tokens.traces
    hypotheses = tokens.hypotheses[counts.frames % 2, : counts.hypotheses]
    moved_to = np.full(counts.traces, -1)
    for hypothesis in hypotheses:
        for state in range(3):
            moved_to[hypothesis.traces[state]] = 0
    for number in range(counts.traces - 1, 0, -1):
        if moved_to[number] == 0:
            moved_to[traces[number].before] = 0
    live = 1
    for number in range(1, counts.traces):
        if moved_to[number] == 0:
            moved_to[number], traces[live] = live, traces[number]
            traces[live].before = moved_to[traces[live].before]
            live += 1
    for hypothesis in hypotheses:
        for state in range(3):
            hypothesis.traces[state] = moved_to[hypothesis.traces[state]]
    counts.traces = live


@kernel()
def best_ending(language: Language, tokens: Tokens) -> tuple[int, int, int]:
    """The node, the word and the trace before it of the best path. A word that was cut off is UNKNOWN."""
    tree, counts = language.tree, tokens.counts[0]
    best, best_node, best_word, best_before = IMPOSSIBLE, 0, UNKNOWN, 0
    for hypothesis in tokens.hypotheses[counts.frames % 2, : counts.hypotheses]:
        node, score, before = hypothesis.node, IMPOSSIBLE, 0
        for state in range(3):
            if hypothesis.scores[state] > score:
                score, before = hypothesis.scores[state], hypothesis.traces[state]
        word, gain = UNKNOWN, language.first_unknown + _end_score(language, tokens.traces[before].last)
        for ending in tree.words[tree.first_words[node] : tree.first_words[node + 1]]:
            own = word_score(language, ending, tokens.traces[before]) - tree.look_ahead[node]
            own += _end_score(language, ending if ending >= 0 else tokens.traces[before].last)
            if own > gain:
                word, gain = ending, own
        if score + language.weight * gain > best:
            best, best_node, best_word, best_before = score + language.weight * gain, node, word, before
    return best_node, best_word, best_before


@njit(inline="always")
def _end_score(language: Language, last: int) -> float:
    return 0.0 if language.end == NOTHING else log_probability(language.trie, language.end, last, NOTHING)
