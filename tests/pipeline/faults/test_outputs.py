"""No command replaces a user's work, and an output folder tells the truth after a rerun."""

import json
import os
import shutil
from pathlib import Path

import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

from visemic.bundled import BUNDLED
from visemic.data.errors import InputError
from visemic.data.files.protection import Outputs
from visemic.data.formats import FORMATS
from visemic.data.label_files import render_labels
from visemic.synthetic.voice import RATE_HZ, say, write_wav

SOUNDS = {word: say([word])[0] for word in ("father", "show", "zoo")}


@pytest.fixture
def lines(tmp_path, monkeypatch):
    """in/a.wav and in/b.wav, and other/a.wav, all with scripts."""
    monkeypatch.chdir(tmp_path)
    for name, (word, sound) in zip(("in/a", "in/b", "other/a"), SOUNDS.items(), strict=True):
        write_wav(Path(f"{name}.wav"), sound)
        Path(f"{name}.txt").write_text(word)


def write_labelled(path, word):
    sound, labels = say([word])
    write_wav(path, sound)
    path.with_suffix(".TextGrid").write_text(render_labels(labels, len(sound) / RATE_HZ))


def contents(folder):
    files = (path for path in Path(folder).rglob("*") if path.is_file() and ".visemic" not in path.parts)
    return {path: path.read_bytes() for path in files}


def names(folder):
    return sorted(path.relative_to(folder).as_posix() for path in contents(folder))


COMMANDS = [
    *(("decode", "-f", format) for format in FORMATS),
    *(("export", "--stage", "mfcc", "-f", format) for format in ("npz", "csv", "kaldi", "htk")),
    ("preview",),
    ("pipeline",),
    ("align",),
]
FATES = st.sampled_from(["untouched", "edited", "theirs", "theirs, by a link", "removed"])


@settings(max_examples=40, deadline=None, derandomize=True, suppress_health_check=list(HealthCheck))
@given(st.sampled_from(COMMANDS), st.lists(FATES, min_size=7, max_size=7), st.booleans())
@example(("pipeline",), ["edited"] * 7, False)
@example(("align",), ["theirs"] * 7, True)
@example(("export", "--stage", "mfcc", "-f", "kaldi"), ["edited", "untouched"] * 3 + ["theirs"], False)
def test_only_force_changes_a_file_that_is_not_ours(lines, tmp_path_factory, cli, command, fates, changed):
    out, elsewhere = tmp_path_factory.mktemp("out"), tmp_path_factory.mktemp("elsewhere")
    run, theirs = (command[0], "in", *command[1:], "-o", out), {}
    for name, word in (("a", "father"), ("b", "show")):
        write_labelled(Path(f"in/{name}.wav"), word)
    assert cli(*run).code == 0
    written = sorted(contents(out))
    for path, fate in zip(written, fates, strict=False):
        if fate == "edited":
            path.write_bytes(path.read_bytes() + b"\n")
        elif fate != "untouched":
            path.unlink()
        if fate == "theirs, by a link":
            path.symlink_to(elsewhere / path.name)
        if fate.startswith("theirs"):
            path.write_text("mine")
        if fate not in ("untouched", "removed"):
            theirs[path] = path.read_bytes()
    if changed:
        write_wav(Path("in/a.wav"), SOUNDS["father"][400:])
    assert cli(*run).code == bool(theirs)
    assert {path: path.read_bytes() for path in theirs} == theirs
    inputs = contents("in")
    assert cli(*run, "--force").code == cli(*run).code == 0
    assert all(path.read_bytes() != content for path, content in theirs.items())
    assert all(map(Path.is_file, written)) and contents("in") == inputs


def test_subtitles_are_kept_with_one_line_and_the_rest_is_finished(lines, cli):
    Path("in/a.vtt").write_text("WEBVTT\n\n00:00.000 --> 00:01.000\nFather\n")
    result = cli("decode", "in", "-o", "in", "-f", "vtt")
    assert result.code == 1 and "Father" in Path("in/a.vtt").read_text() and Path("in/b.vtt").is_file()
    (line, _) = result.err.splitlines()
    assert line.startswith("in/a.vtt: is kept") and "--force" in line


def test_two_folders_do_not_share_an_output(lines, cli):
    cli("decode", "in", "-o", "out")
    before, result = contents("out"), cli("decode", "other", "-o", "out")
    assert (result.code, contents("out")) == (1, before) and f"made from {Path.cwd()}/in/a.wav" in result.err


@pytest.mark.parametrize(
    "command",
    [
        "export in/a.wav --stage mfcc -o model.npz",
        "train in -o model.npz",
        "adapt in -o model.npz",
        "htk-import hmmdefs in -o model.npz",
        "htk-export in -o model.npz",
        "pipeline in --train in -o .",
        "preview in/a.wav -o mine.preview.mp4",
        "reproduce table3 in -o .",
        "reproduce lip-reading in -o .",
        "reproduce acoustic-tables in -o .",
    ],
)
def test_every_command_keeps_what_is_in_its_way(lines, clips, cli, command):
    shutil.copy(BUNDLED["audio"], "model.npz")
    shutil.copy(clips / "00.mp4", "mine.preview.mp4")
    for name in ("table3.md", "lip-reading.json", "acoustic-tables.md"):
        Path(name).write_text("mine")
    before, result = contents("."), cli(*command.split())
    assert result.code == 1 and "choose another output" in result.err
    assert contents(".").items() >= before.items()


@pytest.mark.parametrize(
    "command",
    [
        "decode in/a.wav -f json -o in/a.wav",
        "decode in/a.wav --transcript in/a.txt -f json -o in/a.txt",
        "train in -o in/b.wav",
        "train in -o in/b.txt",
    ],
)
def test_force_never_replaces_an_input(lines, cli, command):
    before, result = contents("."), cli(*command.split(), "--force")
    assert (result.code, contents(".")) == (1, before) and "is an input" in result.err


@pytest.mark.parametrize("output", ["in/a.txt/model.npz", "other"])
def test_an_output_that_cannot_be_written_is_found_before_training(lines, cli, monkeypatch, output):
    monkeypatch.setattr("visemic.api.train", lambda *_, **__: pytest.fail("it trained"))
    result = cli("train", "in", "-o", output)
    assert result.code == 1 and result.err.startswith(f"{output}: ")


def test_a_rerun_works_with_other_settings_a_changed_clip_or_after_a_move(lines, cli, monkeypatch):
    assert cli("decode", "in", "-o", "project/out").code == 0
    write_wav(Path("in/a.wav"), SOUNDS["father"][400:])
    assert cli("decode", "in", "-o", "project/out", "--transcripts").code == 0
    Path("in").rename("project/lines")
    monkeypatch.chdir("project")
    assert cli("decode", "lines", "-o", "out").code == 0
    assert names("out") == ["a.json", "b.json"]
    assert json.loads(Path("out/a.json").read_text())["source"] == "lines/a.wav"


def test_a_file_that_would_not_change_needs_no_receipt(lines, cli):
    cli("decode", "in", "-o", "out")
    shutil.rmtree("out/.visemic")
    assert cli("decode", "in", "-o", "out").code == 0


def test_export_replaces_what_decode_wrote_for_the_same_recording(lines, cli):
    cli("decode", "in", "-o", "out", "-f", "json", "-f", "moho")
    before = Path("out/a.dat").read_text()
    assert cli("export", "out/a.json", "-o", "out/a.dat", "--fps", 60).code == 0
    assert Path("out/a.dat").read_text() != before


def test_a_kill_between_the_receipt_and_the_rename_does_not_block_the_rerun(tmp_path, monkeypatch):
    path, rename = tmp_path / "a", Path.replace

    def killed(draft, target):
        return rename(draft, target) if target != path else pytest.fail("killed")

    Outputs().write(path, "first")
    with monkeypatch.context() as patch, pytest.raises(pytest.fail.Exception):
        patch.setattr(Path, "replace", killed)
        Outputs().write(path, "second")
    Outputs().write(path, "third")
    assert path.read_text() == "third"


@pytest.mark.parametrize("receipt", ["", "[]", "{}", '["../a", [], null, null]', '["a", 1, 2, 3]'])
def test_a_damaged_receipt_vouches_for_nothing(tmp_path, receipt):
    Outputs().write(tmp_path / "a", "first")
    next((tmp_path / ".visemic").iterdir()).write_text(receipt)
    with pytest.raises(InputError, match="no record"):
        Outputs().write(tmp_path / "a", "second")


@pytest.mark.parametrize("fate", ["removed", "broken"])
def test_nothing_of_a_removed_or_broken_clip_passes_as_current(lines, cli, fate):
    write_labelled(Path("in/a.wav"), "father")
    Path("in/b.txt").unlink()
    cli("decode", "in", "-o", "out", "-f", "vtt")
    cli("export", "in", "-o", "out", "--stage", "mfcc")
    cli("pipeline", "in", "-o", "out")
    cli("export", "out/a.json", "-o", "out/a.dat")
    cli("export", "out", "-f", "csv", "-o", "tables")
    before = contents("out")
    Path("in/a.wav").unlink() if fate == "removed" else Path("in/a.wav").write_text("broken")
    assert cli("pipeline", "in", "-o", "out").code == (fate == "broken")
    for name in ("out/a.json", "out/a.vtt", "out/a.dat", "out/a.mfcc.npz", "out/report.scores"):
        assert not Path(name).exists() and Path(f"{name}.stale").read_bytes() == before[Path(name)]
    assert cli("export", "out", "-f", "csv", "-o", "tables").code == 0
    assert names("tables") == ["a.csv.stale", "b.csv"]


def test_a_clip_that_fails_under_new_settings_loses_its_old_track(lines, cli):
    cli("decode", "in", "-o", "out")
    Path("in/a.txt").write_text("слово")
    assert cli("decode", "in", "-o", "out", "--transcripts").code == 1
    assert names("out") == ["a.json.stale", "b.json"]


def test_what_is_edited_or_from_elsewhere_is_not_set_aside(lines, cli):
    Path("other/a.wav").rename("other/c.wav")
    for folder in ("in", "other"):
        cli("decode", folder, "-o", "out")
    Path("out/a.json").write_text("mine")
    for name in ("in/a.wav", "other/c.wav"):
        Path(name).unlink()
    result = cli("decode", "in", "-o", "out")
    assert names("out") == ["a.json", "b.json", "c.json"] and "a.json: is out of date" in result.err


def test_recordings_in_the_output_folder_are_mentioned(lines, cli):
    os.renames("other/a.wav", "in/more/c.wav")
    assert "in/more: is the output folder" in cli("decode", "in", "-o", "in/more").err
