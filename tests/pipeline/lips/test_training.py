import shutil
from dataclasses import replace

import numpy as np
import pytest

import visemic
from visemic.data.corpus import Corpus
from visemic.recognisers.front_end import Descriptors
from visemic.runtime.cache import Cache
from visemic.runtime.recording import Recording
from visemic.runtime.workers import Workers
from visemic.synthetic import draw_utterance, write_video
from visemic.training.lips.augmentation import augment
from visemic.training.lips.corpus import cuts_of, labelled_clips
from visemic.training.lips.recipes import LipRecipe, ProjectionRecipe, Schedule
from visemic.training.lips.training import train_lips, with_times


def test_a_trained_model_reads_clips_that_it_never_saw(drawn, drawn_model):
    result = visemic.evaluate(drawn.test, model=drawn_model, jobs=1)
    assert result.accuracy > 0.8 and result.boundary_error_seconds < 0.04 and not result.seen


def test_training_clips_are_scored_apart(drawn, drawn_model):
    result = visemic.evaluate(drawn.train / "talker1", model=drawn_model, jobs=1)
    assert result.seen and not result.clips and "accuracy" not in result.figures()


def test_the_paper_recipe_is_literal(drawn):
    model = visemic.train(drawn.train, recipe="paper", jobs=1)
    assert model.projection is None and model.codebooks.codewords.shape[:2] == (1, 128)
    assert model.hmms.summed and model.hmms.tying.max() == 44 and 15 <= model.hmms.weights.shape[1] <= 20
    assert visemic.evaluate(drawn.test, model=model, jobs=1).accuracy > 0.4


def test_the_seed_alone_decides_the_model(drawn):
    recipe = LipRecipe(network=ProjectionRecipe(Schedule(0, 5, 5, 4e-3)), codebooks=2, hmm_cuts=30)
    corpus = Corpus.open(drawn.test)
    one, two, other = (
        train_lips(corpus, workers=Workers(jobs), cache=Cache.open(), seed=seed, recipe=recipe).key
        for jobs, seed in ((1, 0), (2, 0), (1, 1))
    )
    assert one == two != other


def test_silent_clips_are_timed_from_their_transcripts_alone(drawn):
    corpus = Corpus.open(drawn.train)
    with labelled_clips(corpus, Workers(1), Cache.open()) as clips:
        bare = [replace(each, labels=replace(each.labels, visemes=(), timed_words=())) for each in clips]
        timed = with_times(bare, corpus.lexicon.inventory, Workers(1), 0)
    pairs = [
        (found, true)
        for guess, truth in zip(timed, clips, strict=True)
        for found, true in zip(guess.labels.timed_words, truth.labels.timed_words, strict=True)
    ]
    assert np.median([abs(found.start - true.start) for found, true in pairs]) < 0.04


def test_a_bad_clip_is_skipped_and_listed(drawn, tmp_path, cli):
    corpus = shutil.copytree(drawn.train / "talker1", tmp_path / "corpus")
    (corpus / "empty.mp4").touch()
    for name in ("unlabelled", "unknown"):
        shutil.copy(next(corpus.glob("drawn*.mp4")), corpus / f"{name}.mp4")
    (corpus / "unknown.txt").write_text("łódź")
    run = cli("train", corpus, "-o", tmp_path / "model.npz", "--recipe", "paper", "--jobs", 1)
    skipped = [line for line in run.err.splitlines() if line.startswith("Skipped")]
    assert run.code == 1 and len(skipped) == 3 and "łódź" in skipped[1]
    assert visemic.load_model(tmp_path / "model.npz").card.talkers == 1


def test_withheld_words_are_neither_seen_nor_labelled(drawn):
    with labelled_clips(Corpus.open(drawn.test / "talker1"), Workers(1), Cache.open()) as clips:
        clip = clips[-1]
        word = clip.labels.timed_words[0]
        augmented = augment(cuts_of([clip.without({word.word})])[0], Descriptors().features, 0, 0)
    inside = slice(round(50 * word.start) + 1, round(50 * word.end) - 1)
    assert (
        not augmented.values[inside].any() and not augmented.labelled[inside].any() and augmented.labelled[0]
    )


def test_adapting_the_bundled_model_teaches_it_a_new_face(drawn):
    talker, test = drawn.train / "talker1", drawn.test / "talker1"
    before, after = (
        visemic.evaluate(test, model=model, jobs=1) for model in (None, visemic.adapt(talker, jobs=2))
    )
    assert after.accuracy > before.accuracy + 0.25


def test_a_long_silent_clip_with_one_transcript_is_timed(drawn_model, tmp_path):
    said = draw_utterance("mouth show fish we are joke page " * 5, 3)
    write_video(tmp_path / "long.mp4", said.frames)
    (tmp_path / "long.txt").write_text(" ".join(said.labels.words))
    model = visemic.load_model(drawn_model)
    with labelled_clips(Corpus.open(tmp_path), Workers(1), Cache.open()) as clips:
        (clip,) = with_times(clips, model.inventory, Workers(1), 0, model)
    assert len(clip.cuts) > 3
    starts = [[word.start for word in each.labels.timed_words] for each in (clip, said)]
    assert starts[0] == pytest.approx(starts[1], abs=0.15)


def test_members_convert_to_hmmlearn(drawn, drawn_model):
    model, clip = visemic.load_model(drawn_model), Corpus.open(drawn.test).clips[-1]
    symbols = np.vstack([block.values for block in model.observe(Recording(clip.path), Cache())])
    said, right = clip.labels().visemes, 0
    for left, viseme, after in zip(said, said[1:], said[2:], strict=False):
        frames = symbols[round(50 * viseme.start) : round(50 * viseme.end)]
        scores = {
            name: sum(share * hmm.score(frames[:, [m]]) for m, (share, hmm) in enumerate(members))
            for name in model.inventory.names
            for members in [model.to_hmmlearn(name, left.name, after.name)]
        }
        right += max(scores, key=scores.get) == viseme.name
    assert right > 0.6 * (len(said) - 2)


def test_training_prints_what_each_stage_costs_or_gains(drawn, caplog):
    recipe = LipRecipe(network=ProjectionRecipe(Schedule(0, 60, 60, 4e-3)), hmm_cuts=100, held_out_share=0.25)
    with caplog.at_level("INFO", "visemic"):
        train_lips(Corpus.open(drawn.train), workers=Workers(1), cache=Cache.open(), recipe=recipe)
    direct, projected, single, boosted = (
        float(line.partition("%")[0]) for line in caplog.messages if "% (" in line
    )
    assert direct < projected and single <= boosted and boosted > projected - 5
