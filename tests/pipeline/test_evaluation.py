from pathlib import Path

from visemic import Evaluation, Track, Viseme
from visemic.data.labels import Labels
from visemic.data.language.inventory import MPEG4
from visemic.labelling.evaluation import ClipScore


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
