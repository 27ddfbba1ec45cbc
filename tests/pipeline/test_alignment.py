import shutil

import numpy as np
import pytest

import visemic
from visemic.data.corpus import Corpus
from visemic.data.scoring import spoken
from visemic.labelling.alignment import align_clip
from visemic.runtime.cache import Cache
from visemic.stages.sound import RATE_HZ, read_sound
from visemic.synthetic import draw_utterance, write_video
from visemic.synthetic.voice import write_wav


@pytest.fixture(scope="module")
def sentences(shared):
    return Corpus.open(shared / "grid", clips=shared / "splits" / "grid-s1-train.txt").clips[::40]


def test_a_textgrid_is_written_and_read_back_as_labels(sentences, tmp_path, cli):
    clip = sentences[0]
    shutil.copy(clip.path, tmp_path / "a.mp4")
    (tmp_path / "a.txt").write_text(" ".join(clip.labels().words))
    assert cli("align", tmp_path).code == 0 and cli("align", tmp_path).code == 0
    labels, truth = Corpus.open(tmp_path).clips[0].labels(), clip.labels()
    assert (
        labels.path.suffix == ".TextGrid"
        and labels.words == truth.words
        and len(spoken(v.id for v in labels.visemes)) > 10
    )
    assert [w.end for w in labels.timed_words] == pytest.approx([w.end for w in truth.timed_words], abs=0.15)


def test_a_transcript_that_does_not_match_is_caught(sentences, tmp_path):
    shutil.copy(sentences[0].path, tmp_path / "a.mp4")
    (tmp_path / "a.txt").write_text("the weather is nice today")
    with pytest.raises(visemic.InputError, match="does not match its sound"):
        align_clip(Corpus.open(tmp_path).clips[0], Cache())


def test_a_long_recording_is_aligned_as_its_parts_are(sentences, tmp_path):
    sounds = [np.concatenate(list(read_sound(clip.path, []))) for clip in sentences]
    write_wav(tmp_path / "long.wav", np.concatenate(sounds))
    (tmp_path / "long.txt").write_text("\n".join(" ".join(clip.labels().words) for clip in sentences))
    (tmp_path / "lexicon.dict").write_text("a EY\nz Z EH D\n")
    whole = align_clip(Corpus.open(tmp_path).clips[0], Cache())
    offsets = np.cumsum([0, *map(len, sounds[:-1])]) / RATE_HZ
    parts = [
        at + w.end
        for at, clip in zip(offsets, sentences, strict=True)
        for w in align_clip(clip, Cache()).timed_words
    ]
    assert (
        not whole.doubts
        and np.percentile(np.abs(np.subtract([w.end for w in whole.timed_words], parts)), 90) < 0.04
    )


def test_a_silent_clip_cannot_be_aligned_but_can_be_scored(drawn_model, tmp_path, cli):
    write_video(tmp_path / "a.mp4", draw_utterance("mouth show", 2).frames)
    (tmp_path / "a.txt").write_text("mouth show")
    run = cli("align", tmp_path)
    assert run.code == 1 and "a.mp4: has no sound" in run.err
    result = visemic.evaluate(tmp_path, model=drawn_model)
    assert result.errors.total == 5 and result.boundary_error_seconds is None
