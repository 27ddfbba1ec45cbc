from dataclasses import replace

import pytest

from visemic.data.corpus import Corpus
from visemic.models.delay_network import Optimiser
from visemic.runtime.cache import Cache
from visemic.runtime.workers import Workers
from visemic.training.lips.recipes import LipRecipe, ProjectionRecipe, Schedule
from visemic.training.lips.training import train_lips


def test_steps_keep_growing_with_the_speech():
    steps = [ProjectionRecipe().schedule.steps(60 * minutes) for minutes in (5, 20, 80, 8000)]
    assert steps == [750, 3000, 6000, 60_000]


def test_a_training_that_was_stopped_resumes_and_gives_the_same_model(drawn, tmp_path, monkeypatch, caplog):
    monkeypatch.setattr("visemic.training.checkpoints.ROUND_STEPS", 4)
    corpus = Corpus.open(drawn.train)
    recipe = replace(
        LipRecipe(), network=ProjectionRecipe(Schedule(0, 10, 10, 2e-3)), hmm_cuts=20, most_states=0
    )

    def train(cache):
        return train_lips(
            replace(corpus, clips=corpus.clips[::6]), workers=Workers(1), cache=Cache(cache), recipe=recipe
        )

    def stopping(self, features, labels, progress, step=Optimiser.step):
        if progress > 0.5:
            raise KeyboardInterrupt
        return step(self, features, labels, progress)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Optimiser, "step", stopping)
        train(tmp_path)
    with caplog.at_level("INFO", "visemic"):
        assert train(tmp_path).key == train(None).key
    assert "Resuming the projection at step 4 of 10" in caplog.messages
