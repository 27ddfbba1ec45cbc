from pathlib import Path

import numpy as np

from visemic import Evaluation, Track, Viseme
from visemic.data.corpus import Corpus
from visemic.data.label_files import render_labels
from visemic.data.labels import Labels
from visemic.data.language.inventory import MPEG4
from visemic.decoding.files import Outcome
from visemic.decoding.request import Request
from visemic.labelling.evaluation import ClipScore
from visemic.labelling.references import score_outcomes
from visemic.runtime.workers import Workers
from visemic.synthetic.voice import write_wav


def visemes(text):
    return tuple(Viseme(n / 10, (n + 1) / 10, MPEG4.index(name), name) for n, name in enumerate(text.split()))


def test_the_summary_has_chance_and_the_closures_precision_and_recall():
    pairs = [("PP aa E aa PP", "PP aa PP aa E"), ("oh SS oh", "PP SS PP")]
    clips = (
        ClipScore("", Track("", 1, visemes(read)), Labels(Path(), (), visemes(said)), False)
        for said, read in pairs
    )
    result = Evaluation(MPEG4, tuple(clips))
    assert result.closures == (0.25, 0.5)
    assert f"chance is {result.chance:.1%}" in result.summary() and result.chance < result.accuracy
    assert "Lip closures: precision 25.0%, recall 50.0%" in result.summary()


def test_a_viseme_that_the_labels_lack_is_scored_as_the_one_that_it_exports_as(tmp_path):
    write_wav(clip := tmp_path / "a.wav", np.zeros(3200))
    (tmp_path / "a.TextGrid").write_text(render_labels(Labels(clip, (), visemes("aa kk")), 0.2))
    track = Track("a.wav", 0.2, (*visemes("aa"), Viseme(0.1, 0.2, 15, "uvular")), exports={"uvular": "kk"})
    scores = score_outcomes(Corpus.open(tmp_path), [Outcome("a", clip, track, None)], Request(), Workers())
    assert scores.figures()["accuracy"] == 1
