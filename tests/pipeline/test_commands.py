import json
import shutil
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import pytest
from typer.main import get_command

from visemic.cli.app import app

ROOT = Path(__file__).parents[2]


@pytest.fixture
def folder(drawn, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, clip in zip(
        ("in/a.mp4", "in/b/a.mp4", "in/b/a.MOV"), sorted(drawn.test.rglob("*.mp4")), strict=False
    ):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(clip, name)
    return Path("in")


def written(folder):
    return sorted(path.relative_to(folder).as_posix() for path in Path(folder).rglob("[!.]*.*"))


def test_one_input_prints_its_track(folder, cli):
    run = cli("decode", "in/a.mp4")
    assert (run.code, run.err) == (0, "") and {"source", "duration", "visemes", "gaps"} <= json.loads(
        run.out
    ).keys()


def test_a_folder_keeps_its_layout(folder, cli):
    assert cli("decode", folder, "-o", "tracks").code == 0
    assert written("tracks") == ["a.json", "b/a.MOV.json", "b/a.mp4.json"]


def test_inputs_of_one_name_keep_their_folders(folder, cli):
    assert cli("decode", "in/a.mp4", "in/b/a.mp4", "-o", "tracks", "-f", "textgrid").code == 0
    assert written("tracks") == ["a.TextGrid", "b/a.TextGrid"]


@pytest.mark.parametrize(
    "arguments",
    ["in -o all.json", "in/a.mp4 -f nonsense", "in/a.mp4 -o a.nonsense", "in --nbest 2", "in --transcript t"],
)
def test_wrong_usage_is_one_line_and_status_2(folder, cli, arguments):
    run = cli("decode", *arguments.split())
    assert run.code == 2 and len(run.err.splitlines()) == 1 and not run.out


def test_the_pipeline_decodes_scores_and_reports(drawn, drawn_model, tmp_path, cli):
    videos = shutil.copytree(drawn.test / "talker1", tmp_path / "videos")
    (videos / "broken.mp4").write_text("not a video")
    run = cli("pipeline", videos, "-o", videos / "out", "--model", drawn_model, "--jobs", 1)
    assert run.code == 1 and run.err.count("broken.mp4") == 1 and "Free viseme accuracy" in run.out
    clips = len(list(videos.glob("drawn*.mp4")))
    assert len(list((videos / "out").glob("*.json"))) == clips and (videos / "out" / "report.html").is_file()
    assert json.loads((videos / "out" / "report.scores").read_text())["clips"] == clips


def test_evaluate_gives_word_error_under_a_grammar(drawn, drawn_model, tmp_path, cli):
    (tmp_path / "any.jsgf").write_text(
        "public <s> = zoo | right | deck | transit | banana | we are | use up;"
    )
    (tmp_path / "clips.txt").write_text("\n".join(f"talker{n % 3 + 1}/drawn{n:03}" for n in range(14)))
    options = "--model", drawn_model, "--grammar", tmp_path / "any.jsgf", "--clips", tmp_path / "clips.txt"
    figures = json.loads(cli("evaluate", drawn.test, *options, "--json", "--jobs", 1).out)
    assert figures["clips"] == 14 and figures["word_error"] < 0.2


def commands(group=get_command(app), words=()):  # noqa: B008
    yield words
    for name, command in getattr(group, "commands", {}).items():
        yield from commands(command, (*words, name))


@pytest.mark.parametrize("words", list(commands()), ids=" ".join)
def test_every_help_has_an_example(words, cli):
    assert "Example" in cli(*words, "--help").out


def test_help_loads_nothing_heavy():
    code = "import sys, visemic.cli.app; print({'numpy', 'av', 'numba'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_make_passes_any_path_as_it_is(tmp_path):
    (tmp_path / "visemic").write_text('#!/bin/sh\nprintf "%s\\n" "$@"\n')
    (tmp_path / "visemic").chmod(0o755)
    odd = 'my  "vidéos", it\'s $(shell touch x) `touch y` $HOME #1'
    command = ["make", "-s", "-o", "setup", "pipeline", f"BIN={tmp_path}", f"VIDEOS={odd}", f"OUT={odd}/out"]
    assert subprocess.check_output(command, cwd=ROOT, text=True).splitlines() == [
        "pipeline",
        f"--output={odd}/out",
        "--",
        odd,
    ]


def test_the_version(cli):
    assert cli("--version").out == f"visemic {version('visemic')}\n"


def test_decode_goes_through_the_api(folder, cli, monkeypatch):
    calls = []
    monkeypatch.setattr("visemic.api.decode_all", lambda inputs, **options: calls.append(inputs) or [])
    assert cli("decode", folder).code == 0 and calls == [[folder]]
