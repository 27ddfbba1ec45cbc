"""The recipe of the bundled English speech model."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from visemic.data.corpus import Corpus
from visemic.data.errors import UsageError
from visemic.data.files.protection import check_output
from visemic.experiments.acoustic import examples_of
from visemic.labelling.evaluation import CLOSED
from visemic.recipes.speech_measures import Heard, figures_of, hear_corpus, model_reader
from visemic.recipes.voices import synthesise
from visemic.recognisers.speech import SpeechModel
from visemic.runtime.cache import Cache
from visemic.runtime.workers import Workers
from visemic.training.speech.adaptation import adapt_speech
from visemic.training.speech.recipes import RECIPES, NetworkRecipe
from visemic.training.speech.training import train_speech
from visemic.training.speech.tuning import biased, tune_speech
from visemic.training.tuning import Example

_FIRST = NetworkRecipe(width=192, epochs=15)
_SECOND = NetworkRecipe(epochs=3, rate=2e-3)
_DEVELOPMENT_STEP = 9
"""Every so many clips of GRID's training list are for tuning."""
_ACCURACY_SPENT = 0.01
_BIASES = (0.0, 0.5, 1.0, 1.5, 2.0, 2.5)
_SOURCES = (
    "Trained on CMU AN4's training list (Carnegie Mellon University, 1991-2005), and on synthetic speech: "
    "Flite's voices awb, rms, slt and kal16, and Piper's john, ljspeech and cori. "
)
_GRID = "Also on talker s1 of GRID (Cooke, Barker, Cunningham and Shao, 2006; CC BY 4.0). "
_LIMITS = "For English, any speaker and any words. docs/speech-figures.md gives its accuracy."

log = logging.getLogger("visemic")


def train_english(data: Path, voices: Path, out: Path, *, workers: Workers, cache: Cache, seed: int) -> None:
    """Write `speech-without-grid.npz`, and `speech.npz`, which is the same model trained on with GRID's s1.

    The second keeps the settings of the first, which were tuned on talkers that it had never heard.
    """
    first_path, second_path = out / "speech-without-grid.npz", out / "speech.npz"
    for path in (first_path, second_path):
        check_output(path)
    an4 = Corpus.open(data / "an4", clips=data / "splits" / "an4-train.txt")
    grid = Corpus.open(data / "grid", clips=data / "splits" / "grid-s1-train.txt")
    try:
        synthesise(voices)
    except (ImportError, FileNotFoundError) as error:
        raise UsageError(
            f"cannot synthesise speech ({error}); see docs/speech.md for what it needs"
        ) from error
    corpus = replace(an4, clips=an4.clips + Corpus.open(voices / "speech").clips)
    music = tuple(sorted((voices / "music").glob("*.wav")))
    development, bias = replace(grid, clips=grid.clips[::_DEVELOPMENT_STEP]), 0.0

    def finish(model: SpeechModel, held_out: Sequence[Example]) -> SpeechModel:
        nonlocal bias
        bias = _bias_to_closure(model, hear_corpus(development, cache))
        examples = [*held_out, *examples_of(development.clips, model.rate_hz, workers, cache)]
        return tune_speech(biased(model, CLOSED, bias), examples)

    recipe = replace(RECIPES["default"], name="english", network=replace(_FIRST, music=music))
    first = train_speech(corpus, workers=workers, cache=cache, seed=seed, recipe=recipe, finish=finish)
    _described(first, _SOURCES).save(first_path)
    log.info("Training on, with GRID")
    corpus, network = replace(corpus, clips=corpus.clips + grid.clips), replace(_SECOND, music=music)
    plain = biased(first, CLOSED, -bias)
    second = adapt_speech(plain, corpus, workers=workers, cache=cache, seed=seed, recipe=network)
    # The card counts the first corpus twice, having seen it in both rounds.
    talkers, seconds = second.card.talkers - first.card.talkers, second.card.seconds - first.card.seconds
    second = replace(second, card=replace(second.card, talkers=talkers, seconds=seconds))
    _described(biased(second, CLOSED, bias), _SOURCES + _GRID).save(second_path)


def _bias_to_closure(model: SpeechModel, heard: Sequence[Heard]) -> float:
    """A p, b or m with the lips apart is the error that viewers notice, so doubts go to PP."""
    accuracies = {
        bias: figures_of(model_reader(biased(model, CLOSED, bias)), heard)["accuracy"] for bias in _BIASES
    }
    return max(bias for bias, accuracy in accuracies.items() if accuracy >= accuracies[0] - _ACCURACY_SPENT)


def _described(model: SpeechModel, sources: str) -> SpeechModel:
    return replace(model, card=replace(model.card, description=sources + _LIMITS))
