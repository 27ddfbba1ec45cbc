import os
import random
import zipfile
from pathlib import Path

import numpy as np
import pytest

from visemic.data.errors import UsageError
from visemic.data.frames import Frames, join
from visemic.runtime import cache as cache_module
from visemic.runtime.cache import Cache
from visemic.runtime.recording import Recording
from visemic.stages.versions import VERSIONS


class Chain:
    """Two stages over a small file, which note when they run."""

    def __init__(self, folder):
        self.cache, self.ran, self.path = Cache(folder / "cache"), [], folder / "clip"
        self.path.write_text("content")

    def feed(self, first=1, second=2):
        self.recording = Recording(self.path)

        def read():
            self.ran.append("first")
            self.recording.warnings.append("mind")
            for start in (0.0, 4.0):
                times = start + np.arange(4)
                yield Frames(times, times + 1, np.ones(4, np.float32), np.outer(times, [first, 1]))

        def scale(blocks):
            self.ran.append("second")
            return (block.holding(block.values * second) for block in blocks)

        return self.cache.feed(self.recording, "first", first, read).then("second", second, scale)

    def run(self, **settings):
        self.ran = []
        return [column.tolist() for column in join(self.feed(**settings))], self.recording.warnings


@pytest.fixture
def chain(tmp_path, monkeypatch):
    for stage in ("first", "second"):
        monkeypatch.setitem(VERSIONS, stage, 1)
    return Chain(tmp_path)


def test_a_change_redoes_only_what_follows_it(chain):
    result = chain.run()
    assert (chain.run(), chain.ran) == (result, [])
    assert (chain.run(second=3)[1], chain.ran) == (["mind"], ["second"])
    chain.run(first=5)
    assert chain.ran == ["second", "first"]
    chain.path = chain.path.rename(chain.path.with_name("renamed"))
    assert (chain.run(), chain.ran) == (result, [])
    chain.path.write_text("CONTENT")
    chain.run()
    assert chain.ran == ["second", "first"]


def test_a_stage_that_stops_early_leaves_nothing(chain):
    blocks = iter(chain.feed())
    next(blocks)
    blocks.close()
    assert chain.cache.entries() == []


@pytest.mark.parametrize("held_bytes", [0, 1 << 20], ids=["long", "short"])
def test_any_damage_to_an_entry_gives_the_same_result(chain, monkeypatch, held_bytes):
    monkeypatch.setattr(cache_module, "_HELD_BYTES", held_bytes)
    result, chance = chain.run(), random.Random(0)
    (entry,) = chain.cache.folder.glob("second/*")
    whole = entry.read_bytes()
    for place in range(0, len(whole), 3):
        flipped = whole[:place] + bytes([whole[place] ^ 1 << chance.randrange(8)]) + whole[place + 1 :]
        entry.write_bytes(flipped if place % 5 else whole[:place])
        assert chain.run() == result
    assert (chain.run(), chain.ran) == (result, [])


@pytest.mark.parametrize("values", [np.zeros((3, 2)), np.zeros((4, 5)), np.array([Path()] * 4), np.zeros(())])
def test_a_whole_entry_of_the_wrong_shape_or_with_a_pickle_is_rebuilt(chain, values):
    result = chain.run()
    (entry,) = chain.cache.folder.glob("second/*")
    with zipfile.ZipFile(entry) as old:
        kept, comment = {name: old.read(name) for name in old.namelist() if name != "1.npy"}, old.comment
    with zipfile.ZipFile(entry, "w") as new:
        new.comment = comment
        for name, content in kept.items():
            new.writestr(name, content)
        with new.open("1.npy", "w") as member:
            np.save(member, values)
    assert (chain.run(), chain.ran) == (result, ["second"])


def test_a_cache_that_cannot_be_written_costs_only_time(chain):
    chain.cache.folder.write_text("a file stands in its way")
    assert chain.run() == chain.run() and chain.ran == ["second", "first"]


def test_the_cap_drops_the_least_recently_used_and_nobody_elses_files(tmp_path):
    cache, keys = Cache(tmp_path, cap_bytes=3500), [f"{number:032x}" for number in range(4)]
    (mine := tmp_path / "text" / "thesis.entry").parent.mkdir()
    mine.write_text("x" * 5000)
    for age, key in enumerate(keys[:3]):
        cache.remember("text", key, lambda: "x" * 1000)
        os.utime(cache.path("text", key), (age, age))
    assert cache.remember("text", keys[0], lambda: "again") != "again"
    cache.remember("text", keys[3], lambda: "x" * 1000)
    assert sorted(path.stem for path in mine.parent.iterdir()) == [keys[0], keys[2], keys[3], "thesis"]


def test_the_command_shows_and_prunes(chain, cli, monkeypatch):
    monkeypatch.setenv("VISEMIC_CACHE", str(chain.cache.folder))
    monkeypatch.setenv("VISEMIC_CACHE_GB", "2.5")
    chain.run()
    head, *stages = cli("cache", "--prune", "1").out.splitlines()
    assert head == f"{chain.cache.folder}: 0.0 MB, capped at 2.5 GB"
    assert [line.split()[:2] for line in stages] == [["first", "1"], ["second", "1"]]
    assert cli("cache", "--clear").out.splitlines() == [head]
    monkeypatch.setenv("VISEMIC_CACHE_GB", "lots")
    with pytest.raises(UsageError, match="VISEMIC_CACHE_GB"):
        Cache.open()
