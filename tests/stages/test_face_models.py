import zipfile
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from threading import Thread

import pytest

from visemic.data.errors import VisemicError
from visemic.stages import face_models
from visemic.stages.face_models import MESH, read_face_model


@pytest.fixture(scope="module")
def genuine():
    return read_face_model(MESH)


@pytest.fixture
def served(genuine, tmp_path, monkeypatch):
    """The file that a local server gives in Google's place."""
    server = HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path))
    Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    monkeypatch.setattr(face_models, "ADDRESS", f"http://127.0.0.1:{server.server_port}")
    monkeypatch.setattr(face_models, "user_data_path", lambda _: tmp_path / "kept")
    monkeypatch.delenv("VISEMIC_FACE_MODELS", raising=False)
    face_models._fetch.cache_clear()
    yield tmp_path / MESH.name
    server.shutdown()
    server.server_close()


def test_it_is_downloaded_once(served, genuine):
    served.write_bytes(genuine)
    assert read_face_model(MESH) == genuine
    served.unlink()
    face_models._fetch.cache_clear()
    assert read_face_model(MESH) == genuine


def test_it_is_used_even_where_it_cannot_be_kept(served, genuine, tmp_path):
    served.write_bytes(genuine)
    (tmp_path / "kept").write_text("a file stands in the folder's way")
    assert read_face_model(MESH) == genuine


@pytest.mark.parametrize(("content", "cause"), [(b"something else", "checksum is wrong"), (None, "404")])
def test_a_bad_download_is_not_kept_and_says_what_to_do(served, tmp_path, content, cause):
    if content:
        served.write_bytes(content)
    with pytest.raises(VisemicError, match=f"{cause}.*set VISEMIC_FACE_MODELS"):
        read_face_model(MESH)
    assert not (tmp_path / "kept").exists()


def test_the_users_folder_comes_first(served, tmp_path, monkeypatch):
    monkeypatch.setenv("VISEMIC_FACE_MODELS", str(tmp_path))
    with pytest.raises(VisemicError, match=f"{MESH.name}: VISEMIC_FACE_MODELS names a folder"):
        read_face_model(MESH)
    served.write_bytes(b"mine")
    assert read_face_model(MESH) == b"mine"


def test_a_wheel_takes_the_place_of_the_download(served, genuine, tmp_path):
    with zipfile.ZipFile(tmp_path / "a.whl", "w") as wheel:
        for model in (face_models.DETECTOR, MESH):
            wheel.writestr(f"mediapipe/modules/{model.module}/{model.name}", genuine)
    face_models.keep_from_wheel(tmp_path / "a.whl")
    assert read_face_model(MESH) == genuine
