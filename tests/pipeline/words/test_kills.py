"""Runs that need real speech, killed at random moments."""

import os
import random
import signal
import subprocess
import sys
import time

import pytest


@pytest.fixture(scope="module")
def footage(takes, dub, tmp_path_factory):
    folder = tmp_path_factory.mktemp("kills") / "footage"
    for number, (images, samples, _) in enumerate(takes[:7]):
        dub(folder / ("yes", "no")[number % 2] / f"{number}.mkv", images, samples)
    return folder


def files_in(folder):
    return sum(len(files) for _, _, files in os.walk(folder))


def contents(folder):
    return {
        path.relative_to(folder): path.read_bytes()
        for path in folder.rglob("[!.]*.*")
        if ".visemic" not in path.parts
    }


@pytest.mark.parametrize(
    ("command", "name"),
    [(["prepare"], ""), (["decode", "--from", "both"], ""), (["enrol"], "me.npz")],
    ids=["prepare", "both", "enrol"],
)
def test_kills_at_random_moments_lose_nothing(footage, tmp_path, cli, command, name):
    """Each run is killed at a random one of its next writes to the cache, of which `enrol` makes fewest."""
    chance, cache = random.Random(0), tmp_path / "cache"
    assert cli(*command, footage, "-o", tmp_path / "undisturbed" / name, "-j", 1).code == 0
    line = [sys.executable, "-m", "visemic", *command, footage, "-o", tmp_path / "out" / name, "-j", "1"]
    settings = {"env": os.environ | {"VISEMIC_CACHE": str(cache)}, "stderr": subprocess.PIPE, "text": True}
    for turn in range(3):
        moment = files_in(cache) + chance.randint(*((1, 2) if name else (2, 6)))
        with subprocess.Popen(line, **settings) as run:
            while files_in(cache) < moment and run.poll() is None:
                time.sleep(0.002)
            run.send_signal(signal.SIGTERM if turn % 2 else signal.SIGKILL)
            assert "Traceback" not in run.communicate()[1] and run.returncode
        assert contents(tmp_path / "out").items() <= contents(tmp_path / "undisturbed").items()
    assert subprocess.run(line, **settings).returncode == 0
    assert contents(tmp_path / "out") == contents(tmp_path / "undisturbed") != {}
