"""The networks in PyTorch, to be trained there and then turned into plain arrays."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from visemic.data.arrays import Floats
from visemic.models.delay_network import DelayNetwork, Layer
from visemic.models.image_network import Convolution, ImageNetwork

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")
_WEIGHT_DECAY = 0.1
_WARM_UP_STEPS = 40
_NEWTON_SCHULZ = (3.4445, -4.775, 2.0315)


class Normalised(nn.Module):
    """A linear map or a convolution, then batch normalisation, which is folded into it afterwards."""

    def __init__(self, linear: nn.Linear | nn.Conv2d) -> None:
        super().__init__()
        self.linear = linear
        kind = nn.BatchNorm2d if isinstance(linear, nn.Conv2d) else nn.BatchNorm1d
        self.norm: nn.Module = kind(len(linear.weight))

    def forward(self, values: Tensor) -> Tensor:
        """Apply both."""
        return self.norm(self.linear(values))

    def start_from(self, weights: Floats, bias: Floats) -> None:
        """Take trained weights, outputs first, and go on from them with no normalisation."""
        self.linear.weight.data = torch.tensor(weights, dtype=torch.float32).contiguous()
        self.linear.bias = nn.Parameter(torch.tensor(bias, dtype=torch.float32))
        self.norm = nn.Identity()

    def folded(self) -> tuple[Floats, Floats]:
        """The weights, outputs first, and the bias of the one map that does the same."""
        weights = as_array(self.linear.weight)
        if isinstance(self.norm, nn.Identity):
            return weights, as_array(self.linear.bias)
        gains = as_array(self.norm.weight) / np.sqrt(as_array(self.norm.running_var) + self.norm.eps)
        return (weights.T * gains).T, as_array(self.norm.bias) - gains * as_array(self.norm.running_mean)


class TorchImageNetwork(nn.Module):
    """An `ImageNetwork`. Each of `sizes` is a convolution's inputs, outputs, side and stride."""

    def __init__(
        self, sizes: Sequence[tuple[int, int, int, int]], places: int, outputs: int, dropout: float
    ) -> None:
        super().__init__()
        self.layers = nn.ModuleList(Normalised(nn.Conv2d(*size, padding=1, bias=False)) for size in sizes)
        self.last = Normalised(nn.Linear(sizes[-1][1] * places, outputs, bias=False))
        self._dropout = dropout

    def forward(self, images: Tensor) -> Tensor:
        """From (images, height, width, channels) to a row of outputs for each `places` of the last maps."""
        values = images.permute(0, 3, 1, 2)
        for layer in self.layers:
            output = layer(values).relu_()
            values = values + output if layer.linear.stride[0] == 1 else output
        rows = values.permute(0, 2, 3, 1).reshape(-1, self.last.linear.weight.shape[1])
        return self.last(functional.dropout(rows, self._dropout, self.training))

    def start_from(self, network: ImageNetwork) -> None:
        """Take a trained network's weights."""
        for layer, trained in zip(self.layers, network.layers, strict=True):
            layer.start_from(trained.weights.transpose(3, 2, 0, 1), trained.bias)
        self.last.start_from(network.weights.T, network.bias)

    def exported(self) -> ImageNetwork:
        """The same network as arrays."""
        layers = []
        for layer in self.layers:
            weights, bias = layer.folded()
            layers.append(Convolution(layer.linear.stride[0], weights.transpose(2, 3, 1, 0).copy(), bias))
        weights, bias = self.last.folded()
        return ImageNetwork(tuple(layers), weights.T.copy(), bias).astype(np.float16)


class TorchDelayNetwork(nn.Module):
    """A `DelayNetwork` over many cuts that lie end to end."""

    def __init__(self, inputs: int, spacings: Sequence[int], width: int, states: int, dropout: float) -> None:
        super().__init__()
        sizes = [inputs, *[width] * (len(spacings) - 1)]
        self.layers = nn.ModuleList(Normalised(nn.Linear(3 * size, width, bias=False)) for size in sizes)
        self.output = nn.Linear(width, states)
        self._spacings, self._dropout = spacings, dropout

    def forward(self, values: Tensor, firsts: Tensor, lasts: Tensor) -> Tensor:
        """The last layer's (frames, width) values. No frame sees past its cut's first or last."""
        places = torch.arange(len(values), device=values.device)
        for depth, (spacing, layer) in enumerate(zip(self._spacings, self.layers, strict=True)):
            now = functional.dropout(values, self._dropout, self.training)
            before = now.index_select(0, torch.maximum(places - spacing, firsts))
            after = now.index_select(0, torch.minimum(places + spacing, lasts))
            output = layer(torch.cat([before, now, after], dim=1)).relu_()
            values = values + output if depth else output
        return functional.dropout(values, self._dropout, self.training)

    def start_from(self, network: DelayNetwork) -> None:
        """Take a trained network's weights."""
        for layer, trained in zip(self.layers, network.layers, strict=True):
            layer.start_from(trained.weights.reshape(-1, len(trained.bias)).T, trained.bias)
        self.output.weight.data = torch.tensor(network.weights.T, dtype=torch.float32).contiguous()
        self.output.bias.data = torch.tensor(network.bias, dtype=torch.float32)
        self._spacings = [layer.spacing for layer in network.layers]

    def exported(self) -> DelayNetwork:
        """The same network as arrays."""
        layers = []
        for spacing, layer in zip(self._spacings, self.layers, strict=True):
            weights, bias = layer.folded()
            layers.append(Layer(spacing, weights.T.reshape(3, -1, len(bias)).copy(), bias))
        scales = np.ones(layers[0].weights.shape[1], np.float32)
        output = as_array(self.output.weight).T.copy(), as_array(self.output.bias)
        return DelayNetwork(scales, tuple(layers), *output).astype(np.float16)


class Descent:
    """Muon's steps for the hidden layers' weights and AdamW's for the rest, at a rate that falls to 0."""

    def __init__(self, model: nn.Module, rate: float, steps: int, matrices: Sequence[Tensor] = ()) -> None:
        """The hidden layers are the normalised ones but the first, and `matrices`."""
        model.to(DEVICE, memory_format=torch.channels_last)
        hidden = [part.linear.weight for part in model.modules() if isinstance(part, Normalised)][1:]
        hidden += matrices
        others = [weights for weights in model.parameters() if not any(weights is other for other in hidden)]
        self._adam = torch.optim.AdamW(others, rate, betas=(0.9, 0.99), weight_decay=0.01)
        self._momenta = [(weights, torch.zeros_like(weights)) for weights in hidden]
        self._model, self._rate, self._steps, self._done = model, rate, steps, 0

    def step(self, loss: Tensor) -> None:
        """Take one step down the gradient of `loss`."""
        self._model.zero_grad()
        loss.backward()
        rate = self._rate * min((self._done + 1) / _WARM_UP_STEPS, 1 - self._done / self._steps)
        self._done += 1
        self._adam.param_groups[0]["lr"] = rate
        self._adam.step()
        with torch.no_grad(), mixed_precision():
            for weights, momentum in self._momenta:
                momentum.lerp_(weights.grad, 0.1)
                direction = _orthogonal(weights.grad.lerp(momentum, 0.9).reshape(len(weights), -1))
                length = 0.2 * rate * max(direction.shape) ** 0.5
                weights.mul_(1 - rate * _WEIGHT_DECAY).sub_(direction.view(weights.shape), alpha=length)


def mixed_precision() -> AbstractContextManager[Any]:
    """A context that computes in bfloat16, where the hardware makes that quicker."""
    quick = torch.cuda.is_bf16_supported() if DEVICE.type == "cuda" else torch.cpu._is_avx512_bf16_supported()
    return torch.autocast(DEVICE.type, torch.bfloat16, enabled=quick)


def _orthogonal(matrix: Tensor) -> Tensor:
    """Bring the singular values near 1 (Jordan and others, 2024)."""
    a, b, c = _NEWTON_SCHULZ
    matrix = matrix / (matrix.norm() + 1e-7)
    for _ in range(4):
        gram = matrix @ matrix.T
        matrix = torch.addmm(matrix, torch.addmm(gram, gram, gram, beta=b, alpha=c), matrix, beta=a)
    return matrix


def as_array(tensor: Any) -> Floats:
    """The tensor's values, in single precision."""
    return tensor.detach().float().cpu().numpy()
