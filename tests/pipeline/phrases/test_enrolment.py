import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import visemic
from visemic.bundled import BUNDLED
from visemic.synthetic import write_video
from visemic.training.phrases.folder import folder_name, phrase_of


@pytest.fixture
def mine(takes, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Path(shutil.copytree(takes, "takes"))


def texts_of(path):
    return {entry.text: len(entry.takes) for entry in visemic.load_model(path).phrasebook.entries}


def test_one_take_is_enough(mine, mouthing, cli):
    for take in mine.glob("*/2.mp4"):
        take.unlink()
    result = cli("enrol", mine, "-o", "me.npz")
    assert result.code == 0 and "unknown until a phrase has two takes" in result.out
    write_video("clip.mp4", mouthing("مرحبا", seed=8)[0])
    track = json.loads(cli("decode", "clip.mp4", "--model", "me.npz", "--nbest", 3).out)
    assert track["nbest"][0]["text"] == "مرحبا" and len(track["nbest"]) == 3
    assert not track["rejected"] and len(track["visemes"]) > 3


def test_adding_and_removing_a_phrase_keeps_the_rest(mine, cli):
    assert "Held-out accuracy: 100% (6 of 6 takes)" in cli("enrol", mine, "-o", "me.npz", "-j", 1).out
    before = visemic.load_model("me.npz").phrasebook.entries[-1]
    shutil.rmtree(mine / "k7")
    (mine / "I am cold").mkdir()
    result = cli("enrol", mine, "-o", "me.npz")
    assert result.code == 0 and "would improve:\n  I am cold" in result.out
    assert texts_of("me.npz") == {"50% off": 2, "I am cold": 0, "مرحبا": 2}
    after = visemic.load_model("me.npz").phrasebook.entries[-1]
    assert np.array_equal(before.takes[0].features, after.takes[0].features)


def test_typed_phrases_are_ranked_and_a_take_makes_one_surer(takes, mouthing, tmp_path):
    for text in ("banana farm", "show both", "five sheep"):
        (tmp_path / text).mkdir()
    frames, _ = mouthing("banana farm", seed=8)
    typed = visemic.decode(frames, fps=25, model=visemic.enrol(tmp_path)).nbest[0]
    shutil.copy(takes / "مرحبا/1.mp4", tmp_path / "banana farm")
    recorded = visemic.decode(frames, fps=25, model=visemic.enrol(tmp_path)).nbest[0]
    assert typed.text == recorded.text == "banana farm"
    assert recorded.probability > typed.probability


def test_a_misfiled_take_and_phrases_that_look_alike_are_named(mine, mouthing, cli):
    write_video(mine / "k7/stray.mp4", mouthing("50% off", seed=5)[0])
    assert 'k7/stray.mp4: more like "50% off"' in cli("enrol", mine, "-o", "me.npz", "-j", 1).out
    (mine / "twin").mkdir()
    (mine / "k7/stray.mp4").rename(mine / "twin/1.mp4")
    assert 'reword one:\n  "50% off" and "twin"\n' in cli("enrol", mine, "-o", "me.npz", "-j", 1).out


def test_what_cannot_be_used_gets_a_line_and_costs_nothing_else(mine, mouthing, cli):
    write_video(mine / "k7/still.mp4", mouthing("")[0])
    write_video(mine / "k7/twice.mp4", mouthing("k7", "k7")[0])
    (mine / "broken").mkdir()
    (mine / "broken/empty.mp4").touch()
    (mine / "xq9z").mkdir()
    (mine / "notes").mkdir()
    (mine / "notes/monday.txt").touch()
    shutil.copy(mine / "k7/1.mp4", mine / "loose.mp4")
    result = cli("enrol", mine, "-o", "me.npz", "-j", 1)
    assert result.code == 1
    for line in (
        "still.mp4: the mouth does not speak",
        "twice.mp4: has a pause",
        "empty.mp4: the file is empty",
        "broken: is left out",
        "xq9z: holds no video",
        "notes: is left out",
        "loose.mp4: is in no phrase's subfolder",
    ):
        assert line in result.err
    assert texts_of("me.npz") == {"50% off": 2, "k7": 2, "مرحبا": 2}


def test_wrong_requests_are_refused(mine, cli):
    Path("theirs.npz").write_text("precious")
    assert cli("enrol", mine, "-o", "theirs.npz").code == 1
    assert Path("theirs.npz").read_text() == "precious"
    assert "holds no phrases" in cli("enrol", mine / "k7", "-o", "me.npz").err
    assert cli("enrol", mine, "-o", "me.npz", "--pause", 0.01).code == 2
    with pytest.raises(visemic.UsageError, match="has an encoder"):
        visemic.enrol(mine, model=replace(visemic.load_model(BUNDLED["video"]), encoder=None))
    assert not Path("me.npz").exists()


def test_a_model_whose_takes_do_not_fit_is_damaged(enrolled, tmp_path):
    model = visemic.load_model(enrolled)
    entry = model.phrasebook.entries[0]
    entry = replace(entry, takes=(replace(entry.takes[0], features=np.zeros((4, 5))),))
    replace(model, phrasebook=replace(model.phrasebook, entries=(entry,))).save(tmp_path / "bad.npz")
    with pytest.raises(visemic.InputError, match="damaged model: a take has shape"):
        visemic.load_model(tmp_path / "bad.npz")


@given(st.text("aé. /\\%2F?_conCON", min_size=1))
def test_any_phrase_has_a_plain_folder_name_that_reads_back(text):
    name = folder_name(text)
    assert phrase_of(name) == text
    assert not name.startswith(".") and not name.endswith((".", " ")) and not set(name) & set("/\\?")
    assert name.lower() != "con"


@pytest.mark.parametrize("name", ["50% off", "100%ab", "Who is it?"])
def test_a_folder_that_a_person_named_is_read_as_it_stands(name):
    assert phrase_of(name) == name
