"""A vocabulary's pronunciations as a prefix tree, so that words which begin alike are searched once."""

from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from visemic.data.arrays import Floats, Ints

ROOT = 0


class WordTree(NamedTuple):
    """Nodes in order of depth. Each but the root is one symbol of some pronunciations."""

    symbols: Ints
    """(nodes,)"""
    first_children: Ints
    """(nodes + 1,) node n's children are first_children[n] up to first_children[n + 1]."""
    look_ahead: Floats
    """(nodes,) the best log probability of any word at or below each."""
    first_words: Ints
    """(nodes + 1,) places in `words`."""
    words: Ints
    """The words that end at each node."""


def word_tree(words: Ints, pronunciations: Sequence[Sequence[int]], log_probabilities: Floats) -> WordTree:
    """Each argument has a row for each pronunciation."""
    lengths = np.fromiter(map(len, pronunciations), int)
    flat, starts = np.fromiter(chain.from_iterable(pronunciations), int), lengths.cumsum() - lengths
    base, ends = flat.max() + 1, np.full(len(words), ROOT)
    parents, symbols, look_ahead, count = [[-1]], [[0]], [np.zeros(1)], 1
    for depth in range(lengths.max()):
        going = np.flatnonzero(lengths > depth)
        steps, nodes = np.unique(ends[going] * base + flat[starts[going] + depth], return_inverse=True)
        best = np.full(len(steps), -np.inf)
        np.maximum.at(best, nodes, log_probabilities[going].astype(float))
        parents.append(steps // base)
        symbols.append(steps % base)
        look_ahead.append(best)
        ends[going] = count + nodes
        count += len(steps)
    order, numbers = np.argsort(ends, kind="stable"), np.arange(count + 1)
    return WordTree(
        symbols=np.concatenate(symbols).astype(np.int32),
        first_children=np.searchsorted(np.concatenate(parents), numbers).astype(np.int32),
        look_ahead=np.concatenate(look_ahead).astype(np.float32),
        first_words=np.searchsorted(ends[order], numbers).astype(np.int32),
        words=words[order].astype(np.int32),
    )
