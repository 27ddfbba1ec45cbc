"""Hashing files, and writing them so that a reader sees all of one or none of it."""

from __future__ import annotations

import hashlib
import os
import shutil
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache, lru_cache
from pathlib import Path

from visemic.data.errors import InputError

File = str | os.PathLike[str]

ABANDONED_SECONDS = 3600
"""A draft that has not grown for this long was left by a run that was killed."""


@contextmanager
def file_errors(path: Path, doing: str = "") -> Iterator[None]:
    """Report what the system refuses as a fault of `path`."""
    try:
        yield
    except OSError as error:
        raise InputError(path, f"{doing}{error.strerror or error}") from error


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a hidden draft beside `path`, and move it into place if the block ends well."""
    with file_errors(path, "cannot be written: "):
        if is_stream(path):
            yield path
            return
        target = Path(os.path.realpath(path)) if path.is_symlink() else path
        draft = target.parent / f".visemic-{uuid.uuid4().hex}.part"
        try:
            target.parent.mkdir(parents=True, exist_ok=True)
            _sweep_drafts(target.parent)
            yield draft
            with suppress(FileNotFoundError):
                shutil.copymode(target, draft)
            draft.replace(target)
        finally:
            with suppress(OSError):
                draft.unlink()


def is_stream(path: Path) -> bool:
    """Whether this is a device or a pipe, which is written to and never replaced."""
    return path.is_char_device() or path.is_fifo()


@cache
def _sweep_drafts(folder: Path) -> None:
    with suppress(OSError):
        for draft in folder.glob(".visemic-*.part"):
            if time.time() - draft.stat().st_mtime > ABANDONED_SECONDS:
                draft.unlink()


def write_text(path: Path, text: str) -> None:
    """Write UTF-8, all at once or not at all."""
    with atomic(path) as draft:
        draft.write_bytes(utf8(text))


def utf8(text: str) -> bytes:
    """Encode text, which may hold a file name that is not UTF-8."""
    return text.encode(errors="backslashreplace")


def absolute(path: Path) -> Path:
    """The path from the root, with no ".." in it. Links are not followed."""
    return Path(os.path.abspath(path))  # noqa: PTH100


def relative(path: Path, folder: Path) -> str:
    """The way from `folder` to `path`, with forward slashes."""
    try:
        return Path(os.path.relpath(path, folder)).as_posix()
    except ValueError:  # they are on different Windows drives
        return absolute(path).as_posix()


def identity_of(path: Path) -> tuple[Path, int, int, int]:
    """A key that changes whenever the file may have, and costs no reading."""
    with file_errors(path):
        status = path.stat()
    return path.absolute(), status.st_ino, status.st_size, status.st_ctime_ns


def content_hash(path: Path) -> str:
    """Hash the file's bytes, whatever its name."""
    with file_errors(path), path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:32]


def remembered_hash(path: Path) -> str:
    """As `content_hash`, for a large file that is asked about again and again."""
    return _hash_of(identity_of(path))


@lru_cache(maxsize=1 << 16)
def _hash_of(identity: tuple[Path, int, int, int]) -> str:
    return content_hash(identity[0])
