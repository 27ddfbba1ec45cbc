import numpy as np
import pytest

from visemic.data.corpus import Corpus
from visemic.data.language.inventory import bundled_inventory
from visemic.runtime.cache import Cache
from visemic.runtime.workers import Workers
from visemic.synthetic.voice import speak_corpus
from visemic.training.held_out import HeldOut
from visemic.training.speech.corpus import sharded


@pytest.mark.parametrize("seed", range(10))
def test_whole_talkers_are_held_out_but_never_the_bulk_of_the_corpus(seed):
    talkers = ["big"] * 80 + [f"small{number}" for number in range(19)]
    held_out = HeldOut.choose(talkers, 0.1, np.random.default_rng(seed))
    held = [talker for number, talker in enumerate(talkers) if held_out.holds(talker, number)]
    assert len(held) == 2 and "big" not in held


def test_one_talker_gives_every_so_many_items():
    held_out = HeldOut.choose(["one"] * 20, 0.2, np.random.default_rng(0), least=1)
    assert [number for number in range(20) if held_out.holds("one", number)] == [4, 9, 14, 19]


def test_a_held_out_talker_with_speech_to_spare_is_never_trained_on(tmp_path, monkeypatch):
    monkeypatch.setattr("visemic.training.speech.corpus._MOST_HELD_OUT_FRAMES", 100)
    corpus = Corpus.open(speak_corpus(tmp_path, talkers=4, clips=3))
    with sharded(corpus, Workers(1), Cache(), 0, held_out_share=0.25) as material:
        talkers = {True: set(), False: set()}
        for shard in material.shards:
            talkers[shard.held_out] |= {material.clips[said.clip].talker for said in shard.utterances}
    assert len(talkers[True]) == 1 and len(talkers[False]) == 3 and not talkers[True] & talkers[False]


def test_a_viseme_that_a_model_lacks_is_read_as_its_stand_in():
    slovenian, english = bundled_inventory("slovenian"), bundled_inventory()
    assert [english.names[id] for id in slovenian.nearest_in(english)] == [*english.names, "E", "ih"]
