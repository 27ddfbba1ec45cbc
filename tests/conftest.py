import fcntl
import logging
import signal
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from visemic.cli import main

LAST_RELEASE = "adaba54"
SHARED = Path(__file__).parents[2] / "shared" / "data"


@pytest.fixture(scope="session")
def shared():
    if not SHARED.is_dir():
        pytest.skip("needs the real recordings in ../shared/data")
    return SHARED


@pytest.fixture(scope="session")
def released():
    """Gives the bytes of a file as the last release had it."""

    def read(name):
        run = subprocess.run(
            ["git", "show", f"{LAST_RELEASE}:{name}"], cwd=Path(__file__).parent, capture_output=True
        )
        if run.returncode:
            pytest.skip("needs the repository's history")
        return run.stdout

    return read


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("VISEMIC_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture
def cli(monkeypatch, capfd):
    """Run the command in this process, and return its exit `code`, `out` and `err`."""

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["visemic", *map(str, arguments)])
        monkeypatch.setattr(logging.getLogger("visemic"), "handlers", [])
        capfd.readouterr()
        handler = signal.getsignal(signal.SIGTERM)
        with pytest.raises(SystemExit) as ending:
            main()
        signal.signal(signal.SIGTERM, handler)
        out, err = capfd.readouterr()
        return SimpleNamespace(code=ending.value.code, out=out, err=err)

    return run


@pytest.fixture(scope="session")
def drawn(tmp_path_factory):
    from visemic.synthetic import draw_corpus

    return draw_corpus(tmp_path_factory.mktemp("drawn"), repeats=5, test_repeats=2)


@pytest.fixture(scope="session")
def drawn_model(drawn, tmp_path_factory, worker_id):
    """The file of a lip model that was trained on the drawn talker. Only one worker trains it."""
    import visemic

    own = tmp_path_factory.getbasetemp()
    path = (own if worker_id == "master" else own.parent) / "drawn.npz"
    with path.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not path.exists():
            visemic.train(drawn.train, jobs=2).save(path)
    return path


@pytest.fixture
def write(tmp_path):
    """Make a file under tmp_path, with its folders."""

    def write(name, content=""):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write
