"""One clip in many containers, whole, cut short, and with jumps in its clock."""

import io
import os
import threading
from dataclasses import replace
from fractions import Fraction
from itertools import pairwise, product

import av
import numpy as np
import pytest

import visemic
from visemic.bundled import BUNDLED
from visemic.stages.clock import Clock
from visemic.stages.sound import read_sound
from visemic.stages.video import read_video
from visemic.synthetic import draw_utterance
from visemic.synthetic.voice import say, write_wav

SOUND = say(["father", "show"])[0]
TICK = Fraction(1, 90_000)
CODECS = {
    "mp4": ("aac", "libx264", "libx265", "mpeg4"),
    "mov": ("pcm_s16le", "libx264", "mpeg2video"),
    "mkv": ("flac", "libx264", "mpeg4"),
    "ts": ("mp2", "libx264", "mpeg2video"),
    "mpg": ("mp2", "mpeg2video"),
    "avi": ("pcm_s16le", "libx264", "mpeg4"),
    "flv": ("aac", "libx264"),
}
SWEEP = [
    case
    for container, (_, *codecs) in CODECS.items()
    for case in product([container], codecs, ["0", "2"], ["picture first", "sound first"], [0, 700])
    if container != "avi" or not case[-1]  # an AVI has no start time
]
QUICK = {
    "libx264": {"preset": "ultrafast", "crf": "18"},
    "libx265": {"preset": "ultrafast", "crf": "18", "x265-params": "log-level=none:pools=none:bframes=BF"},
}


def film(path, frames, codec="libx264", b_frames="0", order="picture first", start=0, **muxing):
    """The frames at 25 a second, with SOUND."""
    with av.open(str(path), "w", container_options=muxing) as output:
        adders = {
            "picture": lambda: output.add_stream(codec, 25, options),
            "sound": lambda: output.add_stream(CODECS[path.suffix[1:]][0], 32_000, layout="mono"),
        }
        options = {key: value.replace("BF", b_frames) for key, value in QUICK.get(codec, {"b": "2M"}).items()}
        options["bf"] = b_frames
        streams = {name: adders[name]() for name in sorted(adders, reverse=order == "sound first")}
        video = streams["picture"]
        video.cctx.height, video.cctx.width = frames[0].shape[:2]
        video.cctx.pix_fmt, video.cctx.thread_count = "yuv420p", 1
        packets = sound_packets(streams["sound"], np.repeat(SOUND, 2), start)
        for number, image in enumerate(frames):
            frame = av.VideoFrame.from_ndarray(image, format="rgb24")
            frame.pts, frame.time_base = 25 * start + number, Fraction(1, 25)
            packets += video.encode(frame)
        output.mux(sorted([*packets, *video.encode()], key=lambda packet: packet.dts * packet.time_base))
    return path


def sound_packets(stream, samples, start=0, *, last=True):
    rate, packets = stream.cctx.sample_rate, []
    for first in range(0, len(samples), 1000):
        frame = av.AudioFrame.from_ndarray(samples[None, first : first + 1000].astype("f4"), "fltp", "mono")
        frame.sample_rate, frame.pts, frame.time_base = rate, round(rate * start) + first, Fraction(1, rate)
        packets += stream.encode(frame)
    return packets + (stream.encode() if last else [])


def record(path, codec, *starts):
    """SOUND from each of some times."""
    with av.open(str(path), "w") as output:
        stream = output.add_stream(codec, 16_000, layout="mono")
        for start in starts:
            output.mux(sound_packets(stream, SOUND, start, last=start == starts[-1]))
    return path


def speech(track):
    spoken = [viseme for viseme in track if viseme.id]
    return spoken[0].start, spoken[-1].end


@pytest.fixture(scope="module")
def clean(said):
    return speech(visemic.decode(said.frames, fps=25)), speech(visemic.decode(SOUND, sample_rate=16_000))


def test_the_sweep_is_wide():
    assert len(SWEEP) >= 60


@pytest.mark.parametrize("case", SWEEP, ids=lambda case: "-".join(map(str, case)))
def test_every_frame_is_kept_and_speech_stays_in_its_place(said, clean, tmp_path, case):
    path = film(tmp_path / f"a.{case[0]}", said.frames, *case[1:])
    assert len(list(read_video(path, []))) == len(said.frames)
    for medium, wanted in zip(("video", "audio"), clean, strict=True):
        track = visemic.decode(path, medium=medium, cache=False)
        assert speech(track) == pytest.approx(wanted, abs=0.0401) and not track.warnings, medium


def amount(path, medium):
    """How much is read, and the warnings."""
    warnings = []
    if medium == "video":
        return len(list(read_video(path, warnings))), warnings
    return sum(map(len, read_sound(path, warnings))), warnings


@pytest.mark.parametrize(
    ("name", "codec"),
    [
        *product(["a.mp4", "a.mov", "a.mkv", "a.avi", "a.flv"], [None]),
        *{"a.mp3": "libmp3lame", "a.flac": "flac", "a.wav": "pcm_s16le", "a.aiff": "pcm_s16be"}.items(),
        *{"a.mka": "libopus", "a.wv": "wavpack"}.items(),
    ],
)
def test_a_file_cut_at_any_of_20_points_brings_a_warning_or_a_refusal(said, tmp_path, name, codec):
    path, muxing = tmp_path / name, {"movflags": "faststart"} if name in ("a.mp4", "a.mov") else {}
    whole = (record(path, codec, 0) if codec else film(path, said.frames, **muxing)).read_bytes()
    for medium in ["audio"] if codec else ["video", "audio"]:
        path.write_bytes(whole)
        everything, warnings = amount(path, medium)
        assert not warnings
        for point in range(1, 21):
            path.write_bytes(whole[: len(whole) * point // 21])
            try:
                read, warnings = amount(path, medium)
            except visemic.InputError:
                continue
            assert warnings or (read == everything and medium == "audio" and not codec), (medium, point)


def test_damage_in_a_pipe_is_warned_of(said, tmp_path, cli):
    whole = film(tmp_path / "a.mkv", said.frames).read_bytes()
    os.mkfifo(pipe := tmp_path / "pipe")
    writer = threading.Thread(target=pipe.write_bytes, args=[whole[: len(whole) // 2]], daemon=True)
    writer.start()
    result = cli("decode", pipe)
    assert result.code == 0 and result.out and "breaks off" in result.err


def cached_bytes(folder):
    return sum(path.stat().st_size for path in folder.rglob("*.entry"))


@pytest.mark.parametrize("jump", [30, 5000])
def test_a_jump_is_a_gap_on_the_files_clock_at_no_cost(encode, said, clean, tmp_path, monkeypatch, jump):
    monkeypatch.setenv("VISEMIC_CACHE", str(tmp_path / "cache"))
    times = np.arange(len(said.frames)) / 25
    path = encode(tmp_path / "a.mkv", [*said.frames, *said.frames], times=[*times, *(jump + times)])
    lenient = replace(visemic.load_model(BUNDLED["video"]), rejection_per_second=1e9)
    track = visemic.decode(path)
    aligned = visemic.decode(path, model=lenient, grammar=["mouth show mouth show"])
    assert [(gap.start, gap.end) for gap in track.gaps] == [pytest.approx((times[-1], jump), abs=0.021)]
    assert speech(track) == pytest.approx((clean[0][0], jump + clean[0][1]), abs=0.1)
    assert aligned.words[2].start - aligned.words[0].start == pytest.approx(jump, abs=0.1)
    assert track.duration == pytest.approx(jump + said.duration) and cached_bytes(tmp_path) < 2e6
    assert list(visemic.stream(path))[-1].end == track.duration


def test_twelve_frames_far_apart_cost_little(encode, said, tmp_path, monkeypatch):
    monkeypatch.setenv("VISEMIC_CACHE", str(tmp_path / "cache"))
    path = encode(tmp_path / "a.mkv", said.frames[:12], times=590 * np.arange(12))
    assert visemic.decode(path).gaps[0].end == pytest.approx(11 * 590) and cached_bytes(tmp_path) < 3e6


def test_sound_after_a_long_hole_stays_on_the_files_clock(clean, tmp_path):
    track = visemic.decode(record(tmp_path / "a.mka", "pcm_s16le", 0, 601 + len(SOUND) / 16_000), cache=False)
    assert speech(track)[1] == pytest.approx(601 + len(SOUND) / 16_000 + clean[1][1], abs=0.0401)


@pytest.mark.parametrize("starts", [(0, 5000.5), (0, 30, 60)])
def test_a_hole_in_the_sound_is_a_gap_at_no_cost(clean, tmp_path, monkeypatch, starts):
    monkeypatch.setenv("VISEMIC_CACHE", str(tmp_path / "cache"))
    track, seconds = visemic.decode(record(tmp_path / "a.mka", "pcm_s16le", *starts)), len(SOUND) / 16_000
    wanted = [pytest.approx((a + seconds, int(b)), abs=0.011) for a, b in pairwise(starts)]
    assert [(gap.start, gap.end) for gap in track.gaps] == wanted and track.gaps[0].reason == "no sound"
    assert speech(track)[1] == pytest.approx(starts[-1] + clean[1][1], abs=0.0401)
    assert cached_bytes(tmp_path) < 3e5


@pytest.mark.parametrize(
    ("stamps", "times"),
    [
        ([0, 1, 9000, 3, 4], [0, 1, 2, 3, 4]),
        ([0, 1, -9000, -8999, 4], [0, 1, 2, 3, 4]),
        ([0, 1, 9000, 9001, 18_000], [0, 1, 9000, 9001, 18_000]),
        ([0, 1, 2, 0, None], [0, 1, 2, 3, 4]),
    ],
    ids=["damaged ahead", "damaged behind", "paused", "joined"],
)
def test_a_damaged_timestamp_is_no_pause(stamps, times):
    frames = (type("Frame", (), {"time": stamp}) for stamp in stamps)
    assert [time for _, time in Clock(0, 1).timed(frames)] == times


def test_a_recording_past_the_limit_is_refused(encode, said, tmp_path):
    path = record(tmp_path / "a.mka", "pcm_s16le", 0, 8 * 86_400)
    with pytest.raises(visemic.InputError, match="limit of 7 days"):
        visemic.decode(path)


@pytest.mark.parametrize("degrees", [0, 90, 180, 270])
def test_faces_count_from_the_left_as_a_mirroring_player_shows_them(encode, said, tmp_path, degrees):
    shown = np.concatenate([said.frames, np.repeat(said.frames[:1], len(said.frames), axis=0)], axis=2)
    stored = np.rot90(shown[:, :, ::-1], -degrees // 90, axes=(1, 2))
    path = encode(tmp_path / "a.mp4", stored, turn=(degrees, True))
    assert np.abs(next(read_video(path, [])).upright().astype(int) - shown[0]).mean() < 3
    assert [any(viseme.id for viseme in visemic.decode(path, face=face)) for face in (1, 2)] == [True, False]


@pytest.mark.parametrize("picture", ["photograph", "slide"])
def test_a_still_picture_with_a_voice_points_to_the_sound(tmp_path, cli, picture):
    still = draw_utterance("").frames[0] if picture == "photograph" else np.full((64, 64, 3), 200, np.uint8)
    (line,) = cli("decode", film(tmp_path / "a.mp4", [still] * 40)).err.splitlines()
    assert line.endswith("it has sound, which --from audio reads")


def test_info_finds_a_length_that_the_header_lacks(encode, said, tmp_path, cli):
    path = encode(tmp_path / "a.mkv", said.frames, muxing={"live": "1"})
    with av.open(path) as container:
        assert container.duration is None
    assert f'"seconds": {said.duration}' in cli("info", tmp_path, "--json").out


def test_pyavs_frames_are_taken(said, tmp_path):
    write_wav(tmp_path / "a.wav", SOUND)
    for path, rate in (
        (tmp_path / "a.wav", {"sample_rate": 16_000}),
        (film(tmp_path / "a.mp4", said.frames), {"fps": 25}),
    ):
        with av.open(path) as container:
            track = visemic.decode(container.decode(container.streams[0]), **rate)
        assert speech(track) == pytest.approx(speech(visemic.decode(path)), abs=0.0401)


@pytest.mark.parametrize(
    "options",
    [
        {"transcript": "father show"},
        {"transcript": ["father", "show"]},
        {"grammar": "father show"},
        {"grammar": [["father"]]},
        {"grammar": ["father"], "nbest": 0},
        {"grammar": ["father"], "nbest": 101},
        {"face": "1"},
        {"source": None},
        {"source": io.BytesIO(b"RIFF")},
        {"sample_rate": None, "fps": "fast"},
    ],
    ids=lambda options: str(options)[:40].partition(" object at")[0],
)
def test_a_wrong_request_is_a_usage_error(options):
    with pytest.raises(visemic.UsageError):
        visemic.decode(**{"source": SOUND, "sample_rate": 16_000} | options)


@pytest.mark.parametrize("words", [100_001, 1_000_000])
def test_a_script_past_the_limit_is_refused(tmp_path, words):
    (tmp_path / "a.txt").write_text("we " * words)
    with pytest.raises(visemic.InputError, match=r"a\.txt: .* than the limit"):
        visemic.decode(SOUND, sample_rate=16_000, transcript=tmp_path / "a.txt")
