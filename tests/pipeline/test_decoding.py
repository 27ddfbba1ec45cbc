import json
import subprocess
import sys
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import visemic
from visemic.data.corpus import Corpus
from visemic.data.language.grammar import read_grammar
from visemic.data.scoring import count_errors, spoken
from visemic.decoding.words import WordGraph
from visemic.stages.video import read_video
from visemic.synthetic import draw_utterance, write_video

PHRASES = ["we are", "use up", "banana", "transit", "father joke", "five fish"]


@pytest.fixture(scope="module")
def read(drawn_model):
    return lambda frames, **options: visemic.decode(frames, fps=25, model=drawn_model, **options)


def ids(segments):
    return spoken(getattr(each, "id", 0) for each in segments)


@settings(max_examples=12, deadline=None, derandomize=True)
@given(st.integers(1, 60), st.sampled_from([5, 23.976, 30, 120]), st.sets(st.integers(1, 59), max_size=20))
def test_a_track_tiles_the_duration(drawn_model, count, fps, blank):
    frames = np.resize(draw_utterance("mouth show", 0).frames, (count, 192, 192, 3))
    frames[[number for number in blank if number < count]] = 90
    if fps == 120:
        frames[:3] = frames[0]
    track = visemic.decode(frames, fps=fps, model=drawn_model)
    timeline = track.timeline()
    assert timeline[0].start == 0 and timeline[-1].end == track.duration == pytest.approx(
        count / fps, abs=1e-5
    )
    assert all(a.start < a.end == b.start for a, b in pairwise(timeline))
    assert all(0 <= viseme.confidence <= 1 for viseme in track)


@pytest.mark.parametrize("talker", range(3))
def test_a_still_face_is_silence(talker):
    face = draw_utterance("", talker, talker=talker).frames[0]
    grain = np.random.default_rng(talker).normal(0, 2, (60, *face.shape[:2], 1))
    assert ids(visemic.decode((face + grain).clip(0, 255).astype(np.uint8), fps=25)) == []


def test_new_faces_that_only_sway_are_silence():
    faces = (np.tile(draw_utterance("", talker, talker=talker).frames, (4, 1, 1, 1)) for talker in range(10))
    assert [ids(visemic.decode(frames, fps=25)) for frames in faces] == [[]] * 10


def test_a_known_face_that_only_sways_is_silence(read):
    assert ids(read(np.tile(draw_utterance("", 0).frames, (4, 1, 1, 1)))) == []


def test_a_real_face_between_sentences_is_silence(shared):
    for clip in Corpus.open(shared / "grid", clips=shared / "splits" / "grid-s1-test.txt").clips[::50]:
        closing = [picture.upright() for picture in read_video(clip.path, [])][-6:]
        assert ids(visemic.decode((closing + closing[::-1]) * 5, fps=25)) == []


def test_a_phrase_is_read_with_its_times(read):
    said = draw_utterance("father joke", 5)
    track = read(said.frames, grammar=PHRASES, nbest=3)
    assert [word.word for word in track.words] == ["father", "joke"] and not track.rejected
    assert [word.start for word in track.words] == pytest.approx(
        [w.start for w in said.labels.timed_words], abs=0.1
    )
    assert track.nbest[0].text == "father joke" and len({each.text for each in track.nbest}) == 3


def test_words_that_look_alike_are_alternatives(read):
    (word,) = read(draw_utterance("match", 5).frames, grammar=["match", "patch", "batch", "shoe"]).words
    assert {word.word, *word.alternatives} == {"match", "patch", "batch"} and word.confidence <= 0.34


@pytest.mark.parametrize("text", ["mouth show cook leaf", ""])
def test_what_fits_no_phrase_is_rejected(read, text):
    track = read(draw_utterance(text, 5).frames, grammar=PHRASES)
    assert track.rejected and not track.words and bool(ids(track)) == bool(text)


def test_a_transcript_is_aligned_and_a_strange_word_is_guessed(read, tmp_path):
    (tmp_path / "said.txt").write_text("Father, joak!")
    track = read(draw_utterance("father joke", 5).frames, transcript=tmp_path / "said.txt")
    assert [word.word for word in track.words] == ["Father", "joak"] and "joak" in track.warnings[0]


def test_live_visemes_settle_in_time_and_agree(read, drawn_model):
    frames = draw_utterance("mouth show fish we are joke page", 3).frames
    remaining, segments = iter(list(frames)), []
    for segment in visemic.stream(remaining, fps=25, model=drawn_model):
        assert (len(frames) - remaining.__length_hint__()) / 25 - segment.start <= 0.6 + 1e-6
        segments.append(segment)
    assert all(a.end == b.start for a, b in pairwise(segments)) and segments[-1].end == len(frames) / 25
    assert count_errors(ids(read(frames)), ids(segments)).accuracy > 0.8


def test_a_pipe_gives_json_lines(drawn_model, tmp_path):
    said = draw_utterance("mouth show", 3)
    write_video(tmp_path / "a.ts", said.frames)
    command = [sys.executable, "-m", "visemic", "decode", "-"]
    run = subprocess.run(command, input=(tmp_path / "a.ts").read_bytes(), capture_output=True, check=True)
    lines = [json.loads(line) for line in run.stdout.splitlines()]
    assert lines[0].keys() == {"start", "end", "id", "viseme", "confidence"} and not run.stderr
    assert lines[-1]["end"] == pytest.approx(said.duration)


def test_tracks_are_the_same_for_any_number_of_jobs(drawn, drawn_model):
    one, two = (list(visemic.decode_all(drawn.test, model=drawn_model, jobs=n, cache=False)) for n in (1, 2))
    assert one == two and all(outcome.track for outcome in one)


def test_a_new_model_reuses_the_tracked_mouth(drawn, drawn_model, tmp_path, monkeypatch):
    monkeypatch.setenv("VISEMIC_CACHE", str(tmp_path))
    clip = next(drawn.test.rglob("*.mp4"))
    expected = visemic.decode(clip, model=drawn_model, cache=False)
    visemic.decode(clip)
    monkeypatch.setattr("visemic.recognisers.front_end.read_video", None)
    assert visemic.decode(clip, model=drawn_model) == expected


@pytest.mark.parametrize(
    "options",
    [{}, {"fps": 25, "sample_rate": 8000}, {"fps": 0}, {"fps": 25, "nbest": 2}, {"fps": 25, "grammar": []}],
)
def test_wrong_use_of_arrays_is_explained(options):
    with pytest.raises(visemic.UsageError):
        visemic.decode(np.zeros((2, 32, 32, 3), np.uint8), **options)


def test_a_word_that_cannot_be_guessed_is_named_with_its_line(read, tmp_path):
    (tmp_path / "said.txt").write_text("we are\nслово")
    with pytest.raises(visemic.InputError, match=r'said.txt, line 2: "слово" is not in the dictionary'):
        read(np.zeros((2, 32, 32, 3), np.uint8), transcript=tmp_path / "said.txt")


def test_a_generator_may_reuse_its_buffer(read):
    frames = draw_utterance("mouth show", 3).frames[..., 1]

    def camera(buffer=np.empty_like(frames[0])):  # noqa: B008
        for frame in frames:
            buffer[:] = frame
            yield buffer

    assert read(camera()) == read(frames)


@pytest.mark.parametrize(
    ("rule", "sentences"),
    [("we | we are | use up", 3), ("(we | use) (are | up | zoo)", 6), ("(we | up)+", 6)],
)
def test_a_grammars_choices_are_counted(drawn_model, tmp_path, rule, sentences):
    (tmp_path / "a.jsgf").write_text(f"public <s> = {rule};")
    graph = WordGraph(
        visemic.load_model(drawn_model).hmms, read_grammar(tmp_path / "a.jsgf"), lambda _: [(1,)]
    )
    assert np.exp(graph.log_choices(2)) == pytest.approx(sentences)
