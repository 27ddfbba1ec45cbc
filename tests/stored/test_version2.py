"""A model of format version 2 reads as it did. Its file is never regenerated."""

from pathlib import Path

import numpy as np

import visemic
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
