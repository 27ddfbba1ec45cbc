"""Fitting a speech model to one voice or room, from a few minutes of transcribed sound."""

import math
from collections.abc import Sequence
from dataclasses import replace

from visemic.data.corpus import Corpus
from visemic.data.errors import UsageError
from visemic.models.embedded import GaussianHmms, stays_of
from visemic.recognisers.speech import SpeechModel
from visemic.runtime.cache import Cache
from visemic.runtime.workers import Workers, one_thread
from visemic.training.adapting import HELD_OUT_SHARE, adapted_if_better
from visemic.training.cards import adapted_card
from visemic.training.speech.corpus import Shard, sharded
from visemic.training.speech.hmms import ROUNDS, Trainer, Units
from visemic.training.speech.network import label_frames, train_network
from visemic.training.speech.recipes import NetworkRecipe
from visemic.training.speech.training import IN_PROCESS, NO_CACHE, held_out_examples, speech_card
from visemic.training.speech.tuning import as_heard
from visemic.training.tuning import Example

_FINE_TUNING = NetworkRecipe(epochs=2, least_frames=200_000, rate=1e-3)
_ADVICE = "record more minutes of one voice in one room, with exact transcripts"
_PRIOR_FRAMES = 10.0
_WORST_MISFIT = 2.0
"""As a multiple of the likelihood ratio at which a grammar's sentence is rejected."""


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
            held_out_share=HELD_OUT_SHARE,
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
        shards = trainer.shards

        def fit(some: Sequence[Shard]) -> SpeechModel:
            trainer.shards = [replace(shard, held_out=False) for shard in some]
            card = adapted_card(model.card, speech_card(trainer, material, model.card.recipe))
            return replace(_fitted(model, trainer, recipe, seed), card=card)

        def examples(tried: SpeechModel, some: Sequence[Shard]) -> list[Example]:
            return as_heard(tried, held_out_examples(some, trainer.units))

        apart = (
            [shard for shard in shards if not shard.held_out],
            [shard for shard in shards if shard.held_out],
        )
        return adapted_if_better(model, fit, examples, apart, corpus.root, _ADVICE)


def _fitted(model: SpeechModel, trainer: Trainer, recipe: NetworkRecipe, seed: int) -> SpeechModel:
    if not model.mixtures:
        counts = label_frames(trainer, model.hmms, model.state_scores)
        return replace(
            model, network=train_network(trainer, counts, recipe, model.rate_hz, seed, model.network)
        )
    hmms = GaussianHmms(model.mixtures, stays_of(model.hmms), model.hmms.tying)
    for _ in range(ROUNDS):
        hmms = replace(hmms, mixtures=model.mixtures.adapted(trainer.gather(hmms).moments, _PRIOR_FRAMES))
    return replace(model, mixtures=hmms.mixtures.compact())
