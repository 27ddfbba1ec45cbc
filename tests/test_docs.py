"""Runs the manual: each page's `sh` and `python` blocks, in order, in a folder of drawn recordings.

A block with `<!-- not run: why -->` on the line before it is only checked for its options and syntax.
"""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from typer.main import get_command

from visemic.bundled import BUNDLED
from visemic.cli.app import app
from visemic.data.formats import FORMATS
from visemic.data.label_files import render_labels
from visemic.data.track import parse_track
from visemic.synthetic import OTHER_WORDS, PAPER_ITEMS, draw_utterance, write_video
from visemic.synthetic.voice import say, write_wav

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
_RELEASED_DOCS = "accuracy api corpora formats speech speech-figures speed tools training video-paper videos"
RELEASED_PAGES = ["README.md", *(f"docs/{name}.md" for name in _RELEASED_DOCS.split())]
BLOCK = re.compile(r"^(<!-- not run.*?-->\n)?```(\w*)\n((?s:.*?))^```", re.MULTILINE)
COMMAND = re.compile(r"(?:^|\| )(?:\.venv/bin/)?visemic ([^|>#\n]*)", re.MULTILINE)
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


@pytest.fixture(scope="module")
def recordings(tmp_path_factory):
    folder, words = tmp_path_factory.mktemp("manual"), (*PAPER_ITEMS, *OTHER_WORDS)
    texts = {"talk": "we are"} | {f"videos/{word}": word for word in PAPER_ITEMS[:3]}
    texts |= {f"corpus/talker{n % 2 + 1}/clip{n}": " ".join(words[n::7]) for n in range(7)}
    for seed, (name, text) in enumerate(texts.items()):
        said = draw_utterance(text, seed, talker="talker2" in name)
        write_video(folder / f"{name}.mp4", said.frames)
        if name != "talk":
            (folder / f"{name}.TextGrid").write_text(render_labels(said.labels, said.duration))
    write_wav(folder / "talk.wav", say(["we", "are"])[0])
    (folder / "talk.txt").write_text("we are\n")
    (folder / "phrases.txt").write_text("\n".join(PAPER_ITEMS))
    shutil.copy(BUNDLED["video"], folder / "lips.npz")
    return folder


def check_options(line):
    command, words = get_command(app), shlex.split(line)
    while hasattr(command, "commands") and not words[0].startswith("-"):
        command = command.commands[words.pop(0)]
    known = {"--help", *(name for each in command.params for name in (*each.opts, *each.secondary_opts))}
    assert {word.partition("=")[0] for word in words if re.match(r"--?[a-z]", word)} <= known, line


def run_shell(code, cli):
    """Plain commands run in this process, which spares a second of start-up each."""
    lines = [line for line in code.splitlines() if line.strip()]
    if all(line.startswith("visemic ") and not re.search(r"[|<>$*;&]", line) for line in lines):
        for line in lines:
            result = cli(*shlex.split(line, comments=True)[1:])
            assert result.code == 0, f"{line}\n{result.err}"
    else:
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        subprocess.run(["bash", "-eo", "pipefail", "-c", code], env=os.environ | {"PATH": path}, check=True)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_examples_run(page, recordings, tmp_path, cli, monkeypatch):
    monkeypatch.chdir(shutil.copytree(recordings, tmp_path / "work"))
    run_examples(page.name, page.read_text(), cli)


@pytest.mark.parametrize("name", RELEASED_PAGES)
def test_the_examples_of_the_last_release_run(name, released, recordings, tmp_path, cli, monkeypatch):
    monkeypatch.chdir(shutil.copytree(recordings, tmp_path / "work"))
    Path("lips.npz").write_bytes(released("models/pretrained/lips.npz"))
    run_examples(name, released(name).decode(), cli)


def run_examples(name, text, cli):
    names = {"__name__": "__main__"}
    for skipped, language, code in BLOCK.findall(text):
        if language == "python":
            compiled = compile(code, name, "exec")
            if not skipped:
                exec(compiled, names)
        elif language == "sh":
            code = code.replace("\\\n", " ")
            for line in COMMAND.findall(code):
                check_options(line)
            if not skipped:
                run_shell(code, cli)
        else:
            assert language not in ("bash", "shell", "py"), "tag it sh or python, so that it is run"


@each_page
def test_links_lead_somewhere(page):
    for target in re.findall(r"\]\((?!https?:)([^)\s]+)\)", BLOCK.sub("", page.read_text())):
        file, _, anchor = target.partition("#")
        linked = page.parent / file if file else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings], (
                target
            )


def test_the_formats_page_lists_every_format_and_a_valid_track():
    text = (ROOT / "docs/formats.md").read_text()
    assert all(f"`{name}`" in text and f"`{each.suffix}`" in text for name, each in FORMATS.items())
    example = next(code for _, language, code in BLOCK.findall(text) if language == "json")
    assert len(parse_track(example, Path("formats.md"))) == 3
