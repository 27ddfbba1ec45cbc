"""Scripts that differ from what was said."""

import shutil
from dataclasses import replace

import numpy as np
import pytest

import visemic
from visemic.bundled import BUNDLED
from visemic.data.corpus import Corpus
from visemic.data.language.inventory import bundled_inventory
from visemic.labelling.references import reference_of
from visemic.runtime.cache import Cache
from visemic.synthetic.voice import write_wav

SAID = ["Bin", "blue", "at", "L", "eight", "please"]
NEVER_SAID = "purple monkeys were juggling seven frozen pineapples underneath the bridge"


@pytest.fixture
def aligned(write):
    return lambda path, text: visemic.decode(path, transcript=write("script.txt", text), cache=False)


@pytest.fixture
def corpus(shared, tmp_path):
    (folder := tmp_path / "corpus").mkdir()
    shutil.copy(shared / "awkward" / "clean.wav", folder / "a.wav")
    return folder


@pytest.mark.parametrize(
    "name", ["speaker-name.txt", "stage-direction.txt", "line.srt", "line.vtt", "unspoken-words.txt"]
)
def test_only_what_is_said_is_aligned(shared, name):
    track = visemic.decode(shared / "awkward" / "clean.wav", transcript=shared / "reported" / name)
    assert [word.word for word in track.words] == SAID
    assert (track.words[0].start, track.words[-1].end) == pytest.approx((0.9, 2.0), abs=0.08)
    assert ['"Thank you" is not said' in line for line in track.warnings] == [True] * name.startswith(
        "unspoken"
    )


def test_the_sound_chooses_among_readings_and_keeps_what_is_said_in_brackets(shared, aligned):
    track = aligned(shared / "awkward" / "clean.wav", "Bin (blue) at L VIII *pants* please")
    assert [word.word for word in track.words] == ["Bin", "blue", "at", "L", "VIII", "please"]
    assert [p.phoneme for p in track.phones if track.words[4].start <= p.start < track.words[4].end] == [
        "EY",
        "T",
    ]


def test_a_missing_line_and_an_unspoken_one_harm_only_themselves(reading, aligned):
    path, lines, starts = reading
    true = aligned(path, "\n".join(lines))
    loose = aligned(path, "\n".join([*lines[:2], *lines[3:5], NEVER_SAID, *lines[5:]]))
    others = [word for word in true.words if not starts[2] < word.start < starts[3]]
    assert not [line for line in true.warnings if "dictionary" not in line]
    assert [word.word for word in loose.words] == [word.word for word in others]
    assert np.abs([a.start - b.start for a, b in zip(loose.words, others, strict=True)]).max() <= 0.1
    missing, unspoken = (line for line in loose.warnings if "dictionary" not in line)
    assert "script lacks" in missing and abs(float(missing.split()[0]) - starts[2]) < 1
    assert "purple monkeys" in unspoken and abs(float(unspoken.split()[1]) - starts[5]) < 1


def test_a_retake_is_aligned_twice(shared, hear, aligned, tmp_path):
    write_wav(tmp_path / "a.wav", np.tile(hear(shared / "awkward" / "clean.wav"), 2))
    track = aligned(tmp_path / "a.wav", " ".join(SAID))
    assert [word.word for word in track.words] == 2 * SAID and "is said again" in track.warnings[0]


def test_a_wrong_line_stays_marked_and_is_not_scored(reading, tmp_path, cli):
    path, lines, starts = reading
    shutil.copy(path, tmp_path)
    (tmp_path / "long.txt").write_text("\n".join([*lines[:3], NEVER_SAID, *lines[4:]]))
    from_script = visemic.evaluate(tmp_path).clips[0]
    assert cli("align", tmp_path).code == 0
    from_textgrid = visemic.evaluate(tmp_path).clips[0]
    for score in (from_script, from_textgrid):
        doubted = [
            end - start for start, end in score.reference.doubts if start < starts[4] and end > starts[3]
        ]
        assert sum(doubted) == pytest.approx(starts[4] - starts[3], abs=2) and score.errors.accuracy > 0.8
        assert not [v for v in score.visemes[1] if v.id and starts[3] + 1 < v.start < starts[4] - 1]


def test_no_model_of_ours_has_a_say_in_a_reference(reading, corpus, monkeypatch):
    path, lines, _ = reading
    shutil.copy(path, corpus)
    (corpus / "long.txt").write_text("\n".join([*lines[:3], NEVER_SAID, *lines[4:]]))
    (corpus / "a.txt").write_text("bin bloo at l eight please")
    monkeypatch.setattr("visemic.recognisers.store._read", lambda *_: pytest.fail("a model was loaded"))
    references = [reference_of(Cache(), clip) for clip in Corpus.open(corpus).clips]
    assert all(timed and len(labels.visemes) > 12 for labels, timed in references)


def test_sound_alone_is_aligned_but_cannot_score_the_model_that_labelled_it(corpus, cli):
    assert cli("align", corpus).code == 0
    assert Corpus.open(corpus).clips[0].labels().timed_words[-1].end == pytest.approx(2.0, abs=0.1)
    assert "a speech model's guess" in visemic.evaluate(corpus).skipped[0]


def test_a_transcript_that_changed_after_aligning_is_named_until_aligned_again(corpus, cli):
    (corpus / "a.txt").write_text("bin blue at l eight")
    assert cli("align", corpus).code == 0
    (corpus / "a.txt").write_text("bin blue at l eight please")
    assert "does not match the present a.txt" in visemic.evaluate(corpus).skipped[0]
    assert (
        cli("align", corpus).code == 0 and visemic.evaluate(corpus).clips[0].reference.words[-1] == "please"
    )


def test_labels_far_longer_than_their_clip_are_named(corpus):
    from visemic.data.files.textgrid import Interval, render_tiers

    (corpus / "a.TextGrid").write_text(render_tiers({"visemes": [Interval(100, 101, "PP")]}, 121))
    assert "last 121.0 s, but it lasts 3.0 s" in visemic.evaluate(corpus).skipped[0]


def test_arpabet_with_one_more_phoneme_is_aligned(corpus, cli):
    rows = [f"{viseme}\t{phoneme}" for phoneme, viseme in bundled_inventory().phonemes.items()]
    (corpus / "visemes.tsv").write_text("\n".join([*rows, "aa\tAX"]))
    (corpus / "lexicon.dict").write_text("at AX T\n")
    (corpus / "a.txt").write_text(" ".join(SAID))
    assert cli("align", corpus).code == 0
    assert "AX" in [phone.phoneme for phone in Corpus.open(corpus).clips[0].labels().phones]


def test_a_model_that_adapting_made_worse_is_not_written(shared, tmp_path, cli, monkeypatch):
    head = visemic.load_model(BUNDLED["audio"]).head
    monkeypatch.setattr(
        "visemic.training.speech.head._trained", lambda *_: replace(head, weights=-head.weights)
    )
    names = [f"libri-1580/{path.stem}" for path in sorted((shared / "voices/libri-1580").iterdir())[:3]]
    (tmp_path / "some.txt").write_text("\n".join(names))
    run = cli("adapt", shared / "voices", "--clips", tmp_path / "some.txt", "-o", tmp_path / "a.npz")
    assert run.code == 1 and "% before adapting and" in run.err and not (tmp_path / "a.npz").exists()
