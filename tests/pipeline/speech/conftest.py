from dataclasses import replace

import numpy as np
import pytest

import visemic
from visemic.data.corpus import Corpus
from visemic.data.scoring import count_errors, pooled, spoken
from visemic.synthetic.voice import WORDS, say, speak_corpus
from visemic.training.speech.recipes import NetworkRecipe, SpeechRecipe
from visemic.training.speech.training import train_speech


@pytest.fixture(scope="session")
def voices(tmp_path_factory):
    return speak_corpus(tmp_path_factory.mktemp("voices"), talkers=6, clips=10)


@pytest.fixture(scope="session")
def quick_recipe():
    return SpeechRecipe("quick", phoneme_gaussians=2, gaussians=2)


@pytest.fixture(scope="session")
def gaussian_model(voices, quick_recipe):
    return train_speech(Corpus.open(voices), recipe=quick_recipe)


@pytest.fixture(scope="session")
def network_model(voices, quick_recipe):
    network = NetworkRecipe(width=48, spacings=(1, 2), epochs=10, least_frames=0, rate=0.02)
    return train_speech(Corpus.open(voices), recipe=replace(quick_recipe, network=network))


@pytest.fixture(scope="session")
def accuracy():
    """On new sentences by a talker whom no test trains on, or by `talker`."""

    def measure(model, talker=6, change=lambda sound: sound):
        rng, errors = np.random.default_rng(1), []
        for seed in range(8):
            sound, labels = say(rng.choice(WORDS, 4).tolist(), seed, talker=talker)
            track = visemic.decode(change(sound), sample_rate=16_000, model=model)
            errors.append(count_errors(*(spoken(v.id for v in each) for each in (labels.visemes, track))))
        return pooled(errors).accuracy

    return measure
