import numpy as np
import pytest
from hmmlearn.hmm import CategoricalHMM
from hypothesis import given, settings
from hypothesis import strategies as st

from visemic.models.hmm import (
    DiscreteHmms,
    Prior,
    Samples,
    baum_welch,
    forward_scores,
    normalised,
    phase_counts,
)
from visemic.models.reference import hmmlearn_baum_welch

NO_PRIOR = Prior(np.zeros(1), np.zeros(1))
seeded = settings(max_examples=20, deadline=None, derandomize=True)


def case(seed, *, longest=12, models=1, states=3, exits=(1, 1, 1)):
    rng = np.random.default_rng(seed)
    lengths = np.append(rng.integers(1, longest, 30), 8)
    ends, symbols = np.cumsum(lengths), rng.integers(6, size=lengths.sum(), dtype=np.uint8)
    tied = np.arange(3) + 3 * rng.integers(states // 3, size=(len(ends), 3))
    samples = Samples(ends - lengths, ends, rng.integers(models, size=len(ends)), tied.astype(np.int32))
    moves = normalised(np.triu(rng.random((models, 3, 3)) + 0.1))
    return DiscreteHmms(moves, rng.dirichlet(np.ones(6), states), np.array(exits, float)), symbols, samples


def oracle(hmms, **options):
    hmm = CategoricalHMM(3, n_features=6, init_params="", params="te", tol=-np.inf, **options)
    hmm.startprob_, hmm.transmat_, hmm.emissionprob_ = np.eye(3)[0], hmms.transitions[0], hmms.emissions
    return hmm


@seeded
@given(st.integers(0, 2**31), st.sampled_from([12, 900]))
def test_forward_scores_match_hmmlearn(seed, longest):
    hmms, symbols, samples = case(seed, longest=longest)
    expected = [
        oracle(hmms).score(symbols[a:b, None]) for a, b in zip(samples.starts, samples.ends, strict=True)
    ]
    assert forward_scores(hmms, symbols, samples) == pytest.approx(expected, abs=1e-6)


@seeded
@given(st.integers(0, 2**31), st.integers(1, 4))
def test_baum_welch_matches_hmmlearn(seed, iterations):
    hmms, symbols, samples = case(seed)
    ours = baum_welch(hmms, symbols, samples, np.ones(len(samples.ends)), NO_PRIOR, iterations)
    theirs = oracle(hmms, n_iter=iterations).fit(symbols[:, None], samples.ends - samples.starts)
    assert ours.transitions[0] == pytest.approx(theirs.transmat_, abs=1e-6)
    assert ours.emissions == pytest.approx(theirs.emissionprob_, abs=1e-6)


def test_hmmlearn_agrees_with_tied_states_exits_and_smoothing():
    hmms, symbols, samples = case(0, models=2, states=6, exits=(0.03, 0.2, 1))
    arguments = hmms, symbols, samples, np.ones(31), Prior(np.triu(np.ones((3, 3))), np.full(6, 0.5)), 2
    for ours, theirs in zip(baum_welch(*arguments), hmmlearn_baum_welch(*arguments), strict=True):
        assert ours == pytest.approx(theirs, abs=1e-6)


def test_a_weight_counts_as_that_many_copies():
    hmms, symbols, samples = case(1)
    weights = np.random.default_rng(0).integers(0, 4, 31)
    copies = samples.only(np.repeat(np.arange(31), weights))
    weighted = baum_welch(hmms, symbols, samples, weights.astype(float), NO_PRIOR, 2)
    repeated = baum_welch(hmms, symbols, copies, np.ones(weights.sum()), NO_PRIOR, 2)
    assert weighted.emissions == pytest.approx(repeated.emissions)
    assert weighted.transitions == pytest.approx(repeated.transitions)


def test_each_state_starts_from_its_third_of_the_samples():
    symbols = np.array([0, 0, 1, 1, 2, 2, 3])
    samples = Samples(np.array([0, 6]), np.array([6, 7]), np.zeros(2, int), np.tile(np.arange(3), (2, 1)))
    counts = phase_counts(symbols, samples, np.array([1.0, 5.0]), (3, 4))
    assert counts.tolist() == [[2, 0, 0, 0], [0, 2, 0, 5], [0, 0, 2, 0]]
