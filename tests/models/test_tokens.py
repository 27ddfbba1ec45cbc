from itertools import product

import numpy as np
import pytest

from visemic.data.language.ngrams import trie_of
from visemic.decoding.vocabulary import language_of
from visemic.models.search import Pruning
from visemic.models.token_search import TokenSearch
from visemic.models.tokens import NOTHING, PAUSE, UNKNOWN, log_probability
from visemic.recognisers.model import OpenSettings

WORDS = [(1, 2), (1,), (3, 2), (1, 2)]
"""The first and the last sound alike."""
BIGRAMS = {(0,): (-1, -0.5), (1,): (-2, 0), (2,): (-1.5, -0.2), (3,): (-3, 0), (2, 3): (-0.1, 0)}
PLAIN = OpenSettings(weight=1)
TRIE = trie_of(4, BIGRAMS)


def search(scores, settings=PLAIN, most=200, step=1000):
    unigrams = TRIE.log_probabilities[:4]
    language = language_of(list(enumerate(WORDS)), unigrams, TRIE, range(5), settings)
    found = TokenSearch(language, Pruning(200, most), NOTHING)
    for first in range(0, len(scores), step):
        found.push(scores[first : first + step])
    return found.best()


def planted(symbols):
    scores = np.full((len(symbols), 3, 2, 5, 3), -30.0)
    for place, (symbol, state) in enumerate(product(symbols, range(3))):
        scores[place // 3, state, :, symbol, state] = 0
    return scores.reshape(-1, 5, 3)


def test_a_planted_path_is_found_and_the_history_chooses_between_homophones():
    heard = search(planted([0, 1, 2, 3, 2, 1, 2, 4, 4, 0]))
    assert [word.word for word in heard] == [PAUSE, 0, 2, 3, UNKNOWN, UNKNOWN, PAUSE]
    assert heard[1].edges == [6, 12, 18] and heard[-1].edges[-1] == 60


def test_a_long_path_survives_collection_in_blocks_of_any_size():
    scores = planted([3, 2, 1, 2, 0] * 400)
    heard = search(scores, most=8, step=7)
    assert [word.word for word in heard] == [2, 3, PAUSE] * 400


def best_score(scores, symbols):
    reached = np.full(3 * len(symbols), -np.inf)
    emissions = scores[:, list(symbols)].reshape(len(scores), -1)
    reached[0] = emissions[0, 0]
    for frame in emissions[1:]:
        reached = np.maximum(reached, np.append(-np.inf, reached[:-1])) + frame
    return reached[-3:].max()


@pytest.mark.parametrize("seed", range(5))
def test_it_finds_what_trying_every_sentence_finds(seed):
    scores = np.random.default_rng(seed).normal(0, 2, (12, 5, 3))

    def total(words):
        language = sum(
            log_probability(TRIE, word, last, NOTHING)
            for last, word in zip([NOTHING, *words], words, strict=False)
        )
        return language + best_score(scores, [symbol for word in words for symbol in WORDS[word]])

    best = max(total(words) for length in range(1, 5) for words in product(range(4), repeat=length))
    heard = search(scores, OpenSettings(weight=1, pause=-60, first_unknown=-60))
    assert total([word.word for word in heard]) == pytest.approx(best, abs=1e-4)
