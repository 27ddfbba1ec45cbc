from dataclasses import replace

import numpy as np
import pytest

from visemic.models.delay_network import UNLABELLED, DelayNetwork, Optimiser, gradients


def small(rng, states=6):
    network = DelayNetwork.random(np.ones(3), (1, 2), 8, states, rng)
    return replace(network, weights=rng.normal(size=(8, states)).astype(np.float32))


@pytest.mark.parametrize("shape", [(5, 2), (5, 2, 2)])
def test_gradients_match_finite_differences(shape):
    rng = np.random.default_rng(0)
    network = replace(small(rng).astype(np.float64), bias=np.zeros(6))
    batch = rng.normal(size=(11, 2, 3)), rng.integers(UNLABELLED, 3, shape), rng.random((2, 2, 8))
    for array, gradient in zip(network.parameters, gradients(network, *batch)[1], strict=True):
        step = 1e-6 * rng.normal(size=array.shape)
        before = gradients(network, *batch)[0]
        array += step
        assert gradients(network, *batch)[0] - before == pytest.approx((gradient * step).sum(), rel=1e-3)


def test_it_learns_a_label_that_lies_in_a_later_frame():
    rng = np.random.default_rng(0)
    optimiser = Optimiser(DelayNetwork.random(np.ones(3), (1, 2), 16, 3, rng), 0.02, rng)
    for step in range(200):
        features = np.eye(3, dtype=np.float32)[labels := rng.integers(3, size=(26, 4))]
        optimiser.step(features, labels[5:-1], step / 200)
    assert optimiser.network.score(features[:, 0]).argmax(axis=1).tolist() == labels[5:-1, 0].tolist()


def test_likelihoods_divide_by_the_priors_and_share_silence():
    network, counts = small(np.random.default_rng(0)), np.array([50, 0, 0, 25, 20, 5])
    features = np.random.default_rng(1).normal(size=(9, 3)).astype(np.float32)
    likelihoods = network.as_likelihoods(counts, 1)
    wanted = network.score(features)[:, [0, 0, 0, 3, 4, 5]] - np.log([0.5, 0.5, 0.5, 0.25, 0.2, 0.05])
    np.testing.assert_allclose(likelihoods.score(features), wanted, atol=0.01)
    np.testing.assert_allclose(likelihoods.as_posteriors(counts, 1).bias, [0, -20, -20, 0, 0, 0], atol=1e-6)


def test_check_refuses_other_sizes():
    network = small(np.random.default_rng(0))
    network.check(3, 6)
    for broken in (replace(network, bias=np.zeros(5)), replace(network, layers=network.layers[::-1])):
        with pytest.raises(ValueError, match="does not lead"):
            broken.check(3, 6)
