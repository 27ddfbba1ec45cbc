"""A convolutional network over a spectrogram, for inference in numpy."""

from dataclasses import dataclass, fields, replace
from functools import cached_property

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from visemic.data.arrays import Floats
from visemic.models.image_network import ImageNetwork

STRIDE = 4
"""It gives one vector for this many frames."""
_EPSILON = 1e-5
_FRONT_STEPS = 2
"""How far the convolutions see to each side."""


@dataclass(frozen=True)
class Block:
    """A filter over time for each channel, then a two-layer perceptron, added to the input (ConvNeXt)."""

    taps: Floats
    """(steps, width), centred on the present step."""
    expand: Floats
    """(width, hidden)"""
    expand_bias: Floats
    contract: Floats
    """(hidden, width)"""

    def apply(self, values: Floats) -> Floats:
        """From (steps, width) to the same, with zeros beyond both ends."""
        margin = len(self.taps) // 2
        padded = np.zeros((len(values) + 2 * margin, values.shape[1]), np.float32)
        padded[margin:-margin] = values
        filtered = np.einsum("swt,tw->sw", sliding_window_view(padded, len(self.taps), axis=0), self.taps)
        hidden = _unit_rows(filtered) @ self.expand
        hidden += self.expand_bias
        return values + np.maximum(hidden, 0, out=hidden) @ self.contract

    def astype(self, dtype: type) -> Block:
        """A copy in another precision."""
        return Block(*(getattr(self, field.name).astype(dtype) for field in fields(self)))


@dataclass(frozen=True)
class SoundNetwork:
    """Convolutions over time and frequency, which shrink both by STRIDE, then blocks over time."""

    front: ImageNetwork
    """Its linear map takes one step's bands and channels."""
    blocks: tuple[Block, ...]

    @property
    def width(self) -> int:
        """How many values a step has."""
        return len(self.front.bias)

    @property
    def reach(self) -> int:
        """How many steps it sees on each side."""
        return _FRONT_STEPS + sum(len(block.taps) // 2 for block in self.blocks)

    def astype(self, dtype: type) -> SoundNetwork:
        """A copy. Half precision is enough for a file."""
        blocks = tuple(block.astype(dtype) for block in self.blocks)
        return replace(self, front=self.front.astype(dtype), blocks=blocks)

    @cached_property
    def _ready(self) -> SoundNetwork:
        return self.astype(np.float32)

    def run(self, spectrogram: Floats) -> Floats:
        """From (frames, bands, channels) to (steps, width)."""
        network, maps = self._ready, spectrogram[None]
        for layer in network.front.layers:
            maps = layer.apply(maps)
        values = maps.reshape(maps.shape[1], -1) @ network.front.weights + network.front.bias
        for block in network.blocks:
            values = block.apply(values)
        return _unit_rows(values)

    def check(self, bands: int, channels: int) -> None:
        """Raise ValueError unless its arrays fit each other and such a spectrogram."""
        self.front.check((STRIDE, bands, channels), self.width)
        if np.prod([layer.stride for layer in self.front.layers]) != STRIDE:
            raise ValueError("the sound network's convolutions have the wrong stride")
        for block in self.blocks:
            taps, hidden = len(block.taps), block.expand_bias.size
            shapes = block.taps.shape, block.expand.shape, block.expand_bias.shape, block.contract.shape
            wanted = (taps, self.width), (self.width, hidden), (hidden,), (hidden, self.width)
            if shapes != wanted or taps not in range(3, 64, 2):
                raise ValueError("a block of the sound network does not fit the one before it")


def _unit_rows(values: Floats) -> Floats:
    squares = np.einsum("sw,sw->s", values, values) / np.float32(values.shape[1])
    return values / np.sqrt(squares + np.float32(_EPSILON))[:, None]
