"""From raw footage to a corpus, and on to a model."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pytest

import visemic
from visemic.data.corpus import Corpus
from visemic.labelling.preparation import talker_of
from visemic.runtime.recording import recording_of
from visemic.synthetic.voice import write_wav

LOOPBACK = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 50}
LATE = 0.2


@pytest.fixture(scope="module")
def footage(takes, dub, stranger, tmp_path_factory):
    """Eight sentences whose sound is late, with no face in the fifth; a voice-over; and a voice alone."""
    folder = tmp_path_factory.mktemp("project") / "footage"
    images = [image * (number != 4) for number, take in enumerate(takes[:8]) for image in take[0]]
    samples = np.roll(np.concatenate([take[1] for take in takes[:8]]), round(16_000 * LATE))
    dub(folder / "ana" / "long.mkv", np.uint8(images), samples)
    (folder / "ana" / "long.txt").write_text("\n".join(" ".join(take[2]) for take in takes[:8]))
    (folder / "lexicon.dict").write_text("a EY\nz Z EH D\n")
    dub(folder / "bo" / "dubbed.mkv", takes[1][0], stranger)
    dub(folder / "bo" / "unscripted.mkv", *takes[2][:2])
    write_wav(folder / "voice.wav", stranger)
    return folder


@pytest.fixture(scope="module")
def prepared(footage):
    return visemic.prepare(footage, footage.parent / "corpus", jobs=1)


def rows(prepared):
    return [json.loads(line) for line in prepared.manifest.read_text().splitlines()]


def test_it_keeps_what_is_seen_to_be_said_and_says_why_it_dropped_the_rest(prepared, takes):
    *scripted, unscripted = rows(prepared)
    assert " ".join(row["text"] for row in scripted) == " ".join(
        " ".join(t[2]) for t in takes[:4] + takes[5:8]
    )
    assert {(row["speaker"], row["labels"], row["weight"]) for row in scripted} == {("ana", "long.txt", 1)}
    assert [row["offset"] for row in scripted] == pytest.approx([LATE] * len(scripted), abs=0.081)
    assert (unscripted["speaker"], unscripted["labels"]) == ("bo", "recogniser") and unscripted["weight"] < 1
    dropped = prepared.dropped_seconds
    reasons = "no mouth in view", "the mouth does not make the sound", "no picture"
    assert [dropped[reason] for reason in reasons] == pytest.approx(
        [3, 3, 3], abs=0.5
    )  # less the far end of a pause
    assert prepared.kept_seconds + sum(dropped.values()) == pytest.approx(33, abs=0.5)
    assert [path.name for path in prepared.manifest.parent.glob("[!.]*")] == ["cuts.jsonl"]


def test_a_cut_is_read_from_its_place_with_its_sound_in_step(prepared, hear):
    clip = Corpus.open(prepared.manifest.parent).clips[-2]
    samples, (start, end) = np.concatenate(list(recording_of(clip).samples(16_000))), clip.cut.span
    whole = hear(clip.path)[round(16_000 * (start + clip.cut.offset)) :]
    assert start > 10 and len(samples) / 16_000 == pytest.approx(end - start, abs=0.3)
    lags = [np.dot(samples[32:20_000], whole[32 + lag : 20_000 + lag]) for lag in range(-32, 33)]
    assert max(lags) > 0.95 * np.dot(samples[32:20_000], samples[32:20_000])


def test_it_moves_with_its_footage_and_notices_a_change(prepared, footage, tmp_path):
    shutil.copytree(footage.parent, tmp_path / "moved")
    (tmp_path / "moved/footage/bo/unscripted.mkv").write_bytes((footage / "bo/dubbed.mkv").read_bytes())
    result = visemic.evaluate(tmp_path / "moved/corpus", jobs=1)
    assert result.accuracy > 0.7 and len(result.clips) == prepared.cuts - 1
    assert "has changed since it was prepared" in result.skipped[0]


def test_train_takes_it(prepared):
    from visemic.runtime.cache import Cache
    from visemic.runtime.workers import Workers
    from visemic.training.lips.recipes import LipRecipe, ProjectionRecipe, Schedule
    from visemic.training.lips.training import train_lips

    recipe = replace(LipRecipe(), network=ProjectionRecipe(Schedule(0, 30, 30, 2e-3)))
    model = train_lips(
        Corpus.open(prepared.manifest.parent), workers=Workers(1), cache=Cache.open(), recipe=recipe
    )
    assert len(visemic.evaluate(prepared.manifest.parent, model=model, jobs=1).seen) == prepared.cuts


def test_adapting_leaves_out_a_dubbed_clip_and_a_photograph(takes, dub, stranger, tmp_path, cli):
    dub(tmp_path / "in/dubbed.mkv", takes[1][0], stranger)
    dub(tmp_path / "in/photograph.mkv", takes[1][0][:1] * 75, takes[1][1])
    run = cli("adapt", tmp_path / "in", "-o", tmp_path / "a.npz")
    assert (run.code, run.err.count("is not seen to make its sound")) == (1, 2) and not (
        tmp_path / "a.npz"
    ).exists()


def test_a_cluster_prepares_the_same(prepared, footage):
    from distributed import LocalCluster

    with LocalCluster(n_workers=2, threads_per_worker=1, **LOOPBACK) as cluster:
        other = visemic.prepare(
            footage, footage.parent / "other", scheduler=cluster.scheduler_address, cache=False
        )
    assert rows(other) == rows(prepared)


def test_an_edited_manifest_is_kept_and_a_damaged_one_is_named(prepared, footage, tmp_path, cli):
    (tmp_path / "cuts.jsonl").write_text(prepared.manifest.read_text().replace('"start"', '"begin"', 1))
    assert "is kept" in cli("prepare", footage, "-o", tmp_path).err
    assert "cuts.jsonl, line 1: is no cut: it lacks 'start'" in cli("evaluate", tmp_path).err


@pytest.mark.parametrize(
    ("name", "talker"),
    [
        ("trainval/0af00UcTOSc/50001", "0af00UcTOSc"),
        ("vox2/dev/mp4/id00012/21Uxsk56VDQ/00001", "id00012"),
        ("ana/day 1/take", "ana"),
        ("lecture", "lecture"),
    ],
)
def test_talkers_come_from_the_folders(name, talker):
    assert talker_of(name) == talker
