"""An experiment's tables, as terminal text or Markdown."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple


class Table(NamedTuple):
    """A titled table of text cells, with a note under it."""

    title: str
    headings: Sequence[str]
    rows: Sequence[Sequence[str]]
    note: str = ""


def render_tables(opening: str, tables: Iterable[Table], *, markdown: bool) -> str:
    """Lay out an opening paragraph and some tables, with their columns lined up."""
    escape = _escaped if markdown else str
    parts = [escape(opening)]
    for title, headings, rows, note in tables:
        cells = [[escape(cell) for cell in row] for row in (headings, *rows)]
        widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
        cells.insert(1, ["-" * width for width in widths])
        padded = [map(str.ljust, row, widths, strict=False) for row in cells]
        lines = [f"| {' | '.join(row)} |" if markdown else "  ".join(row).rstrip() for row in padded]
        parts += [f"### {title}" if markdown else title, "\n".join(lines), escape(note)]
    return "\n\n".join(filter(None, parts)) + "\n"


def _escaped(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|&]", r"\\\g<0>", text)


def render_figures(title: str, figures: Mapping[str, Any]) -> str:
    """Lay out named figures, one a row."""
    rows = [[name.replace("_", " "), _shown(value)] for name, value in figures.items()]
    return render_tables("", [Table(title, ["figure", "value"], rows)], markdown=False)


def _shown(value: Any) -> str:
    if isinstance(value, list | tuple):
        return " to ".join(map(_shown, value))
    return f"{value:.3f}" if isinstance(value, float) else str(value)
