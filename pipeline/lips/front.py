"""Fitting what comes before the quantiser: PCA, the tied states and the learned projection."""

from __future__ import annotations

from collections import Counter, deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, islice
from typing import NamedTuple

import numpy as np
from tqdm import trange

from visemic.data.arrays import Floats, Ints
from visemic.data.inventory import SILENCE
from visemic.lips.disguise import Showing, show
from visemic.lips.footage import Take
from visemic.lips.model import Projection
from visemic.lips.recipes import LipRecipe, NetworkRecipe
from visemic.models.delay_network import UNLABELLED, DelayNetwork, Learner
from visemic.models.tying import ContextStatistics, tie_states, untied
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
    spacings = [_TICK * spacing for spacing in settings.spacings]
    network = DelayNetwork.random(
        np.ones(pca.shape[1]), spacings, settings.width, tying.max() + 1, screening.random
    )
    front = Front(pca, tying, Projection(network, _TICK * settings.delay_ticks, settings.power))
    return front._replace(projection=train_projection(front, screening, settings))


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
    start, random = front.projection, screening.random
    assert start
    seconds = sum(take.speech_seconds for take in screening.takes)
    steps = int(np.clip(settings.steps_per_second * seconds, settings.least_steps, settings.most_steps))
    learner = Learner(
        _respaced(start.network, 1 / _TICK),
        settings.rate,
        random,
        orthogonal=settings.orthogonal,
        dropout=settings.dropout,
    )
    showings = screening.showings(_POOL_TAKES // 4 + _FRESH_TAKES * steps, front.pca)
    pool, width = deque(islice(showings, _POOL_TAKES // 4), _POOL_TAKES), front.pca.shape[1]
    reach, mixes = learner.network.reach, np.zeros(0)
    offsets = _TICK * (np.arange(-reach, _CHUNK_TICKS + reach) - _CHUNK_TICKS // 2)
    for step in trange(steps, desc="Training the projection", leave=False, disable=None, unit="step"):
        pool.extend(islice(showings, _FRESH_TAKES))
        if step % 50 == 0:
            noise = random.standard_normal((8 * _CHUNKS, width, width), np.float32)
            mixes = np.eye(width, dtype=np.float32) + noise * np.float32(settings.scrambling / np.sqrt(width))
        features, labels = [], []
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
                showing.values[(middle + offsets - start.delay).clip(0, last)]
                @ mixes[random.integers(len(mixes))]
            )
            places = middle + offsets[reach:-reach]
            inside = places.clip(0, last)
            known = (places == inside) & showing.labelled[inside]
            labels.append(np.where(known, front.tying[tuple(showing.contexts[inside].T)], UNLABELLED))
        learner.learn(np.stack(features, axis=1), np.stack(labels, axis=1), step / steps)
    return replace(start, network=_respaced(learner.network, _TICK).astype(np.float16))


def _respaced(network: DelayNetwork, factor: float) -> DelayNetwork:
    return replace(
        network, layers=tuple(replace(each, spacing=round(each.spacing * factor)) for each in network.layers)
    )
