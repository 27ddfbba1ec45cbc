import json
import sys
from dataclasses import replace

import numpy as np
import pytest

import visemic
from visemic.bundled import BUNDLED
from visemic.data.frames import join
from visemic.data.scoring import count_errors, spoken
from visemic.data.segments import Viseme
from visemic.decoding.transcriber import speech_spans
from visemic.runtime.cache import Cache
from visemic.runtime.recording import Recording
from visemic.synthetic.voice import WORDS, say, write_wav

COMMANDS = ["yes", "no", "up", "down", "left", "right", "stop", "go", "open", "close"]


def names(track):
    return " ".join(viseme.name for viseme in track if viseme.id)


def test_english_gets_timed_words_and_phones_unless_it_is_free(reading):
    path, lines, _ = reading
    track, free = visemic.decode(path), visemic.decode(path, free=True)
    assert count_errors(" ".join(lines).split(), [word.word for word in track.words]).accuracy > 0.6
    assert (track.phones[0].start, track.phones[-1].end) <= (track.words[0].start, track.duration)
    assert (track.evidence, free.words, free.phones) == ("audio", (), ()) and track.model.startswith(
        "phonemes/"
    )


def test_speech_that_is_no_word_is_read_freely(shared, write):
    arpa = write("a.arpa", "\\data\\\n\\1-grams:\n-0.3 please\n-0.3 window\n\\end\\\n")
    clean = shared / "awkward" / "clean.wav"
    track, free = visemic.decode(clean, language_model=arpa), visemic.decode(clean, free=True)
    assert [word.word for word in track.words] == ["please"]
    assert count_errors(*(spoken(v.id for v in each) for each in (free, track))).edits <= 3


def test_a_users_own_model_searches_an_arpa_file(drawn_model, write, tmp_path):
    from visemic.synthetic import draw_utterance

    arpa = write("a.arpa", "\\data\\\n\\1-grams:\n-0.5 mouth\n-0.5 show\n-0.5 we\n-0.5 <unk>\n\\end\\\n")
    track = visemic.decode(
        draw_utterance("we show mouth", 2).frames, fps=25, model=drawn_model, language_model=arpa
    )
    assert [word.word for word in track.words] == ["we", "show", "mouth"]


def test_two_sources_of_words_are_refused(cli, write, tmp_path):
    write_wav(tmp_path / "a.wav", say(["we"])[0])
    run = cli("decode", tmp_path / "a.wav", "--free", "--grammar", write("g.txt", "we"))
    assert run.code == 2 and "--grammar or --free" in run.err


def test_the_network_hears_the_same_in_blocks_of_any_size(monkeypatch):
    model, samples = visemic.load_model(BUNDLED["audio"]), say(WORDS[:12])[0]
    features = join(model.features(Recording("a", [samples], 16_000), Cache()))
    monkeypatch.setattr("visemic.recognisers.phonemes._BLOCK_FRAMES", 1)
    pieces = (features.cut(first, first + 37) for first in range(0, features.size, 37))
    np.testing.assert_allclose(
        join(model.hear(pieces)).values, join(model.hear([features])).values, atol=2e-3
    )


def test_a_phoneme_model_whose_parts_do_not_fit_is_refused(tmp_path):
    model = visemic.load_model(BUNDLED["audio"])
    replace(model, log_priors=model.log_priors[3:]).save(tmp_path / "a.npz")
    with pytest.raises(visemic.InputError, match="damaged model"):
        visemic.load_model(tmp_path / "a.npz")


@pytest.mark.parametrize("free", [False, True])
def test_a_held_vowel_is_held(shared, free):
    track = visemic.decode(shared / "reported" / "held-vowel.wav", free=free)
    held = sum(
        min(v.end, 3.78) - max(v.start, 1.74)
        for v in track
        if v.name == "ih" and v.end > 1.74 and v.start < 3.78
    )
    assert held > 1.8


def test_a_word_with_no_silence_around_it(shared):
    assert names(visemic.decode(shared / "reported" / "tight-word.wav")) == "PP nn ou"


@pytest.mark.xfail(strict=True, reason="the two readings differ by 5 of 12 visemes")
def test_a_high_voice_reads_nearly_as_the_clean_one(shared):
    tracks = [visemic.decode(shared / name) for name in ("awkward/clean.wav", "reported/high-voice.wav")]
    assert count_errors(*(spoken(v.id for v in track) for track in tracks)).edits <= 3


def test_arabic_words_are_no_english_commands(shared, hear):
    words = sorted((shared / "arabic-commands").glob("*/*.opus"))[::91]
    tracks = [visemic.decode(hear(word), sample_rate=16_000, grammar=COMMANDS) for word in words]
    assert len(tracks) == 40 and sum(not track.rejected for track in tracks) <= 4


def test_transcribing_without_the_extra_says_what_to_do(cli, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "transformers", None)
    write_wav(tmp_path / "a.wav", say(["we"])[0])
    run = cli("decode", tmp_path / "a.wav", "--transcribe")
    assert (run.code, run.err.count("\n")) == (2, 1) and 'pip install ".[transcribe]"' in run.err


def test_whisper_is_given_speech_alone_in_pieces_that_it_can_take():
    starts = [*np.arange(1, 61, 0.5), 70, 80, 80.5]
    spans = speech_spans(
        visemic.Track("", 90, tuple(Viseme(start, start + 0.4, 1, "PP") for start in starts))
    )
    assert all(0 < end - start < 30 for start, end in spans) and np.all(np.diff(np.ravel(spans)) >= 0)
    assert [any(start <= moment < end for start, end in spans) for moment in starts].count(
        False
    ) == 1  # a click


def test_the_track_says_what_it_was_read_from(cli, tmp_path):
    write_wav(tmp_path / "a.wav", say(["we"])[0])
    tree = json.loads(cli("decode", tmp_path / "a.wav", "--from", "both").out)
    assert (tree["evidence"], tree["offset"]) == ("audio", None)
