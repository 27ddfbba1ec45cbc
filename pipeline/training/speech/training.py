"""Training a speech model from recordings, transcripts and a lexicon."""

import logging
from collections.abc import Callable, Sequence
from pathlib import Path

from visemic.data.corpus import Corpus
from visemic.data.errors import UsageError
from visemic.data.language.inventory import MPEG4, SILENCE, Inventory
from visemic.models.delay_network import DelayNetwork
from visemic.models.embedded import GaussianHmms
from visemic.models.search import Pruning
from visemic.recognisers.confidence import Calibration
from visemic.recognisers.model import Card
from visemic.recognisers.speech import SpeechModel
from visemic.runtime.cache import Cache
from visemic.runtime.workers import Workers, one_thread
from visemic.stages import spectra
from visemic.stages.spectra import FRAME_RATE_HZ
from visemic.training.cards import card_of
from visemic.training.speech.corpus import Material, Shard, sharded
from visemic.training.speech.hmms import Trainer, Units
from visemic.training.speech.network import label_frames, train_network
from visemic.training.speech.recipes import RECIPES, SpeechRecipe
from visemic.training.speech.reuse import adopt, read_phonemes
from visemic.training.speech.tuning import MIXTURE_SCALE, NETWORK_SCALE, penalised, tune_speech
from visemic.training.tuning import Example

IN_PROCESS, NO_CACHE = Workers(), Cache()
_MOST_HYPOTHESES = 1500
"""For MPEG-4's visemes. A larger inventory has more contexts to keep alive."""

log = logging.getLogger("visemic")


def train_speech(
    corpus: Corpus,
    *,
    workers: Workers = IN_PROCESS,
    cache: Cache = NO_CACHE,
    seed: int = 0,
    recipe: str | SpeechRecipe = "default",
    phoneme_models: Path | None = None,
    finish: Callable[[SpeechModel, Sequence[Example]], SpeechModel] = tune_speech,
) -> SpeechModel:
    """Clips that cannot be used, or whose transcripts do not match, are left out with a warning each.

    `phoneme_models` is an HTK file whose models are transformed instead of ones trained here.
    `finish` gets the model and the speech that was held out from it.
    """
    if isinstance(recipe, str):
        if recipe not in RECIPES:
            raise UsageError(f'there is no recipe "{recipe}"; choose {" or ".join(RECIPES)}')
        recipe = RECIPES[recipe]
    inventory, share = corpus.lexicon.inventory, recipe.held_out_share
    imported = phoneme_models and read_phonemes(phoneme_models, corpus)
    with (
        one_thread(),
        sharded(
            corpus, workers, cache, seed, held_out_share=share, keep_sound=bool(recipe.network)
        ) as material,
    ):
        trainer = Trainer(material.shards, Units.phonemes(inventory), workers)
        log.info("Training phoneme models")
        if imported:
            phonemes = adopt(imported, trainer, inventory)
        else:
            phonemes = trainer.context_independent(recipe.phoneme_gaussians)
        log.info("Transforming them into context-dependent visemes")
        tied = trainer.tie(
            trainer.to_visemes(phonemes, inventory), recipe.tying_threshold, recipe.most_states
        )
        hmms, network = trainer.grow(tied, recipe.gaussians)[recipe.gaussians], None
        if recipe.network:
            log.info("Training a network to score their %d states", len(hmms.mixtures))
            counts = label_frames(trainer, hmms.for_search(), hmms.mixtures.score)
            network = train_network(trainer, counts, recipe.network, material.rate_hz, seed)
        model = assemble(trainer, material, inventory, recipe.name, hmms, network)
        return finish(model, held_out_examples(trainer.shards, trainer.units))


def assemble(
    trainer: Trainer,
    material: Material,
    inventory: Inventory,
    recipe: str,
    hmms: GaussianHmms,
    network: DelayNetwork | None = None,
) -> SpeechModel:
    """A model with the usual settings, not yet tuned."""
    scale, frames = NETWORK_SCALE if network else MIXTURE_SCALE, trainer.symbol_frames()
    most = _MOST_HYPOTHESES * len(inventory) ** 2 // len(MPEG4) ** 2
    model = SpeechModel(
        card=speech_card(trainer, material, recipe),
        inventory=inventory,
        hmms=hmms.for_search(),
        front_end=SpeechModel.front_ends[-1],
        pruning=Pruning(scale.beam, most),
        most_word_hypotheses=2 * most,
        calibration=Calibration(scale.sharpness),
        rejection_per_second=scale.rejection_per_second,
        rate_hz=material.rate_hz,
        mixtures=None if network else hmms.mixtures.compact(),
        network=network,
        heard=tuple(bool(count) or symbol == SILENCE for symbol, count in enumerate(frames)),
    )
    return penalised(model, scale.penalty)


def speech_card(trainer: Trainer, material: Material, recipe: str) -> Card:
    """The card of a model that was trained on what the trainer still holds."""
    used = {utterance.clip for shard in trainer.shards for utterance in shard.utterances}
    dropped = f"{trainer.dropped} utterances were dropped as outliers"
    description = f"Trained on the sound of {len(used)} clips; {dropped}."
    seconds = float(trainer.symbol_frames().sum()) / FRAME_RATE_HZ
    return card_of(recipe, description, [material.clips[clip] for clip in used], seconds)


def held_out_examples(shards: Sequence[Shard], units: Units) -> list[Example]:
    """The MFCC and the visemes of the utterances that were kept to tune on."""
    return [
        Example(spectra.timed(features), units.viseme_of[utterance.symbols].tolist())
        for shard in shards
        if shard.held_out
        for utterance, features in shard.read()
    ]
