"""A hidden mouth, a close-up, a silent head and a poor picture, read by the bundled model."""

import json

import cv2
import pytest

import visemic
from visemic.data.corpus import Corpus
from visemic.data.scoring import count_errors, spoken
from visemic.stages.video import read_video
from visemic.synthetic import draw_utterance
from visemic.synthetic.silent import ACTIONS, draw_silent_head


def string(track):
    return spoken(viseme.id for viseme in track)


def covered(frames, stretch):
    frames = frames.copy()
    frames[stretch, 108:165, 50:145] = (70, 110, 160)
    return frames


def test_a_covered_mouth_is_a_gap(said):
    track = visemic.decode(covered(said.frames, slice(10, 20)), fps=25)
    assert track.gaps == (visemic.Gap(0.4, 0.8, "mouth hidden"),)


def test_a_mouth_that_is_never_seen_gets_one_line_that_points_to_the_sound(said, encode, tmp_path, cli):
    run = cli("decode", path := encode(tmp_path / "a.mp4", covered(said.frames, slice(None)), tone=0))
    assert (run.code, run.out) == (1, "")
    assert run.err == f"{path}: mouth hidden throughout; it has sound, which --from audio reads\n"


def test_a_drawn_close_up_is_read(said):
    track = visemic.decode(said.frames[:, 88:178, 51:141], fps=25)
    assert not track.gaps and string(track)


SMILE = pytest.param("smile", marks=pytest.mark.xfail(strict=True, reason="it reads 5 visemes in these 20 s"))


@pytest.mark.parametrize("action", ["sway", SMILE, "chew", "yawn"])
def test_drawn_heads_that_move_in_silence_give_at_most_a_viseme_in_10_s(action):
    tracks = [visemic.decode(draw_silent_head(action, talker), fps=25) for talker in range(4)]
    assert not any(track.gaps for track in tracks)
    assert sum(len(string(track)) for track in tracks) <= sum(track.duration for track in tracks) / 10


@pytest.mark.parametrize("action", ACTIONS)
def test_a_silent_head_says_no_phrase(action):
    track = visemic.decode(
        draw_silent_head(action, 5), fps=25, grammar=["we are", "mama", "I", "use up"], nbest=2
    )
    assert track.rejected and not track.words


def test_one_frame_a_second_is_refused(said, encode, tmp_path, cli):
    run = cli("decode", encode(tmp_path / "a.mp4", said.frames[::5], 1))
    assert run.code == 1 and run.err.count("\n") == 1 and "under 5 frames a second" in run.err


@pytest.mark.parametrize("sound", [{}, {"tone": 0}], ids=["silent", "with sound"])
def test_a_poor_picture_says_so_in_its_track_and_in_one_line(encode, tmp_path, cli, sound):
    run = cli(
        "decode", encode(tmp_path / "a.mp4", draw_utterance("mouth show", 1, size=(64, 64)).frames, **sound)
    )
    (warning,), (line,) = json.loads(run.out)["warnings"], run.err.splitlines()
    assert run.code == 0 and line.endswith(warning) and "under 16 pixels" in warning
    assert ("--from audio" in warning) == bool(sound)


@pytest.mark.parametrize("name", ["mouth-masked.mp4", "mouth-below-frame.mp4"])
def test_a_real_hidden_mouth_gets_one_line(shared, cli, name):
    run = cli("decode", shared / "reported" / name)
    assert (run.code, run.out) == (1, "") and run.err.endswith(f"{name}: mouth hidden throughout\n")


def test_a_real_mouth_that_is_covered_briefly_is_a_gap(shared):
    (gap,) = visemic.decode(shared / "reported" / "mouth-covered-briefly.mp4").gaps
    assert (gap.start, gap.end) == pytest.approx((1.2, 1.8), abs=0.041) and gap.reason == "mouth hidden"


@pytest.mark.xfail(strict=True, reason="the 0.2 s of speech after the gap is read as silence")
def test_reading_goes_on_after_a_real_mouth_was_covered(shared):
    track = visemic.decode(shared / "reported" / "mouth-covered-briefly.mp4")
    (gap,) = track.gaps
    assert [viseme.name for viseme in track if viseme.id and viseme.start >= gap.end] == ["ih", "SS"]


def test_real_close_ups_are_read(shared):
    clean, close = (
        visemic.decode(shared / name) for name in ("awkward/clean.mpg", "reported/mouth-only.mp4")
    )
    assert count_errors(string(clean), string(close)).accuracy > 0.75
    for clip in Corpus.open(shared / "mouths").clips:
        track = visemic.decode(clip.path)
        assert (
            len(string(track)) > 3 * track.duration and sum(gap.end - gap.start for gap in track.gaps) < 0.2
        )


def test_a_real_face_that_is_blurred_or_turned_says_so(shared):
    frames = [picture.upright() for picture in read_video(shared / "awkward" / "clean.mpg", [])]
    blurred = visemic.decode([cv2.GaussianBlur(frame, (0, 0), 3) for frame in frames], fps=25)
    assert blurred.warnings == ("hard to read: the mouth is blurred",)
    (warning,) = visemic.decode(shared / "talks" / "ted-GMynksvCcUI" / "d7209c.mp4").warnings
    assert "turned more than 35°" in warning and "--from audio" in warning
