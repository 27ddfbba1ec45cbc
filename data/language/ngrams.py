"""N-gram language models: ARPA files, and the English trigram that comes with pocketsphinx."""

from __future__ import annotations

import math
import re
import struct
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from visemic.data.arrays import Floats, Ints
from visemic.data.errors import InputError
from visemic.data.files.text import read_lines
from visemic.data.language.lexicon import english_file
from visemic.data.language.text import fold

ORDER = 3
"""Longer n-grams are passed over."""
START, END = "<s>", "</s>"
_SECTION = re.compile(r"\\(\d+)-grams:")
_SPHINX_HEADER = struct.Struct("<19sB3Ii")
_SPHINX_LEVELS = 1 << 16
_SPHINX_NATS = math.log(1.0001)

Weights = tuple[float, float]
"""An n-gram's log probability, and the log weight for backing off from it as a history."""


class Trie(NamedTuple):
    """N-grams, each read backwards from its last word. Node w is the word w alone. Logs are natural."""

    words: Ints
    """(nodes,) the word that each node puts in front of its parent's n-gram. Siblings are in order."""
    first_children: Ints
    """(nodes with children + 1,)"""
    log_probabilities: Floats
    """(nodes,) NaN where an n-gram is there only as the end of longer ones."""
    backoffs: Floats
    """(nodes with children,)"""


class Ngrams(NamedTuple):
    """A language model. A word's id is its place in `vocabulary`."""

    vocabulary: Sequence[str]
    trie: Trie


def trie_of(words: int, ngrams: Mapping[tuple[int, ...], Weights]) -> Trie:
    """Arrange n-grams of word ids, which run up to `words`."""
    backwards = {(word,): (-np.inf, 0.0) for word in range(words)}
    backwards |= {ngram[:0:-1]: (np.nan, 0.0) for ngram in ngrams if len(ngram) == ORDER}
    backwards |= {ngram[::-1]: weights for ngram, weights in ngrams.items()}
    nodes = sorted(backwards, key=lambda ngram: (len(ngram), ngram))
    numbers = {ngram: number for number, ngram in enumerate(nodes) if len(ngram) < ORDER}
    parents = [numbers[ngram[:-1]] for ngram in nodes[words:]]
    log_probabilities, backoffs = np.array([backwards[ngram] for ngram in nodes], np.float32).T
    return Trie(
        words=np.array([ngram[-1] for ngram in nodes], np.int32),
        first_children=words + np.searchsorted(parents, np.arange(len(numbers) + 1)).astype(np.int32),
        log_probabilities=log_probabilities.copy(),
        backoffs=backoffs[: len(numbers)].copy(),
    )


def read_arpa(path: Path) -> Ngrams:
    """Read the text format that SRILM, KenLM and Kaldi write."""
    ids: dict[str, int] = {}
    ngrams: dict[tuple[int, ...], Weights] = {}
    order = 0
    for number, line in read_lines(path):
        if section := _SECTION.fullmatch(line.strip()):
            order = int(section[1])
        elif line.strip() == "\\end\\":
            break
        elif 0 < order <= ORDER and (fields := line.split()):
            try:
                weights = _weights(fields, order)
            except ValueError:
                raise InputError(path, f"expected a log probability and {order} words", number) from None
            ngram = tuple(ids.setdefault(word, len(ids)) for word in fields[1 : order + 1])
            ngrams[ngram] = weights
    else:
        raise InputError(path, "is not an ARPA language model, or is cut short: it has no \\end\\")
    if not ngrams:
        raise InputError(path, "lists no words")
    return Ngrams([fold(word) for word in ids], trie_of(len(ids), ngrams))


def _weights(fields: list[str], order: int) -> Weights:
    probability, backoff = map(float, [fields[0], *(fields[order + 1 :] or ["0"])])
    if len(fields) <= order or not (probability <= 0 and backoff < np.inf):
        raise ValueError
    return probability * math.log(10), backoff * math.log(10)


@cache
def english_ngrams() -> Ngrams:
    """Unpack pocketsphinx's binary trie, which its own ARPA writer cannot do.

    After the header come three tables of levels, the unigrams, the bigrams and the trigrams as rows of
    bit fields, and the words. Each order but the last has one more row, which closes its children.
    """
    data = np.memmap(english_file("en-us.lm.bin"), np.uint8, "r")
    _, _, words, bigrams, trigrams, _ = _SPHINX_HEADER.unpack_from(data)
    levels = np.frombuffer(data, "<f4", 3 * _SPHINX_LEVELS, _SPHINX_HEADER.size).reshape(3, -1)
    place = _SPHINX_HEADER.size + levels.nbytes
    unigrams = np.frombuffer(data, [("weights", "<f4", 2), ("first", "<i4")], words + 1, place)
    place += unigrams.nbytes
    second, size = _bit_fields(data[place:], bigrams + 1, [words.bit_length(), 16, 16, trigrams.bit_length()])
    place += size
    third, size = _bit_fields(data[place:], trigrams + 1, [words.bit_length(), 16])
    vocabulary = data[place + size + 4 : -1].tobytes().decode().split("\0")

    bigrams, nats = int(unigrams["first"][-1]), np.float32(_SPHINX_NATS)
    before, backoffs, probabilities = (field[:bigrams] for field in second[:3])
    alone, alone_backoffs = unigrams["weights"][:-1].T
    trie = Trie(
        words=np.concatenate([np.arange(words, dtype=np.int32), before, third[0]]),
        first_children=words + np.concatenate([unigrams["first"][:-1], bigrams + second[3][: bigrams + 1]]),
        log_probabilities=nats * np.concatenate([alone, levels[0][probabilities], levels[2][third[1]]]),
        backoffs=nats * np.concatenate([alone_backoffs, levels[1][backoffs]]),
    )
    return Ngrams(vocabulary, trie)


def _bit_fields(data: Ints, rows: int, widths: Sequence[int]) -> tuple[list[Ints], int]:
    """Each field of rows that are packed with no gaps, and the bytes that they take with their padding.

    Eight rows fill a whole number of bytes, so every eighth row is a plain strided view.
    """
    row_bits, groups = sum(widths), -(-rows // 8)
    fields = []
    for start, width in zip(np.cumsum([0, *widths[:-1]]).tolist(), widths, strict=True):
        field = np.empty((groups, 8), np.int32)
        for row in range(8):
            byte, shift = divmod(row * row_bits + start, 8)
            field[:, row] = np.ndarray(groups, "<i4", data, byte, row_bits) >> shift & (1 << width) - 1
        fields.append(field.ravel()[:rows])
    return fields, -(-rows * row_bits // 8) + 8
