"""Fitting a lip model to one person."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from visemic.bundled import BUNDLED
from visemic.cache import Cache
from visemic.data.arrays import Floats
from visemic.data.corpus import Corpus
from visemic.data.errors import InputError, UsageError
from visemic.data.inventory import SILENCE
from visemic.lips.footage import Footage, gathered, takes_of
from visemic.lips.front import Front, Screening, train_projection
from visemic.lips.model import LipModel
from visemic.lips.recipes import LipRecipe, NetworkRecipe
from visemic.lips.training import card_of, with_times
from visemic.model import Model, load_model
from visemic.models.delay_network import DelayNetwork
from visemic.models.graph import free_loop
from visemic.models.search import Search
from visemic.models.tying import STATES, roots_of
from visemic.recording import Recording
from visemic.workers import Workers, one_thread

_RECIPE = LipRecipe(
    disguise=0.5,
    network=NetworkRecipe(steps_per_second=6, least_steps=50, most_steps=600, rate=1.5e-3, scrambling=0.2),
)
_KEPT = 0.25
"""Of the old weights. A minute of speech lacks most contexts, and these must not be forgotten."""
_HEARING_WEIGHT = 1.0


def adapt_lips(
    model: Model, corpus: Corpus, *, workers: Workers, cache: Cache, seed: int = 0, transcripts: bool = True
) -> LipModel:
    """Only the projection changes. Its outputs keep their meaning, so the codebooks and HMMs still fit."""
    if not isinstance(model, LipModel) or not model.projection:
        raise UsageError("only a lip model of the default recipe can be adapted to video")
    if corpus.lexicon.inventory.names != model.inventory.names:
        raise InputError(corpus.root, "its visemes are not the model's; give it the model's visemes.tsv")
    with gathered(corpus, workers, cache, transcripts=transcripts) as footage:
        footage = with_times(footage, model.inventory, workers, seed, model)
        footage = list(workers.results(partial(_watch_and_listen, model, cache), footage))
        if not any(len(take.speech) for take in takes_of(footage)):
            raise InputError(corpus.root, "holds no speech to adapt to")
        return adapted(model, footage, workers, seed)


def adapted(model: LipModel, footage: Sequence[Footage], workers: Workers, seed: int) -> LipModel:
    assert model.projection and _RECIPE.network
    screening = Screening(takes_of(footage), _RECIPE, workers, np.random.default_rng(seed))
    with one_thread():
        tuned = train_projection(
            Front(model.pca, model.hmms.tying, model.projection), screening, _RECIPE.network
        )
    old, new = model.card, card_of(footage, model.card.recipe)
    card = replace(
        old,
        description=f"Adapted to {len(footage)} clips of one person, from this model: {old.description}",
        talkers=old.talkers + new.talkers,
        seconds=old.seconds + new.seconds,
        clip_hashes=tuple(sorted({*old.clip_hashes, *new.clip_hashes})),
    )
    network, glance = (
        _blend(model.projection.network, tuned.network),
        _blend(model.projection.glance, tuned.glance),
    )
    return replace(model, card=card, projection=replace(tuned, network=network, glance=glance))


def _blend(old: DelayNetwork, new: DelayNetwork) -> DelayNetwork:
    blend = new.astype(np.float32)
    for array, before in zip(blend.parameters, old.parameters, strict=True):
        array += _KEPT * (before - array)
    return blend.astype(np.float16)


def _watch_and_listen(model: LipModel, cache: Cache, footage: Footage) -> Footage:
    """Label a clip that has no transcript by sight and sound together, which err in different ways."""
    if footage.labels.path != footage.clip.path:
        return footage
    recording, visemes = Recording(footage.clip.path), roots_of(model.hmms.tying) // STATES
    heard = _heard(recording, cache, len(model.inventory), model.frame_rate_hz)
    search = Search(
        model.hmms, free_loop(len(model.inventory)), replace(model.pruning, beam=2 * model.pruning.beam)
    )
    for block in model.observe(recording, cache):
        places = np.minimum(search.frames + np.arange(block.size), len(heard) - 1)
        seen = model.score(block.values) * block.found[:, None, None]
        search.push(seen + _HEARING_WEIGHT * heard[places][:, visemes, None])
    if not (path := search.best() or search.leading()):
        return footage
    rate = model.frame_rate_hz
    return footage.labelled([(each.start / rate, each.end / rate, each.symbol) for each in path.segments])


def _heard(recording: Recording, cache: Cache, visemes: int, frame_rate_hz: int) -> Floats:
    """(frames, visemes) the speech model's best score for each viseme, at the lip model's rate."""
    speech = load_model(BUNDLED["audio"])
    owners = roots_of(speech.hmms.tying) // STATES
    blocks = (speech.score(block.values)[..., 0] for block in speech.observe(recording, cache))
    ids = [id if id < len(speech.inventory) else SILENCE for id in range(visemes)]
    scores = np.vstack(
        [np.column_stack([block[:, owners == id].max(axis=1) for id in ids]) for block in blocks]
    )
    step = speech.frame_rate_hz // frame_rate_hz
    return np.add.reduceat(scores, np.arange(0, len(scores), step)) / step
