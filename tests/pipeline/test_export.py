import csv
import json
import shutil
import struct
import tracemalloc
from pathlib import Path

import av
import numpy as np
import pytest

from visemic.data.frames import Frames
from visemic.data.labels import render_labels
from visemic.data.language.inventory import MPEG4
from visemic.data.scoring import spoken
from visemic.runtime.cache import Cache
from visemic.runtime.recording import Recording
from visemic.runtime.workers import one_thread
from visemic.stages.measures import MEASURES
from visemic.synthetic import Pose, draw_face, draw_utterance, plan_speech, write_video
from visemic.synthetic.voice import say, write_wav
from visemic.tools.features import STAGES, Stage


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    """No face from 0.2 to 0.4 s."""
    frames = draw_utterance("zoo").frames
    frames[5:10] = 128
    write_video(path := tmp_path_factory.mktemp("videos") / "ana" / "my č%.mp4", frames)
    return path


def frames_of(clip, stage):
    with one_thread():
        return Stage(stage).read(Recording(clip), Cache())


def table(path):
    with path.open() as file:
        header, *rows = csv.reader(file)
    return header, np.array(rows, float)


def kaldi_matrices(script):
    """Follows each line to its binary float matrix, as Kaldi's "I/O mechanisms" page lays one out."""
    matrices = {}
    for key, place in (line.split(" ", 1) for line in script.read_text().splitlines()):
        name, _, offset = place.rpartition(":")
        content = Path(name).read_bytes()
        assert content[: int(offset)] == f"{key} ".encode()
        mark, four, rows, again, columns = struct.unpack_from("<5sbibi", content, int(offset))
        assert (mark, four, again) == (b"\0BFM ", 4, 4)
        matrices[key] = np.frombuffer(content, "<f4", offset=int(offset) + 15).reshape(rows, columns)
    return matrices


def test_a_saved_track_converts_without_its_recording(tmp_path, cli):
    track = plan_speech("zoo")
    track.save(tmp_path / "a.json")
    track.save(tmp_path / "wanted.TextGrid")
    assert cli("export", tmp_path / "a.json", "-o", tmp_path / "a.TextGrid").code == 0
    assert (tmp_path / "a.TextGrid").read_text() == (tmp_path / "wanted.TextGrid").read_text()
    printed = cli("export", tmp_path / "a.json", "-f", "curves", "--fps", 100)
    assert (len(printed.out.splitlines()), printed.err) == (round(100 * track.duration) + 2, "")


def test_a_folder_of_tracks_converts_past_a_bad_one_and_keeps_its_inputs(tmp_path, cli):
    for name in ("in/ana/a.json", "in/ana/a.rhubarb.json", "in/z.json"):
        plan_speech("zoo").save(tmp_path / name)
    (tmp_path / "in/bad.json").write_text("{")
    result = cli("export", tmp_path / "in", "-f", "vtt", "-o", tmp_path / "out")
    assert result.code == 1 and result.err.startswith(f"{tmp_path}/in/bad.json, line 1: is not JSON")
    assert sorted(path.name for path in (tmp_path / "out").rglob("[!.]*.*")) == ["a.vtt", "z.vtt"]
    assert "is an input" in cli("export", tmp_path / "in/z.json", "-o", tmp_path / "in/z.json").err


@pytest.mark.parametrize(
    ("options", "advice"),
    [
        ((), "choose a format"),
        (("-f", "vtt"), "is a recording"),
        (("--stage", "lips"), "contours"),
        (("--stage", "pca", "-f", "vtt"), "npz, csv, kaldi, htk"),
    ],
)
def test_wrong_usage_says_what_to_do(clip, cli, options, advice):
    result = cli("export", clip, *options)
    assert result.code == 2 and advice in result.err


@pytest.mark.parametrize("stage", [stage for stage in STAGES if stage != "mfcc"])
def test_every_stage_leaves_with_its_times_and_mask(clip, tmp_path, cli, stage):
    assert cli("export", clip.parents[1], "--stage", stage, "-o", tmp_path).code == 0
    manifest = json.loads((tmp_path / f"{stage}.manifest.json").read_text())
    (listed,) = manifest["clips"]
    saved = np.load(tmp_path / listed["file"])
    assert (manifest["version"], listed["name"]) == (1, "ana/my č%") and manifest["settings"]
    assert list(saved["values"].shape) == listed["shape"] and np.isfinite(saved["values"]).all()
    assert np.array_equal(saved["values"], frames_of(clip, stage).values)
    lost = ~saved["found"]
    assert (saved["times"][lost][0], saved["ends"][lost][-1]) == pytest.approx((0.2, 0.4))


@pytest.mark.parametrize("stage", ["contours", "pca", "symbols"])
def test_the_other_formats_hold_the_same_numbers(clip, tmp_path, cli, stage):
    frames = frames_of(clip, stage)
    rows, timing = frames.values.reshape(frames.size, -1), np.column_stack([*frames[:2], frames.found])
    for format in ("csv", "kaldi", "htk"):
        assert cli("export", clip.parents[1], "--stage", stage, "-f", format, "-o", tmp_path).code == 0
    stem = f"ana/my č%.{stage}"
    header, cells = table(tmp_path / f"{stem}.csv")
    assert header[:4] == ["start", "end", "found", "f0"] and np.allclose(cells, np.hstack([timing, rows]))
    assert np.allclose(table(tmp_path / f"{stem}.times.csv")[1], timing)
    assert np.allclose(kaldi_matrices(tmp_path / f"{stage}.scp")["ana/my%20č%25"], rows)
    htk, counted_from = (tmp_path / f"{stem}.htk").read_bytes(), stage == "symbols"
    period, width = 400_000 if stage == "contours" else 200_000, rows.shape[1] * 4
    assert struct.unpack(">iihh", htk[:12]) == (frames.size, period, width, 9)
    assert np.allclose(np.frombuffer(htk[12:], ">f4"), rows.ravel() + counted_from)


def test_sound_gives_mfcc_and_a_clip_without_it_is_listed(clip, tmp_path, cli):
    write_wav(tmp_path / "in/a.wav", sound := say(["zoo"])[0])
    shutil.copy(clip, tmp_path / "in/silent.mp4")
    assert cli("export", tmp_path / "in", "--stage", "mfcc", "-o", tmp_path).code == 1
    assert len(np.load(tmp_path / "a.mfcc.npz")["values"]) == pytest.approx(len(sound) / 160, abs=1)
    (failure,) = json.loads((tmp_path / "mfcc.manifest.json").read_text())["failures"]
    assert failure == {"name": "silent", "error": f"{tmp_path}/in/silent.mp4: has no sound"}


def test_one_recording_can_go_to_a_named_file(clip, tmp_path, cli):
    assert cli("export", clip, "--stage", "contours", "-o", tmp_path / "lips.ark").code == 0
    names = sorted(path.name for path in tmp_path.glob("[!.]*"))
    assert names == ["lips.ark", "lips.manifest.json", "lips.scp", "lips.times.csv"]


@pytest.fixture(scope="module")
def labelled(tmp_path_factory):
    said, folder = draw_utterance("father zoo", 2, fps=30), tmp_path_factory.mktemp("labelled")
    write_video(folder / "a.mp4", said.frames, 30)
    (folder / "a.TextGrid").write_text(render_labels(said.labels, said.duration))
    return folder, said


def test_square_crops_come_at_the_chosen_size_and_rate_with_their_labels(labelled, tmp_path, cli):
    folder, said = labelled
    options = "--stage", "crops", "--size", 96, "--fps", 25, "-o", tmp_path
    for format in ("npz", "mp4", "mp4"):
        assert cli("export", folder, *options, "-f", format).code == 0
    saved = np.load(tmp_path / "a.crops.npz")
    crops, labels = saved["values"], saved["labels"]
    assert crops.shape == (round(25 * said.duration), 96, 96)
    assert spoken(labels.tolist()) == spoken(viseme.id for viseme in said.labels.visemes)
    throat = (crops[:, 32:64, 32:64] < 55).mean(axis=(1, 2))
    assert throat[labels == MPEG4.index("aa")].mean() > 0.1 > 2 * throat[labels == 0].mean()
    with av.open(tmp_path / "a.crops.mp4") as movie:
        assert movie.streams.video[0].average_rate == 25
        assert (
            np.abs(crops - np.array([f.to_ndarray(format="gray") for f in movie.decode()], float)).mean() < 2
        )
    assert table(tmp_path / "a.crops.labels.csv")[1][:, 2].tolist() == labels.tolist()


def test_crops_never_replace_someone_elses_video(labelled, tmp_path, cli):
    theirs = shutil.copy(labelled[0] / "a.mp4", tmp_path / "a.crops.mp4")
    assert cli("export", labelled[0], "--stage", "crops", "-f", "mp4", "-o", tmp_path).code == 1
    assert theirs.read_bytes() == (labelled[0] / "a.mp4").read_bytes()


def test_the_measures_follow_the_jaw_the_lips_and_the_head(tmp_path):
    poses = [Pose(), Pose(roll_degrees=12), Pose(yaw_degrees=25), Pose(yaw_degrees=-25)]
    faces = [draw_face(name) for name in ("aa", "ih", "ou")] + [draw_face(pose=pose) for pose in poses]
    write_video(tmp_path / "a.mp4", np.repeat(faces, 5, axis=0))
    rows = [
        dict(zip(MEASURES, row, strict=True))
        for row in frames_of(tmp_path / "a.mp4", "measures").values[4::5]
    ]
    wide_open, spread, rounded, rest, rolled, right, left = rows
    assert (
        wide_open["jaw_opening"] > rest["jaw_opening"] + 0.05
        and wide_open["lip_opening"] > rest["lip_opening"] + 0.1
    )
    assert spread["lip_width"] > rest["lip_width"] > rounded["lip_width"]
    assert rolled["roll"] == pytest.approx(12, abs=3) and right["yaw"] > 5 > -5 > left["yaw"]


@pytest.mark.parametrize("format", ["kaldi", "htk", "npz"])
def test_a_long_export_is_never_held_whole(tmp_path, cli, monkeypatch, format):
    blocks, width = 30, 1000

    def many(*_):
        edges = np.arange(blocks * 500 + 1) / 50
        for first in range(0, blocks * 500, 500):
            times = edges[first : first + 501]
            yield Frames(times[:-1], times[1:], np.ones(500, "f4"), np.ones((500, width)))

    write_wav(tmp_path / "a.wav", np.zeros(10))
    monkeypatch.setattr(Stage, "_video_blocks", many)
    Stage("pca")
    tracemalloc.start()
    code = cli("export", tmp_path / "a.wav", "--stage", "pca", "-f", format, "-o", tmp_path).code
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert code == 0 and peak < blocks * 500 * width * 8 / 2
