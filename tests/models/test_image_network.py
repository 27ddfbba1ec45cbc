from dataclasses import replace

import numpy as np
import pytest
from scipy.signal import correlate

from visemic.models.image_network import Convolution, ImageNetwork

RNG = np.random.default_rng(0)


def layer(side, inputs, outputs, stride):
    weights, bias = RNG.normal(0, 0.3, (side, side, inputs, outputs)), RNG.normal(size=outputs)
    return Convolution(stride, weights.astype("f"), bias.astype("f"))


NETWORK = ImageNetwork((layer(4, 2, 3, 2), layer(3, 3, 3, 1)), RNG.normal(size=(4 * 5 * 3, 6)), np.ones(6))


def by_scipy(image):
    for convolution in NETWORK.layers:
        padded, step = np.pad(image, ((1, 1), (1, 1), (0, 0))), convolution.stride
        maps = [correlate(padded, kernel, "valid") for kernel in np.moveaxis(convolution.weights, 3, 0)]
        output = np.maximum(np.concatenate(maps, axis=2)[::step, ::step] + convolution.bias, 0)
        image = image + output if step == 1 else output
    return image.ravel() @ NETWORK.weights + NETWORK.bias


@pytest.mark.parametrize("count", [0, 1, 45])
def test_it_agrees_with_scipy(count):
    images = RNG.normal(size=(count, 8, 10, 2)).astype("f")
    np.testing.assert_allclose(
        NETWORK.run(images), np.reshape([*map(by_scipy, images)], (count, 6)), atol=1e-3
    )


@pytest.mark.parametrize(
    "second", [layer(3, 2, 3, 1), layer(3, 3, 3, 0), layer(4, 3, 3, 1), layer(3, 3, 3, 2)]
)
def test_layers_that_do_not_fit_are_refused(second):
    NETWORK.check((8, 10, 2), 6)
    with pytest.raises(ValueError):
        replace(NETWORK, layers=(NETWORK.layers[0], second)).check((8, 10, 2), 6)
