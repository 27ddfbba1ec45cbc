"""Awkward videos of the drawn talker. Each must show the plain one's mouth at the same times."""

import json
from fractions import Fraction

import cv2
import numpy as np
import pytest

from visemic.data.frames import join
from visemic.stages import video
from visemic.stages.mouth import Tracking, track_mouths
from visemic.stages.sound import read_sound
from visemic.stages.video import pictures_of, read_video
from visemic.synthetic import draw_utterance


def mouths_in(path, **tracking):
    return join(track_mouths(read_video(path, []), Tracking(**tracking)))


def signature(mouths, times):
    """How dark the middle of the mouth is, which rises as it opens."""
    middles = ((mouths.times + mouths.ends) / 2)[mouths.found]
    crops = mouths.values["crop"][mouths.found].astype(float)
    return np.interp(
        times, middles, crops[:, 20:45, 22:42].mean(axis=(1, 2)) / crops[:, :, :6].mean(axis=(1, 2))
    )


@pytest.fixture(scope="module")
def likeness(said):
    clean = join(track_mouths(pictures_of(said.frames, 25)))

    def likeness(mouths, start=0.0, end=said.duration):
        times = np.arange(start + 0.02, end, 0.04)
        return np.corrcoef(signature(clean, times), signature(mouths, times))[0, 1]

    return likeness


SAME = 0.95


def at(fps):
    return draw_utterance("mouth show", 1, fps=fps).frames


def placed(frames, side, width, height):
    """Each frame as a square of `side`, left of the middle of a larger picture."""
    left, top = (width - side) // 3, (height - side) // 2
    margins = top, height - side - top, left, width - side - left
    return [cv2.copyMakeBorder(cv2.resize(f, (side, side)), *margins, cv2.BORDER_CONSTANT) for f in frames]


def variable(encode, path, _):
    fast = at(100)
    kept = [n for n in range(len(fast)) if n % (2 if n < 80 else 5) == 0]
    encode(path, fast[kept], 50, times=np.array(kept) / 100)


def interlaced(encode, path, _):
    fields = at(50)
    frames = fields[:-1:2].copy()
    frames[:, 1::2] = fields[1::2, 1::2]
    encode(path, frames, codec="mpeg2video", options={"flags": "+ildct+ilme", "field_order": "tt"})
    assert next(read_video(path, [])).frame.interlaced_frame


def resized_midway(encode, path, frames):
    times = np.arange(len(frames)) / 25 + 1
    first = encode(path, frames[:20], times=times).read_bytes()
    path.write_bytes(first + encode(path, placed(frames[20:], 300, 480, 320), times=times[20:]).read_bytes())


KINDS = {
    "portrait.mov": lambda e, p, f: e(p, np.rot90(placed(f, 192, 192, 320), 1, (1, 2)), turn=(-90, False)),
    "upside-down.mp4": lambda e, p, f: e(p, np.rot90(f, 2, (1, 2)), turn=(180, False)),
    "mirrored.mov": lambda e, p, f: e(p, f[:, :, ::-1], turn=(0, True)),
    "mirrored-portrait.mov": lambda e, p, f: e(p, np.rot90(f[:, :, ::-1], 1, (1, 2)), turn=(-90, True)),
    "variable-rate.mp4": variable,
    "ntsc.mp4": lambda e, p, _: e(p, at(29.97), 29.97),
    "120-fps.mp4": lambda e, p, _: e(p, at(120), 120),
    "ten-minutes-in.ts": lambda e, p, f: e(p, f, times=600 + np.arange(len(f)) / 25, tone=600),
    "narrow-pixels.mp4": lambda e, p, f: e(p, [cv2.resize(i, (96, 192)) for i in f], aspect=Fraction(2)),
    "hevc-10-bit.mp4": lambda e, p, f: e(p, f, codec="libx265", pixels="yuv420p10le"),
    "GREY.MP4": lambda e, p, f: e(p, f, pixels="gray"),
    "no-duration.webm": lambda e, p, f: e(p, f, codec="libvpx-vp9", muxing={"live": "1"}),
    "webcam.avi": lambda e, p, f: e(p, f, codec="mjpeg", pixels="yuvj422p"),
    "screen-rgb.mov": lambda e, p, f: e(p, f, codec="qtrle", pixels="rgb24"),
    "wide-shot.mp4": lambda e, p, f: e(p, placed(f, 150, 1280, 720)),
    "interlaced.mpg": interlaced,
    "resized-midway.ts": resized_midway,
}


@pytest.mark.parametrize("name", KINDS)
def test_the_same_mouth_is_read(name, encode, said, likeness, tmp_path, cli):
    KINDS[name](encode, path := tmp_path / name, said.frames)
    mouths = mouths_in(path)
    assert mouths.found.all() and mouths.times[0] == 0
    assert likeness(mouths) > SAME
    track = json.loads(cli("decode", path).out)
    assert not track["gaps"] and track["duration"] == pytest.approx(said.duration, abs=0.06)


def test_the_measure_would_notice_a_mouth_two_frames_late(said, likeness):
    assert likeness(join(track_mouths(pictures_of(np.roll(said.frames, 2, axis=0), 25)))) < SAME


def test_4k(encode, said, likeness, tmp_path):
    mouths = mouths_in(encode(tmp_path / "4k.mp4", placed(said.frames[:16], 1800, 3840, 2160)))
    assert mouths.found.all() and likeness(mouths, end=0.64) > SAME


def test_the_speaker_is_followed_unless_a_face_is_chosen(encode, said, likeness, tmp_path):
    still = np.resize(draw_utterance("", 2, talker=1).frames, said.frames.shape)
    for order, (left, right) in enumerate([(said.frames, still), (still, said.frames)]):
        path = encode(tmp_path / f"{order}.mp4", np.concatenate([left, right], axis=2))
        assert likeness(mouths_in(path)) > SAME
        for face in (1, 2):
            assert set(mouths_in(path, face=face).values["region"][:, 0].real // 192) == {face - 1}


def test_a_cut_to_another_person_is_followed_at_once(encode, said, likeness, tmp_path):
    other = np.roll(draw_utterance("mouth show", 1, talker=4).frames, 30, axis=2)
    mouths = mouths_in(encode(tmp_path / "cut.mp4", [*said.frames[:22], *other[22:]]))
    assert mouths.found.all()
    assert np.diff(mouths.values["region"][21:23, 0].real) > 20
    assert likeness(mouths, start=0.88) > SAME


@pytest.mark.parametrize(("start", "end"), [(0, 0.4), (0.6, 1.0)])
def test_frames_with_no_face_are_a_gap(encode, said, tmp_path, cli, start, end):
    frames = said.frames.copy()
    frames[round(25 * start) : round(25 * end)] = 128
    track = json.loads(cli("decode", encode(tmp_path / "a.mp4", frames)).out)
    assert track["gaps"] == [{"start": start, "end": end, "reason": "no face"}]
    assert all(viseme["end"] <= start or viseme["start"] >= end for viseme in track["visemes"])


@pytest.mark.parametrize(
    ("name", "picture", "tone"), [("a.mkv", 0, 0.5), ("a.mp4", 0, 0.5), ("a.ts", 600, 600.5)]
)
def test_sound_that_starts_late_stays_late(encode, said, tmp_path, name, picture, tone):
    path = encode(tmp_path / name, said.frames, times=picture + np.arange(len(said.frames)) / 25, tone=tone)
    onset = np.argmax(np.abs(np.concatenate(list(read_sound(path, [])))) > 0.2) / 16_000
    assert (next(read_video(path, [])).time, onset) == pytest.approx((0, 0.5), abs=0.005)


def test_one_frame(encode, said, tmp_path, cli):
    track = json.loads(cli("decode", encode(tmp_path / "a.mp4", said.frames[:1])).out)
    assert [(v["start"], v["end"], v["viseme"]) for v in track["visemes"]] == [(0, 0.04, "sil")]


def test_damage_is_read_past_and_a_cut_is_read_up_to(encode, said, tmp_path, cli):
    whole = encode(tmp_path / "a.mpg", said.frames, codec="mpeg1video").read_bytes()
    middle = len(whole) // 2
    (tmp_path / "cut.mpg").write_bytes(whole[:middle])
    (tmp_path / "hurt.mpg").write_bytes(whole[:middle] + b"\xff" * 600 + whole[middle + 600 :])
    cut, hurt = cli("decode", tmp_path / "cut.mpg"), cli("decode", tmp_path / "hurt.mpg")
    assert (cut.code, hurt.code) == (0, 0)
    assert "breaks off at" in cut.err and 0.4 < json.loads(cut.out)["duration"] < said.duration - 0.4
    assert "read past it" in hurt.err and json.loads(hurt.out)["duration"] == said.duration


@pytest.mark.parametrize("name", ["a.mkv", "a.mp4", "a.ts"])
def test_every_container_tells_a_cut_file_from_a_whole_one(encode, said, tmp_path, name):
    muxing = {"movflags": "faststart"} if name == "a.mp4" else {}
    path, warnings = encode(tmp_path / name, said.frames, tone=2, muxing=muxing), []
    assert len(list(read_video(path, warnings))) == len(said.frames) and not warnings
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    last = list(read_video(path, warnings))[-1]
    assert warnings == [f"the file breaks off at {last.time:.2f} s; read up to there"]


def test_joined_recordings_run_on_one_clock(encode, said, tmp_path):
    path, warnings = encode(tmp_path / "a.ts", said.frames), []
    path.write_bytes(2 * path.read_bytes())
    times = [picture.time for picture in read_video(path, warnings)]
    assert times == pytest.approx(np.arange(2 * len(said.frames)) / 25) and "breaks off" not in str(warnings)


def test_each_unusable_file_gets_one_line_and_the_rest_finish(encode, said, tmp_path, cli):
    whole = encode(tmp_path / "good.mp4", said.frames).read_bytes()
    (tmp_path / "empty.mp4").touch()
    (tmp_path / "interrupted.mp4").write_bytes(whole[: len(whole) // 2])
    (tmp_path / "link.mp4").symlink_to("gone")
    encode(tmp_path / "wall.mp4", np.full((5, 64, 64, 3), 128, np.uint8))
    result = cli("decode", tmp_path, "-o", tmp_path / "out")
    causes = {
        "empty": "is empty",
        "interrupted": "stopped before",
        "link": "No such file",
        "wall": "no face found",
    }
    for line, (name, cause) in zip(result.err.splitlines()[:-1], causes.items(), strict=True):
        assert line.startswith(f"{tmp_path / name}.mp4: ") and cause in line
    assert (result.code, [path.name for path in (tmp_path / "out").glob("[!.]*")]) == (1, ["good.json"])


def test_frames_over_the_limit_are_refused(encode, said, tmp_path, cli, monkeypatch):
    monkeypatch.setattr(video, "MAX_PIXELS", 191 * 191)
    result = cli("decode", encode(tmp_path / "a.mp4", said.frames[:2]))
    assert result.code == 1 and "larger than the limit" in result.err
