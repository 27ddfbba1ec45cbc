"""Training the encoder, with PyTorch."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from tqdm import tqdm

from visemic.data.arrays import Floats
from visemic.data.frames import Frames, join
from visemic.data.language.inventory import MPEG4, Inventory, bundled_inventory
from visemic.models.delay_network import UNLABELLED, DelayNetwork
from visemic.models.image_network import ImageNetwork
from visemic.models.tying import STATES
from visemic.recognisers.encoder import Encoder
from visemic.runtime.workers import Workers
from visemic.stages.describe import PATCH_SHAPE
from visemic.stages.patches import CHANNELS, PAIR, channels, in_pairs, patches
from visemic.stages.resample import FRAME_RATE_HZ
from visemic.training.checkpoints import Checkpoints
from visemic.training.lips.augmentation import Augmented
from visemic.training.lips.corpus import Cut
from visemic.training.lips.recipes import EncoderRecipe
from visemic.training.lips.sampler import Sampler
from visemic.training.torch_networks import (
    DEVICE,
    Descent,
    TorchDelayNetwork,
    TorchImageNetwork,
    join_processes,
    leave_processes,
    mixed_precision,
)

PHONEMES, TEACHER_FEATURES = 40, 48
"""A cut's `teaching` is (frames, PHONEMES + TEACHER_FEATURES): posteriors, then features or zeros."""
_BATCH_FRAMES = 1280
_LONGEST_FRAMES = 110
"""Of one cut in a batch. Short stretches bring more faces into each step."""
_CUTS_A_DRAW = 960
_FEATURE_WEIGHT = 2.0
_TAUGHT_STATE_WEIGHT = 0.1
"""The labels are soon learned by heart, so they count for little in a frame that has a teacher."""


class Batch(NamedTuple):
    """Stretches of several cuts, end to end. All but `images` have a row for each frame."""

    images: Tensor
    firsts: Tensor
    lasts: Tensor
    states: Tensor
    teaching: Tensor


class _Networks(nn.Module):
    def __init__(self, recipe: EncoderRecipe) -> None:
        super().__init__()
        spacings = [PAIR * spacing for spacing in recipe.spacings]
        outputs = PAIR * recipe.features
        self.network = TorchImageNetwork.over_patches(CHANNELS, recipe.channels, outputs, recipe.dropout)
        self.head = TorchDelayNetwork(
            recipe.features, spacings, recipe.width, STATES * len(MPEG4), recipe.dropout
        )
        self.pupil = nn.Linear(recipe.width, PHONEMES + TEACHER_FEATURES)

    def loss(self, batch: Batch) -> Tensor:
        with mixed_precision():
            features = self.network(batch.images).view(len(batch.states), -1)
            hidden = self.head(features, batch.firsts, batch.lasts)
            logits, guesses = self.head.output(hidden).float(), self.pupil(hidden).float()
        posteriors, heard = batch.teaching.split([PHONEMES, TEACHER_FEATURES], dim=1)
        states = functional.cross_entropy(logits, batch.states, ignore_index=UNLABELLED, reduction="none")
        states = (states * torch.where(posteriors.any(dim=1), _TAUGHT_STATE_WEIGHT, 1.0)).sum()
        phonemes = -(guesses[:, :PHONEMES].log_softmax(dim=1) * posteriors).sum()
        errors = (guesses[:, PHONEMES:] - heard).square().mean(dim=1) * heard.any(dim=1)
        return (states + phonemes + _FEATURE_WEIGHT * errors.sum()) / len(hidden)


def train_encoder(
    cuts: Sequence[Cut],
    inventory: Inventory,
    recipe: EncoderRecipe,
    workers: Workers,
    rng: np.random.Generator,
    start: Encoder | None = None,
    checkpoints: Checkpoints | None = None,
) -> tuple[ImageNetwork, DelayNetwork]:
    """Train an encoder's network and its head, from nothing or from those of `start`.

    Under torchrun, each process draws batches of its own, and all but the first exit at the end.
    """
    rank, ranks = join_processes()
    torch.manual_seed(int(rng.integers(2**31)))
    networks = _Networks(recipe)
    if start:
        networks.network.start_from(start.network)
        networks.head.start_from(start.head)
    sampler = Sampler(cuts, _images, 1.0, recipe.talker_power, workers, rng, recipe.silent_share)
    steps = -(-recipe.schedule.steps(sampler.speech_seconds) // ranks)
    descent = Descent(networks, recipe.schedule.rate, steps)
    for taken in descent.rounds(
        checkpoints or Checkpoints(), f"encoder ({rank + 1} of {ranks})" if ranks > 1 else "encoder", rng
    ):
        own = np.random.default_rng([int(rng.integers(2**32)), rank])
        torch.manual_seed(int(own.integers(2**31)))
        batches = _batches(
            replace(sampler, rng=own), inventory, start.delay if start else PAIR * recipe.delay
        )
        for _ in tqdm(
            taken, "Training the encoder", steps, initial=taken.start, leave=False, disable=bool(rank) or None
        ):
            descent.step(networks.loss(next(batches)))
    leave_processes()
    return networks.network.exported(), networks.head.exported()


def _images(mouths: Iterable[Frames], *, live: bool, grid: Floats) -> Iterator[Frames]:
    """The encoder's input, with each image laid over the two frames of its pair."""
    frames = join(in_pairs(patches(mouths, live=live, grid=grid)))
    images, inside = channels(frames, slice(0, frames.size), live=live)
    yield frames.holding(images.reshape(PAIR * len(images), -1)[inside])


def _batches(sampler: Sampler, inventory: Inventory, delay: int) -> Iterator[Batch]:
    nearest = np.array(inventory.nearest_in(bundled_inventory()))
    stretches, filled = [], 0
    while True:
        draws = sampler.choose(_CUTS_A_DRAW)
        for (cut, _), augmented in zip(draws, sampler.augmented(draws), strict=True):
            pairs = len(augmented.values) // PAIR
            length = min(PAIR * pairs, _LONGEST_FRAMES, _BATCH_FRAMES - filled)
            seen = PAIR * sampler.rng.integers(pairs - length // PAIR + 1) + np.arange(length)
            judged = np.minimum(seen + delay, len(augmented.values) - 1)
            known = augmented.labelled[judged] & (seen + delay <= seen[-1:])
            visemes, _, _, phases = augmented.contexts[judged].T
            stretch = (
                augmented.values[seen].reshape(-1, *PATCH_SHAPE, CHANNELS),
                np.full(length, filled),
                np.full(length, filled + length - 1),
                np.where(known, STATES * nearest[visemes] + phases, UNLABELLED),
                _teaching(cut, augmented)[judged] * known[:, None],
            )
            stretches.append(stretch)
            filled += length
            if filled == _BATCH_FRAMES:
                yield Batch(
                    *(
                        torch.from_numpy(np.concatenate(part)).to(DEVICE)
                        for part in zip(*stretches, strict=True)
                    )
                )
                stretches, filled = [], 0


def _teaching(cut: Cut, augmented: Augmented) -> Floats:
    """What the teacher heard at each frame: nothing without a teacher, and silence if the head is silent."""
    heard = np.zeros((len(augmented.times), PHONEMES + TEACHER_FEATURES), np.float32)
    if cut.teaching and np.isnan(augmented.times).any():
        heard[:, 0] = 1
    elif cut.teaching:
        frames = _load(cut.teaching)
        places = ((augmented.times + cut.offset_seconds) * FRAME_RATE_HZ).astype(int)
        heard[:] = frames[places.clip(0, len(frames) - 1)]
    return heard


@lru_cache(maxsize=512)
def _load(path: Path) -> Floats:
    return np.load(path)
