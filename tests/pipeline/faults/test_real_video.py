"""The video rows of the table of awkward recordings, read by the bundled model with default settings."""

import numpy as np
import pytest

import visemic
from visemic.data.scoring import count_errors, spoken
from visemic.stages.video import read_video

SAME = [
    *("portrait-phone.mov", "upside-down-tablet.mp4", "variable-rate.mp4", "ntsc-29.97.mp4"),
    *("starts-at-ten-minutes.ts", "non-square-pixels.mp4", "hevc-10bit-1080p.mp4", "GREYSCALE.MP4"),
    *("no-sound-no-duration.webm", "small-face-in-wide-shot.mp4", "silent-face-beside-talker.mp4"),
    "grey-first-frames.mp4",
]


@pytest.fixture(scope="module")
def read(shared):
    return lambda name: visemic.decode(shared / "awkward" / name)


def string(track):
    return spoken(viseme.id for viseme in track)


def speech_span(track):
    speech = [viseme for viseme in track if viseme.name != "sil"]
    return speech[0].start, speech[-1].end


@pytest.mark.parametrize("name", SAME)
def test_the_same_as_the_clean_file(read, name):
    clean, track = read("clean.mpg"), read(name)
    assert speech_span(clean) == pytest.approx((0.9, 2.0), abs=0.2)
    assert count_errors(string(clean), string(track)).edits <= 2
    # This file's pictures run two frames behind the clean file's: it has 77 of them, not 75.
    late = 0.08 if name.startswith("silent-face") else 0
    assert [edge - late for edge in speech_span(track)] == pytest.approx(speech_span(clean), abs=0.0601)
    assert [(gap.start, gap.end) for gap in track.gaps] == [(0, 0.4)] * name.startswith("grey-first")
    assert not track.warnings


def test_a_lost_face_is_a_gap(read):
    """The last blank picture is the one shown from 1.80 to 1.84 s."""
    track = read("face-lost-mid-clip.mp4")
    assert track.gaps == (visemic.Gap(1.4, 1.84, "no face"),)
    assert all(viseme.end <= 1.4 or viseme.start >= 1.84 for viseme in track)


def test_a_cut_to_another_person_reads_as_the_two_apart(shared):
    def frames_of(path):
        frames = np.array([picture.upright(288 / picture.size.imag) for picture in read_video(path, [])])
        return np.pad(frames, ((0, 0), (0, 0), ((360 - frames.shape[2]) // 2,) * 2, (0, 0)), "edge")

    shots = [frames_of(shared / name) for name in ("awkward/clean.mpg", "grid/s4/bbie5n.mp4")]
    joined = visemic.decode(np.concatenate(shots), fps=25)
    apart = [id for frames in shots for id in string(visemic.decode(frames, fps=25))]
    assert not joined.gaps and count_errors(apart, string(joined)).edits <= 2 * len(shots)


def test_a_file_cut_short_is_read_as_far_as_it_goes(read):
    track = read("cut-short.mpg")
    assert track.warnings == ("the file breaks off at 2.12 s; read up to there",)
    assert count_errors(string(read("clean.mpg")), string(track)).edits <= 3


def test_damaged_packets_are_read_past(read):
    track = read("damaged-packets.mpg")
    assert (track.duration, track.warnings) == (3, ("damaged data at 2.48 s; read past it",))
    assert len(string(track)) > 5


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("no-face.mp4", "no face found"),
        ("interrupted-recording.mp4", "stopped before"),
        ("empty.mp4", "is empty"),
    ],
)
def test_one_line_names_the_file_and_the_cause(shared, cli, name, cause):
    result = cli("decode", shared / "awkward" / name)
    (line,) = result.err.splitlines()
    assert (result.code, result.out) == (1, "") and name in line and cause in line
