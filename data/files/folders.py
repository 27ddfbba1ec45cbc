"""Finding the recordings in a folder, and naming them."""

from __future__ import annotations

import logging
import os
import unicodedata
from collections import Counter, deque
from collections.abc import Collection, Iterator
from pathlib import Path

from visemic.data.errors import InputError
from visemic.data.files.receipts import receipt_of

VIDEO_SUFFIXES = frozenset(
    {".mp4", ".m4v", ".mov", ".mpg", ".mpeg", ".avi", ".mkv", ".webm", ".ts", ".mts", ".m2ts"}
    | {".wmv", ".flv", ".3gp", ".ogv", ".mxf", ".vob", ".dv", ".y4m", ".asf", ".3g2", ".f4v", ".qt", ".m2t"}
    | {".m2v", ".divx", ".ogm", ".nut", ".ivf", ".h264", ".264", ".hevc", ".h265"}
)
SOUND_SUFFIXES = frozenset(
    {".wav", ".flac", ".mp3", ".opus", ".ogg", ".oga", ".m4a", ".aac", ".aif", ".aiff"}
    | {".wma", ".sph", ".au", ".caf", ".amr", ".w64", ".mka", ".m4b", ".weba", ".wv", ".ac3", ".eac3"}
    | {".mp2", ".aifc", ".spx", ".bwf", ".rf64", ".3ga"}
)
MEDIA_SUFFIXES = VIDEO_SUFFIXES | SOUND_SUFFIXES
PREVIEW_SUFFIX = ".preview.mp4"
"""Our own output, which is never taken for a recording."""
_LITTER = ("__MACOSX", "@eaDir", "$RECYCLE.BIN")

log = logging.getLogger("visemic")


def find_media(root: Path, exclude: Path | None = None) -> dict[str, Path]:
    """The recordings under `root`, in a fixed order, by the names that their outputs take."""
    if exclude and exclude.is_dir() and root.resolve() in exclude.resolve().parents:
        passed = [path for _, path in _walk(exclude, MEDIA_SUFFIXES, None) if not receipt_of(path)]
        if passed:
            cause = f"is the output folder, so recordings in it, such as {passed[0].name}, are not read"
            log.warning("%s", InputError(exclude, cause))
    return find_files(root, MEDIA_SUFFIXES, exclude)


def find_files(root: Path, suffixes: Collection[str], exclude: Path | None = None) -> dict[str, Path]:
    """Files by their path inside `root`, less its extension unless two would share the name.

    `exclude` is an output folder, which is not searched if it lies inside `root`.
    """
    if not root.is_dir():
        raise InputError(root, "is not a folder" if root.exists() else "no such folder")
    found = sorted(_walk(root, suffixes, exclude))
    names = distinct_names([name for name, _ in found])
    return {name: path for name, (_, path) in zip(names, found, strict=True)}


def distinct_names(files: list[str]) -> list[str]:
    """Each file's name less its extension, or with it where two would collide, on any file system."""
    names = [os.path.splitext(file)[0] for file in files]  # noqa: PTH122
    while True:
        keys = [unicodedata.normalize("NFC", name).casefold() for name in names]
        counts = Counter(keys)
        longer = [
            file if counts[key] > 1 else name for file, name, key in zip(files, names, keys, strict=True)
        ]
        if longer == names:
            return names
        names = longer


def _walk(root: Path, suffixes: Collection[str], exclude: Path | None) -> Iterator[tuple[str, Path]]:
    """Each folder is entered once, by its real place if it has one inside `root`."""
    above = root.resolve().parents
    seen = {str(folder) for folder in above}
    if exclude and root.resolve() != exclude.resolve():
        seen.add(str(exclude.resolve()))
    waiting = deque([("", root)])
    while waiting:
        prefix, folder = waiting.popleft()
        if (real := os.path.realpath(folder)) in seen:
            continue
        seen.add(real)
        try:
            entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
        except OSError as error:
            log.warning("%s: skipped: %s", folder, error.strerror)
            continue
        for entry in entries:
            name, lower = entry.name, entry.name.lower()
            if name.startswith(".") or name in _LITTER or lower.endswith(PREVIEW_SUFFIX):
                continue
            link = entry.is_symlink()
            if os.path.isdir(entry) if link else entry.is_dir():  # noqa: PTH112
                (waiting.append if link else waiting.appendleft)((f"{prefix}{name}/", folder / name))
            # A broken link is listed, so that it is reported. A pipe is not: opening it would hang.
            elif lower[lower.rfind(".") :] in suffixes and (link or entry.is_file()):
                yield prefix + name, folder / name
