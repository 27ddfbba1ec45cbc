import cv2
import numpy as np
import pytest

import visemic
from visemic.data.frames import join
from visemic.recognisers.front_end import mouths_of
from visemic.runtime.cache import Cache
from visemic.runtime.recording import Recording
from visemic.stages.sound import read_sound
from visemic.stages.video import read_video
from visemic.synthetic import draw_utterance, write_video
from visemic.synthetic.voice import say, write_wav
from visemic.tools.preview import CAPTION_PIXELS


def pictures(path):
    return {round(each.time, 3): each.upright().astype(int) for each in read_video(path, [])}


def test_video_gets_its_lips_outlined_and_a_caption_that_follows_the_track(tmp_path, cli):
    frames = draw_utterance("mouth", size=(192, 240)).frames
    frames[:5] = 128
    write_video(path := tmp_path / "a.mp4", frames)
    result = cli("preview", path, "-o", tmp_path)
    assert (result.code, result.out) == (0, "")
    shown = pictures(tmp_path / "a.preview.mp4")
    assert list(shown) == [number / 25 for number in range(len(frames))]
    timeline = visemic.decode(path).timeline()
    edges = join(mouths_of(Recording(path), Cache(), key_frame_seconds=0)).values
    edges = (
        (edges["region"][:, :1] + edges["region"][:, 1:] * edges["lips"][:, :20])
        .view("f4")
        .reshape(-1, 20, 2)
    )
    for (time, image), edge in zip(shown.items(), edges, strict=True):
        assert image.shape == (480 + CAPTION_PIXELS, 384, 3)
        outline = np.argwhere(image[:390, :, 1] > image[:390, :, [0, 2]].max(axis=2) + 10)
        if time < 0.2:
            assert not len(outline)
            continue
        misses = [cv2.pointPolygonTest(2 * edge, (x, y), True) for y, x in outline.tolist()]
        assert len(misses) > 50 and np.median(np.abs(misses)) < 1.5
        confidence = next(each.confidence for each in timeline if each.end > time + 0.01)
        assert np.mean(image[-2, :, 1] > 128) == pytest.approx(confidence, abs=0.02)


def test_sound_gets_the_drawn_face_in_time_with_it(tmp_path, cli):
    sound, labels = say(["father"])
    write_wav(tmp_path / "a.wav", sound)
    (tmp_path / "a.txt").write_text("father")
    assert (
        cli("preview", tmp_path / "a.wav", "--transcript", tmp_path / "a.txt", "-o", tmp_path / "b.mp4").code
        == 0
    )
    heard = np.concatenate(list(read_sound(tmp_path / "b.mp4", [])))
    assert np.corrcoef(heard[: len(sound)], sound)[0, 1] > 0.9
    throat = {
        time: (image[280:440, 180:300].sum(axis=2) < 150).sum()
        for time, image in pictures(tmp_path / "b.mp4").items()
    }
    vowel = next(viseme for viseme in labels.visemes if viseme.name == "aa")
    assert vowel.start - 0.05 < max(throat, key=throat.get) < vowel.end + 0.05


def test_a_preview_replaces_only_a_preview(tmp_path, cli):
    for name in ("a.mp4", "mine.mp4"):
        write_video(tmp_path / name, draw_utterance("").frames[:5])
    source, before = tmp_path / "a.mp4", (tmp_path / "mine.mp4").read_bytes()
    assert [cli("preview", source, "-o", tmp_path / "b.mp4").code for _ in range(2)] == [0, 0]
    for given, target in ((source, "mine.mp4"), (source, "a.mp4"), (tmp_path / "b.mp4", "b.mp4")):
        assert "never overwritten" in cli("preview", given, "-o", tmp_path / target).err
    assert source.read_bytes() == (tmp_path / "mine.mp4").read_bytes() == before
