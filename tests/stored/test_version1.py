"""What was stored in format version 1 opens whole, and its models read as they did."""

import json
from dataclasses import astuple, replace
from pathlib import Path

import numpy as np
import pytest

import visemic

STORED = Path(__file__).with_name("version1")
MODELS = {"lips": "talk.mp4", "lips-paper": "talk.mp4", "speech": "talk.wav", "speech-paper": "talk.wav"}
WORDS = {"grammar": ["mouth show fish", "mouth joe fish", "we are"], "nbest": 2}


def assert_same_track(track, stored):
    """Another processor may round the confidences differently. Version 1 stored no intensity."""
    track = replace(track, visemes=tuple(replace(viseme, intensity=None) for viseme in track))
    for part in ("visemes", "gaps", "words", "nbest"):
        for got, wanted in zip(getattr(track, part), getattr(stored, part), strict=True):
            for one, other in zip(astuple(got), astuple(wanted), strict=True):
                assert one == (pytest.approx(other, abs=0.005) if isinstance(other, float) else other)
    assert (track.duration, track.rejected) == (stored.duration, stored.rejected)


@pytest.mark.parametrize(("kind", "options"), [("free", {}), ("words", WORDS)])
@pytest.mark.parametrize("name", MODELS)
def test_a_model_reads_as_it_did(name, kind, options):
    track = visemic.decode(STORED / MODELS[name], model=STORED / f"{name}.npz", **options)
    assert_same_track(track, visemic.load_track(STORED / f"{name}.{kind}.json"))


@pytest.mark.parametrize("name", MODELS)
def test_a_model_saved_again_loses_nothing(name, tmp_path):
    visemic.load_model(STORED / f"{name}.npz").save(tmp_path / "again.npz")
    old, new = (
        sorted(array.tobytes() for key, array in np.load(path).items() if key != "header")
        for path in (STORED / f"{name}.npz", tmp_path / "again.npz")
    )
    assert set(old) <= set(new)
    track = visemic.decode(STORED / MODELS[name], model=tmp_path / "again.npz")
    assert_same_track(track, visemic.load_track(STORED / f"{name}.free.json"))


@pytest.mark.parametrize("path", sorted(STORED.glob("*.json")), ids=lambda path: path.name)
def test_a_track_saved_again_loses_nothing(path, tmp_path):
    visemic.load_track(path).save(tmp_path / "again.json")
    old, new = (json.loads(file.read_text()) for file in (path, tmp_path / "again.json"))
    assert {key: new[key] for key in old} == old


@pytest.mark.parametrize(("stage", "source"), [("normalised", "talk.mp4"), ("mfcc", "talk.wav")])
def test_an_export_still_has_its_fields_and_its_features(stage, source, tmp_path, cli, monkeypatch):
    monkeypatch.chdir(STORED)
    assert cli("export", source, "--stage", stage, "-o", f"{tmp_path}/").code == 0
    folders = STORED / "features", tmp_path
    old, new = (json.loads((folder / f"{stage}.manifest.json").read_text()) for folder in folders)
    old["settings"] = {key: value for key, value in old["settings"].items() if "version" not in key}
    for kept, now in [(old["settings"], new["settings"]), (old["clips"][0], new["clips"][0])]:
        assert kept.items() <= now.items()
    assert old.keys() <= new.keys() and (new["version"], new["failures"]) == (1, [])
    old, new = (np.load(folder / old["clips"][0]["file"]) for folder in folders)
    for name in old:
        np.testing.assert_allclose(new[name], old[name], atol=0.02)


@pytest.mark.parametrize("name", ["lips", "speech"])
def test_a_model_that_was_bundled_reads_as_it_did(name, released, tmp_path):
    (tmp_path / "model.npz").write_bytes(released(f"models/pretrained/{name}.npz"))
    track = visemic.decode(STORED / MODELS[name], model=tmp_path / "model.npz")
    assert_same_track(track, visemic.load_track(STORED / f"bundled-{name}.free.json"))
