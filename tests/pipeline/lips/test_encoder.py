"""The bundled encoder, run without PyTorch."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

import visemic
from visemic.bundled import BUNDLED
from visemic.data.corpus import Corpus
from visemic.data.frames import join
from visemic.experiments.lip_reading import watch
from visemic.labelling.offsets import agreement, best_offsets
from visemic.runtime.cache import Cache
from visemic.runtime.workers import Workers
from visemic.stages.mouth import track_mouths
from visemic.stages.normalise import normalise
from visemic.stages.video import pictures_of
from visemic.synthetic import draw_utterance, write_video
from visemic.training.lips.corpus import labelled_clips
from visemic.training.lips.realignment import with_offsets


@pytest.fixture(scope="module")
def model():
    return visemic.load_model(BUNDLED["video"])


@pytest.fixture(scope="module")
def mouths():
    """Over 586 pictures, which is more than OpenCV can remap at once."""
    once = join(track_mouths(pictures_of(draw_utterance("mouth show father we are joke", 1).frames, 25)))
    return join(
        once._replace(times=once.times + at, ends=once.ends + at) for at in once.ends[-1] * np.arange(8)
    )


def test_normalise_takes_them_in_one_block(mouths):
    assert join(normalise([mouths])).size == 2 * mouths.size


@pytest.mark.parametrize("live", [False, True])
@pytest.mark.parametrize("size", [1, 7, 81])
def test_blocks_leave_no_seams(model, mouths, size, live):
    blocks = (mouths.cut(first, first + size) for first in range(0, mouths.size, size))
    cut, uncut = (join(model.encoder.features(source, live=live)).values for source in (blocks, [mouths]))
    assert mouths.size > 586 and len(uncut) == 2 * mouths.size
    assert np.abs(cut - uncut).mean(axis=1).max() < 0.05 * uncut.std()


@pytest.mark.parametrize(
    "path", [BUNDLED["video"], "tests/stored/version1/lips.npz"], ids=["encoder", "descriptors"]
)
def test_one_stage_at_a_time_gives_the_same_symbols(path, mouths, pytestconfig):
    model = visemic.load_model(pytestconfig.rootpath / path)
    stepwise, chained = model.read_features([join(normalise([mouths]))]), model.read_mouths([mouths])
    assert (join(stepwise).values == join(chained).values).mean() > 0.99


def test_decoding_and_training_never_import_pytorch(drawn, tmp_path):
    (tmp_path / "torch.py").write_text("raise SystemExit('PyTorch was imported')")
    write_video(tmp_path / "a.mp4", draw_utterance("we").frames)
    code = "import visemic, visemic.training.lips.adaptation; print(len(visemic.decode('a.mp4')) > 0)"
    assert subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True) == "True\n"


def test_without_pytorch_the_encoder_recipe_says_what_to_install(drawn, tmp_path, cli, monkeypatch):
    monkeypatch.setattr("visemic.training.lips.training.find_spec", lambda _: None)
    run = cli("train", drawn.test, "-o", tmp_path / "a.npz", "--recipe", "encoder")
    assert run.code == 2 and run.err.endswith('pip install ".[encoder]"\n') and run.err.count("\n") == 1


def test_an_offset_that_is_added_to_real_clips_is_found(model, shared):
    corpus = Corpus.open(shared / "talks", clips=shared / "splits" / "talks-test.txt")
    errors = []
    for clip, mouths, reference in watch(
        replace(corpus, clips=corpus.clips[:12]), model, Workers(1), Cache.open()
    ):
        found = []
        for late in (0, 0.2):
            visemes = [
                replace(viseme, start=viseme.start + late, end=viseme.end + late)
                for viseme in reference.visemes
            ]
            scores = agreement(model.encoder, [mouths], visemes, clip.lexicon.inventory)
            found.append(best_offsets([scores], [mouths.ends[-1]])[0].offset)
        errors.append(abs(found[1] - found[0] - 0.2))
    assert np.mean(np.array(errors) < 0.041) >= 0.9


def test_training_puts_late_labels_back_on_the_pictures_clock(model, shared):
    corpus = Corpus.open(shared / "grid" / "s4")
    with labelled_clips(replace(corpus, clips=corpus.clips[:8]), Workers(1), Cache.open()) as clips:
        late = [
            clip.with_visemes((v.start + 0.2, v.end + 0.2, v.id) for v in clip.labels.visemes)
            for clip in clips
        ]
        starts = [
            [clip.cuts[0].speech["start"][0] for clip in with_offsets(batch, model.encoder, Workers(1))]
            for batch in (clips, late)
        ]
    assert starts[1] == pytest.approx(starts[0], abs=0.041)
