import json
from pathlib import Path

import pytest

import visemic
from visemic.data.files.archive import read_archive, write_archive
from visemic.data.files.migrations import current_version, migrate
from visemic.recognisers.model import FORMAT
from visemic.recognisers.store import MIGRATIONS

STORED = Path(__file__).with_name("version1")


@pytest.fixture
def altered(tmp_path):
    def altered(front_end="descriptors-1", **fields):
        visemic.load_model(STORED / "lips.npz").save(tmp_path / "model.npz")
        header, arrays = read_archive(tmp_path / "model.npz")
        assert (header["kind"], header["model"]["front_end"]) == ("lips", "descriptors-1")
        header["model"]["front_end"] = front_end
        write_archive(tmp_path / "model.npz", header | fields, arrays)
        return tmp_path / "model.npz"

    return altered


def test_every_model_format_has_its_migration():
    assert current_version(MIGRATIONS) == FORMAT


def test_only_the_missed_migrations_run():
    steps = [lambda tree, name=name: {"ran": tree["ran"] + name} for name in "ab"]
    assert [migrate({"ran": ""}, version, steps, Path(), "x")["ran"] for version in (1, 2, 3)] == [
        "ab",
        "b",
        "",
    ]


@pytest.mark.parametrize(
    "change", [{"format": FORMAT + 1}, {"kind": "gestures"}, {"front_end": "descriptors-9"}]
)
def test_a_model_from_a_later_release_asks_for_an_upgrade(altered, change):
    with pytest.raises(visemic.InputError, match="upgrade visemic"):
        visemic.load_model(altered(**change))


@pytest.mark.parametrize("version", [0, None, "1", 1.5])
def test_a_version_that_never_was_is_damage(altered, version, tmp_path):
    with pytest.raises(visemic.InputError, match="damaged model"):
        visemic.load_model(altered(format=version))
    track = json.loads((STORED / "lips.free.json").read_text())
    (tmp_path / "a.json").write_text(json.dumps(track | {"version": version}))
    with pytest.raises(visemic.InputError, match="damaged track"):
        visemic.load_track(tmp_path / "a.json")
