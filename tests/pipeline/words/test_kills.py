"""Runs that need real speech, killed at random moments."""

import os
import random
import signal
import subprocess
import sys
import time

import pytest


@pytest.fixture
def footage(takes, dub, tmp_path, clips):
    """No two clips are alike, so none is read from another's cache."""
    for number in range(clips):
        turn, take = divmod(number, len(takes))
        images, samples, _ = takes[take]
        dub(tmp_path / "footage" / ("yes", "no")[number % 2] / f"{number}.mkv", images[turn:], samples)
    return tmp_path / "footage"


def files_in(folder):
    return sum(len(files) for _, _, files in os.walk(folder))


def contents(folder):
    return {
        path.relative_to(folder): path.read_bytes()
        for path in folder.rglob("[!.]*.*")
        if ".visemic" not in path.parts
    }


@pytest.mark.parametrize(
    ("command", "name", "clips"),
    [(["prepare"], "", 7), (["decode", "--from", "both"], "", 7), (["enrol"], "me.npz", 22)],
    ids=["prepare", "both", "enrol"],
)
def test_ten_kills_at_random_moments_lose_nothing(footage, tmp_path, cli, command, name):
    """Each run is killed at a random one of its next writes to the cache. `enrol` makes only one a clip."""
    chance, cache = random.Random(0), tmp_path / "cache"
    assert cli(*command, footage, "-o", tmp_path / "undisturbed" / name, "-j", 1).code == 0
    line = [sys.executable, "-m", "visemic", *command, footage, "-o", tmp_path / "out" / name, "-j", "1"]
    settings = {"env": os.environ | {"VISEMIC_CACHE": str(cache)}, "stderr": subprocess.PIPE, "text": True}
    for turn in range(10):
        moment = files_in(cache) + chance.randint(1, 2)
        with subprocess.Popen(line, **settings) as run:
            while files_in(cache) < moment and run.poll() is None:
                time.sleep(0.002)
            run.send_signal(signal.SIGTERM if turn % 2 else signal.SIGKILL)
            assert "Traceback" not in run.communicate()[1] and run.returncode
        assert contents(tmp_path / "out").items() <= contents(tmp_path / "undisturbed").items()
    assert subprocess.run(line, **settings).returncode == 0
    assert contents(tmp_path / "out") == contents(tmp_path / "undisturbed") != {}
