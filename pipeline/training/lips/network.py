"""Fitting what comes before the quantiser: PCA, the tied states and the learned projection."""

from __future__ import annotations

from collections import Counter, deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, islice
from typing import NamedTuple

import numpy as np
from tqdm import tqdm

from visemic.data.arrays import Floats, Ints
from visemic.data.language.inventory import SILENCE
from visemic.models.delay_network import UNLABELLED, DelayNetwork, Optimiser
from visemic.models.tying import STATES, ContextStatistics, roots_of, tie_states, untied
from visemic.recognisers.lips import Projection
from visemic.runtime.workers import Workers
from visemic.stages.pca import fit_pca
from visemic.training.lips.augmentation import Augmented, augment
from visemic.training.lips.corpus import Cut
from visemic.training.lips.recipes import LipRecipe, ProjectionRecipe

_PCA_CUTS, _TYING_CUTS = 120, 400
_TYING_COMPONENTS = 24
_LEAST_STATE_FRAMES = 20
_CUTS_A_TASK = 24
_CHUNKS, _CHUNK_FRAMES = 16, 32
_FRESH_CUTS, _POOL_CUTS = 3, 400
"""Each step adds this many newly augmented cuts to a pool of this many, and draws its chunks there."""
_SPEECH_SHARE = 0.85
"""Of the chunks, so many are centred on speech. The rest fall anywhere."""
_SUBSAMPLING = 2
"""Frames. Video seldom has more than 25 pictures a second, so training skips every other frame."""


class Front(NamedTuple):
    """The fitted stages before the quantiser, and the tied states."""

    pca: Floats
    tying: Ints
    projection: Projection | None


@dataclass(frozen=True)
class Sampler:
    """Draws cuts, augmented afresh each time and with the talkers in balance."""

    cuts: Sequence[Cut]
    recipe: LipRecipe
    workers: Workers
    rng: np.random.Generator

    def draws(
        self, count: int, pca: Floats | None = None, strength: float | None = None
    ) -> Iterator[Augmented]:
        """Unaugmented cuts are all alike, so each of those is shown at most once."""
        strength = self.recipe.augmentation if strength is None else strength
        seconds = np.array([cut.speech_seconds + 0.2 for cut in self.cuts])
        totals = Counter[str]()
        for cut, length in zip(self.cuts, seconds.tolist(), strict=True):
            totals[cut.talker] += length
        odds = seconds * [totals[cut.talker] ** (self.recipe.talker_power - 1) for cut in self.cuts]
        count = count if strength else min(count, len(odds))
        drawn = self.rng.choice(len(odds), count, replace=bool(strength), p=odds / odds.sum())
        jobs = [(self.cuts[i], int(self.rng.integers(2**32))) for i in drawn]
        tasks = [jobs[first : first + _CUTS_A_TASK] for first in range(0, count, _CUTS_A_TASK)]
        return chain.from_iterable(self.workers.results(partial(_augment_all, pca, strength), tasks))


def _augment_all(pca: Floats | None, strength: float, jobs: list[tuple[Cut, int]]) -> list[Augmented]:
    draws = [augment(cut, strength, seed) for cut, seed in jobs]
    return (
        draws if pca is None else [augmented._replace(values=augmented.values @ pca) for augmented in draws]
    )


def fit_front(sampler: Sampler, visemes: int) -> Front:
    """Fit PCA, tie the states, and train the projection if the recipe has one."""
    recipe = sampler.recipe
    features = np.vstack([augmented.values[augmented.labelled] for augmented in sampler.draws(_PCA_CUTS)])
    pca = fit_pca(features, recipe.components)
    tying = _tie(sampler, pca, visemes) if recipe.most_states else untied(visemes)
    if not (settings := recipe.network):
        return Front(pca, tying, None)

    def untrained(spacings: Sequence[int], outputs: int) -> DelayNetwork:
        frames = [_SUBSAMPLING * spacing for spacing in spacings]
        return DelayNetwork.random(np.ones(pca.shape[1]), frames, settings.width, outputs, sampler.rng)

    roots = roots_of(tying)
    network, short_context = untrained(settings.spacings, len(roots)), untrained([1], STATES * visemes)
    start = Projection(
        network,
        _SUBSAMPLING * settings.delay,
        short_context,
        roots,
        settings.short_context_share,
        settings.power,
    )
    return Front(pca, tying, train_projection(Front(pca, tying, start), sampler, settings))


def _tie(sampler: Sampler, pca: Floats, visemes: int) -> Ints:
    """By the strongest components and their slopes, in cuts as they were."""
    contexts, features = [], []
    for augmented in sampler.draws(_TYING_CUTS, pca, strength=0):
        padded = np.pad(augmented.values, ((2, 2), (0, 0)), "edge")
        contexts.append(augmented.contexts[augmented.labelled])
        features.append(np.stack([augmented.values, padded[4:] - padded[:-4]], axis=2)[augmented.labelled])
    frames = np.concatenate(features).astype(float)
    strongest = frames[:, np.argsort(-frames[..., 0].var(axis=0))[:_TYING_COMPONENTS]].reshape(
        len(frames), -1
    )
    statistics = ContextStatistics.of_frames(np.vstack(contexts), strongest)
    return tie_states(
        statistics, visemes, max_states=sampler.recipe.most_states, min_frames=_LEAST_STATE_FRAMES
    )


def train_projection(front: Front, sampler: Sampler, settings: ProjectionRecipe) -> Projection:
    """Carry on from the front's own projection."""
    start = front.projection
    assert start
    seconds = sum(cut.speech_seconds for cut in sampler.cuts)
    steps = int(np.clip(settings.steps_per_second * seconds, settings.least_steps, settings.most_steps))
    optimisers = [
        Optimiser(_respaced(network, 1 / _SUBSAMPLING), settings.rate, sampler.rng, orthogonal=True)
        for network in (start.network, start.short_context)
    ]
    first = (start.network.reach + start.delay - start.short_context.reach) // _SUBSAMPLING
    nearby = slice(first, first + _CHUNK_FRAMES + 2 * start.short_context.reach // _SUBSAMPLING)
    batches = _batches(front, sampler, settings.scrambling, steps)
    for step, (features, states) in enumerate(tqdm(batches, "Training", steps, leave=False, disable=None)):
        optimisers[0].step(features, states, step / steps)
        optimisers[1].step(
            features[nearby], np.where(states == UNLABELLED, states, start.roots[states]), step / steps
        )
    network, short_context = (
        _respaced(optimiser.network, _SUBSAMPLING).astype(np.float16) for optimiser in optimisers
    )
    return replace(start, network=network, short_context=short_context)


def _batches(front: Front, sampler: Sampler, scrambling: float, steps: int) -> Iterator[tuple[Floats, Ints]]:
    """(subsampled frames + 2 × reach, chunks, components) and (subsampled frames, chunks) tied states."""
    assert front.projection
    rng, width, reach = sampler.rng, front.pca.shape[1], front.projection.network.reach
    draws = sampler.draws(_POOL_CUTS // 4 + _FRESH_CUTS * steps, front.pca)
    pool = deque(islice(draws, _POOL_CUTS // 4), _POOL_CUTS)
    judged = _SUBSAMPLING * (np.arange(_CHUNK_FRAMES) - _CHUNK_FRAMES // 2)
    seen = np.arange(judged[0] - reach, judged[-1] + reach + 1, _SUBSAMPLING) - front.projection.delay
    for step in range(steps):
        pool.extend(islice(draws, _FRESH_CUTS))
        if step % 50 == 0:
            noise = rng.standard_normal((8 * _CHUNKS, width, width), np.float32)
            mixes = np.eye(width, dtype=np.float32) + noise * np.float32(scrambling / np.sqrt(width))
        features, states = [], []
        for augmented in (pool[i] for i in rng.integers(len(pool), size=_CHUNKS)):
            speech, last = (
                np.flatnonzero(augmented.labelled & (augmented.contexts[:, 0] != SILENCE)),
                len(augmented.values) - 1,
            )
            middle = (
                rng.choice(speech) if len(speech) and rng.random() < _SPEECH_SHARE else rng.integers(last + 1)
            )
            features.append(augmented.values[(middle + seen).clip(0, last)] @ mixes[rng.integers(len(mixes))])
            inside = (middle + judged).clip(0, last)
            known = (inside == middle + judged) & augmented.labelled[inside]
            states.append(np.where(known, front.tying[tuple(augmented.contexts[inside].T)], UNLABELLED))
        yield np.stack(features, axis=1), np.stack(states, axis=1)


def _respaced(network: DelayNetwork, factor: float) -> DelayNetwork:
    return replace(
        network,
        layers=tuple(replace(layer, spacing=round(layer.spacing * factor)) for layer in network.layers),
    )
