"""Soft labels: wav2vec 2.0, fine-tuned on pocketsphinx's alignments, hears all of the clean sound."""

from __future__ import annotations

from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional
from tqdm import tqdm

from visemic.models.delay_network import UNLABELLED
from visemic.recipes.speech.batches import PAUSE_FRAMES, Speech, spliced
from visemic.training.torch_networks import DEVICE, mixed_precision

LAYERS = 9
"""Its later layers have turned from phonemes to letters."""
FEATURES = 128
_FEATURE_LAYER = 6
_STEPS, _RATE = 700, 2e-4
_BATCH, _FRAMES = 48, 500
_WINDOW_FRAMES, _MARGIN_FRAMES = 600, 100


class Teaching(NamedTuple):
    """What the teacher heard in each frame of the corpus."""

    posteriors: Tensor
    """(frames, states)"""
    features: Tensor
    """(frames ÷ 2, FEATURES) principal components of one of its layers."""


class _Teacher(nn.Module):
    def __init__(self, pretrained: Any, states: int) -> None:
        super().__init__()
        pretrained.encoder.layers = pretrained.encoder.layers[:LAYERS]
        pretrained.freeze_feature_encoder()
        self.pretrained, self.output = pretrained, nn.Linear(pretrained.config.hidden_size, 2 * states)

    def forward(self, sound: Tensor) -> tuple[Tensor, Tensor]:
        """The margins centre each of its frames on two of ours."""
        with mixed_precision():
            heard = self.pretrained(
                functional.pad(sound.flatten(1).float(), (40, 40)), output_hidden_states=not self.training
            )
            logits = self.output(heard.last_hidden_state).float().view(*sound.shape[:2], -1)
        return logits, heard.last_hidden_state if self.training else heard.hidden_states[_FEATURE_LAYER]


def teach(pretrained: Any, speech: Speech, labels: Tensor, states: int, steps: int = _STEPS) -> Teaching:
    """Fine-tune a `Wav2Vec2Model` on each frame's state, where that is known, and hear the corpus with it."""
    teacher = _Teacher(pretrained, states).to(DEVICE).train()
    optimiser = torch.optim.AdamW(teacher.parameters(), _RATE, betas=(0.9, 0.98), fused=True)
    for step in tqdm(range(steps), "Tuning the teacher", leave=False, disable=None):
        sources = spliced(speech, _BATCH, _FRAMES, 0.0)
        logits, _ = teacher(speech.sound[sources])
        loss = functional.cross_entropy(
            logits.flatten(0, 1), labels[sources].flatten(), ignore_index=UNLABELLED
        )
        optimiser.param_groups[0]["lr"] = _RATE * min(10 * (step + 1) / steps, 1 - step / steps)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
    return _hear_all(teacher.eval(), speech.sound)


@torch.no_grad()
def _hear_all(teacher: _Teacher, sound: Tensor) -> Teaching:
    window = torch.arange(-_MARGIN_FRAMES, _WINDOW_FRAMES + _MARGIN_FRAMES, device=DEVICE)
    posteriors, hidden = [], []
    for firsts in torch.arange(0, len(sound), _WINDOW_FRAMES, device=DEVICE).split(_BATCH):
        logits, layer = teacher(sound[(firsts[:, None] + window).clamp(0, len(sound) - 1)])
        posteriors.append(logits[:, _MARGIN_FRAMES:-_MARGIN_FRAMES].softmax(dim=2).flatten(0, 1).half())
        hidden.append(layer[:, _MARGIN_FRAMES // 2 : -_MARGIN_FRAMES // 2].flatten(0, 1).half())
    values = torch.cat(hidden).float()
    values = (values - values.mean(dim=0)) / values.std(dim=0)
    variances, axes = torch.linalg.eigh(values.T @ values / len(values))
    features = values @ (axes[:, -FEATURES:] / variances[-FEATURES:] ** 0.25)
    teaching = Teaching(torch.cat(posteriors)[: len(sound)], (features / features.std()).half())
    teaching.posteriors[:PAUSE_FRAMES] = torch.arange(teaching.posteriors.shape[1], device=DEVICE) == 0
    return teaching
