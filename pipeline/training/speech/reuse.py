"""Exchanging models with HTK: the paper's point is that existing phoneme models need not be trained again."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from visemic.data.corpus import Corpus
from visemic.data.errors import InputError, UsageError
from visemic.data.files.disk import write_text
from visemic.data.files.protection import check_output
from visemic.data.language.inventory import SILENCE_NAME, Inventory
from visemic.models.embedded import GaussianHmms, stays_of
from visemic.models.mixtures import Mixtures
from visemic.models.tying import STATES
from visemic.recognisers.model import Model
from visemic.recognisers.speech import SpeechModel
from visemic.runtime.cache import Cache
from visemic.runtime.workers import Workers
from visemic.training.speech.corpus import sharded
from visemic.training.speech.hmms import Trainer, Units
from visemic.training.speech.htk import HtkModel, as_hmms, read_htk, render_htk

_SILENCES = (SILENCE_NAME, "silence", "pau", "sile", "silb")


def read_phonemes(path: Path, corpus: Corpus) -> dict[str, HtkModel]:
    """The file's 3-state models of silence and of the corpus's phonemes, under the inventory's names."""
    inventory, models = corpus.lexicon.inventory, dict[str, HtkModel]()
    for name, model in read_htk(path).items():
        phoneme = SILENCE_NAME if name.lower() in _SILENCES else inventory.phoneme(name)
        if phoneme and len(model.states) == STATES:
            models.setdefault(phoneme, model)
    if SILENCE_NAME not in models or len(models) < 2:
        wanted = f"sil and of phonemes such as {' '.join(list(inventory.phonemes)[:3])}"
        raise InputError(path, f"needs context-independent 3-state models of {wanted}")
    return models


def adopt(models: dict[str, HtkModel], trainer: Trainer, inventory: Inventory) -> GaussianHmms:
    """The imported models, fitted to our features. A missing phoneme starts as one that looks the same.

    Another front end scales each cepstrum differently. That is undone if it makes the corpus likelier.
    """

    def nearest(phoneme: str) -> str:
        alike = (other for other in models if inventory.id_of(other) == inventory.id_of(phoneme))
        return phoneme if phoneme in models else next(alike, SILENCE_NAME)

    given = as_hmms([models[nearest(name)] for name in trainer.units.names])
    means, variances = given.mixtures.means[:, 0], given.mixtures.variances[:, 0]
    scales = np.sqrt(trainer.variance / (means.var(axis=0) + variances.mean(axis=0)))
    scaled = Mixtures.single((means - means.mean(axis=0)) * scales + trainer.mean, variances * scales**2)
    best = max((given, replace(given, mixtures=scaled)), key=lambda hmms: trainer.gather(hmms).log_likelihood)
    hmms = trainer.reestimate(best)[0]
    trainer.realign(hmms)
    return hmms


def export_visemes(model: Model, path: Path) -> None:
    """Write a Gaussian model's visemes as an HTK text file."""
    if not isinstance(model, SpeechModel) or not model.mixtures:
        raise UsageError(
            "only Gaussian speech models have an HTK form; train with --from audio --recipe paper"
        )
    check_output(path)
    hmms = GaussianHmms(model.mixtures, stays_of(model.hmms), model.hmms.tying)
    write_text(path, render_htk(hmms, model.inventory.names))


def export_phonemes(corpus: Corpus, path: Path, workers: Workers, cache: Cache) -> None:
    """Train the single-Gaussian phoneme models that the transformation starts from, and write them."""
    check_output(path)
    with sharded(corpus, workers, cache, 0, held_out_share=0) as material:
        trainer = Trainer(material.shards, Units.phonemes(corpus.lexicon.inventory), workers)
        write_text(path, render_htk(trainer.context_independent(), trainer.units.names))
