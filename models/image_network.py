"""A small convolutional network over images, for inference in numpy."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.lib.stride_tricks import as_strided

from visemic.data.arrays import Floats

_IMAGES_A_STEP = 40
"""So few keep a layer's unfolded input in the processor's cache."""
_WIDEST_KERNEL = 7


@dataclass(frozen=True)
class Convolution:
    """A rectified convolution with a margin of zeros. At a stride of 1, its input is added to its output."""

    stride: int
    weights: Floats
    """(side, side, inputs, outputs)"""
    bias: Floats

    def apply(self, images: Floats) -> Floats:
        """From (images, height, width, inputs) to the same with `outputs`, smaller by the stride."""
        count, height, width, inputs = images.shape
        side = len(self.weights)
        margin = (side - 1) // 2
        padded = np.zeros((count, height + 2 * margin, width + 2 * margin, inputs), np.float32)
        padded[:, margin : margin + height, margin : margin + width] = images
        image, row, column, channel = padded.strides
        shape = count, self.size_after(height), self.size_after(width)
        strides = image, self.stride * row, self.stride * column, row, channel
        windows = as_strided(padded, (*shape, side, side * inputs), strides)
        output = windows.reshape(-1, side * side * inputs) @ self.weights.reshape(-1, len(self.bias))
        output += self.bias
        output = np.maximum(output, 0, out=output).reshape(*shape, -1)
        return np.add(output, images, out=output) if self.stride == 1 else output

    def size_after(self, pixels: int) -> int:
        """The height or width of the output."""
        side = len(self.weights)
        return (pixels + 2 * ((side - 1) // 2) - side) // self.stride + 1


@dataclass(frozen=True)
class ImageNetwork:
    """Convolutions, then a linear map of all that the last one gives."""

    layers: tuple[Convolution, ...]
    weights: Floats
    """(rows × columns × channels, outputs)"""
    bias: Floats

    def astype(self, dtype: type) -> ImageNetwork:
        """A copy. Half precision is enough for a file."""
        layers = tuple(
            replace(layer, weights=layer.weights.astype(dtype), bias=layer.bias.astype(np.float32))
            for layer in self.layers
        )
        return ImageNetwork(layers, self.weights.astype(dtype), self.bias.astype(np.float32))

    @cached_property
    def _ready(self) -> ImageNetwork:
        return self.astype(np.float32)

    def run(self, images: Floats) -> Floats:
        """From (images, height, width, channels) to (images, outputs)."""
        network = self._ready
        maps = np.empty((len(images), len(network.weights)), np.float32)
        for first in range(0, len(images), _IMAGES_A_STEP):
            values = images[first : first + _IMAGES_A_STEP]
            for layer in network.layers:
                values = layer.apply(values)
            maps[first : first + _IMAGES_A_STEP] = values.reshape(len(values), -1)
        return maps @ network.weights + network.bias

    def check(self, shape: tuple[int, int, int], outputs: int) -> None:
        """Raise ValueError unless it leads from images of this shape to so many outputs."""
        height, width, channels = shape
        for layer in self.layers:
            side, after = len(layer.weights), len(layer.bias)
            fits = layer.weights.shape == (side, side, channels, after) and layer.bias.ndim == 1
            keeps_shape = side % 2 == 1 and channels == after
            if not (
                fits
                and 0 < side <= _WIDEST_KERNEL
                and (layer.stride == 2 or (layer.stride == 1 and keeps_shape))
            ):
                raise ValueError("a convolution does not fit the one before it")
            height, width, channels = layer.size_after(height), layer.size_after(width), after
        if (self.weights.shape, self.bias.shape) != ((height * width * channels, outputs), (outputs,)):
            raise ValueError(f"the image network does not lead from {shape} to {outputs} outputs")
