"""Training the network that scores phoneme states, with PyTorch."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from tqdm import tqdm

from visemic.models.delay_network import DelayNetwork
from visemic.models.sound_network import STRIDE, Block, SoundNetwork
from visemic.recipes.speech.batches import Batch, Speech, draw_batch
from visemic.stages.bands import BANDS, CHANNELS
from visemic.training.torch_networks import (
    Descent,
    TorchDelayNetwork,
    TorchImageNetwork,
    as_array,
    mixed_precision,
)

_SHORT_FRAMES = (32, 48, 100)
_NEIGHBOUR_SHARES = {-1: 0.2, 0: 0.6, 1: 0.2}
"""An aligner's boundaries are rough, so a frame's target is shared with the frames beside it."""
_SHORT_EVERY = 8
"""Every so many batches are of short stretches, like a lone word or the newest part of live sound."""


@dataclass(frozen=True)
class Recipe:
    """The network's size and its training."""

    steps: int = 7000
    rate: float = 4e-3
    batch_frames: int = 9600
    frames: int = 400
    channels: int = 24
    width: int = 256
    hidden: int = 576
    blocks: int = 10
    taps: int = 7
    dropout: float = 0.03
    spliced_share: float = 0.5


class _Block(nn.Module):
    def __init__(self, recipe: Recipe) -> None:
        super().__init__()
        width, taps = recipe.width, recipe.taps
        self.filter = nn.Conv2d(width, width, (taps, 1), padding=(taps // 2, 0), groups=width, bias=False)
        self.filter.weight.data[:, 0, taps // 2] += 0.5
        self.expand = nn.Linear(width, recipe.hidden)
        self.contract = nn.Linear(recipe.hidden, width, bias=False)
        self._dropout = recipe.dropout

    def forward(self, values: Tensor) -> Tensor:
        filtered = self.filter(values[:, :, None].permute(0, 3, 1, 2)).permute(0, 2, 3, 1)[:, :, 0]
        hidden = self.expand(_unit_rows(filtered)).relu_()
        return values + functional.dropout(self.contract(hidden), self._dropout, self.training)

    def exported(self) -> Block:
        taps, expand, contract = self.filter.weight[:, 0, :, 0], self.expand.weight, self.contract.weight
        return Block(*(as_array(tensor).T.copy() for tensor in (taps, expand, self.expand.bias, contract)))


class TorchSoundNetwork(nn.Module):
    """A `SoundNetwork` and the head that scores the states of each of a step's frames."""

    def __init__(self, recipe: Recipe, states: int) -> None:
        super().__init__()
        channels = recipe.channels
        sizes = [(CHANNELS, channels, 3, 2), (channels, channels, 3, 1), (channels, 2 * channels, 3, 2)]
        self.front = TorchImageNetwork(sizes, BANDS // STRIDE, recipe.width, recipe.dropout)
        self.blocks = nn.ModuleList(_Block(recipe) for _ in range(recipe.blocks))
        self.head = TorchDelayNetwork(recipe.width, [1], recipe.width, STRIDE * states, recipe.dropout / 2)

    def forward(self, features: Tensor) -> Tensor:
        """From (count, frames, bands, channels) to (count, frames, states) logits."""
        count, frames = features.shape[:2]
        steps = frames // STRIDE
        firsts = torch.arange(count * steps, device=features.device) // steps * steps
        with mixed_precision():
            values = self.front(features).view(count, steps, -1)
            for block in self.blocks:
                values = block(values)
            values = _unit_rows(values).flatten(0, 1)
            logits = self.head.output(self.head(values, firsts, firsts + steps - 1))
        return logits.float().view(count, frames, -1)

    def exported(self) -> tuple[SoundNetwork, DelayNetwork]:
        """The same networks as arrays."""
        network = SoundNetwork(self.front.exported(), tuple(block.exported() for block in self.blocks))
        return network.astype(np.float16), self.head.exported()


def train_network(speech: Speech, states: int, recipe: Recipe) -> TorchSoundNetwork:
    """Train it to hear, in augmented sound, the states that were aligned to the clean sound."""
    network = TorchSoundNetwork(recipe, states)
    matrices = [layer.weight for block in network.blocks for layer in (block.expand, block.contract)]
    descent = Descent(network, recipe.rate, recipe.steps, matrices)
    for step in tqdm(range(recipe.steps), "Training the network", leave=False, disable=None):
        frames = recipe.frames if (step + 1) % _SHORT_EVERY else _SHORT_FRAMES[step % len(_SHORT_FRAMES)]
        count = recipe.batch_frames // max(frames, recipe.frames // 2)
        descent.step(_loss(network, draw_batch(speech, count, frames, recipe.spliced_share), speech.states))
    return network.eval()


def _loss(network: TorchSoundNetwork, batch: Batch, states: Tensor) -> Tensor:
    logs = network(batch.features).log_softmax(dim=2)
    return -sum(
        share * logs.gather(2, states[(batch.sources + shift) % len(states), None]).mean()
        for shift, share in _NEIGHBOUR_SHARES.items()
    )


def _unit_rows(values: Tensor) -> Tensor:
    return functional.rms_norm(values, values.shape[-1:], eps=1e-5)
