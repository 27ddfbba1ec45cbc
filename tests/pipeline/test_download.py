import hashlib
import io
import json
import threading
import time
import zipfile
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from visemic.data.corpus import Corpus
from visemic.data.errors import UsageError, VisemicError
from visemic.tools.download import download_grid, grid_sentence, parse_talkers

MEMBERS = ["s1/bbaf2n.mpg", "../../swwzzs.mpg", "__MACOSX/s1/._bbaf2n.mpg", "s1/Thumbs.db", "../evil.mpg"]


class Archive(BaseHTTPRequestHandler):
    def do_GET(self):
        server, status = self.server, 200
        if server.refusals and (refusal := server.refusals.pop(0)):
            self.send_response(refusal[0])
            for header in refusal[1:]:
                self.send_header("Retry-After", header)
            self.end_headers()
            return
        if self.path == "/record":
            body = json.dumps({"files": [{"key": "s1.zip", "size": len(server.zip), "checksum": server.md5}]})
            body = sent = body.encode()
        else:
            offset = int(self.headers.get("Range", "bytes=0-")[6:-1]) if server.ranges else 0
            server.offsets.append(offset)
            status, body = 206 if offset else 200, server.zip[offset:]
            sent = body[: server.cuts.pop(0)] if server.cuts else body
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(sent)

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setattr(time, "sleep", (waits := []).append)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for name in MEMBERS:
            archive.writestr(name, name * 100)
    with HTTPServer(("127.0.0.1", 0), Archive) as server:
        server.zip, server.offsets, server.cuts, server.ranges = content.getvalue(), [], [], True
        server.refusals, server.waits = [], waits
        server.md5 = f"md5:{hashlib.md5(server.zip).hexdigest()}"
        server.record = f"http://127.0.0.1:{server.server_port}/record"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def test_a_talker_becomes_a_corpus_and_nothing_else_is_unpacked(server, tmp_path):
    folder = download_grid(tmp_path / "a" / "grid", [1], record=server.record)
    corpus = Corpus.open(folder)
    said = {clip.name: " ".join(clip.labels().words) for clip in corpus.clips}
    assert said == {"s1/bbaf2n": "bin blue at f two now", "s1/swwzzs": "set white with z zero soon"}
    assert corpus.lexicon.pronunciations("z") == [("Z", "EH", "D")]
    files = sorted(path.name for path in tmp_path.rglob("[!.]*.*"))
    assert files == ["bbaf2n.mpg", "lexicon.dict", "swwzzs.mpg", "transcripts.tsv"]
    download_grid(folder, [1], record=server.record)
    assert server.offsets == [0]


@pytest.mark.parametrize(("ranges", "offsets"), [(True, [0, 1000, 1500]), (False, [0, 0, 0])])
def test_a_dropped_connection_is_taken_up_again(server, tmp_path, ranges, offsets):
    server.cuts, server.ranges = [1000, 500], ranges
    download_grid(tmp_path, [1], record=server.record)
    assert server.offsets == offsets
    assert (tmp_path / "s1" / "bbaf2n.mpg").read_text() == MEMBERS[0] * 100


def test_a_rerun_resumes(server, tmp_path):
    server.cuts = [1000, 0, 0, 0, 0, 0]
    with pytest.raises(VisemicError, match="run the command again"):
        download_grid(tmp_path, [1], record=server.record)
    server.offsets.clear()
    download_grid(tmp_path, [1], record=server.record)
    assert server.offsets == [1000]


def test_a_busy_server_is_given_the_time_that_it_asks_for(server, tmp_path):
    in_a_minute = formatdate(time.time() + 60, usegmt=True)
    server.refusals = [(429, "7"), None, (429,), (503,), (429, "30"), (429, in_a_minute)]
    download_grid(tmp_path, [1], record=server.record)
    assert server.waits[:4] == [7, 1, 2, 30] and 30 < server.waits[4] <= 60
    assert (tmp_path / "s1" / "transcripts.tsv").is_file()


@pytest.mark.parametrize("refusal", [(404,), (429, "86400")])
def test_a_refusal_that_a_wait_will_not_mend_ends_the_run(server, tmp_path, refusal):
    server.refusals = [None, refusal]
    with pytest.raises(VisemicError, match=str(refusal[0])):
        download_grid(tmp_path, [1], record=server.record)
    assert server.waits == []


def test_a_file_in_the_way_is_kept_and_force_needs_no_second_download(server, tmp_path, cli):
    (tmp_path / "s1").mkdir()
    (mine := tmp_path / "s1" / "bbaf2n.mpg").write_text("mine")
    command = "download", "grid", "-o", tmp_path, "--mirror", server.record
    assert cli(*command).code == 1 and mine.read_text() == "mine" and (tmp_path / "s1/swwzzs.mpg").is_file()
    assert cli(*command, "--force").code == 0 and mine.read_text() == MEMBERS[0] * 100
    assert server.offsets == [0]


def test_a_wrong_checksum_leaves_nothing(server, tmp_path):
    server.md5 = "md5:" + "0" * 32
    with pytest.raises(VisemicError, match="checksum"):
        download_grid(tmp_path, [1], record=server.record)
    assert list(tmp_path.iterdir()) == []


def test_talkers():
    assert parse_talkers("4, s1,19-22") == [1, 4, 19, 20, 22]
    assert len(parse_talkers("all")) == 33
    for wrong in ("21", "0", "5-2", "one"):
        with pytest.raises(UsageError):
            parse_talkers(wrong)


def test_names_spell_what_the_real_alignments_say(shared):
    clips = Corpus.open(shared / "grid").clips
    assert [grid_sentence(clip.path.stem) for clip in clips] == [" ".join(c.labels().words) for c in clips]


def test_the_command(server, tmp_path, cli):
    result = cli("download", "grid", "--talkers", "1", "-o", tmp_path, "--mirror", server.record)
    assert (result.code, result.out) == (0, f"{tmp_path}\n") and "CC BY 4.0" in result.err
    assert (
        "lists no s2.zip"
        in cli("download", "grid", "--talkers", "1-2", "-o", tmp_path, "--mirror", server.record).err
    )
