import re

import av
import numpy as np
import pytest

import visemic
from visemic.bundled import BUNDLED, medium_of
from visemic.data.scoring import count_errors, spoken
from visemic.data.segments import Viseme
from visemic.labelling.evaluation import closures_met
from visemic.stages.sound import from_arrays
from visemic.synthetic.voice import WORDS, say, write_wav

SOUND, LABELS = say(["father", "show", "banana", "use", "up"], talker=2)
AWKWARD = {
    "telephone-8k.wav": ("wav", "pcm_mulaw", 8000, [1]),
    "24-bit-48k.wav": ("wav", "pcm_s24le", 48_000, [1, 1]),
    "quiet-float.wav": ("wav", "pcm_f32le", 16_000, [1e-4]),
    "right-channel-only.wav": ("wav", "pcm_s16le", 44_100, [0, 1]),
    "channels-that-cancel.wav": ("wav", "pcm_s16le", 16_000, [1, -1]),
    "mp3-named-wav.wav": ("mp3", "libmp3lame", 44_100, [1]),
    "cover-art.mp3": ("mp3", "libmp3lame", 44_100, [1]),
}


def encode(path, container, codec, rate, gains, *, cover=False):
    samples = np.concatenate(list(from_arrays([SOUND], 16_000, rate, live=False)))
    layout = "stereo" if len(gains) == 2 else "mono"
    with av.open(str(path), "w", format=container) as output:
        stream = output.add_stream(codec, rate, layout=layout)
        if cover:
            picture = output.add_stream("png")
            picture.cctx.width, picture.cctx.height, picture.cctx.pix_fmt = 16, 16, "rgb24"
            output.mux([*picture.encode(av.VideoFrame(16, 16, "rgb24")), *picture.encode()])
        frame = av.AudioFrame.from_ndarray(np.outer(gains, samples).astype(np.float32), "fltp", layout)
        frame.sample_rate = rate
        output.mux([*stream.encode(frame), *stream.encode()])


def assert_same(track, clean):
    """Within two edits, with speech starting and ending within 60 ms."""
    (speech, wanted), ends = (
        ([v for v in each if v.id] for each in (track, clean)),
        pytest.approx(0, abs=0.0601),
    )
    assert count_errors(*(spoken(v.id for v in each) for each in (clean, track))).edits <= 2
    assert (speech[0].start - wanted[0].start, speech[-1].end - wanted[-1].end) == (ends, ends)


@pytest.mark.parametrize("name", AWKWARD)
def test_awkward_files_read_as_the_clean_one(network_model, tmp_path, name):
    write_wav(tmp_path / "clean.wav", SOUND)
    encode(tmp_path / name, *AWKWARD[name], cover="cover" in name)
    assert_same(*(visemic.decode(tmp_path / each, model=network_model) for each in (name, "clean.wav")))
    assert medium_of(tmp_path / name) == "audio"


@pytest.mark.parametrize("name", [name for name in AWKWARD if "cancel" not in name])
def test_real_awkward_files_read_as_the_clean_one(shared, name):
    assert_same(*(visemic.decode(shared / "awkward" / each) for each in (name, "clean.wav")))


def backgrounds():
    rng, times = np.random.default_rng(0), np.arange(48_000) / 16_000
    hiss = rng.normal(0, 0.01, len(times))
    pitches = np.repeat(220 * 2 ** (rng.integers(12, size=12) / 12), 4000)
    tune = sum(np.sin(2 * np.pi * k * pitches * times) / k**2 for k in range(1, 6)) * np.exp(
        -8 * (times % 0.25)
    )
    return {
        "digital silence": 0 * times,
        "a constant": 0 * times + 0.3,
        "hiss": hiss,
        "rumble": np.cumsum(hiss) / 20,
        "hum": 0.1 * np.sin(2 * np.pi * 50 * times) + hiss / 10,
        "a tune": 0.3 * tune + hiss / 10,
    }


@pytest.mark.parametrize("name", backgrounds())
def test_what_is_not_speech_is_silence(name):
    track = visemic.decode(backgrounds()[name], sample_rate=16_000)
    assert [(each.start, each.end, each.name) for each in track] == [(0, 3, "sil")]
    assert 0.5 < track.visemes[0].confidence <= 1


@pytest.mark.parametrize("samples", [1, 79, 80, 400, 1000])
def test_a_few_samples_give_silence_or_one_line(cli, tmp_path, samples):
    write_wav(tmp_path / "a.wav", SOUND[:samples])
    result = cli("decode", tmp_path / "a.wav")
    assert (result.code, result.err.count("\n")) == ((1, 1) if samples < 80 else (0, 0))


def test_samples_that_are_not_numbers_spoil_only_themselves(gaussian_model):
    spoilt = SOUND.copy()
    spoilt[[100, 200]] = np.nan, np.inf
    assert_same(*(visemic.decode(each, sample_rate=16_000, model=gaussian_model) for each in (spoilt, SOUND)))


def test_a_transcript_is_aligned_and_a_new_word_is_guessed(gaussian_model, tmp_path):
    (tmp_path / "said.txt").write_text("Father, show “bannanna”: use up!")
    track = visemic.decode(SOUND, sample_rate=16_000, model=gaussian_model, transcript=tmp_path / "said.txt")
    assert [each.word for each in track.words] == ["Father", "show", "bannanna", "use", "up"]
    assert [w.start for w in track.words] == pytest.approx([w.start for w in LABELS.timed_words], abs=0.04)
    assert ['"bannanna" is not in the dictionary' in line for line in track.warnings] == [True]


def test_a_listed_phrase_is_kept_and_another_rejected(gaussian_model):
    phrases = ["father show banana use up", "five fish both yes"]
    kept, other = (
        visemic.decode(SOUND, sample_rate=16_000, model=gaussian_model, grammar=each)
        for each in (phrases, phrases[1:])
    )
    assert (" ".join(each.word for each in kept.words), kept.rejected, other.rejected) == (
        phrases[0],
        False,
        True,
    )


def test_live_visemes_settle_soon_and_tile_the_sound():
    sound, heard, reached = say(WORDS[:12])[0], 0.0, 0.0

    def microphone():
        nonlocal heard
        for first in range(0, len(sound), 320):
            heard = (first + 320) / 16_000
            yield sound[first : first + 320]

    for viseme in visemic.stream(microphone(), sample_rate=16_000):
        assert viseme.start == reached
        assert heard - viseme.start <= 0.6
        reached = viseme.end
    assert reached == len(sound) / 16_000


def test_the_bundled_model_is_small():
    assert BUNDLED["audio"].stat().st_size < 10e6


def test_a_closure_counts_within_40_ms():
    said = [Viseme(1.0, 1.1, 1, "PP"), Viseme(2.0, 2.1, 1, "PP"), Viseme(3.0, 3.1, 4, "DD")]
    assert closures_met(said, [Viseme(1.14, 1.2, 1, "PP"), Viseme(1.8, 1.95, 1, "PP")]) == [True, False]


def test_the_comparison_with_pocketsphinx(cli, voices, gaussian_model, tmp_path):
    gaussian_model.save(tmp_path / "model.npz")
    (tmp_path / "one.txt").write_text("talker1/synthetic000")
    lists = ["--clips", tmp_path / "one.txt", "--development-clips", tmp_path / "one.txt"]
    result = cli(
        "reproduce", "speech-peer", voices, "--development", voices, *lists, "--model", tmp_path / "model.npz"
    )
    ours, words, phones = map(float, re.findall(r" 1 +([\d.]+)%", result.out))
    assert ours > 80 > max(words, phones) > 0
