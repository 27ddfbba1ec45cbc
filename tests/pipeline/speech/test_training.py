import json
import shutil
from dataclasses import replace
from functools import partial

import numpy as np
import pytest

import visemic
from visemic.data.corpus import Corpus
from visemic.data.errors import InputError
from visemic.data.files.disk import content_hash
from visemic.data.frames import join
from visemic.data.language.lexicon import Lexicon
from visemic.recognisers.store import load_model
from visemic.runtime.cache import digest
from visemic.runtime.workers import Workers
from visemic.stages import mfcc
from visemic.stages.sound import read_sound
from visemic.synthetic.voice import WORDS, say, speak_corpus, write_wav
from visemic.training.speech.adaptation import adapt_speech
from visemic.training.speech.recipes import NetworkRecipe
from visemic.training.speech.training import train_speech


def test_the_papers_recipe_reads_a_new_talker(gaussian_model, accuracy, tmp_path):
    gaussian_model.save(tmp_path / "model.npz")
    assert accuracy(tmp_path / "model.npz") > 0.8
    assert len(gaussian_model.mixtures) > 45
    assert len(gaussian_model.card.clip_hashes) == 60


def test_a_network_reads_a_new_talker_in_blocks_of_any_size(network_model, accuracy):
    model = replace(network_model, least_voice=12.0)
    assert accuracy(network_model) > 0.7
    frames = join(mfcc.features(mfcc.cepstra([say(WORDS[:8])[0]], 16_000)))
    pieces = (frames.cut(first, first + 7) for first in range(0, frames.size, 7))
    np.testing.assert_allclose(join(model.hear(pieces)).values, join(model.hear([frames])).values, atol=1e-3)


def test_bad_clips_are_listed_and_left_out(voices, quick_recipe, accuracy, tmp_path, caplog):
    corpus = shutil.copytree(voices, tmp_path / "corpus")
    bad = {
        "wrong": (say(["fish", "choice", "mouth", "zoo"])[0], "banana we are law moon"),
        "short": (say(["go"])[0][:2400], "transit banana father"),
        "silent": (np.zeros(16_000), "go"),
        "unknown": (say(["go"])[0], "łódź"),
    }
    for name, (sound, text) in bad.items():
        write_wav(corpus / "talker1" / f"{name}.wav", sound)
        (corpus / "talker1" / f"{name}.txt").write_text(text)
    model = train_speech(Corpus.open(corpus), recipe=quick_recipe)
    for name in bad:
        assert f"{name}.wav" in caplog.text
        assert content_hash(corpus / "talker1" / f"{name}.wav") not in model.card.clip_hashes
    assert len(model.card.clip_hashes) == 60
    assert accuracy(model) > 0.8


def test_telephone_speech_in_a_language_of_its_own(voices, quick_recipe, tmp_path):
    lexicon = Lexicon()
    rows = [
        f"{name}\t{phoneme.lower()}" for phoneme, name in lexicon.inventory.phonemes.items() if name != "CH"
    ]
    (tmp_path / "visemes.tsv").write_text("\n".join([*rows, "hush\tch jh sh zh\tCH"]))
    entries = (" ".join([word, *lexicon.pronunciations(word)[0]]).lower() for word in WORDS)
    (tmp_path / "lexicon.dict").write_text("\n".join(entries))
    for number, clip in enumerate(Corpus.open(voices).clips):
        write_wav(tmp_path / f"{number}.wav", np.concatenate(list(read_sound(clip.path, [], 8000))), 8000)
        (tmp_path / f"{number}.txt").write_text(" ".join(clip.labels().words))
    model = train_speech(Corpus.open(tmp_path), recipe=quick_recipe)
    track = visemic.decode(say(["shoe"])[0], sample_rate=16_000, model=model)
    assert model.rate_hz == 8000
    assert [(each.id, track.standard_name(each)) for each in track if each.id] == [(15, "CH"), (14, "ou")]


def test_one_long_recording_with_one_transcript(quick_recipe, accuracy, tmp_path):
    rng = np.random.default_rng(0)
    takes = [say(rng.choice(WORDS, 4).tolist(), seed, talker=seed // 9) for seed in range(54)]
    write_wav(tmp_path / "long.wav", np.concatenate([sound for sound, _ in takes]))
    (tmp_path / "long.txt").write_text("\n".join(" ".join(labels.words) for _, labels in takes))
    assert accuracy(train_speech(Corpus.open(tmp_path), recipe=quick_recipe)) > 0.8


def test_one_clip_gives_a_finite_model_that_knows_only_its_visemes(quick_recipe, tmp_path):
    write_wav(tmp_path / "a.wav", say(["zoo"])[0])
    (tmp_path / "a.txt").write_text("zoo")
    train_speech(Corpus.open(tmp_path), recipe=quick_recipe).save(tmp_path / "model.npz")
    track = visemic.decode(say(["father"])[0], sample_rate=16_000, model=tmp_path / "model.npz")
    assert {each.name for each in track} <= {"sil", "SS", "ou"}


def test_a_corpus_with_no_transcripts_is_refused(tmp_path):
    write_wav(tmp_path / "a.wav", say(["zoo"])[0])
    with pytest.raises(InputError, match="no clip with both sound and a usable transcript"):
        train_speech(Corpus.open(tmp_path))


def test_dask_gives_the_same_model(voices, quick_recipe, monkeypatch):
    distributed = pytest.importorskip("distributed")
    monkeypatch.setattr("visemic.training.speech.corpus.SHARD_FRAMES", 1000)
    corpus = Corpus.open(voices)
    corpus, recipe = replace(corpus, clips=corpus.clips[::5]), replace(quick_recipe, gaussians=1)
    loopback = {"host": "127.0.0.1", "dashboard_address": None}
    with distributed.LocalCluster(
        n_workers=2, threads_per_worker=1, processes=False, protocol="tcp", **loopback
    ) as cluster:
        spread = train_speech(corpus, recipe=recipe, workers=Workers(scheduler=cluster.scheduler_address))
    assert digest(spread) == digest(train_speech(corpus, recipe=recipe))


def test_adapting_gaussians_helps_in_another_room(gaussian_model, accuracy, tmp_path):
    def noisy(sound):
        return (sound + np.random.default_rng(0).normal(0, 0.01, len(sound))).clip(-1, 1)

    for path in speak_corpus(tmp_path, 5, talkers=1, clips=20).glob("*/*.wav"):
        write_wav(path, noisy(np.concatenate(list(read_sound(path, [])))))
    adapted = adapt_speech(gaussian_model, Corpus.open(tmp_path))
    assert accuracy(adapted, 0, noisy) > accuracy(gaussian_model, 0, noisy) + 0.1


def test_adapting_the_bundled_network_helps_on_a_new_voice(accuracy, tmp_path):
    bundled = load_model(visemic.bundled.BUNDLED["audio"])
    adapted = visemic.adapt(speak_corpus(tmp_path, talkers=1, clips=20), jobs=1)
    assert accuracy(adapted, 0) > accuracy(bundled, 0) + 0.1


@pytest.mark.parametrize("fault", ["variances", "states", "rate"])
def test_a_model_whose_parts_do_not_fit_is_refused(gaussian_model, tmp_path, fault):
    mixtures = gaussian_model.mixtures
    changes = {
        "variances": {"mixtures": replace(mixtures, variances=0 * mixtures.variances)},
        "states": {"mixtures": mixtures.take(np.arange(45))},
        "rate": {"rate_hz": 7},
    }
    replace(gaussian_model, **changes[fault]).save(tmp_path / "model.npz")
    with pytest.raises(InputError, match="damaged model"):
        load_model(tmp_path / "model.npz")


def test_the_tables_on_synthetic_speech(cli, tmp_path, monkeypatch):
    monkeypatch.setattr("visemic.synthetic.voice.speak_corpus", partial(speak_corpus, talkers=5, clips=7))
    result = cli("reproduce", "acoustic-tables", "-o", tmp_path, "--jobs", 1)
    figures = json.loads((tmp_path / "acoustic-tables.json").read_text())
    rows = {(row["system"], row["complexity"]): row for row in figures["rows"]}
    assert result.code == 0
    assert "SYNTHETIC" in result.out and "66.51" in result.out
    assert figures["unseen_talkers"] and len(rows) == 9
    assert rows["baseline", "low"]["states"] == rows["transformed", "low"]["states"]
    assert rows["transformed", "high"]["gaussians"] > rows["transformed", "low"]["gaussians"]
    assert all(0.5 < row["interval"][0] <= row["accuracy"] <= row["interval"][1] for row in rows.values())


def test_adapting_a_network_of_the_last_release_helps_on_a_new_voice(released, accuracy, tmp_path):
    (tmp_path / "old.npz").write_bytes(released("models/pretrained/speech.npz"))
    old, recipe = load_model(tmp_path / "old.npz"), NetworkRecipe(epochs=8, least_frames=0, rate=1e-3)
    adapted = adapt_speech(old, Corpus.open(speak_corpus(tmp_path, talkers=1, clips=20)), recipe=recipe)
    assert accuracy(adapted, 0) > accuracy(old, 0) + 0.1
