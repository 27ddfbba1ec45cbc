"""Reading tables as spreadsheets save them, in any locale, and writing cells that they will not run."""

from __future__ import annotations

import csv
import io
import math
from pathlib import Path

from visemic.data.errors import InputError
from visemic.data.files.text import read_text

_FORMULA_SIGNS = ("=", "+", "-", "@")


def read_table(path: Path) -> list[tuple[int, list[str]]]:
    """Give each row that is not blank, with its line. Tabs, commas or semicolons may part the cells."""
    text = read_text(path)
    header = text.lstrip().partition("\n")[0]
    reader = csv.reader(io.StringIO(text), delimiter=max("\t,;", key=header.count), strict=True)
    try:
        rows = [(reader.line_num, [_plain(cell.strip()) for cell in cells]) for cells in reader]
    except csv.Error as error:
        raise InputError(path, f"is not a table: {error}", reader.line_num) from error
    rows = [(line, cells) for line, cells in rows if any(cells)]
    if not rows:
        raise InputError(path, "the table is empty")
    width = len(rows[0][1])
    for line, cells in rows:
        if any(cells[width:]):
            raise InputError(path, f"the row has {len(cells)} cells, but the header has {width}", line)
    return [(line, (cells + [""] * width)[:width]) for line, cells in rows]


def parse_number(text: str, path: Path, line: int | None) -> float:
    """Read a number that has a decimal point or a decimal comma."""
    try:
        number = float(text.replace(",", "."))
    except ValueError:
        number = math.nan
    if not math.isfinite(number):
        raise InputError(path, f'"{text[:40]}" is no number; write it like 0.25', line)
    return number


def inert(cell: str) -> str:
    """Guard a cell that begins like a formula, which a spreadsheet would run."""
    cell = " ".join(cell.replace("\0", " ").split())
    return f"'{cell}" if cell.startswith(_FORMULA_SIGNS) else cell


def _plain(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and cell[1:].startswith(_FORMULA_SIGNS) else cell
