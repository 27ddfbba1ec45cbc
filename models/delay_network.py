"""A time-delay neural network that scores HMM states from the frames around each one, and its training."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from visemic.data.arrays import Floats, Ints
from visemic.data.kernels import kernel
from visemic.models.tying import STATES

UNLABELLED = -1
_TAPS = 3
_DROPOUT = 0.1
_WEIGHT_DECAY = 0.05
_WARM_UP = 0.03
_RAREST = 1e-4
_WIDEST_SPACING = 100


@dataclass(frozen=True)
class Layer:
    """A rectified linear map of three frames. After the first layer, its input is added to its output."""

    spacing: int
    weights: Floats
    """(3, inputs, width) for the frame `spacing` before, this one, and the one `spacing` after."""
    bias: Floats


@dataclass(frozen=True)
class DelayNetwork:
    """Residual layers over time, then a linear map to the states' logits."""

    scales: Floats
    """(features,) brings each feature to about unit variance."""
    layers: tuple[Layer, ...]
    weights: Floats
    """(width, states)"""
    bias: Floats
    """(states,)"""

    @staticmethod
    def random(
        deviations: Floats, spacings: Sequence[int], width: int, states: int, rng: np.random.Generator
    ) -> DelayNetwork:
        """An untrained network for features with these standard deviations."""
        layers: list[Layer] = []
        for spacing in spacings:
            inputs, gain = (width, 0.5) if layers else (len(deviations), 1.0)
            weights = rng.normal(0, gain / math.sqrt(_TAPS * inputs), (_TAPS, inputs, width))
            layers.append(Layer(spacing, weights.astype(np.float32), np.zeros(width, np.float32)))
        output = np.zeros((width, states), np.float32)
        return DelayNetwork((1 / deviations).astype(np.float32), tuple(layers), output, output[0].copy())

    @property
    def reach(self) -> int:
        """How many frames it sees on each side."""
        return sum(layer.spacing for layer in self.layers)

    @property
    def parameters(self) -> list[Floats]:
        """The weights and the bias of each layer, then of the output."""
        parts: list[Layer | DelayNetwork] = [*self.layers, self]
        return [array for part in parts for array in (part.weights, part.bias)]

    def astype(self, dtype: type) -> DelayNetwork:
        """A copy. Half precision is enough for a file."""
        layers = tuple(
            Layer(layer.spacing, layer.weights.astype(dtype), layer.bias.astype(dtype))
            for layer in self.layers
        )
        return replace(
            self, layers=layers, weights=self.weights.astype(dtype), bias=self.bias.astype(np.float32)
        )

    @cached_property
    def _ready(self) -> DelayNetwork:
        return self.astype(np.float32)

    def score(self, features: Floats) -> Floats:
        """From (frames + 2 × reach, features) to (frames, states) logits."""
        network, values = self._ready, features * self.scales
        for depth, layer in enumerate(network.layers):
            output = _rectified(layer, values, layer.spacing)
            values = np.add(output, values[layer.spacing : -layer.spacing], out=output) if depth else output
        return values @ network.weights + network.bias

    def score_padded(self, values: Floats, wanted: slice) -> Floats:
        """The logits of values[wanted]. The first and last frames stand in for any beyond them."""
        places = np.arange(wanted.start - self.reach, wanted.stop + self.reach)
        return self.score(values[places.clip(0, len(values) - 1)])

    def drawn_toward(self, other: DelayNetwork, share: float) -> DelayNetwork:
        """Each parameter moved this share of the way to that of `other`, in half precision."""
        blend = self.astype(np.float32)
        for array, theirs in zip(blend.parameters, other.parameters, strict=True):
            array += share * (theirs - array)
        return blend.astype(np.float16)

    def as_likelihoods(self, counts: Floats, power: float) -> DelayNetwork:
        """Divide the posteriors by the priors to `power`, given each state's count of training frames.

        Silence is learned as one class, its first state, which its other states now copy.
        """
        columns = np.arange(len(self.bias))
        columns -= np.where(columns % len(counts) < STATES, columns % len(counts), 0)
        bias = self.bias - power * self._log_priors(counts)
        return replace(self, weights=self.weights[:, columns], bias=bias[columns]).astype(np.float16)

    def as_posteriors(self, counts: Floats, power: float) -> DelayNetwork:
        """Undo `as_likelihoods`, so that training can go on."""
        copies = np.isin(np.arange(len(self.bias)) % len(counts), range(1, STATES))
        return replace(self, bias=np.where(copies, -20, self.bias + power * self._log_priors(counts)))

    def _log_priors(self, counts: Floats) -> Floats:
        return np.resize(np.log(np.maximum(counts / counts.sum(), _RAREST)), len(self.bias))

    def check(self, inputs: int, states: int) -> None:
        """Raise ValueError unless the arrays fit each other and these sizes."""
        width = len(self.weights)
        wanted: list[tuple[int, ...]] = [(inputs,)]
        for depth in range(len(self.layers)):
            wanted += [(_TAPS, width if depth else inputs, width), (width,)]
        got = [array.shape for array in (self.scales, *self.parameters)]
        if got != [*wanted, (width, states), (states,)]:
            raise ValueError(f"the network does not lead from {inputs} features to {states} outputs")
        if not self.layers or not all(0 < layer.spacing <= _WIDEST_SPACING for layer in self.layers):
            raise ValueError("the network's layers are out of range")


def _taps(values: Floats, step: int) -> list[Floats]:
    return [values[tap * step : len(values) - (_TAPS - 1 - tap) * step] for tap in range(_TAPS)]


def _rectified(layer: Layer, values: Floats, step: int) -> Floats:
    """`step` rows of `values` lie between one tap and the next."""
    before, now, after = _taps(values, step)
    output = before @ layer.weights[0]
    output += now @ layer.weights[1]
    output += after @ layer.weights[2]
    output += layer.bias
    return np.maximum(output, 0, out=output)


def gradients(
    network: DelayNetwork, features: Floats, labels: Ints, keep: Floats
) -> tuple[float, list[Floats]]:
    """The mean cross-entropy of a batch, and its gradient for each of `network.parameters`.

    features is (frames + 2 × reach, batch, features) and labels is (frames, batch). keep is
    (layers, batch, width): the dropout factor of each unit, the same all along a sequence.
    With (frames, batch, k) labels, the outputs are k equal groups, each with a label of its own.
    """
    batch, labels = labels.shape[1], labels.ravel()
    values, trace = (features * network.scales).reshape(-1, features.shape[2]), []
    for depth, layer in enumerate(network.layers):
        step = layer.spacing * batch
        output = _rectified(layer, values, step)
        output.reshape(-1, *keep[depth].shape)[:] *= keep[depth]
        trace.append((values, output > 0))
        values = np.add(output, values[step:-step], out=output) if depth else output
    errors = (values @ network.weights + network.bias).reshape(len(labels), -1)
    errors -= errors.max(axis=1, keepdims=True)
    np.exp(np.maximum(errors, -30, out=errors), out=errors)
    rows, totals = np.flatnonzero(labels != UNLABELLED), errors.sum(axis=1)
    loss = float(np.log(totals[rows] / errors[rows, labels[rows]]).sum()) / max(len(rows), 1)
    errors[rows, labels[rows]] -= totals[rows]
    errors *= ((labels != UNLABELLED) / (totals * np.float32(max(len(rows), 1))))[:, None]
    errors = errors.reshape(len(values), -1)
    found, above = [errors.sum(axis=0), values.T @ errors], errors @ network.weights.T
    for depth, layer in reversed(list(enumerate(network.layers))):
        (values, active), step = trace[depth], layer.spacing * batch
        errors = above * active
        errors.reshape(-1, *keep[depth].shape)[:] *= keep[depth]
        found += [errors.sum(axis=0), np.stack([tap.T @ errors for tap in _taps(values, step)])]
        if depth:
            below = np.zeros_like(values)
            below[step:-step] = above
            for tap, weights in zip(_taps(below, step), layer.weights, strict=True):
                tap += errors @ weights.T
            above = below
    return loss, found[::-1]


class Optimiser:
    """Trains a copy of a network by AdamW, at a rate that rises briefly and then falls to 0.

    With `orthogonal`, the layers' weights take Muon's steps instead, which are equally long in every
    direction. On speech that reaches a lower loss in the same time, at about twice the rate.
    """

    def __init__(
        self,
        network: DelayNetwork,
        rate: float,
        rng: np.random.Generator,
        *,
        dropout: float = _DROPOUT,
        orthogonal: bool = False,
    ) -> None:
        self.network, self._rate, self._rng = network.astype(np.float32), rate, rng
        self._steps = np.zeros((), int)
        self._dropout, self._orthogonal = dropout, orthogonal
        self._moments = [np.zeros((2, array.size), np.float32) for array in self.network.parameters]

    @property
    def state(self) -> list[Floats]:
        """Every array that a step changes."""
        return [*self.network.parameters, *self._moments, self._steps]

    def step(self, features: Floats, labels: Ints, progress: float) -> float:
        """One step on one batch, `progress` of the way through training. Returns the loss."""
        shape = len(self.network.layers), labels.shape[1], len(self.network.weights)
        keep = (self._rng.random(shape) >= self._dropout) / np.float32(1 - self._dropout)
        loss, found = gradients(self.network, features, labels, keep.astype(np.float32))
        self._steps += 1
        rate = self._rate * min(progress / _WARM_UP + 0.02, 1 - progress)
        for array, gradient, moments in zip(self.network.parameters, found, self._moments, strict=True):
            if self._orthogonal and array.ndim == 3:
                _muon(array.reshape(-1, array.shape[2]), gradient.reshape(-1), moments[0], rate)
            else:
                _adam(array.reshape(-1), gradient.reshape(-1), moments[0], moments[1], rate, int(self._steps))
        return loss


def _muon(weights: Floats, gradient: Floats, momentum: Floats, rate: float) -> None:
    """Three Newton-Schulz iterations bring the step's singular values near 1 (Jordan and others, 2024)."""
    momentum += gradient + 1e-16 - 0.1 * momentum
    step = (gradient + 0.9 * momentum).reshape(weights.shape)
    step /= np.abs(step).max()
    for iteration in range(3):
        gram = step.T @ step
        if not iteration:
            size = np.linalg.norm(gram)
            gram, step = gram / size, step / np.sqrt(size)
        step = step @ (2.0315 * (gram @ gram) - 4.775 * gram + 3.4445 * np.eye(len(gram), dtype=gram.dtype))
    weights -= rate * (_WEIGHT_DECAY * weights + 0.2 * math.sqrt(max(weights.shape)) * step)


@kernel(fastmath=True, error_model="numpy")
def _adam(values: Floats, gradient: Floats, mean: Floats, square: Floats, rate: float, steps: int) -> None:
    stride = np.float32(rate * math.sqrt(1 - 0.99**steps) / (1 - 0.9**steps))
    shrink, tiny = np.float32(1 - rate * _WEIGHT_DECAY), np.float32(1e-16)
    for i in range(len(values)):
        # `tiny` also keeps an idle unit's moments from decaying into slow subnormal floats.
        mean[i] += np.float32(0.1) * (gradient[i] + tiny - mean[i])
        square[i] += np.float32(0.01) * (gradient[i] * gradient[i] + tiny - square[i])
        values[i] = values[i] * shrink - stride * mean[i] / np.sqrt(square[i])
