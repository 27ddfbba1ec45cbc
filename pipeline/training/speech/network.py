"""Training a network to score the tied states, from the Gaussian models' alignments."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np
from tqdm import tqdm

from visemic.data.arrays import Floats, Ints
from visemic.data.language.inventory import SILENCE
from visemic.models.delay_network import UNLABELLED, DelayNetwork, Optimiser
from visemic.models.embedded import likeliest_states
from visemic.models.search import HmmSet
from visemic.models.tying import STATES
from visemic.recognisers.speech import STRIDE
from visemic.runtime.workers import one_thread
from visemic.stages import mfcc
from visemic.training.speech.augmentation import Augmenter
from visemic.training.speech.corpus import Shard
from visemic.training.speech.hmms import Trainer
from visemic.training.speech.realignment import Scorer
from visemic.training.speech.recipes import NetworkRecipe

_CHUNK_FRAMES = 96
_BATCH_CHUNKS = 16
_DROPOUT = 0.03
_SHARDS_MIXED = 4
_LIVE_SHARE = 0.25
_JOINED_SHARE = 0.25
_NO_SPEECH_SHARE = 0.1
_SILENT_CHUNKS_KEPT = 0.4
PRIOR_POWER = 0.5
"""Posteriors are divided by the priors to this power. What is left of them serves as a viseme bigram."""


def label_frames(trainer: Trainer, hmms: HmmSet, score: Scorer) -> Floats:
    """Store each training frame's likeliest state, for `train_network`, and count the frames of each."""
    return np.sum(list(trainer.over(partial(_label, hmms, score))), axis=0)


def train_network(
    trainer: Trainer,
    counts: Floats,
    recipe: NetworkRecipe,
    rate_hz: int,
    seed: int,
    start: DelayNetwork | None = None,
) -> DelayNetwork:
    """From scratch, or from the network `start`. The result gives scaled log-likelihoods."""
    rng = np.random.default_rng(seed)
    if start:
        start = start.as_posteriors(counts, PRIOR_POWER)
    else:
        deviations = np.tile(np.sqrt(trainer.variance), STRIDE)
        start = DelayNetwork.random(deviations, recipe.spacings, recipe.width, STRIDE * len(counts), rng)
        start = start.as_posteriors(counts, 1)
    optimiser = Optimiser(start, recipe.rate, rng, dropout=_DROPOUT, orthogonal=True)
    shards = [shard for shard in trainer.shards if not shard.held_out]
    epochs = max(recipe.epochs, recipe.least_frames // int(counts.sum()))
    order = [shards[place] for _ in range(epochs) for place in rng.permutation(len(shards))]
    tasks = [(shard, int(rng.integers(2**32))) for shard in order]
    results = trainer.workers.results(partial(_chunks, rate_hz, recipe.music, STRIDE * start.reach), tasks)
    with one_thread():
        for done in tqdm(range(0, len(tasks), _SHARDS_MIXED), "Training", leave=False, disable=None):
            features, labels = map(np.concatenate, zip(*islice(results, _SHARDS_MIXED), strict=True))
            batches = np.array_split(rng.permutation(len(labels)), -(-len(labels) // _BATCH_CHUNKS))
            for number, batch in enumerate(batches):
                progress = (done + min(_SHARDS_MIXED, len(tasks) - done) * number / len(batches)) / len(tasks)
                optimiser.step(_in_steps(features[batch]), _in_steps(labels[batch]), progress)
    return optimiser.network.as_likelihoods(counts, PRIOR_POWER)


def _in_steps(chunks: Floats) -> Floats:
    """From (chunks, frames, ...) to (steps, chunks, the values of STRIDE frames)."""
    return np.ascontiguousarray(chunks.reshape(len(chunks), chunks.shape[1] // STRIDE, -1).swapaxes(0, 1))


def _label(hmms: HmmSet, score: Scorer, shard: Shard) -> Floats:
    labels = np.full(shard.utterances[-1].frames.stop, UNLABELLED)
    for utterance, features in shard.read():
        states = likeliest_states(hmms, utterance.symbols, score(features))
        labels[utterance.frames] = np.where(states < STATES, SILENCE, states)
    shard.save("labels", labels)
    return np.bincount(labels[labels != UNLABELLED], minlength=hmms.tying.max() + 1)


def _chunks(rate_hz: int, music: Sequence[Path], reach: int, task: tuple[Shard, int]) -> tuple[Floats, Ints]:
    """(chunks, frames + 2 × reach, features) and (chunks, frames) labels, from one augmented shard."""
    shard, rng = task[0], np.random.default_rng(task[1])
    features, labels = [], []
    for cepstra, states, wanted in _recordings(shard, Augmenter(rate_hz, music, rng), rate_hz, rng):
        values = mfcc.features_of(cepstra, live=rng.random() < _LIVE_SHARE)
        for start in range(-int(rng.integers(_CHUNK_FRAMES // 2)), len(states), _CHUNK_FRAMES):
            places = np.arange(start - reach, start + _CHUNK_FRAMES + reach)
            inside = places.clip(0, len(states) - 1)
            chunk = np.where(places == inside, states[inside], UNLABELLED)[reach:-reach]
            if wanted or chunk.max() > SILENCE or rng.random() < _SILENT_CHUNKS_KEPT:
                features.append(values[inside])
                labels.append(chunk)
    return np.array(features), np.array(labels)


def _recordings(
    shard: Shard, augmenter: Augmenter, rate_hz: int, rng: np.random.Generator
) -> Iterator[tuple[Floats, Ints, bool]]:
    """Cepstra, labels, and whether all of it is wanted, silent or not. Some hold several speakers in turn."""
    labels, turns = np.load(shard.folder / "labels.npy"), []
    for utterance, sound in zip(shard.utterances, shard.sounds(rate_hz), strict=True):
        turns.append(augmenter.speech(sound, labels[utterance.frames]))
        if utterance is shard.utterances[-1] or rng.random() >= _JOINED_SHARE:
            yield np.concatenate([c for c, _ in turns]), np.concatenate([s for _, s in turns]), False
            turns = []
        if rng.random() < _NO_SPEECH_SHARE * len(sound) / (4 * rate_hz):
            yield *augmenter.no_speech(), True
