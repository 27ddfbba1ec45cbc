"""Fitting what lies between the front end and the quantiser: PCA, the tied states and the projection."""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

import numpy as np
from tqdm import tqdm

from visemic.data.arrays import Floats, Ints
from visemic.data.language.inventory import SILENCE, Inventory, bundled_inventory
from visemic.models.delay_network import UNLABELLED, DelayNetwork, Optimiser
from visemic.models.tying import STATES, ContextStatistics, roots_of, tie_states, untied
from visemic.recognisers.encoder import Encoder
from visemic.recognisers.front_end import FrontEnd
from visemic.recognisers.projection import Projection
from visemic.stages.patches import PAIR
from visemic.stages.pca import fit_pca
from visemic.training.lips.augmentation import Augmented
from visemic.training.lips.recipes import LipRecipe, ProjectionRecipe
from visemic.training.lips.sampler import Sampler

_PCA_CUTS, _TYING_CUTS = 120, 500
_TYING_COMPONENTS = 24
_LEAST_STATE_FRAMES = 20
_CHUNKS, _CHUNK_FRAMES = 16, 32
"""A batch holds so many chunks of so many subsampled frames: training skips every other frame."""
_FRESH_CUTS, _POOL_CUTS = 3, 400
"""Each step adds this many newly augmented cuts to a pool of this many, and draws its chunks there."""
_SPEECH_SHARE = 0.85
"""Of the chunks, so many are centred on speech. The rest fall anywhere."""
_GAP_SHARE = 0.15
"""So many lose their face for a while, so that its return is not taken for speech."""
_STEPS_A_SCRAMBLE = 50


class Front(NamedTuple):
    """The stages before the quantiser, and the tied states."""

    front_end: FrontEnd
    pca: Floats
    tying: Ints
    projection: Projection | None


def fit_front(front_end: FrontEnd, sampler: Sampler, recipe: LipRecipe, inventory: Inventory) -> Front:
    """Fit PCA, tie the states, and train the projection if the recipe has one."""
    features = np.vstack([cut.values[cut.labelled] for cut in sampler.draw(_PCA_CUTS)])
    pca = fit_pca(features, recipe.components, front_end.groups)
    tying = untied(len(inventory))
    if recipe.most_states:
        tying = _tie(replace(sampler, augmentation=0), pca, len(inventory), recipe.most_states)
    front = Front(front_end, pca, tying, None)
    if not recipe.network:
        return front
    front = front._replace(projection=_first_projection(front, recipe.network, inventory, sampler.rng))
    return front._replace(projection=train_projection(front, sampler, recipe.network))


def _tie(sampler: Sampler, pca: Floats, visemes: int, most_states: int) -> Ints:
    """By the strongest components and their slopes."""
    contexts, features = [], []
    for cut in sampler.draw(_TYING_CUTS, pca):
        padded = np.pad(cut.values, ((2, 2), (0, 0)), "edge")
        slopes = padded[4:] - padded[:-4]
        contexts.append(cut.contexts[cut.labelled])
        features.append(np.stack([cut.values, slopes], axis=2)[cut.labelled])
    frames = np.concatenate(features)
    strongest = np.argsort(-frames[..., 0].var(axis=0))[:_TYING_COMPONENTS]
    rows = frames[:, strongest].reshape(len(frames), -1).astype(float)
    statistics = ContextStatistics.of_frames(np.vstack(contexts), rows)
    return tie_states(statistics, visemes, max_states=most_states, min_frames=_LEAST_STATE_FRAMES)


def _first_projection(
    front: Front, recipe: ProjectionRecipe, inventory: Inventory, rng: np.random.Generator
) -> Projection:
    def untrained(spacings: Sequence[int], outputs: int) -> DelayNetwork:
        frames = [PAIR * spacing for spacing in spacings]
        return DelayNetwork.random(np.ones(front.pca.shape[1]), frames, recipe.width, outputs, rng)

    roots = roots_of(front.tying)
    if isinstance(front.front_end, Encoder):
        network, delay = _head_over_pca(front.front_end, front.pca, roots, inventory), front.front_end.delay
    else:
        network, delay = untrained(recipe.spacings, len(roots)), PAIR * recipe.delay
    short_context = untrained([1], STATES * len(inventory))
    return Projection(
        network, delay, short_context, roots, recipe.short_context_share, recipe.power, recipe.least_speech
    )


def _head_over_pca(encoder: Encoder, pca: Floats, roots: Ints, inventory: Inventory) -> DelayNetwork:
    """The encoder's head, made to take principal components. Tied states share out their root's output."""
    head = encoder.head.astype(np.float32)
    first = replace(head.layers[0], weights=np.linalg.pinv(pca) @ head.layers[0].weights)
    visemes, phases = np.divmod(roots, STATES)
    columns = STATES * np.array(inventory.nearest_in(bundled_inventory()))[visemes] + phases
    bias = head.bias[columns] - np.log(np.bincount(columns)[columns], dtype=np.float32)
    scales = np.ones(pca.shape[1], np.float32)
    return DelayNetwork(
        scales, (first, *head.layers[1:]), np.ascontiguousarray(head.weights[:, columns]), bias
    )


def train_projection(front: Front, sampler: Sampler, recipe: ProjectionRecipe) -> Projection:
    """Carry on from the front's own projection."""
    start = front.projection
    assert start
    steps = recipe.schedule.steps(sampler.speech_seconds)
    long, short = (
        Optimiser(_respaced(network, 1 / PAIR), recipe.schedule.rate, sampler.rng, orthogonal=True)
        for network in (start.network, start.short_context)
    )
    first = (start.network.reach + start.delay - start.short_context.reach) // PAIR
    nearby = slice(first, first + _CHUNK_FRAMES + 2 * start.short_context.reach // PAIR)
    for taken in sampler.checkpoints.steps("projection", steps, [*long.state, *short.state], sampler.rng):
        batches = zip(taken, _batches(front, sampler, recipe.scrambling, len(taken)), strict=True)
        for step, (features, states) in tqdm(
            batches, "Training", steps, initial=taken.start, leave=False, disable=None
        ):
            roots = np.where(states == UNLABELLED, states, start.roots[states])
            long.step(features, states, step / steps)
            short.step(features[nearby], roots, step / steps)
    network, short_context = (_respaced(done.network, PAIR).astype(np.float16) for done in (long, short))
    return replace(start, network=network, short_context=short_context)


def _batches(front: Front, sampler: Sampler, scrambling: float, steps: int) -> Iterator[tuple[Floats, Ints]]:
    """(subsampled frames + 2 × reach, chunks, components) and (subsampled frames, chunks) tied states."""
    assert front.projection
    rng, width, reach = sampler.rng, front.pca.shape[1], front.projection.network.reach
    fresh = sampler.draw(_POOL_CUTS // 4 + _FRESH_CUTS * steps, front.pca)
    pool = deque(islice(fresh, _POOL_CUTS // 4), _POOL_CUTS if sampler.augmentation else None)
    judged = PAIR * (np.arange(_CHUNK_FRAMES) - _CHUNK_FRAMES // 2)
    seen = np.arange(judged[0] - reach, judged[-1] + reach + 1, PAIR) - front.projection.delay
    for step in range(steps):
        pool.extend(islice(fresh, _FRESH_CUTS))
        if step % _STEPS_A_SCRAMBLE == 0:
            noise = rng.standard_normal((8 * _CHUNKS, width, width), np.float32)
            mixes = np.eye(width, dtype=np.float32) + noise * np.float32(scrambling / np.sqrt(width))
        features, states = [], []
        for place in rng.integers(len(pool), size=_CHUNKS):
            cut = pool[place]
            middle, last = _middle_of_chunk(cut, rng), len(cut.values) - 1
            features.append(cut.values[(middle + seen).clip(0, last)] @ mixes[rng.integers(len(mixes))])
            inside = (middle + judged).clip(0, last)
            known = (inside == middle + judged) & cut.labelled[inside]
            if sampler.augmentation and rng.random() < _GAP_SHARE:
                start, end = np.sort(rng.choice(seen, 2))
                features[-1][(start <= seen) & (seen < end)] = 0
                known &= (judged < start) | (end <= judged)
            states.append(np.where(known, front.tying[tuple(cut.contexts[inside].T)], UNLABELLED))
        yield np.stack(features, axis=1), np.stack(states, axis=1)


def _middle_of_chunk(cut: Augmented, rng: np.random.Generator) -> int:
    speech = np.flatnonzero(cut.labelled & (cut.contexts[:, 0] != SILENCE))
    if len(speech) and rng.random() < _SPEECH_SHARE:
        return int(rng.choice(speech))
    return int(rng.integers(len(cut.values)))


def _respaced(network: DelayNetwork, factor: float) -> DelayNetwork:
    layers = tuple(replace(layer, spacing=round(layer.spacing * factor)) for layer in network.layers)
    return replace(network, layers=layers)
