import os
import threading
from pathlib import Path

import numpy as np
import pytest

import visemic
from visemic.data.curves import frame_times
from visemic.data.mouths import MOUTHS
from visemic.data.rigs import load_rig
from visemic.decoding.intensity import Loudness
from visemic.stages.sound import RATE_HZ, read_sound
from visemic.stages.versions import VERSIONS
from visemic.synthetic import animate, plan_speech, write_video
from visemic.synthetic.voice import say, write_wav

OLD_MODEL = Path(__file__).parents[1] / "stored/version1/speech.npz"
UNHEARD = pytest.mark.xfail(strict=True, reason="the bundled model hears the soft synthetic line as silence")


@pytest.fixture
def line(request):
    if request.param == "synthetic":
        return say(["father", "bought", "a", "map"])[0]
    return np.concatenate(list(read_sound(request.getfixturevalue("shared") / "awkward/clean.wav", [])))


def jaw(track):
    arkit = load_rig("arkit")
    return arkit.curves(track, frame_times(track, 100))[:, arkit.shapes.index("jawOpen")]


@pytest.mark.parametrize(
    ("line", "model"),
    [("real", None), ("synthetic", OLD_MODEL), pytest.param("synthetic", None, marks=UNHEARD)],
    indirect=["line"],
)
def test_a_line_said_20_db_softer_opens_the_jaw_less(line, model):
    track = visemic.decode(np.concatenate([line, line / 10]), sample_rate=RATE_HZ, model=model)
    loud, soft = np.array_split(jaw(track), 2)
    assert 0.05 < soft.max() < 0.6 * loud.max() and soft.mean() < 0.6 * loud.mean()


@pytest.mark.parametrize("line", ["real", "synthetic"], indirect=True)
def test_a_file_that_is_merely_quiet_animates_the_same(line):
    loud, quiet = (jaw(visemic.decode(gain * line, sample_rate=RATE_HZ)) for gain in (1, 0.03))
    assert loud.max() > 0.3 and quiet == pytest.approx(loud, abs=0.01)


def test_a_file_a_pipe_samples_and_cached_features_get_the_same_intensities(tmp_path, monkeypatch):
    write_wav(path := tmp_path / "a.wav", say(["father", "bought"])[0])
    track = visemic.decode(path)
    assert all((viseme.intensity is None) == (viseme.name == "sil") for viseme in track)
    blocks = iter(np.array_split(np.concatenate(list(read_sound(path, []))), 7))
    assert visemic.decode(blocks, sample_rate=RATE_HZ).visemes == track.visemes
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=pipe.write_bytes, args=[path.read_bytes()], daemon=True).start()
    assert visemic.decode(pipe).visemes == track.visemes
    monkeypatch.setitem(VERSIONS, "tracks", VERSIONS["tracks"] + 1)
    assert visemic.decode(path) == track


def test_lips_and_sound_together_get_an_intensity_too(shared):
    track = visemic.decode(shared / "awkward/clean.mpg", medium="both")
    assert track.evidence == "both" and len({viseme.intensity for viseme in track}) > 5


def test_loudness_does_not_depend_on_the_blocks():
    samples = np.random.default_rng(0).normal(size=4000).astype(np.float32)
    whole, pieces = Loudness(RATE_HZ), Loudness(RATE_HZ)
    list(whole.heard([samples]))
    list(pieces.heard(np.split(samples, [0, 1, 160, 161, 999])))
    assert np.allclose(whole.decibels(), pieces.decibels())


def test_a_mouth_that_opens_less_is_less_intense_whatever_is_cached(tmp_path, monkeypatch):
    said = plan_speech("father bought")
    wide = list(animate(said))
    with monkeypatch.context() as patch:
        for name, mouth in list(MOUTHS.items()):
            patch.setitem(MOUTHS, name, mouth._replace(opening=0.4 * mouth.opening))
        narrow = list(animate(said))
    write_video(path := tmp_path / "a.mp4", wide + narrow)
    track = visemic.decode(path)
    first, second = (
        [viseme.intensity for viseme in track if viseme.id and (viseme.start > said.duration) == later]
        for later in (False, True)
    )
    assert max(second) < 0.7 * max(first)
    assert visemic.decode(path, cache=False) == track
    monkeypatch.setitem(VERSIONS, "tracks", VERSIONS["tracks"] + 1)
    assert visemic.decode(path) == track
