"""Training the mouth detector on real and drawn mouths, on the same ones covered, and on all else in view."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import islice

import cv2
import numpy as np
import torch
from torch import nn
from torch.nn import functional
from tqdm import tqdm

from visemic.data.arrays import Floats, Pixels
from visemic.data.frames import join
from visemic.recognisers.detector import OUTPUTS, MouthDetector
from visemic.stages.describe import PATCH_SHAPE
from visemic.stages.mouth import CROP_MIDDLE, CROP_SHAPE, MOUTH_PIXELS, track_mouths
from visemic.stages.patches import GRID, cut_patches, middles
from visemic.stages.video import Region, pictures_of, read_video
from visemic.synthetic import OTHER_WORDS, draw_utterance
from visemic.training.lips.augmentation import degraded
from visemic.training.lips.corpus import LabelledClip
from visemic.training.torch_networks import DEVICE, Descent, TorchImageNetwork, mixed_precision

_STEPS, _GROUPS, _GROUP_SIZE, _CHANNELS, _RATE = 2500, 8, 32, 8, 8e-3
_MOUTHS_A_CLIP, _SCENES_A_PICTURE, _DRAWN_TALKERS = 40, 12, 12
_FIRST_DRAWN_TALKER = 100
"""The tests use the first few."""
_COVERED_SHARE, _SCENE_SHARE = 0.25, 0.2
_PIXELS = np.arange(CROP_SHAPE[1]) + 1j * np.arange(CROP_SHAPE[0])[:, None]


def train_detector(clips: Sequence[LabelledClip], rng: np.random.Generator) -> MouthDetector:
    """Train on the tracked faces of these clips, and on the rest of their pictures."""
    torch.manual_seed(int(rng.integers(2**31)))
    mouths = np.concatenate([*(_some_mouths(labelled, rng) for labelled in clips), *_drawn_mouths()])
    scenes = np.concatenate([_scenes(labelled, rng) for labelled in clips])
    network = TorchImageNetwork.over_patches(1, _CHANNELS, 8 * _CHANNELS, 0.0)
    model = nn.Sequential(network, last := nn.Linear(8 * _CHANNELS, OUTPUTS))
    descent = Descent(model, _RATE, _STEPS)
    for _ in tqdm(range(_STEPS), "Training the detector", leave=False, disable=None):
        groups = [_group(mouths, scenes, rng) for _ in range(_GROUPS)]
        patches, truth = (
            torch.from_numpy(np.concatenate(part)).to(DEVICE) for part in zip(*groups, strict=True)
        )
        with mixed_precision():
            outputs = model(patches.view(-1, *PATCH_SHAPE, 1)).float()
        misplaced = functional.smooth_l1_loss(outputs[:, 1:], truth[:, 1:], reduction="none", beta=0.05)
        mistaken = functional.binary_cross_entropy_with_logits(outputs[:, 0], truth[:, 0])
        descent.step(mistaken + 3 * (misplaced * truth[:, :1]).mean())
    trained = network.exported().astype(np.float32)
    weights, bias = (array.detach().cpu().numpy() for array in (last.weight.T, last.bias))
    merged = replace(trained, weights=trained.weights @ weights, bias=trained.bias @ weights + bias)
    return MouthDetector(merged.astype(np.float16))


def _some_mouths(labelled: LabelledClip, rng: np.random.Generator) -> Floats:
    frames = join(labelled.mouths())
    return rng.permutation(frames.values[frames.clarity > 0.12])[:_MOUTHS_A_CLIP]


def _drawn_mouths() -> list[Floats]:
    talkers = range(_FIRST_DRAWN_TALKER, _FIRST_DRAWN_TALKER + _DRAWN_TALKERS)
    said = (
        draw_utterance(" ".join(OTHER_WORDS[talker % 7 :: 7]), talker, talker=talker) for talker in talkers
    )
    tracked = (join(track_mouths(pictures_of(utterance.frames, utterance.fps))) for utterance in said)
    return [frames.values[frames.found] for frames in tracked]


def _scenes(labelled: LabelledClip, rng: np.random.Generator) -> Pixels:
    """Crops of the clip's first picture, at any size, in which the mouth is tiny or far from the middle."""
    frames, crops = next(labelled.mouths()), []
    if frames.found[0]:
        picture = next(islice(read_video(labelled.clip.path, []), 1))
        tracked = Region(*frames.values["region"][0].tolist())
        mouth = tracked.place(complex(middles(frames.values["lips"][:1])[0]))
        for _ in range(_SCENES_A_PICTURE):
            unit = abs(tracked.unit) * np.exp(rng.uniform(-0.7, 1.6))
            middle = complex(rng.uniform(0, picture.size.real), rng.uniform(0, picture.size.imag))
            if abs(middle - mouth) > MOUTH_PIXELS * unit or unit > 3.5 * abs(tracked.unit):
                crops.append(picture.grey(Region(middle - unit * CROP_MIDDLE, unit), CROP_SHAPE))
    return np.array(crops, np.uint8).reshape(-1, *CROP_SHAPE)


def _group(mouths: Floats, scenes: Pixels, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """Patches under one light, and for each whether it shows a mouth, with that one's offset and log size."""
    chosen = mouths[rng.integers(len(mouths), size=_GROUP_SIZE)]
    crops, centres, kinds = chosen["crop"].copy(), middles(chosen["lips"]), rng.random(_GROUP_SIZE)
    for crop, centre, kind in zip(crops, centres, kinds, strict=True):
        scene = scenes[rng.integers(len(scenes))]
        if kind < _COVERED_SHARE:
            _cover(crop, centre, scene, rng)
        elif kind < _COVERED_SHARE + _SCENE_SHARE:
            crop[:] = scene if rng.random() < 0.9 else rng.integers(100, rng.integers(101, 140), CROP_SHAPE)
        elif kind > 0.9:
            beside = centre + rng.uniform(12, 24) * np.exp(2j * np.pi * rng.random())
            crop[abs(_PIXELS - beside) < rng.uniform(3, 8)] = rng.integers(256)
    visible = kinds >= _COVERED_SHARE + _SCENE_SHARE
    spread = np.where(rng.random(_GROUP_SIZE) < 0.5, 0.4, 1.0)
    across, down, size, roll = rng.normal(0, [[0.15], [0.15], [0.25], [0.15]], (4, _GROUP_SIZE)) * spread
    mirror, widths = rng.choice([-1, 1], _GROUP_SIZE), MOUTH_PIXELS * np.exp(-size)
    grid = GRID.ravel() - (across + 1j * down)[:, None]
    grid = (mirror[:, None] * grid.real + 1j * grid.imag) * (widths * np.exp(1j * roll))[:, None]
    patches = cut_patches(degraded(crops, 1.0, rng), (centres[:, None] + grid).astype(np.complex64))
    return patches, np.column_stack([visible, across, down, size]).astype(np.float32)


def _cover(crop: Pixels, centre: complex, scene: Pixels, rng: np.random.Generator) -> None:
    """Hide the lips behind a mask, a hand or a cup, or below the edge of the picture."""
    if rng.random() < 0.2:
        edge = max(int(centre.imag - rng.uniform(5, 24)), 0)
        crop[edge:] = crop[edge] if rng.random() < 0.7 else 0
        return
    local = (_PIXELS - centre - complex(*rng.normal(0, 1.5, 2))) * np.exp(1j * rng.normal(0, 0.15))
    half_width, above, below = rng.uniform(16, 36), rng.uniform(8, 24), rng.uniform(11, 36)
    power = rng.choice([2.5, 4, 20])
    inside = (
        abs(local.real / half_width) ** power + np.maximum(-local.imag / above, local.imag / below) ** power
        < 1
    )
    skin = crop[:12].mean()
    level = rng.uniform(0, 255) if rng.random() < 0.6 else skin + rng.normal(0, 15)
    texture = cv2.GaussianBlur(scene, (0, 0), rng.uniform(0.3, 3)) - scene.mean()
    crop[inside] = (level + rng.choice([0, 0.3, 1]) * texture).clip(0, 255)[inside]
