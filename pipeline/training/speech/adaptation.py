"""Fitting a speech model to one voice or room, from a few minutes of transcribed sound."""

from __future__ import annotations

import math
from dataclasses import replace

from visemic.cache import Cache
from visemic.data.corpus import Corpus
from visemic.data.errors import UsageError
from visemic.models.embedded import GaussianHmms, stays_of
from visemic.speech.gaussians import ROUNDS, Trainer, Units
from visemic.speech.hybrid import NetworkRecipe, label_frames, train_network
from visemic.speech.model import SpeechModel
from visemic.speech.shards import sharded
from visemic.speech.training import IN_PROCESS, NO_CACHE, card_of
from visemic.workers import Workers, one_thread

_FINE_TUNING = NetworkRecipe(epochs=2, least_frames=200_000, rate=1e-3)
_PRIOR_FRAMES = 10.0
_WORST_MISFIT = 2.0
"""As a multiple of the shortfall at which a grammar's sentence is rejected."""


def adapt_speech(
    model: SpeechModel,
    corpus: Corpus,
    *,
    workers: Workers = IN_PROCESS,
    cache: Cache = NO_CACHE,
    seed: int = 0,
    recipe: NetworkRecipe = _FINE_TUNING,
) -> SpeechModel:
    """A network is fine-tuned, and Gaussians get maximum a posteriori means."""
    inventory = corpus.lexicon.inventory
    if inventory.names != model.inventory.names:
        raise UsageError(f"{corpus.root}: its visemes are not the model's; use train instead of adapt")
    with (
        one_thread(),
        sharded(
            corpus,
            workers,
            cache,
            seed,
            held_out_share=0,
            keep_sound=bool(model.network),
            rate_hz=model.rate_hz,
        ) as material,
    ):
        trainer = Trainer(material.shards, Units.visemes(inventory), workers)
        # A network's scores have a known scale, so it can tell even when every transcript is wrong.
        worst = (
            _WORST_MISFIT * model.rejection_per_second / model.frame_rate_hz if model.network else math.inf
        )
        trainer.realign_by(model.hmms, model.state_scores, worst)
        if model.mixtures:
            hmms = GaussianHmms(model.mixtures, stays_of(model.hmms), model.hmms.tying)
            for _ in range(ROUNDS):
                hmms = replace(
                    hmms, mixtures=model.mixtures.adapted(trainer.gather(hmms).moments, _PRIOR_FRAMES)
                )
            model = replace(model, mixtures=hmms.mixtures.compact())
        else:
            counts = label_frames(trainer, model.hmms, model.state_scores)
            network = train_network(trainer, counts, recipe, model.rate_hz, seed, model.network)
            model = replace(model, network=network)
        old, new = model.card, card_of(trainer, material, model.card.recipe)
    card = replace(
        old,
        description=f"{old.description} Then adapted to {len(new.clip_hashes)} clips.",
        talkers=old.talkers + new.talkers,
        seconds=old.seconds + new.seconds,
        clip_hashes=tuple(sorted({*old.clip_hashes, *new.clip_hashes})),
    )
    return replace(model, card=card)
