"""Fitting a lip model to one person."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from visemic.data.corpus import Corpus
from visemic.data.errors import InputError, UsageError
from visemic.labelling.alignment import label_clip, listen
from visemic.recognisers.lips import LipModel
from visemic.recognisers.model import Model
from visemic.runtime.cache import Cache
from visemic.runtime.workers import Workers, one_thread
from visemic.training.adapting import adapted_if_better, held_out_apart
from visemic.training.cards import adapted_card
from visemic.training.lips.corpus import Cut, cuts_of, labelled_clips
from visemic.training.lips.network import Front, train_projection
from visemic.training.lips.realignment import with_offsets
from visemic.training.lips.recipes import ProjectionRecipe, Schedule
from visemic.training.lips.sampler import Sampler
from visemic.training.lips.training import lip_card, with_times
from visemic.training.lips.tuning import examples_of, quantised
from visemic.training.tuning import Example

_RECIPE = ProjectionRecipe(Schedule(6, 50, 600, 1.5e-3), scrambling=0.2)
_AUGMENTATION, _TALKER_POWER = 0.5, 0.5
_KEPT = 0.25
"""Of the old weights. A minute of speech lacks most contexts, and these must not be forgotten."""
_ADVICE = "record ten minutes or more of one person, well lit and facing the camera, with clear sound"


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
        clips = with_offsets(clips, model.encoder, workers, matching=True) if model.encoder else clips
        clips = with_times(clips, model.inventory, workers, seed, model) if clips else []
        if not (cuts := [cut for cut in cuts_of(clips) if len(cut.speech)]):
            raise InputError(corpus.root, "holds no speech that the filmed mouth is seen to make")
        start = replace(model, card=adapted_card(model.card, lip_card(clips, model.card.recipe)))
        fit = partial(adapted, start, workers=workers, seed=seed)
        with one_thread():
            return adapted_if_better(model, fit, _examples, held_out_apart(cuts), corpus.root, _ADVICE)


def _examples(model: LipModel, cuts: Sequence[Cut]) -> list[Example]:
    return quantised(model, examples_of(model, cuts))


def adapted(model: LipModel, cuts: Sequence[Cut], workers: Workers, seed: int) -> LipModel:
    """Fine-tune the model's projection."""
    old, rng = model.projection, np.random.default_rng(seed)
    assert old
    sampler = Sampler(cuts, model.front.features, _AUGMENTATION, _TALKER_POWER, workers, rng)
    new = train_projection(Front(model.front, model.pca, model.hmms.tying, old), sampler, _RECIPE)
    network = new.network.drawn_toward(old.network, _KEPT)
    short_context = new.short_context.drawn_toward(old.short_context, _KEPT)
    return replace(model, projection=replace(new, network=network, short_context=short_context))
