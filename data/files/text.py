"""Reading text, lines and tab-separated tables."""

from __future__ import annotations

import csv
import re
from pathlib import Path

import webencodings

from visemic.data.errors import InputError
from visemic.data.files.disk import file_errors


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
    """The number of the line that holds the character at `place`, counting from 1."""
    return text.count("\n", 0, place) + 1


def read_lines(path: Path) -> list[tuple[int, str]]:
    """The lines that are not blank, stripped, each with its number."""
    lines = enumerate(read_text(path).split("\n"), start=1)
    return [(number, line.strip()) for number, line in lines if line.strip()]


def read_rows(path: Path) -> list[tuple[int, list[str]]]:
    """The cells of each row that is neither blank nor a comment. Tabs part them, or in CSV commas."""
    rows, mark = [], "," if path.suffix.lower() == ".csv" else "\t"
    for number, line in enumerate(read_text(path).split("\n"), start=1):
        # Row by row, so that a stray quotation mark cannot swallow the rows below it.
        try:
            cells = next(csv.reader([line], delimiter=mark, strict=True)) if '"' in line else line.split(mark)
        except csv.Error:
            cells = line.split(mark)
        cells = [cell.strip() for cell in cells]
        if any(cells) and not (cells[0].startswith("#") and not any(cells[1:])):
            rows.append((number, cells))
    return rows
