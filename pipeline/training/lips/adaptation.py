"""Fitting a lip model to one person."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from visemic.bundled import BUNDLED
from visemic.data.arrays import Floats
from visemic.data.corpus import Corpus
from visemic.data.errors import InputError, UsageError
from visemic.data.language.inventory import Inventory
from visemic.decoding.free import FreeLoop
from visemic.labelling.alignment import label_clip, listen
from visemic.models.delay_network import DelayNetwork
from visemic.recognisers.lips import LipModel
from visemic.recognisers.model import Model
from visemic.recognisers.store import load_model
from visemic.runtime.cache import Cache
from visemic.runtime.recording import Recording
from visemic.runtime.workers import Workers, one_thread
from visemic.training.cards import adapted_card
from visemic.training.lips.corpus import LabelledClip, cuts_of, labelled_clips
from visemic.training.lips.network import Front, train_projection
from visemic.training.lips.realignment import with_offsets
from visemic.training.lips.recipes import ProjectionRecipe, Schedule
from visemic.training.lips.sampler import Sampler
from visemic.training.lips.training import lip_card, with_times

_RECIPE = ProjectionRecipe(Schedule(6, 50, 600, 1.5e-3), scrambling=0.2)
_AUGMENTATION, _TALKER_POWER = 0.5, 0.5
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
    label = label_clip if transcripts else listen
    with labelled_clips(corpus, workers, cache, detector=model.front.detector, label=label) as clips:
        clips = with_offsets(clips, model.encoder, workers) if model.encoder else clips
        clips = with_times(clips, model.inventory, workers, seed, model)
        clips = list(workers.results(partial(_watch_and_listen, model, cache), clips))
        if not any(len(cut.speech) for cut in cuts_of(clips)):
            raise InputError(corpus.root, "holds no speech to adapt to")
        return adapted(model, clips, workers, seed)


def adapted(model: LipModel, clips: Sequence[LabelledClip], workers: Workers, seed: int) -> LipModel:
    """Fine-tune the model's projection on clips whose visemes are timed."""
    assert model.projection
    rng = np.random.default_rng(seed)
    sampler = Sampler(cuts_of(clips), model.front.features, _AUGMENTATION, _TALKER_POWER, workers, rng)
    with one_thread():
        trained = train_projection(
            Front(model.front, model.pca, model.hmms.tying, model.projection), sampler, _RECIPE
        )
    card = adapted_card(model.card, lip_card(clips, model.card.recipe))
    network, short_context = (
        _blend(model.projection.network, trained.network),
        _blend(model.projection.short_context, trained.short_context),
    )
    return replace(
        model, card=card, projection=replace(trained, network=network, short_context=short_context)
    )


def _blend(old: DelayNetwork, new: DelayNetwork) -> DelayNetwork:
    blend = new.astype(np.float32)
    for array, before in zip(blend.parameters, old.parameters, strict=True):
        array += _KEPT * (before - array)
    return blend.astype(np.float16)


def _watch_and_listen(model: LipModel, cache: Cache, labelled: LabelledClip) -> LabelledClip:
    """Label a clip that has no transcript by sight and sound together, which err in different ways."""
    if labelled.labels.path != labelled.clip.path:
        return labelled
    recording = Recording(labelled.clip.path)
    heard = _heard(recording, cache, model.inventory, model.frame_rate_hz)
    late = round(labelled.offset_seconds * model.frame_rate_hz)
    wider = replace(model, pruning=replace(model.pruning, beam=2 * model.pruning.beam))
    search = FreeLoop(wider).search()
    for block in model.observe(recording, cache):
        places = (search.frames + late + np.arange(block.size)).clip(0, len(heard) - 1)
        seen = model.score(block.values) * block.found[:, None, None]
        search.push(seen + _HEARING_WEIGHT * heard[places][:, model.state_visemes, None])
    if not (path := search.best() or search.leading()):
        return labelled
    rate = model.frame_rate_hz
    return replace(labelled, offset_seconds=0.0).with_visemes(
        [(segment.start / rate, segment.end / rate, segment.symbol) for segment in path.segments]
    )


def _heard(recording: Recording, cache: Cache, inventory: Inventory, frame_rate_hz: int) -> Floats:
    """(frames, visemes) the speech model's best score for each viseme, at the lip model's rate."""
    speech = load_model(BUNDLED["audio"])
    owners = speech.state_visemes
    blocks = (speech.score(block.values)[..., 0] for block in speech.observe(recording, cache))
    ids = inventory.nearest_in(speech.inventory)
    scores = np.vstack(
        [np.column_stack([block[:, owners == id].max(axis=1) for id in ids]) for block in blocks]
    )
    step = speech.frame_rate_hz // frame_rate_hz
    return np.add.reduceat(scores, np.arange(0, len(scores), step)) / step
