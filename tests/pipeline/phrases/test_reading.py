import json
import os
import threading
import tracemalloc

import numpy as np
import pytest

import visemic
from visemic.data.frames import Frames, join
from visemic.recognisers.front_end import mouths_of
from visemic.recognisers.utterances import LONGEST_SECONDS, find_utterances
from visemic.runtime.cache import Cache
from visemic.runtime.recording import Recording
from visemic.synthetic import write_video
from visemic.synthetic.silent import ACTIONS, draw_silent_head

ORDER = ["k7", "مرحبا", "50% off"]
ENGLISH = ["show both", "banana farm", "five sheep"]


@pytest.fixture(scope="module")
def three(mouthing):
    return mouthing(*ORDER, seed=20)


@pytest.fixture(scope="module")
def three_file(three, tmp_path_factory):
    path = tmp_path_factory.mktemp("three") / "three.mkv"
    write_video(path, three[0])
    return path


def test_a_file_gives_each_phrase_in_turn(enrolled, three, three_file, cli):
    track = visemic.decode(three_file, model=enrolled)
    assert [word.word for word in track.words] == ORDER
    assert [word.end for word in track.words] == pytest.approx(three[1], abs=0.3)
    assert track.nbest[0].text == " ".join(ORDER)
    assert cli("decode", three_file, "--model", enrolled, "-f", "text").out.splitlines() == ORDER


def test_a_stream_gives_each_phrase_in_the_pause_after_it(enrolled, three):
    frames, ends = three
    shown = []

    def camera():
        for frame in frames:
            shown.append(frame)
            yield frame

    heard = [(one.text, len(shown) / 25) for one in visemic.stream(camera(), fps=25, model=enrolled)]
    assert [text for text, _ in heard] == ORDER
    assert all(0 < time - end <= 0.8 for (_, time), end in zip(heard[:-1], ends, strict=False))


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_pipe_gives_lines_of_json_or_of_text(enrolled, three_file, tmp_path, cli):
    def piped(*options):
        threading.Thread(target=pipe.write_bytes, args=[three_file.read_bytes()], daemon=True).start()
        return cli("decode", pipe, "--model", enrolled, *options).out.splitlines()

    os.mkfifo(pipe := tmp_path / "pipe")
    rows = list(map(json.loads, piped()))
    assert [row["text"] for row in rows] == ORDER and all(len(row["nbest"]) == 3 for row in rows)
    assert piped("-f", "text") == ORDER
    assert [word["word"] for word in json.loads("".join(piped("-f", "json")))["words"]] == ORDER


def test_a_camera_that_sees_nobody_says_so_once(enrolled, caplog):
    assert not list(visemic.stream(np.full((70, 64, 64, 3), 128, np.uint8), fps=10, model=enrolled))
    assert caplog.messages == ["frames: no face in view since 0 s"]


def test_a_grammar_is_followed_live_too(three):
    phrases = list(visemic.stream(three[0], fps=25, grammar=ENGLISH, threshold=0))
    assert [phrase.text for phrase in phrases] == ENGLISH
    assert all(len(phrase.nbest) == 3 for phrase in phrases)


@pytest.mark.parametrize("kind", ["enrolled", "grammar"])
def test_the_threshold_moves_and_rejection_keeps_the_best_three(kind, enrolled, mouthing):
    words = {"model": enrolled} if kind == "enrolled" else {"grammar": ENGLISH}
    frames, _ = mouthing("use up your juice", seed=3)
    strict, lenient = (visemic.decode(frames, fps=25, nbest=3, threshold=at, **words) for at in (0.9, 0))
    assert strict.rejected and not strict.words
    assert not lenient.rejected and lenient.words
    assert strict.nbest == lenient.nbest and len(strict.nbest) == 3


def test_speech_that_is_no_phrase_is_rejected(enrolled, mouthing):
    track = visemic.decode(mouthing("use up your juice", seed=3)[0], fps=25, model=enrolled)
    assert track.rejected and "no phrase is sure" in track.warnings[-1]
    assert sum(reading.probability for reading in track.nbest) < 0.5


@pytest.mark.parametrize("action", ACTIONS)
def test_a_mouth_that_moves_without_speaking_gives_no_phrase(action, enrolled):
    track = visemic.decode(draw_silent_head(action, 0, 4), fps=25, model=enrolled)
    assert track.rejected and not track.words and len(track.nbest) == 3


@pytest.mark.parametrize("kind", ["enrolled", "grammar"])
def test_no_threshold_gets_a_phrase_from_a_still_mouth(kind, enrolled, mouthing):
    words = {"model": enrolled} if kind == "enrolled" else {"grammar": ENGLISH}
    track = visemic.decode(mouthing("")[0], fps=25, nbest=3, threshold=0, **words)
    assert track.rejected and [reading.probability < 0.01 for reading in track.nbest] == [True] * 3


def test_a_threshold_needs_phrases_and_a_probability(enrolled, three_file):
    with pytest.raises(visemic.UsageError, match="needs --grammar"):
        visemic.decode(three_file, threshold=0.5)
    with pytest.raises(visemic.UsageError, match="from 0 to 1"):
        visemic.decode(three_file, model=enrolled, threshold=50)


@pytest.fixture(scope="module")
def tracked(enrolled, three_file):
    encoder = visemic.load_model(enrolled).encoder
    return encoder, join(mouths_of(Recording(three_file), Cache(), detector=encoder.detector))


def repeated(mouths, times, pictures=20):
    for turn in range(times):
        later = turn * mouths.size / 25
        for first in range(0, mouths.size, pictures):
            block = mouths.cut(first, first + pictures)
            starts = later + (first + np.arange(block.size)) / 25
            yield Frames(starts, starts + 1 / 25, block.clarity, block.values.copy())


def test_utterances_do_not_depend_on_the_blocks(tracked):
    encoder, mouths = tracked
    whole, singly = (list(find_utterances(encoder, repeated(mouths, 1, size))) for size in (10_000, 1))
    assert len(whole) == 3
    for one, other in zip(whole, singly, strict=True):
        assert one[:2] == other[:2] and np.allclose(one.features, other.features, atol=1e-3)


def test_memory_does_not_grow_with_the_input(tracked):
    encoder, mouths = tracked
    tracemalloc.start()
    held = [tracemalloc.get_traced_memory()[0] for _ in find_utterances(encoder, repeated(mouths, 12))]
    tracemalloc.stop()
    assert len(held) == 36 and held[-3] - held[9] < mouths.values.nbytes


def test_speech_with_no_pause_is_cut(tracked):
    encoder, mouths = tracked
    speech = next(find_utterances(encoder, [mouths])).mouths.cut(5, -5)
    lengths = [one.end - one.start for one in find_utterances(encoder, repeated(speech, 25))]
    assert LONGEST_SECONDS - 1 < max(lengths) <= LONGEST_SECONDS + 0.02
