"""Reading text and tables, and writing files so that a reader sees all of one or none of it."""

from __future__ import annotations

import csv
import hashlib
import os
import re
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

import webencodings

from visemic.data.errors import InputError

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
        if path.is_char_device() or path.is_fifo():
            yield path
            return
        target = Path(os.path.realpath(path))
        draft = target.parent / f".visemic-{uuid.uuid4().hex}.part"
        try:
            target.parent.mkdir(parents=True, exist_ok=True)
            _sweep_drafts(target.parent)
            yield draft
            draft.replace(target)
        finally:
            with suppress(OSError):
                draft.unlink()


@cache
def _sweep_drafts(folder: Path) -> None:
    with suppress(OSError):
        for draft in folder.glob(".visemic-*.part"):
            if time.time() - draft.stat().st_mtime > ABANDONED_SECONDS:
                draft.unlink()


def write_text(path: Path, text: str) -> None:
    with atomic(path) as draft:
        draft.write_text(text, encoding="utf-8", errors="backslashreplace", newline="")


def read_text(path: Path) -> str:
    """UTF-8, or the UTF-16 with a byte-order mark that Praat and Excel save. Lines end in a line feed."""
    try:
        with file_errors(path):
            text, _ = webencodings.decode(path.read_bytes(), "utf-8", errors="strict")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(path, "is not UTF-8 text; save it as UTF-8", line) from error
    return re.sub("\r\n?", "\n", text)


def line_at(text: str, place: int) -> int:
    return text.count("\n", 0, place) + 1


def read_lines(path: Path) -> list[tuple[int, str]]:
    """The lines that are not blank, stripped, each with its number."""
    lines = enumerate(read_text(path).split("\n"), start=1)
    return [(number, line.strip()) for number, line in lines if line.strip()]


def read_rows(path: Path) -> list[tuple[int, list[str]]]:
    """The cells of each row of a tab-separated table that is neither blank nor a comment."""
    rows = []
    for number, line in enumerate(read_text(path).split("\n"), start=1):
        # Row by row, so that a stray quotation mark cannot swallow the rows below it.
        try:
            cells = next(csv.reader([line], delimiter="\t", strict=True)) if '"' in line else line.split("\t")
        except csv.Error:
            cells = line.split("\t")
        cells = [cell.strip() for cell in cells]
        if any(cells) and not (cells[0].startswith("#") and not any(cells[1:])):
            rows.append((number, cells))
    return rows


def content_hash(path: Path) -> str:
    with file_errors(path), path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:32]
