"""What a file's name or content cannot make visemic do."""

import json
import os
import shutil
import socket

import pytest

HLS = "#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXT-X-MEDIA-SEQUENCE:0\n#EXTINF:1,\n{}\n#EXT-X-ENDLIST\n"
PLAYLISTS = {"list.m3u8": HLS, "hls.mp4": HLS, "concat.avi": "ffconcat version 1.0\nfile '{}'\n"}


@pytest.fixture
def listener():
    """An address on a socket of the test's own, which nothing may connect to."""
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setblocking(False)
        yield f"http://127.0.0.1:{server.getsockname()[1]}/private.ts"
        with pytest.raises(BlockingIOError):
            server.accept()


@pytest.mark.parametrize("name", PLAYLISTS)
def test_a_playlist_opens_neither_a_file_nor_an_address(
    name, listener, encode, said, tmp_path, cli, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    private = encode(tmp_path / "private.ts", said.frames[:10])
    assert cli("decode", private).code == 0
    for target in (private.name, private, listener):
        (tmp_path / name).write_text(PLAYLISTS[name].format(target))
        result = cli("decode", name)
        assert (result.code, result.out) == (1, "") and "not readable as video or sound" in result.err


def test_a_name_is_only_ever_a_name(listener, clips, tmp_path, cli, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert "No such file" in cli("decode", listener).err
    for name in (
        "concat:a|b.mp4",
        "%03d.mp4",
        "pipe:0.mp4",
        "$(touch x) 'č\".MP4",
        os.fsdecode(b"caf\xe9.mp4"),
    ):
        shutil.copy(clips / "00.mp4", name)
        assert json.loads(cli("decode", name, "--no-cache").out)["source"] == name


@pytest.mark.parametrize("output", ["a.mp4", "a.TextGrid", "a.txt", "phrases.json", "link.json"])
def test_an_output_never_replaces_an_input_or_a_label(output, clips, tmp_path, cli, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(clips / "00.mp4", "a.mp4")
    os.link("a.mp4", "link.json")
    for name in ("a.TextGrid", "a.txt", "phrases.json"):
        (tmp_path / name).write_text("mouth\n")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    result = cli("decode", "a.mp4", "--grammar", "phrases.json", "-f", "json", "-o", output)
    assert result.code == 1 and "choose another output" in result.err
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_decoding_into_a_corpus_spares_its_labels_and_finishes_the_rest(clips, tmp_path, cli):
    for name in ("a.mp4", "b.mp4", "b.mov"):
        shutil.copy(clips / "00.mp4", tmp_path / name)
    (tmp_path / "a.TextGrid").write_text("mine")
    for _ in range(2):
        result = cli("decode", tmp_path, "-o", tmp_path, "-f", "textgrid")
        assert result.code == 1 and result.err.count("is an input") == 1
    assert (tmp_path / "a.TextGrid").read_text() == "mine"
    assert sorted(path.stem for path in tmp_path.glob("*.TextGrid")) == ["a", "b.mov", "b.mp4"]
