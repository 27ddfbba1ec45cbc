"""The networks in PyTorch, to be trained there and then turned into plain arrays."""

import os
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from datetime import timedelta
from typing import Any

import numpy as np
import torch
from torch import Tensor, distributed, nn
from torch.nn import functional

from visemic.data.arrays import Floats
from visemic.models.delay_network import DelayNetwork, Layer
from visemic.models.image_network import Convolution, ImageNetwork
from visemic.stages.describe import PATCH_SHAPE
from visemic.training.checkpoints import Checkpoints

DEVICE = torch.device(f"cuda:{os.environ.get('LOCAL_RANK', 0)}" if torch.cuda.is_available() else "cpu")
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

    @staticmethod
    def over_patches(inputs: int, channels: int, outputs: int, dropout: float) -> TorchImageNetwork:
        """Four convolutions over a mouth's patch, the third of them residual."""
        one, two, four = channels, 2 * channels, 4 * channels
        sizes = [(inputs, one, 4, 2), (one, two, 3, 2), (two, two, 3, 1), (two, four, 3, 2)]
        return TorchImageNetwork(sizes, (PATCH_SHAPE[0] // 8) * (PATCH_SHAPE[1] // 8), outputs, dropout)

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

    def rounds(self, checkpoints: Checkpoints, name: str, rng: np.random.Generator) -> Iterator[range]:
        """As `Checkpoints.steps`, for the model and the optimisers."""
        for weights in self._adam.param_groups[0]["params"]:  # AdamW would make these at its first step
            zeros = {"exp_avg": torch.zeros_like(weights), "exp_avg_sq": torch.zeros_like(weights)}
            self._adam.state[weights] = {"step": torch.zeros(()), **zeros}
        tensors = [*self._model.state_dict().values(), *(momentum for _, momentum in self._momenta)]
        tensors += [tensor for state in self._adam.state.values() for tensor in state.values()]
        arrays = [tensor.cpu().numpy().copy() for tensor in tensors]

        def restore() -> None:
            for tensor, array in zip(tensors, arrays, strict=True):
                tensor.copy_(torch.from_numpy(array))

        for steps in checkpoints.steps(name, self._steps, arrays, rng):
            restore()
            self._done = steps.start
            yield steps
            for tensor, array in zip(tensors, arrays, strict=True):
                array[...] = tensor.cpu().numpy()
        restore()

    def step(self, loss: Tensor) -> None:
        """Take one step down the gradient of `loss`."""
        self._model.zero_grad()
        loss.backward()
        if distributed.is_initialized():
            self._average_gradients()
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

    def _average_gradients(self) -> None:
        gradients = [weights.grad for weights in self._model.parameters() if weights.grad is not None]
        total = torch.cat([gradient.flatten() for gradient in gradients]) / distributed.get_world_size()
        distributed.all_reduce(total)
        for gradient, mean in zip(gradients, total.split([g.numel() for g in gradients]), strict=True):
            gradient.copy_(mean.view(gradient.shape))


def join_processes() -> tuple[int, int]:
    """This process's rank, and how many torchrun has started. Without torchrun it is alone."""
    if not distributed.is_torchelastic_launched():
        return 0, 1
    # The others may still be tracking the corpus.
    distributed.init_process_group(timeout=timedelta(days=1))
    return distributed.get_rank(), distributed.get_world_size()


def leave_processes() -> None:
    """Only the first process goes on to fit the later stages, and to write the model."""
    if distributed.is_initialized():
        rank = distributed.get_rank()
        distributed.barrier()
        distributed.destroy_process_group()
        if rank:
            raise SystemExit(0)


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
