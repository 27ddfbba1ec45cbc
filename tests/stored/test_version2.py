"""Models of format version 2 read as they did. Their files are never regenerated."""

from pathlib import Path

import numpy as np
import pytest

import visemic
from visemic.data.frames import join
from visemic.data.language.inventory import bundled_inventory
from visemic.data.manifest import read_manifest
from visemic.runtime.cache import Cache
from visemic.runtime.recording import Recording
from visemic.tools.features import Stage

STORED, TALK = Path(__file__).with_name("version2"), Path(__file__).with_name("version1") / "talk.mp4"


def test_the_encoders_front_end_computes_what_it_did():
    features = Stage("encoder", STORED / "lips.npz").read(Recording(TALK), Cache()).values
    np.testing.assert_allclose(features, np.load(STORED / "talk.encoder.npy"), atol=0.05)


def test_a_model_reads_as_it_did():
    track, stored = (
        visemic.decode(TALK, model=STORED / "lips.npz"),
        visemic.load_track(STORED / "lips.free.json"),
    )
    got, wanted = ([(viseme.start, viseme.name) for viseme in one] for one in (track, stored))
    assert got == wanted and track.gaps == stored.gaps


def test_enrolled_phrases_read_as_they_did():
    nbest = visemic.decode(TALK, model=STORED / "phrases.npz", nbest=2).nbest
    assert {one.text: one.probability for one in nbest} == pytest.approx(
        {"show both": 0.0338, "we are right": 0.0085}, rel=0.05
    )


def test_a_phoneme_model_hears_what_it_did():
    heard = visemic.load_model(STORED / "phonemes.npz").observe(Recording(TALK.with_suffix(".wav")), Cache())
    np.testing.assert_allclose(join(heard).values[::5], np.load(STORED / "talk.posteriors.npy"), atol=0.05)


def test_a_manifest_of_cuts_opens_whole():
    (cut,) = read_manifest(STORED / "cuts.jsonl")
    labels, track = cut.labels(bundled_inventory()), visemic.load_track(TALK.with_name("lips.words.json"))
    assert (cut.recording, cut.talker, cut.span, cut.offset) == (TALK.resolve(), "drawn", (0, 2), 0.04)
    assert labels.words == ("mouth", "show", "fish")
    assert [(v.start, v.name) for v in labels.visemes] == [(v.start, v.name) for v in track]
