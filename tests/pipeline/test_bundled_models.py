"""Floors for the bundled models on real recordings that they were not trained on."""

import json
from dataclasses import replace

import numpy as np
import pytest

import visemic
from visemic.bundled import BUNDLED, ENCODER_WITHOUT_GRID
from visemic.data.corpus import Corpus
from visemic.data.files.disk import content_hash
from visemic.experiments.lip_reading import watch
from visemic.labelling.offsets import agreement
from visemic.recognisers.store import load_encoder
from visemic.runtime.cache import Cache
from visemic.runtime.workers import Workers


def test_the_lip_model_is_small_and_names_the_terms_of_its_data():
    card = visemic.load_model(BUNDLED["video"]).card.description
    assert BUNDLED["video"].stat().st_size < 10e6
    assert all(name in card for name in ("LRS3", "HDTF", "VoxCeleb2", "AVSpeech", "GRID", "may bind"))


def test_the_lip_model_on_ordinary_video(shared, tmp_path, cli):
    run = cli(
        "reproduce",
        "lip-reading",
        shared / "talks",
        "--clips",
        shared / "splits/talks-test.txt",
        "-o",
        tmp_path,
    )
    figures = json.loads((tmp_path / "lip-reading.json").read_text())
    assert run.code == 0 and figures["clips"] > 60
    assert figures["accuracy"] > figures["chance"] + 0.1 and figures["calibration_error"] < 0.07
    assert figures["one_in_twenty_first"] > 0.8 and figures["one_in_twenty_first_backwards"] < 0.25
    assert figures["transcripts_aligned"] == 1 and figures["word_starts_in_time"] > 0.75


def test_the_lip_model_on_the_talker_it_knows_best(shared, tmp_path):
    names = (shared / "splits/grid-s1-test.txt").read_text().split()[::4]
    (tmp_path / "some.txt").write_text("\n".join(names))
    result = visemic.evaluate(shared / "grid", clips=tmp_path / "some.txt")
    assert result.accuracy > 0.78 and not result.seen


@pytest.mark.parametrize(
    ("name", "floor", "free_floor"),
    [("voices-test-libri", 0.85, 0.78), ("voices-test-ocean", 0.58, 0.58), ("talks-test", 0.7, 0.63)],
)
def test_the_speech_model_on_new_voices(shared, write, name, floor, free_floor):
    some = write("some.txt", "\n".join((shared / "splits" / f"{name}.txt").read_text().split()[::6]))
    worded, free = (
        visemic.evaluate(shared / name.partition("-")[0], clips=some, medium="audio", free=free, jobs=1)
        for free in (False, True)
    )
    assert worded.accuracy > floor and free.accuracy > free_floor and not worded.seen


def test_the_encoder_without_grid_never_saw_it_and_yet_follows_its_lips(shared):
    encoder, corpus = load_encoder(ENCODER_WITHOUT_GRID), Corpus.open(shared / "grid")
    assert not {content_hash(clip.path) for clip in corpus.clips} & set(encoder.card.clip_hashes)
    test = Corpus.open(shared / "grid", clips=shared / "splits/grid-s1-test.txt")
    watched = watch(
        replace(test, clips=test.clips[:20]), visemic.load_model(BUNDLED["video"]), Workers(1), Cache.open()
    )
    scores = [
        agreement(encoder, [mouths], said.visemes, corpus.lexicon.inventory) for _, mouths, said in watched
    ]
    assert np.mean(np.abs(np.argmax(scores, axis=1) - len(scores[0]) // 2) <= 3) >= 0.85
