"""Whatever has a say in a result is in its key."""

import shutil

import pytest

import visemic
from visemic import bundled
from visemic.data.corpus import Corpus
from visemic.labelling.alignment import align_clip
from visemic.runtime.cache import Cache
from visemic.stages.face_models import DETECTOR, MESH, read_face_model
from visemic.stages.versions import VERSIONS
from visemic.synthetic import draw_utterance, write_video
from visemic.synthetic.voice import say, write_wav


@pytest.fixture
def entries(tmp_path, monkeypatch):
    monkeypatch.setenv("VISEMIC_CACHE", str(tmp_path / "cache"))
    write_video(tmp_path / "a.mp4", draw_utterance("we").frames)
    return lambda stage: len(list((tmp_path / "cache" / stage).iterdir()))


@pytest.mark.parametrize("stage", VERSIONS)
def test_raising_one_version_is_enough_for_a_new_track(entries, tmp_path, monkeypatch, stage):
    visemic.decode(tmp_path / "a.mp4")
    monkeypatch.setitem(VERSIONS, stage, VERSIONS[stage] + 1)
    visemic.decode(tmp_path / "a.mp4")
    assert (entries("tracks"), entries("mouths")) == (2, 1 + (stage == "mouths"))


def test_other_face_models_track_the_mouth_again(entries, tmp_path, monkeypatch):
    visemic.decode(tmp_path / "a.mp4")
    for model in (DETECTOR, MESH):
        (tmp_path / model.name).write_bytes(read_face_model(model))
    monkeypatch.setenv("VISEMIC_FACE_MODELS", str(tmp_path))
    visemic.decode(tmp_path / "a.mp4")
    assert entries("mouths") == 1
    (tmp_path / MESH.name).write_bytes(read_face_model(MESH) + bytes(8))
    visemic.decode(tmp_path / "a.mp4")
    assert (entries("tracks"), entries("mouths")) == (2, 2)


def test_another_speech_model_aligns_again(entries, tmp_path, monkeypatch):
    write_wav(tmp_path / "corpus" / "a.wav", 0 * say(["we"])[0])
    (tmp_path / "corpus" / "a.txt").write_text("we")
    (clip,) = Corpus.open(tmp_path / "corpus").clips
    align_clip(clip, Cache.open())
    other = shutil.copy(bundled.BUNDLED["audio"], tmp_path / "other.npz")
    other.write_bytes(other.read_bytes() + bytes(1))
    monkeypatch.setitem(bundled.BUNDLED, "audio", other)
    align_clip(clip, Cache.open())
    assert entries("phones") == 2
