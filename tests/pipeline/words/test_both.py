"""Lips and sound together."""

import json

import numpy as np
import pytest

import visemic
from visemic.data.scoring import count_errors, spoken
from visemic.synthetic import write_video
from visemic.synthetic.voice import write_wav


def likeness(track, other):
    return count_errors(*(spoken(viseme.id for viseme in each) for each in (other, track))).accuracy


@pytest.fixture(scope="module")
def clean(takes, dub, tmp_path_factory):
    path = dub(tmp_path_factory.mktemp("both") / "a.mkv", *takes[0][:2])
    return {medium: visemic.decode(path, medium=medium) for medium in ("video", "audio", "both")}


def test_in_quiet_it_reads_as_the_sound_does(clean):
    both = clean["both"]
    assert likeness(both, clean["audio"]) > 0.8 and both.words and both.evidence == "both"
    assert both.model == f"{clean['video'].model} {clean['audio'].model}" and abs(both.offset) <= 0.08


@pytest.mark.parametrize("late", [-0.3, 0.2])
def test_the_offset_is_found(takes, dub, clean, tmp_path, late):
    images, samples, _ = takes[0]
    track = visemic.decode(
        dub(tmp_path / "a.mkv", images, np.roll(samples, round(16_000 * late))), medium="both"
    )
    assert track.offset == pytest.approx(clean["both"].offset + late, abs=0.041)


def test_the_sound_is_used_where_the_face_is_lost(takes, dub, clean, tmp_path):
    images, samples, _ = takes[0]
    track = visemic.decode(
        dub(tmp_path / "a.mkv", images[:35] + [0 * images[0]] * 40, samples), medium="both"
    )
    assert not track.gaps and likeness(track, clean["audio"]) > 0.8


def test_with_no_face_the_evidence_is_the_sound(takes, dub, clean, tmp_path):
    images, samples, _ = takes[0]
    track = visemic.decode(dub(tmp_path / "a.mkv", [0 * images[0]] * 75, samples), medium="both")
    assert (track.evidence, track.offset, likeness(track, clean["audio"])) == ("audio", None, 1)


@pytest.mark.parametrize("sound", ["muted", "cut short", "another's"])
def test_the_lips_are_used_where_the_sound_fails(takes, dub, stranger, clean, tmp_path, sound):
    images, samples, _ = takes[0]
    samples = {"muted": 0 * samples, "cut short": samples[:4000], "another's": stranger}[sound]
    track = visemic.decode(dub(tmp_path / "a.mkv", images, samples), medium="both")
    assert likeness(track, clean["video"]) > 0.6 and track.duration == pytest.approx(3, abs=0.05)


@pytest.mark.parametrize("side", [0, 1])
def test_of_two_talkers_the_one_who_matches_the_sound_is_read(takes, dub, tmp_path, side):
    (left, *_), (right, *_) = takes[0], takes[3]
    images = [np.hstack(pair) for pair in zip(left, right[-15:] + right[:-15], strict=True)]
    samples = np.roll(takes[3][1], 9600) if side else takes[0][1]
    path = dub(tmp_path / "a.mkv", images, samples)
    assert (
        visemic.decode(path, medium="both").visemes
        == visemic.decode(path, medium="both", face=1 + side).visemes
    )


def test_in_a_mixed_folder_each_file_uses_what_it_has(takes, dub, tmp_path, cli):
    images, samples, words = takes[0]
    dub(tmp_path / "in/both.mkv", images, samples)
    write_video(tmp_path / "in/video.mp4", images)
    write_wav(tmp_path / "in/audio.wav", samples)
    (tmp_path / "in/both.txt").write_text(" ".join(words))
    run = cli("pipeline", tmp_path / "in", "-o", tmp_path / "out", "--from", "both")
    tracks = {
        path.stem: json.loads(path.read_text())["evidence"] for path in (tmp_path / "out").glob("*.json")
    }
    assert (run.code, tracks) == (
        0,
        {name: name for name in ("both", "video", "audio")},
    ) and "accuracy" in run.out
    assert cli("preview", tmp_path / "in/both.mkv", "-o", tmp_path / "out/", "--from", "both").code == 0
