from itertools import product

import numpy as np
import pytest
from hmmlearn.hmm import GMMHMM

from visemic.models.embedded import GaussianHmms, Statistics, expect, likeliest_states
from visemic.models.mixtures import Mixtures
from visemic.models.transformation import (
    influence,
    transform,
    transform_means,
    transform_transitions,
    transform_variances,
)

FLOOR = np.full(2, 1e-3)


def random_hmms(rng, symbols=3, gaussians=2):
    shape = 3 * symbols, gaussians, 2
    weights = rng.dirichlet(np.full(gaussians, 5), shape[0])
    mixtures = Mixtures(weights, rng.normal(size=shape), rng.uniform(0.5, 2, shape))
    return GaussianHmms(mixtures, rng.uniform(0.3, 0.8, (symbols, 3)))


def oracle(hmms, symbols):
    """The chain as one GMMHMM, with a last state that alone can emit the far frame that `closed` appends."""
    mixtures, stays = hmms.mixtures.take(hmms.states_of(symbols)), hmms.stays[symbols].ravel()
    model = GMMHMM(len(stays) + 1, mixtures.weights.shape[1], covariance_type="diag", init_params="")
    model.startprob_ = np.eye(len(stays) + 1)[0]
    model.transmat_ = np.diag([*stays, 1]) + np.diag(1 - stays, 1)
    model.weights_ = np.vstack([mixtures.weights, mixtures.weights[:1]])
    model.means_ = np.vstack([mixtures.means, np.full_like(mixtures.means[:1], 1000)])
    model.covars_ = np.vstack([mixtures.variances, np.full_like(mixtures.means[:1], 1 / (2 * np.pi))])
    return model


def closed(features):
    return np.vstack([features, [1000, 1000]])


@pytest.mark.parametrize("seed", range(4))
def test_likelihood_and_occupancy_match_hmmlearn(seed):
    rng = np.random.default_rng(seed)
    hmms, symbols, features = random_hmms(rng), np.array([1, 2, 1]), rng.normal(size=(25, 2))
    likelihood, posteriors = oracle(hmms, symbols).score_samples(closed(features))
    occupancy = expect(hmms, symbols, features)
    assert occupancy.log_likelihood == pytest.approx(likelihood, abs=1e-3)
    np.testing.assert_allclose(occupancy.frames, posteriors[:-1, :-1], atol=1e-4)


def test_reestimated_means_weights_and_transitions_match_hmmlearn():
    rng = np.random.default_rng(0)
    hmms, symbols, takes = random_hmms(rng), np.array([1, 2]), rng.normal(size=(20, 30, 2))
    statistics, model = Statistics.empty(hmms), oracle(hmms, symbols)
    for features in takes:
        expect(hmms, symbols, features, statistics)
    model.set_params(n_iter=1, params="mwt").fit(np.vstack([closed(each) for each in takes]), [31] * 20)
    new = hmms.updated(statistics, FLOOR)
    np.testing.assert_allclose(new.mixtures.means[3:], model.means_[:-1], atol=1e-4)
    np.testing.assert_allclose(new.mixtures.weights[3:], model.weights_[:-1], atol=1e-4)
    np.testing.assert_allclose(new.stays[1:].ravel(), model.transmat_.diagonal()[:-1], atol=1e-4)


def test_optional_silences_sum_over_every_choice():
    rng = np.random.default_rng(1)
    hmms, features = random_hmms(rng), rng.normal(size=(20, 2))
    choices = ([*a, 1, *b, 2, *c] for a, b, c in product([[], [0]], repeat=3))
    each = [oracle(hmms, np.array(symbols)).score(closed(features)) for symbols in choices]
    got = expect(hmms, np.array([0, 1, 0, 2, 0]), features).log_likelihood
    assert got == pytest.approx(np.logaddexp.reduce(each) - np.log(8), abs=1e-3)


def test_too_few_frames_gather_nothing():
    hmms = random_hmms(np.random.default_rng(0))
    statistics = Statistics.empty(hmms)
    assert expect(hmms, np.array([1, 2]), np.zeros((5, 2)), statistics) is None
    assert not statistics.moments.any()


def test_starved_states_keep_their_parameters_and_constant_frames_meet_the_floor():
    hmms = random_hmms(np.random.default_rng(0), gaussians=1)
    statistics = Statistics.empty(hmms)
    for _ in range(10):
        expect(hmms, np.array([1]), np.zeros((30, 2)), statistics)
    new = hmms.updated(statistics, FLOOR)
    np.testing.assert_array_equal(new.mixtures.means[6:], hmms.mixtures.means[6:])
    np.testing.assert_array_equal(new.stays[2], hmms.stays[2])
    np.testing.assert_array_equal(new.mixtures.variances[3:6], 1e-3)
    assert np.isfinite(new.mixtures.score(np.array([[0, 0], [1e4, -1e4]]))).all()


def test_mixtures_grow_only_as_far_as_their_frames_allow():
    grown = Mixtures.single(np.zeros((3, 2)), np.ones((3, 2))).grown(4, np.array([1000, 100, 10]))
    assert np.count_nonzero(grown.weights, axis=1).tolist() == [4, 2, 1]
    np.testing.assert_allclose(grown.weights.sum(axis=1), 1)
    np.testing.assert_allclose(grown.collapsed().means, 0, atol=1e-12)


def test_a_planted_path_is_found():
    planted = np.repeat([0, 1, 2, 6, 7, 8, 3, 4, 5], [2, 3, 1, 4, 1, 2, 1, 1, 5])
    scores = np.where(np.eye(9)[planted] > 0, 0, -10).astype(np.float32)
    hmms = random_hmms(np.random.default_rng(0)).for_search()
    np.testing.assert_array_equal(likeliest_states(hmms, np.array([0, 2, 1]), scores), planted)


def test_equation_5_weights_are_shares_of_frames():
    assert influence(np.array([100, 300, 600])).tolist() == [0.1, 0.3, 0.6]
    assert influence(np.zeros(2)).tolist() == [0.5, 0.5]


def test_equation_2_means():
    assert transform_means(np.array([[[4, 0]], [[8, -4]]]), np.array([0.25, 0.75])).tolist() == [[7, -3]]


def test_equation_3_variances():
    assert transform_variances(np.array([[[1, 5]], [[2, 3]]])).tolist() == [[2, 5]]


def test_equation_4_transitions():
    rows = np.array([[0.5, 0.5], [0.75, 0.25]])
    assert transform_transitions(rows, np.array([0.25, 0.75])).tolist() == [0.6875, 0.3125]


def test_equation_1_combines_each_visemes_own_heard_phonemes():
    means, variances = (np.repeat(row, 3)[:, None] for row in ([0.0, 4, 8, 100], [1.0, 2, 3, 50]))
    phonemes = GaussianHmms(Mixtures.single(means, variances), np.repeat([[0.9], [0.4], [0.8], [0.1]], 3, 1))
    visemes = transform(phonemes, np.array([50, 10, 30, 0]), np.array([0, 1, 1, 1]), 2)
    assert visemes.mixtures.means.ravel().tolist() == [0, 0, 0, 7, 7, 7]
    assert visemes.mixtures.variances.ravel().tolist() == [1, 1, 1, 3, 3, 3]
    np.testing.assert_allclose(visemes.stays, [[0.9] * 3, [0.7] * 3])
