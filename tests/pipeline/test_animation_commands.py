"""The animator's path, from the command line."""

import json
import zipfile

import pytest
from PIL import Image

import visemic
from visemic.synthetic.voice import say, write_wav


@pytest.fixture
def studio(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    sound, said = say(["fish", "map"])
    write_wav(tmp_path / "a.wav", sound)
    track = visemic.Track("a.wav", said.visemes[-1].end, said.visemes)
    for name in ("tracks/a.TextGrid", "a.json", "me.glb"):
        track.save(name)
    return tmp_path


def test_a_glb_is_binary(studio, cli):
    assert cli("export", "a.json", "-f", "gltf", "-o", "out/").code == 0
    assert (studio / "out/a.glb").read_bytes().startswith(b"glTF")


def test_each_format_takes_its_own_settings(studio, cli):
    (studio / "mine.csv").write_text("viseme,viseme_aa\nE,1\n")
    options = "-f curves -f gltf -f rhubarb-json --rig mine.csv --avatar me.glb --shapes none -o out/"
    assert cli("export", "a.json", *options.split()).code == 0
    assert (studio / "out/a.curves.csv").read_text().startswith("time,viseme_aa\n")
    assert (studio / "out/a.glb").stat().st_size > (studio / "me.glb").stat().st_size
    cues = json.loads((studio / "out/a.rhubarb.json").read_text())["mouthCues"]
    assert {cue["value"] for cue in cues} <= set("ABCDEF")


def test_a_folder_of_corrected_tracks_is_exported(studio, cli):
    assert cli("export", "tracks", "-f", "arkit", "-o", "out").code == 0
    assert (studio / "out/a.arkit.csv").exists()


def test_a_track_is_previewed_with_drawings(studio, cli):
    for shape in "ABCDEF":
        Image.new("L", (8, 8)).save(studio / "tracks" / f"{shape}.png")
    assert cli("preview", "a.wav", "--track", "tracks", "--mouths", "tracks", "--fps", "12").code == 0
    assert (studio / "out/a.preview.mp4").exists()


def test_the_add_on_is_written(studio, cli):
    assert cli("blender").code == 0
    assert "visemic/__init__.py" in zipfile.ZipFile(studio / "visemic-blender.zip").namelist()
