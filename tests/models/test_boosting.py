import numpy as np
import pytest

from visemic.models.boosting import (
    Boosting,
    Segments,
    boost,
    log_durations,
    member_alpha,
    rival_scores,
    synthesise,
)
from visemic.models.hmm import DiscreteHmms, baum_welch
from visemic.models.tying import untied


def noisy(seed, count=400, codebooks=10):
    """Three visemes of four. Each codebook shows the truth in a few samples, and noise in the rest."""
    rng = np.random.default_rng(seed)
    truth = rng.integers(3, size=count)
    shown = np.where(
        rng.random((count, codebooks)) < 0.35, truth[:, None], rng.integers(3, size=(count, codebooks))
    )
    edges = 4 * np.arange(count + 1)
    return np.repeat(shown, 4, axis=0), Segments(
        edges[:-1], edges[1:], np.column_stack([truth, 0 * truth, 0 * truth])
    )


def scores(ensemble, symbols, segments):
    members = zip(
        ensemble.transitions.swapaxes(0, 1), ensemble.emissions, symbols.T.astype(np.uint8), strict=False
    )
    each = [
        rival_scores(DiscreteHmms(a.copy(), b, ensemble.exits), seen.copy(), segments, untied(4))
        for a, b, seen in members
    ]
    return synthesise(np.array(each), ensemble.alphas)


def test_members_together_beat_one_alone():
    (symbols, segments), (unseen, truth) = noisy(0), noisy(1)
    ensembles = (boost(symbols, 3, segments, untied(4), Boosting(members=n, step=0.1)) for n in (1, 10))
    one, ten = (
        np.mean(scores(each, unseen, truth).argmax(axis=1) == truth.contexts[:, 0]) for each in ensembles
    )
    assert ten > one + 0.2


def test_missed_samples_gain_weight_by_alpha():
    (symbols, segments), rounds = noisy(0), []

    def watching(hmms, seen, samples, weights, *rest):
        rounds.append(weights.copy())
        return baum_welch(hmms, seen, samples, weights, *rest)

    ensemble = boost(symbols, 3, segments, untied(4), Boosting(members=2), watching)
    mine = segments.contexts[:, 0] == 1
    missed = symbols[segments.starts, 0][mine] != 1
    alpha = np.log((1 - missed.mean()) / missed.mean()) + np.log(2)
    assert ensemble.alphas[1, 0] == pytest.approx(alpha)
    assert rounds[1][mine][missed] / rounds[1][mine][~missed][0] == pytest.approx(np.exp(alpha))


def test_a_viseme_with_no_samples_is_never_chosen():
    symbols, segments = noisy(0)
    ensemble = boost(symbols, 3, segments, untied(4), Boosting(members=3))
    assert ensemble.emissions.min() > 0 and ensemble.transitions.sum(axis=-1) == pytest.approx(1)
    assert np.isneginf(scores(ensemble, symbols, segments)[:, 3]).all()
    durations = log_durations(segments, 4, 10)
    assert np.isneginf(durations[3]).all() and np.exp(durations[1]).sum() == pytest.approx(1)


def test_alpha_is_zero_for_a_guess():
    assert member_alpha(np.array([14 / 15, 0.5]), 15) == pytest.approx([0, np.log(14)])


def test_synthesis_by_hand():
    scores = np.array([[[-1.0, -8.0]], [[-5.0, -2.0]]])
    assert synthesise(scores, np.array([[3.0, 1.0], [0.0, 2.0]])).tolist() == [[-2.0, -2.0]]
