"""Batch runs that are killed, starved of disk or run side by side must end as an undisturbed one does."""

import os
import random
import resource
import signal
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import pytest

import visemic
from visemic.data.errors import InputError, VisemicError
from visemic.data.formats import render_track
from visemic.runtime.workers import Workers

LOOPBACK = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 50}


@pytest.fixture(scope="module")
def undisturbed(clips):
    outcomes = visemic.decode_all(clips, jobs=1)
    return {f"{outcome.name}.json": render_track(outcome.track, "json") for outcome in outcomes}


@pytest.fixture
def start(clips, tmp_path):
    """Start decoding `clips` with a cache of the test's own, in a process group of its own."""
    runs = []

    def start(output="out", *options, inputs=(clips,), **settings):
        command = [sys.executable, "-m", "visemic", "decode", *inputs, "-o", tmp_path / output, *options]
        environment = os.environ | {"VISEMIC_CACHE": str(tmp_path / "cache")}
        settings |= {"env": environment, "stderr": subprocess.PIPE, "text": True, "start_new_session": True}
        # A shell makes its background jobs ignore Ctrl-C, and their children inherit that.
        settings.setdefault("preexec_fn", lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
        runs.append(subprocess.Popen(command, **settings))
        return runs[-1]

    yield start
    for run in runs:
        if run.poll() is None:
            os.killpg(run.pid, signal.SIGKILL)
        run.communicate()


def written(folder):
    return {path.name: path.read_text() for path in folder.glob("[!.]*")}


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


@pytest.fixture
def endless(tmp_path):
    """An input that never gives a byte, so that a run cannot get past it however fast the machine is."""
    os.mkfifo(tmp_path / "endless.mp4")
    return tmp_path / "endless.mp4"


def files_in(folder):
    return sum(len(files) for _, _, files in os.walk(folder))


def test_ten_kills_at_random_moments_lose_nothing(start, clips, endless, undisturbed, tmp_path):
    """Each run may go two clips further than the last, and is killed at a random one of its next writes."""
    chance = random.Random(0)
    for turn in range(10):
        moment = files_in(tmp_path) + chance.randint(1, 8)
        allowed = sorted(clips.iterdir())[: 2 * turn + 2]
        run = start("out", "-j", "2" if turn >= 8 else "1", inputs=[*allowed, endless])
        wait_for(lambda moment=moment: files_in(tmp_path) >= moment)
        assert run.poll() is None
        os.killpg(run.pid, signal.SIGKILL if turn % 2 else signal.SIGINT)
        assert "Traceback" not in run.communicate(timeout=120)[1]
        assert written(tmp_path / "out").items() <= undisturbed.items()
    assert 0 < len(written(tmp_path / "out")) < len(undisturbed)
    assert start("out", "-j", "1").wait(120) == 0
    assert written(tmp_path / "out") == undisturbed


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM], ids=["Ctrl-C", "SIGTERM"])
def test_a_stop_takes_the_workers_with_it(start, clips, endless, tmp_path, number):
    """Standard error closes only when every process that shares it has gone."""
    run = start("out", "-j", "2", inputs=[clips / "00.mp4", clips / "01.mp4", endless])
    wait_for(lambda: len(written(tmp_path / "out")) == 2)
    (os.killpg if number == signal.SIGINT else os.kill)(run.pid, number)
    assert run.communicate(timeout=60)[1].strip() == ""
    assert run.returncode == 128 + number


def test_training_leaves_no_pictures_of_mouths_behind(drawn, tmp_path):
    (abandoned := tmp_path / "visemic-scratch-old").mkdir()
    os.utime(abandoned, (0, 0))
    command = [sys.executable, "-m", "visemic", "train", drawn.train, "-o", tmp_path / "a.npz", "--no-cache"]
    with subprocess.Popen(command, env=os.environ | {"TMPDIR": str(tmp_path)}) as run:
        wait_for(lambda: any(tmp_path.glob("visemic-*/*")))
        run.terminate()
    assert run.returncode == 128 + signal.SIGTERM and not any(tmp_path.glob("visemic-*"))


def test_a_full_disk_fails_cleanly_and_the_rerun_is_whole(start, undisturbed, tmp_path):
    run = start("out", "-j", "1", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100)))
    *lines, _ = run.communicate(timeout=120)[1].splitlines()
    assert run.returncode == 1 and len(lines) == len(undisturbed)
    assert all(".json: cannot be written" in line for line in lines)
    assert [path for path in tmp_path.rglob("*") if path.is_file()] == []
    assert start("out", "-j", "1").wait(120) == 0
    assert written(tmp_path / "out") == undisturbed


def test_two_runs_share_a_cache_while_it_is_being_cleared(start, undisturbed, tmp_path, cli, monkeypatch):
    monkeypatch.setenv("VISEMIC_CACHE", str(tmp_path / "cache"))
    runs = [start(name, "-j", "1") for name in "ab"]
    wait_for(lambda: len(written(tmp_path / "a")) > 5)
    assert cli("cache", "--clear").code == 0
    assert [run.wait(120) for run in runs] == [0, 0]
    assert written(tmp_path / "a") == written(tmp_path / "b") == undisturbed


def test_a_damaged_cache_is_rebuilt(clips, undisturbed, tmp_path, cli, monkeypatch):
    monkeypatch.setenv("VISEMIC_CACHE", str(tmp_path))
    cli("decode", clips / "00.mp4")
    sound = {path: path.stat().st_size for path in tmp_path.glob("*/*.entry")}
    for path, size in sound.items():
        os.truncate(path, size // 2)
    assert cli("decode", clips / "00.mp4").out == undisturbed["00.json"]
    assert {path: path.stat().st_size for path in sound} == sound != {}


@pytest.fixture(scope="module")
def fragile():
    """Made in here, so that it travels to the workers by value."""

    def fragile(fatal, path):
        if path.name == fatal:
            os.kill(os.getpid(), signal.SIGKILL)
        return path.name.upper()

    return fragile


def test_a_crashed_worker_costs_one_clip(fragile):
    results = list(Workers(2).map(partial(fragile, "c"), map(Path, "abcdefghijkl")))
    crashed = results.pop(2)
    assert isinstance(crashed, InputError) and str(crashed) == "c: the worker reading it crashed"
    assert "".join(results) == "ABDEFGHIJKL"


@pytest.fixture(scope="module")
def cluster():
    distributed = pytest.importorskip("distributed")
    with distributed.LocalCluster(n_workers=2, threads_per_worker=1, **LOOPBACK) as cluster:
        yield cluster


@pytest.mark.parametrize("killed", [False, True], ids=["whole", "one worker killed halfway"])
def test_dask_gives_the_same_tracks(cluster, clips, undisturbed, killed):
    tracks, nanny = {}, cluster.workers[0]
    first_pid = nanny.pid
    for outcome in visemic.decode_all(clips, scheduler=cluster.scheduler_address, cache=False):
        tracks[f"{outcome.name}.json"] = render_track(outcome.track, "json")
        if killed and len(tracks) == len(undisturbed) // 2:
            os.kill(first_pid, signal.SIGKILL)
    assert tracks == undisturbed
    wait_for(lambda: (nanny.pid not in (first_pid, None)) == killed)


def test_a_lost_scheduler_gets_one_line():
    distributed = pytest.importorskip("distributed")
    with distributed.LocalCluster(n_workers=1, threads_per_worker=1, **LOOPBACK) as cluster:
        results = Workers(scheduler=cluster.scheduler_address).map(abs, range(100))
        next(results)
    with pytest.raises(VisemicError, match="scheduler went away"):
        list(results)
