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
from visemic.data.inventory import SILENCE
from visemic.lips.disguise import Showing, show
from visemic.lips.footage import Take
from visemic.lips.model import Projection
from visemic.lips.recipes import LipRecipe, NetworkRecipe
from visemic.models.delay_network import UNLABELLED, DelayNetwork, Learner
from visemic.models.tying import STATES, ContextStatistics, roots_of, tie_states, untied
from visemic.stages.pca import fit_pca
from visemic.workers import Workers

_PCA_TAKES, _TYING_TAKES = 120, 400
_TYING_COMPONENTS = 24
_LEAST_STATE_FRAMES = 20
_TAKES_A_TASK = 24
_CHUNKS, _CHUNK_TICKS = 16, 32
_FRESH_TAKES, _POOL_TAKES = 3, 400
"""Each step adds this many newly disguised takes to a pool of this many, and draws its chunks there."""
_SPEECH_SHARE = 0.85
"""Of the chunks, so many are centred on speech. The rest fall anywhere."""
_TICK = 2
"""Frames. Video seldom has more than 25 pictures a second, so training skips every other frame."""


class Front(NamedTuple):
    pca: Floats
    tying: Ints
    projection: Projection | None


@dataclass(frozen=True)
class Screening:
    """Shows takes, disguised afresh each time and with the talkers in balance."""

    takes: Sequence[Take]
    recipe: LipRecipe
    workers: Workers
    random: np.random.Generator

    def showings(
        self, count: int, pca: Floats | None = None, strength: float | None = None
    ) -> Iterator[Showing]:
        """Undisguised takes are all alike, so each of those is shown at most once."""
        strength = self.recipe.disguise if strength is None else strength
        seconds = np.array([take.speech_seconds + 0.2 for take in self.takes])
        totals = Counter[str]()
        for take, each in zip(self.takes, seconds.tolist(), strict=True):
            totals[take.talker] += each
        odds = seconds * [totals[take.talker] ** (self.recipe.talker_power - 1) for take in self.takes]
        count = count if strength else min(count, len(odds))
        drawn = self.random.choice(len(odds), count, replace=bool(strength), p=odds / odds.sum())
        jobs = [(self.takes[i], int(self.random.integers(2**32))) for i in drawn]
        tasks = [jobs[first : first + _TAKES_A_TASK] for first in range(0, count, _TAKES_A_TASK)]
        return chain.from_iterable(self.workers.results(partial(_show_all, pca, strength), tasks))


def _show_all(pca: Floats | None, strength: float, jobs: list[tuple[Take, int]]) -> list[Showing]:
    showings = [show(take, strength, seed) for take, seed in jobs]
    return showings if pca is None else [each._replace(values=each.values @ pca) for each in showings]


def fit_front(screening: Screening, visemes: int) -> Front:
    recipe = screening.recipe
    features = np.vstack([each.values[each.labelled] for each in screening.showings(_PCA_TAKES)])
    pca = fit_pca(features, recipe.components)
    tying = _tie(screening, pca, visemes) if recipe.most_states else untied(visemes)
    if not (settings := recipe.network):
        return Front(pca, tying, None)

    def untrained(spacings: Sequence[int], outputs: int) -> DelayNetwork:
        frames = [_TICK * spacing for spacing in spacings]
        return DelayNetwork.random(np.ones(pca.shape[1]), frames, settings.width, outputs, screening.random)

    roots = roots_of(tying)
    network, glance = untrained(settings.spacings, len(roots)), untrained([1], STATES * visemes)
    start = Projection(
        network, _TICK * settings.delay_ticks, glance, roots, settings.glance_share, settings.power
    )
    return Front(pca, tying, train_projection(Front(pca, tying, start), screening, settings))


def _tie(screening: Screening, pca: Floats, visemes: int) -> Ints:
    """By the strongest components and their slopes, in takes as they were."""
    contexts, features = [], []
    for each in screening.showings(_TYING_TAKES, pca, strength=0):
        padded = np.pad(each.values, ((2, 2), (0, 0)), "edge")
        contexts.append(each.contexts[each.labelled])
        features.append(np.stack([each.values, padded[4:] - padded[:-4]], axis=2)[each.labelled])
    frames = np.concatenate(features).astype(float)
    strongest = frames[:, np.argsort(-frames[..., 0].var(axis=0))[:_TYING_COMPONENTS]].reshape(
        len(frames), -1
    )
    statistics = ContextStatistics.of_frames(np.vstack(contexts), strongest)
    return tie_states(
        statistics, visemes, max_states=screening.recipe.most_states, min_frames=_LEAST_STATE_FRAMES
    )


def train_projection(front: Front, screening: Screening, settings: NetworkRecipe) -> Projection:
    """Carry on from the front's own projection."""
    start = front.projection
    assert start
    seconds = sum(take.speech_seconds for take in screening.takes)
    steps = int(np.clip(settings.steps_per_second * seconds, settings.least_steps, settings.most_steps))
    learners = [
        Learner(_respaced(each, 1 / _TICK), settings.rate, screening.random, orthogonal=True)
        for each in (start.network, start.glance)
    ]
    first = (start.network.reach + start.delay - start.glance.reach) // _TICK
    glimpse = slice(first, first + _CHUNK_TICKS + 2 * start.glance.reach // _TICK)
    batches = _batches(front, screening, settings.scrambling, steps)
    for step, (features, states) in enumerate(tqdm(batches, "Training", steps, leave=False, disable=None)):
        learners[0].learn(features, states, step / steps)
        learners[1].learn(
            features[glimpse], np.where(states == UNLABELLED, states, start.roots[states]), step / steps
        )
    network, glance = (_respaced(each.network, _TICK).astype(np.float16) for each in learners)
    return replace(start, network=network, glance=glance)


def _batches(
    front: Front, screening: Screening, scrambling: float, steps: int
) -> Iterator[tuple[Floats, Ints]]:
    """(ticks + 2 × reach, chunks, components) and (ticks, chunks) tied states."""
    assert front.projection
    random, width, reach = screening.random, front.pca.shape[1], front.projection.network.reach
    showings = screening.showings(_POOL_TAKES // 4 + _FRESH_TAKES * steps, front.pca)
    pool = deque(islice(showings, _POOL_TAKES // 4), _POOL_TAKES)
    judged = _TICK * (np.arange(_CHUNK_TICKS) - _CHUNK_TICKS // 2)
    seen = np.arange(judged[0] - reach, judged[-1] + reach + 1, _TICK) - front.projection.delay
    for step in range(steps):
        pool.extend(islice(showings, _FRESH_TAKES))
        if step % 50 == 0:
            noise = random.standard_normal((8 * _CHUNKS, width, width), np.float32)
            mixes = np.eye(width, dtype=np.float32) + noise * np.float32(scrambling / np.sqrt(width))
        features, states = [], []
        for showing in (pool[i] for i in random.integers(len(pool), size=_CHUNKS)):
            speech, last = (
                np.flatnonzero(showing.labelled & (showing.contexts[:, 0] != SILENCE)),
                len(showing.values) - 1,
            )
            middle = (
                random.choice(speech)
                if len(speech) and random.random() < _SPEECH_SHARE
                else random.integers(last + 1)
            )
            features.append(
                showing.values[(middle + seen).clip(0, last)] @ mixes[random.integers(len(mixes))]
            )
            inside = (middle + judged).clip(0, last)
            known = (inside == middle + judged) & showing.labelled[inside]
            states.append(np.where(known, front.tying[tuple(showing.contexts[inside].T)], UNLABELLED))
        yield np.stack(features, axis=1), np.stack(states, axis=1)


def _respaced(network: DelayNetwork, factor: float) -> DelayNetwork:
    return replace(
        network, layers=tuple(replace(each, spacing=round(each.spacing * factor)) for each in network.layers)
    )
