from dataclasses import replace
from itertools import combinations, pairwise, product

import numpy as np
import pytest
from hmmlearn.hmm import CategoricalHMM
from hypothesis import given, settings
from hypothesis import strategies as st

from visemic.data.language.grammar import Grammar
from visemic.models.graph import NO_WORD, free_loop, word_graph
from visemic.models.search import HmmSet, LevelBuilder, Pruning, Search, best_path
from visemic.models.tying import untied


def random_hmms(rng, symbols, members, longest, *, summed=False, contexts=False):
    moves = np.triu(rng.random((symbols, members, 3, 3)) + 0.1)
    durations = rng.normal(size=(symbols, longest + 1))
    for row in durations:
        row[: rng.integers(1, 3)] = row[rng.integers(3, longest + 2) :] = -np.inf
    tying = untied(symbols)
    if contexts:
        tying = 2 * tying + rng.integers(2, size=tying.shape)
    with np.errstate(divide="ignore"):
        log_moves = np.log(moves / moves.sum(axis=-1, keepdims=True))
    weights = rng.dirichlet(np.ones(members), symbols)
    return HmmSet(tying, log_moves, -rng.random((symbols, 3)), weights, durations, summed)


def segment_score(hmms, scores, symbol, left, right):
    """By listing every state path."""
    if len(scores) >= hmms.log_durations.shape[1]:
        return -np.inf
    tied, totals = hmms.tying[symbol, left, right], []
    for rest in product(range(3), repeat=len(scores) - 1):
        path = (0, *rest)
        total = sum(scores[t, tied[state]] for t, state in enumerate(path)) + hmms.log_exits[symbol, path[-1]]
        totals.append(total + sum(hmms.log_transitions[symbol, :, a, b] for a, b in pairwise(path)))
    members = np.logaddexp.reduce(totals) if hmms.summed else np.max(totals, axis=0)
    return hmms.weights[symbol] @ members + hmms.log_durations[symbol, len(scores)]


def brute_force(hmms, scores, cut):
    """The best score and string for each level count, by listing every string and every cut."""
    frames, symbols, best = len(scores), range(len(hmms.tying)), {}
    table = {
        (start, end, *context): segment_score(hmms, scores[start:end], *context)
        for start, end in combinations(range(frames + 1), 2)
        for context in product(symbols, repeat=3)
    }
    for count in range(1, frames + 1):
        for string in product(symbols, repeat=count):
            core = np.trim_zeros(list(string))
            if not core or 0 in core or any(a == b for a, b in pairwise(core)):
                continue
            outside = symbols if cut else [0]
            for left, right, cuts in product(outside, outside, combinations(range(1, frames), count - 1)):
                around = (left, *string, right)
                spans = enumerate(pairwise((0, *cuts, frames)))
                score = sum(table[(*span, string[i], around[i], around[i + 2])] for i, span in spans)
                if score > best.get(len(core), (-np.inf,))[0]:
                    best[len(core)] = (score, list(string))
    return best


@settings(max_examples=40, deadline=None, derandomize=True)
@given(
    st.integers(0, 2**31), st.integers(1, 6), st.integers(1, 3), st.booleans(), st.booleans(), st.booleans()
)
def test_level_building_matches_brute_force(seed, frames, members, summed, contexts, cut):
    rng = np.random.default_rng(seed)
    hmms = random_hmms(rng, 3, members, 4, summed=summed, contexts=contexts)
    scores = rng.normal(size=(frames, 18, members))
    expected = brute_force(hmms, scores, cut)
    paths = LevelBuilder(hmms, range(1, 7), cut=cut).build(scores)
    assert paths.keys() == expected.keys()
    for level, (score, string) in expected.items():
        assert paths[level].score == pytest.approx(score, abs=1e-4)
        assert paths[level].symbols == string


def test_a_summed_segment_scores_as_hmmlearn_does():
    rng = np.random.default_rng(0)
    durations = np.full((2, 13), -np.inf)
    durations[1, 12] = 0
    hmms = replace(
        random_hmms(rng, 2, 1, 12, summed=True), log_exits=np.zeros((2, 3)), log_durations=durations
    )
    emissions, symbols = rng.dirichlet(np.ones(8), 6), rng.integers(8, size=12)
    oracle = CategoricalHMM(3, n_features=8)
    oracle.startprob_, oracle.emissionprob_ = np.array([1.0, 0, 0]), emissions[3:]
    oracle.transmat_ = np.exp(hmms.log_transitions[1, 0])
    path = best_path(hmms, free_loop(2), np.log(emissions.T[symbols])[..., None])
    assert path.score == pytest.approx(oracle.score(symbols[:, None]), rel=1e-6)


def planted(string, symbols=5, each=4):
    hmms = random_hmms(np.random.default_rng(0), symbols, 1, 8)
    hmms = replace(hmms, log_durations=np.where(np.arange(9) > 0, -3.0, -np.inf) * np.ones((symbols, 1)))
    frames = np.repeat(string, each)
    return hmms, np.where(np.arange(3 * symbols) // 3 == frames[:, None], 0.0, -6.0)[..., None]


def test_a_grammar_finds_the_planted_words():
    grammar = Grammar.of_phrases([("ab", "c"), ("ab", "d"), ("d",)])
    graph = word_graph(grammar, lambda word: [["-abcd".index(letter) for letter in word]])
    hmms, scores = planted([0, 1, 2, 0, 4])
    path = best_path(hmms, graph, scores)
    words = [(s.start, grammar.arcs[s.word][2]) for s in path.segments if s.word != NO_WORD]
    assert words == [(4, "ab"), (16, "d")]


def test_too_few_frames_give_no_path():
    graph = word_graph(Grammar.of_phrases([("long",)]), lambda word: [[1, 2, 3, 4, 1]])
    hmms, scores = planted([1])
    assert best_path(hmms, graph, scores) is None


def test_a_long_input_in_blocks_survives_collection():
    string = (np.cumsum(np.random.default_rng(1).integers(1, 5, 6000)) % 5).tolist()
    hmms, scores = planted(string)
    search = Search(hmms, free_loop(5), Pruning(beam=40.0))
    for block in np.array_split(scores, 37):
        search.push(block)
    assert search.best().symbols == string
    search.settled_frames = search.frames - 8
    assert search.leading().symbols == string[-2:]
