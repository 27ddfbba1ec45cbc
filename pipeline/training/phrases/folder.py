"""A folder of takes: one subfolder a phrase, which is named as the phrase."""

import re
import unicodedata
from pathlib import Path
from urllib.parse import unquote

from visemic.data.errors import InputError
from visemic.data.files.disk import file_errors
from visemic.data.files.folders import VIDEO_SUFFIXES, find_files

_LITTER = re.compile(r"\..*|__MACOSX|@eaDir|\$RECYCLE\.BIN", re.DOTALL)
_WINDOWS_FILES = ("Thumbs.db", "desktop.ini")
_UNSAFE = re.compile(
    r'[%/\\:*?"<>|]|^[._@$]|[. ]$|^(?=(?:con|prn|aux|nul|com\d|lpt\d)(?:\.|$)).', re.IGNORECASE
)
"""What some file system refuses in a name, or takes to mean that the folder is hidden or its own."""


def folder_name(text: str) -> str:
    """The name of a phrase's subfolder. A character that a name cannot hold is written as in a URL."""
    return _UNSAFE.sub(lambda found: f"%{ord(found[0]):02X}", text)


def phrase_of(name: str) -> str:
    """The phrase that a subfolder's name stands for. A percent sign that is no escape of ours stays."""
    text = unquote(name)
    return unicodedata.normalize("NFC", text if folder_name(text) == name else name)


def phrase_folders(folder: Path) -> dict[str, Path]:
    """Each phrase's subfolder, in the order of their names."""
    with file_errors(folder):
        subfolders = sorted(path for path in folder.iterdir() if path.is_dir())
    found: dict[str, Path] = {}
    for path in subfolders:
        if _LITTER.fullmatch(path.name):
            continue
        text = phrase_of(path.name)
        if text in found:
            raise InputError(path, f"names the same phrase as {found[text].name}; join the two folders")
        found[text] = path
    return found


def is_empty(subfolder: Path) -> bool:
    """Whether it holds nothing but what a file manager leaves behind."""
    with file_errors(subfolder):
        return all(
            _LITTER.fullmatch(path.name) or path.name in _WINDOWS_FILES for path in subfolder.iterdir()
        )


def loose_takes(folder: Path) -> list[Path]:
    """The videos that lie in no phrase's subfolder."""
    return [path for path in takes_in(folder) if path.parent == folder]


def takes_in(subfolder: Path) -> list[Path]:
    """The videos of one phrase."""
    return list(find_files(subfolder, VIDEO_SUFFIXES).values())
