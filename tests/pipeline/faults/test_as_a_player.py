"""Media are read as a player shows them, and the API takes the types that its callers have."""

import os
import resource
import subprocess
import sys
from fractions import Fraction

import av
import numpy as np
import pytest

import visemic
from visemic.runtime import workers
from visemic.runtime.workers import Workers
from visemic.stages.sound import read_sound
from visemic.stages.video import read_video
from visemic.synthetic.voice import say, write_wav

SOUND = say(["father", "show"])[0]


@pytest.mark.parametrize("container", ["avi", "mp4", "mkv", "ts"])
@pytest.mark.parametrize("codec", ["libx264", "mpeg4", "mpeg2video"])
@pytest.mark.parametrize("b_frames", ["0", "3"])
def test_every_picture_is_read_at_its_time(encode, tmp_path, container, codec, b_frames):
    frames = [np.full((32, 32, 3), 30 + 6 * number, np.uint8) for number in range(30)]
    path = encode(tmp_path / f"a.{container}", frames, codec=codec, options={"bf": b_frames})
    pictures = list(read_video(path, []))
    assert [picture.upright().mean() for picture in pictures] == pytest.approx(
        [f.mean() for f in frames], abs=2.9
    )
    assert [picture.time for picture in pictures] == pytest.approx(np.arange(30) / 25, abs=0.0401)


@pytest.mark.parametrize(
    ("name", "clean"), [("b-frames.avi", "clean.mpg"), ("second-track-is-default.mkv", "clean.wav")]
)
def test_reported_files_read_as_the_clean_one(shared, name, clean):
    tracks = visemic.decode(shared / "reported" / name), visemic.decode(shared / "awkward" / clean)
    got, wanted = ([viseme for viseme in track if viseme.id] for track in tracks)
    assert (got[0].start, got[-1].end) == pytest.approx((wanted[0].start, wanted[-1].end), abs=0.0401)


def write_sound(path, codec, tracks, container=None):
    """The last track is the default."""
    with av.open(str(path), "w", format=container) as output:
        streams = [output.add_stream(codec, 16_000, layout="mono") for _ in tracks]
        for stream in streams:
            stream.disposition = av.stream.Disposition.default if stream is streams[-1] else 0
        for stream, samples in zip(streams, tracks, strict=True):
            frame = av.AudioFrame.from_ndarray(samples[None].astype("f4"), "fltp", "mono")
            frame.sample_rate, frame.pts = 16_000, 0
            output.mux([*stream.encode(frame), *stream.encode()])
    return path


def test_the_default_sound_track_is_read_and_its_extension_is_known(tmp_path):
    write_sound(tmp_path / "a.mka", "flac", [0 * SOUND, SOUND], "matroska")
    (outcome,) = visemic.decode_all(tmp_path)
    assert any(viseme.id for viseme in outcome.track)


def test_another_sound_track_can_be_chosen(tmp_path, cli):
    path = write_sound(tmp_path / "a.mka", "flac", [SOUND, 0 * SOUND], "matroska")
    heard = [any(viseme.id for viseme in visemic.decode(path, stream=number)) for number in (None, 1, 2)]
    assert heard == [False, True, False]
    assert cli("decode", path, "--stream", 3).err == f"{path}: has no sound track 3; it has 2\n"


def test_the_default_picture_is_read_and_another_can_be_chosen(said, tmp_path):
    with av.open(str(path := tmp_path / "a.mkv"), "w") as output:
        streams = [output.add_stream("mpeg4", 25, {"b": "2M"}, width=192, height=192) for _ in range(2)]
        streams[0].disposition, streams[1].disposition = 0, av.stream.Disposition.default
        for stream, frames in zip(streams, (0 * said.frames, said.frames), strict=True):
            for image in frames:
                output.mux(stream.encode(av.VideoFrame.from_ndarray(image, format="rgb24")))
            output.mux(stream.encode())
    assert any(viseme.id for viseme in visemic.decode(path))
    with pytest.raises(visemic.InputError, match="no face found"):
        visemic.decode(path, stream=1)


def test_64_bit_samples_in_a_file(tmp_path):
    samples = np.concatenate(list(read_sound(write_sound(tmp_path / "a.wav", "pcm_s64le", [SOUND]), [])))
    assert samples == pytest.approx(SOUND, abs=1e-4)


def test_samples_of_any_kind_and_a_reused_buffer_read_alike():
    def microphone():
        buffer = np.empty(160, "f4")
        for block in SOUND[: len(SOUND) // 160 * 160].reshape(-1, 160):
            buffer[:] = block
            yield buffer

    sources = SOUND, (SOUND * 30_000).astype(np.int64), microphone()
    plain, wide, reused = ([v.name for v in visemic.decode(source, sample_rate=16_000)] for source in sources)
    assert plain == wide == reused and len(plain) > 3


def test_a_fraction_is_a_frame_rate(said):
    assert visemic.decode(said.frames, fps=Fraction(25)) == visemic.decode(said.frames, fps=25)


def test_wrong_arguments_get_our_own_errors(said, tmp_path):
    with pytest.raises(visemic.UsageError, match="count from 1"):
        visemic.decode(said.frames, fps=25, face=0)
    with pytest.raises(visemic.UsageError, match="NaN"):
        visemic.decode(np.full(8000, np.nan), sample_rate=16_000)
    with pytest.raises(visemic.InputError, match=r"missing\.dict"):
        visemic.decode(said.frames, fps=25, lexicon=tmp_path / "missing.dict")


@pytest.mark.parametrize(("quota", "cores"), [("150000 100000", 2), ("max 100000", 8)])
def test_workers_keep_within_a_containers_quota(tmp_path, monkeypatch, quota, cores):
    (tmp_path / "cpu.max").write_text(quota)
    monkeypatch.setattr(workers, "CPU_QUOTA", tmp_path / "cpu.max")
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(8), raising=False)
    assert [Workers(jobs).cores for jobs in (None, -1, -2, 3)] == [cores, cores, cores - 1, 3]


def test_pictures_of_mouths_are_the_owners_alone_and_an_output_keeps_its_mode(
    clips, tmp_path, cli, monkeypatch
):
    monkeypatch.setenv("VISEMIC_CACHE", str(tmp_path / "cache"))
    cli("decode", clips / "00.mp4", "-o", track := tmp_path / "a.json")
    track.chmod(0o600)
    assert cli("decode", clips / "00.mp4", "-o", track).code == 0
    assert [path.stat().st_mode & 0o077 for path in (track, tmp_path / "cache" / "mouths")] == [0, 0]


def test_standard_output_that_is_cut_short_is_an_error(tmp_path):
    write_wav(tmp_path / "a.wav", SOUND)
    with (tmp_path / "a.json").open("w") as file:
        run = subprocess.run(
            [sys.executable, "-u", "-m", "visemic", "decode", tmp_path / "a.wav", "--no-cache"],
            stdout=file,
            stderr=subprocess.PIPE,
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100)),
        )
    assert run.returncode == 1 and run.stderr.count(b"\n") == 1
