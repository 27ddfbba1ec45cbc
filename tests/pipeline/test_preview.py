import os

import cv2
import numpy as np
import pytest
from PIL import Image

import visemic
from visemic.data.frames import join
from visemic.data.language.inventory import MPEG4
from visemic.recognisers.front_end import mouths_of
from visemic.runtime.cache import Cache
from visemic.runtime.recording import Recording
from visemic.stages.sound import read_sound
from visemic.stages.video import read_video
from visemic.synthetic import draw_utterance, write_video
from visemic.synthetic.voice import say, write_wav
from visemic.tools.preview import CAPTION_PIXELS, write_previews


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
        assert "choose another output" in cli("preview", given, "-o", tmp_path / target).err
    assert source.read_bytes() == (tmp_path / "mine.mp4").read_bytes() == before


def track_of(text):
    names = enumerate(text.split())
    visemes = tuple(visemic.Viseme(n / 4, (n + 1) / 4, MPEG4.index(name), name) for n, name in names)
    return visemic.Track("a.wav", visemes[-1].end, visemes)


@pytest.fixture
def line(tmp_path):
    write_wav(tmp_path / "a.wav", np.zeros(16_000, np.float32))
    return tmp_path / "a.wav"


def draw_mouths(folder, names):
    """Each drawing is a grey that tells its place, with a transparent corner."""
    folder.mkdir()
    for place, name in enumerate(names):
        drawing = Image.new("RGBA", (40, 30), (20 * place + 20,) * 3 + (255,))
        drawing.paste((0, 0, 0, 0), (0, 0, 10, 10))
        drawing.save(folder / f"{name}.png")
    return folder


def test_a_corrected_track_is_shown_as_it_is(line, tmp_path, caplog):
    track_of("sil aa sil sil").save(tmp_path / "tracks/a.json")
    os.utime(tmp_path / "tracks/a.json", (0, 0))
    track_of("sil sil aa sil").save(tmp_path / "tracks/a.TextGrid")
    for given, open_from in (("tracks/a.json", 0.25), ("tracks", 0.5)):
        write_previews([line], str(tmp_path), track=tmp_path / given)
        shown = pictures(tmp_path / "a.preview.mp4")
        throat = {time: (image[280:440, 180:300].sum(axis=2) < 150).sum() for time, image in shown.items()}
        assert open_from < max(throat, key=throat.get) < open_from + 0.25
    assert not [record for record in caplog.records if record.levelname != "INFO"]
    track_of("aa " * 20).save(tmp_path / "other.json")
    write_previews([line], str(tmp_path), track=tmp_path / "other.json")
    assert "it lasts 1.0 s and other.json 5.0 s" in caplog.text


@pytest.mark.parametrize(
    ("names", "shapes", "wanted"),
    [
        ("lisa-A lisa-B lisa-C lisa-D lisa-E lisa-F lisa-G lisa-X", None, "lisa-X lisa-G lisa-C lisa-C"),
        ("a b c d e f g h x", "H", "a a h c"),
        ("MBP etc E AI O U rest", None, "rest MBP E E"),
    ],
)
def test_the_users_own_mouths_are_shown(line, tmp_path, names, shapes, wanted):
    mouths = draw_mouths(tmp_path / "mouths", names.split())
    track_of("sil FF nn E").save(tmp_path / "a.json")
    write_previews([line], str(tmp_path), track=tmp_path / "a.json", mouths=mouths, shapes=shapes, fps=12)
    shown = list(pictures(tmp_path / "a.preview.mp4").values())
    assert len(shown) == 12 and shown[0][20, 20].min() > 245
    assert [names.split()[round(image[200, 300, 0] / 20) - 1] for image in shown[1::3]] == wanted.split()


def test_missing_and_unreadable_mouths_are_named(line, tmp_path):
    mouths = draw_mouths(tmp_path / "mouths", "ABCE")
    with pytest.raises(visemic.InputError, match="has no drawing of D, F"):
        write_previews([line], str(tmp_path), mouths=mouths)
    for name in "DF":
        (mouths / f"{name}.png").write_text("no picture")
    with pytest.raises(visemic.InputError, match=r"D\.png: is not readable as a picture"):
        write_previews([line], str(tmp_path), mouths=mouths)
