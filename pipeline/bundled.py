"""Choosing a model for a recording, without loading one."""

import os
from pathlib import Path

import visemic.models
from visemic.data.errors import InputError, UsageError
from visemic.data.files.disk import File

MEDIA = ("video", "audio", "both")
WHISPER = "openai/whisper-small"
_FOLDER = Path(visemic.models.__file__).with_name("pretrained")
BUNDLED = {"video": _FOLDER / "lips.npz", "audio": _FOLDER / "speech.npz"}
ENCODER_WITHOUT_GRID = _FOLDER / "encoder-without-grid.npz"
"""For experiments on GRID, whose talkers and words the bundled lip model knows."""


def check_medium(medium: str | None) -> None:
    """Raise UsageError unless `medium` is one that can be read, or None."""
    if medium not in (None, *MEDIA):
        raise UsageError(f'cannot read from "{medium}"; choose video, audio or both')


def whisper_named(transcribe: bool | File) -> str | None:
    """The name or folder of the Whisper model that the API's `transcribe` asks for."""
    return WHISPER if transcribe is True else os.fspath(transcribe) if transcribe else None


def medium_of(path: Path, *, both: bool = False) -> str:
    """The picture when there is one, else the sound. With `both`, it is "both" if the file has them."""
    from visemic.stages.media import open_media, picture_stream

    with open_media(path, looking=True) as container:
        if not picture_stream(container) and not container.streams.audio:
            raise InputError(path, "has neither picture nor sound")
        if both and picture_stream(container) and container.streams.audio:
            return "both"
        return "video" if picture_stream(container) else "audio"
