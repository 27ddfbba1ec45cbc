"""Finding MediaPipe's two face networks: in the user's folder, in our own, or at Google's address."""

import hashlib
import logging
import os
import zipfile
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

from platformdirs import user_data_path

from visemic.data.errors import InputError, VisemicError
from visemic.data.files.disk import atomic, content_hash, file_errors

FOLDER_VARIABLE = "VISEMIC_FACE_MODELS"
ADDRESS = "https://storage.googleapis.com/mediapipe-assets"
_MOST_BYTES = 1 << 22
_TIMEOUT_SECONDS = 30

log = logging.getLogger("visemic")


class FaceModel(NamedTuple):
    """One .tflite file, as mediapipe 0.10.21 ships it."""

    name: str
    module: str
    """Its folder in the wheel."""
    generation: int
    """Its version in Google's storage."""
    sha256: str


DETECTOR = FaceModel(
    "face_detection_full_range_sparse.tflite",
    "face_detection",
    1674261618323821,
    "2c3728e6da56f21e21a320433396fb06d40d9088f2247c05e5635a688d45dfe1",
)
MESH = FaceModel(
    "face_landmark.tflite",
    "face_landmark",
    1676316347980492,
    "1055cb9d4a9ca8b8c688902a3a5194311138ba256bcc94e336d8373a5f30c814",
)


def face_models_key() -> tuple[str, ...]:
    """Identify the networks that would be used, for a cache key. Nothing is downloaded."""
    hashes = []
    for model in (DETECTOR, MESH):
        path = _users_copy(model)
        hashes.append(content_hash(path) if path and path.is_file() else model.sha256[:32])
    return tuple(hashes)


def read_face_model(model: FaceModel) -> bytes:
    """The user's copy is taken as it is. Any other must match its checksum."""
    if path := _users_copy(model):
        with file_errors(path, f"{FOLDER_VARIABLE} names a folder that should hold it: "):
            return path.read_bytes()
    with suppress(OSError):
        if _is_genuine(content := _kept_copy(model).read_bytes(), model):
            return content
    _keep(model, content := _download(model))
    return content


def keep_from_wheel(wheel: Path) -> None:
    """Take both networks from the last release of mediapipe that holds them, in place of a download."""
    with zipfile.ZipFile(wheel) as archive:
        for model in (DETECTOR, MESH):
            _keep(model, archive.read(f"mediapipe/modules/{model.module}/{model.name}"))


def _keep(model: FaceModel, content: bytes) -> None:
    with suppress(InputError), atomic(_kept_copy(model)) as draft:
        draft.write_bytes(content)


def _users_copy(model: FaceModel) -> Path | None:
    folder = os.environ.get(FOLDER_VARIABLE)
    return Path(folder, model.name) if folder else None


def _kept_copy(model: FaceModel) -> Path:
    return user_data_path("visemic") / model.name


def _is_genuine(content: bytes, model: FaceModel) -> bool:
    return hashlib.sha256(content).hexdigest() == model.sha256


def _download(model: FaceModel) -> bytes:
    url = f"{ADDRESS}/{model.name}?generation={model.generation}"
    content = _fetch(url)
    if isinstance(content, bytes) and _is_genuine(content, model):
        return content
    cause = "its checksum is wrong" if isinstance(content, bytes) else content
    advice = (
        f"put it and {(MESH if model == DETECTOR else DETECTOR).name} in a folder, and set {FOLDER_VARIABLE}"
    )
    raise VisemicError(f"{url} could not be downloaded ({cause}); {advice} to that folder")


@cache
def _fetch(url: str) -> bytes | Exception:
    """A failure is remembered too, so that a folder of clips does not wait for it once a clip."""
    from http.client import HTTPException
    from urllib.request import urlopen

    try:
        with urlopen(url, timeout=_TIMEOUT_SECONDS) as response:
            log.info("Downloading %s", url)
            return response.read(_MOST_BYTES)
    except (OSError, HTTPException) as error:
        return error
