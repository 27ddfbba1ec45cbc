"""Rigs: tables that give the weight of each of a character's shapes in each viseme."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from visemic.data.arrays import Floats
from visemic.data.curves import mouth_curves
from visemic.data.errors import InputError, UsageError
from visemic.data.files.disk import File
from visemic.data.language.inventory import MPEG4, SILENCE, bundled_inventory
from visemic.data.segments import Timeline
from visemic.data.spreadsheets import parse_number, read_table

RIGS = ("oculus", "arkit", "vrm", "rhubarb")
"""A character that fits several equally well gets the first."""
_PREFIX = re.compile(r"^(.*[.:|])?(\w*?(viseme|fcl_mth)|v_)?")
"""What exporters put before a shape's name: "blendShape1.", "viseme_", "vrc.v_" or VRoid's "Fcl_MTH_"."""
_SIDES = {"l": "left", "r": "right"}
_VOWELS = {"a": "aa", "i": "ih", "u": "ou", "ee": "e", "o": "oh"}
_VOWELS |= {"あ": "aa", "い": "ih", "う": "ou", "え": "e", "お": "oh"}


@dataclass(frozen=True, eq=False)
class Rig:
    """The shapes of one kind of character, and what each viseme does to them."""

    name: str
    shapes: tuple[str, ...]
    weights: Floats
    """(15 visemes, shapes), each from 0 to 1."""

    def curves(self, track: Timeline, times: Floats) -> Floats:
        """Give the (times, shapes) weights that speak the track."""
        return (mouth_curves(track, times) @ self.weights).clip(0, 1)

    def match(self, names: Sequence[str]) -> dict[str, int]:
        """Map the name of each of a mesh's shapes that speech moves to its column in this rig.

        A mesh may have one shape under two names, and moving both would move it twice. So only one is
        taken, and that is the one which is written exactly as here, if there is one.
        """
        alike = {_key(name): name for name in reversed(names) if name not in self.shapes}
        matched = {}
        for column in np.flatnonzero(self.weights.any(axis=0)).tolist():
            shape = self.shapes[column]
            if shape in names:
                matched[shape] = column
            elif _key(shape) in alike:
                matched[alike[_key(shape)]] = column
        return matched


def _key(name: str) -> str:
    """Spell a shape's name one way, so that "mouthSmile_L" and "MouthSmileLeft" are the same."""
    sided = re.sub(r"[._ ]([lr])$", lambda side: _SIDES[side[1]], name.lower())
    bare = re.sub(r"[\W_]", "", _PREFIX.sub("", sided, count=1))
    return _VOWELS.get(bare, bare) if bare and not bare.isdigit() else name


def guess_rig(names: Sequence[str]) -> Rig | None:
    """Choose the bundled rig that moves a character with these shapes in the most ways."""

    def variety(rig: Rig) -> tuple[int, int]:
        weights = rig.weights[:, list(rig.match(names).values())]
        if not weights.size:
            return 0, 0
        return np.linalg.matrix_rank(weights), len(np.unique(weights, axis=0))

    best = max(map(load_rig, RIGS), key=variety)
    return best if best.match(names) else None


def load_rig(rig: File) -> Rig:
    """Give the bundled rig of this name, or read the user's own table."""
    if str(rig).lower() in RIGS:
        return _bundled(str(rig).lower())
    if not Path(rig).suffix and not Path(rig).exists():
        raise UsageError(f'there is no rig "{rig}"; choose from {", ".join(RIGS)}, or give a table')
    return _read_rig(Path(rig))


@cache
def _bundled(name: str) -> Rig:
    return _read_rig(Path(__file__).with_name(f"{name}.tsv"))


def _read_rig(path: Path) -> Rig:
    """The table's first cell says whether each row is a viseme or a shape. An empty cell is 0."""
    (header_line, (corner, *columns)), *rows = read_table(path)
    if corner.lower() not in ("viseme", "shape") or not rows or not columns:
        cause = 'is not a rig: it needs a header of "viseme" and the names of the shapes, and rows of weights'
        raise InputError(path, cause, header_line)
    grid = np.array([[_weight(cell, path, line) for cell in cells[1:]] for line, cells in rows])
    visemes, shapes = [(line, cells[0]) for line, cells in rows], [(header_line, name) for name in columns]
    if corner.lower() == "shape":
        visemes, shapes, grid = shapes, visemes, grid.T
    ids = [_viseme_id(name, path, line) for line, name in visemes]
    _check_distinct([(line, MPEG4[id]) for (line, _), id in zip(visemes, ids, strict=True)], path)
    _check_distinct(shapes, path)
    weights = np.zeros((len(MPEG4), len(shapes)))
    if SILENCE in ids:
        weights[:] = grid[ids.index(SILENCE)]
    weights[ids] = grid
    return Rig(path.stem, tuple(name for _, name in shapes), weights)


def _weight(cell: str, path: Path, line: int) -> float:
    weight = parse_number(cell or "0", path, line)
    if not 0 <= weight <= 1:
        raise InputError(path, f"a weight is {cell}; wanted 0 to 1", line)
    return weight


def _viseme_id(written: str, path: Path, line: int) -> int:
    name = bundled_inventory().viseme(written.removeprefix("viseme_"))
    if not name:
        raise InputError(path, f'"{written}" is no viseme; choose from {" ".join(MPEG4)}', line)
    return MPEG4.index(name)


def _check_distinct(names: list[tuple[int, str]], path: Path) -> None:
    seen = set()
    for line, name in names:
        if not name or name in seen:
            raise InputError(path, f'"{name}" is listed twice' if name else "a shape has no name", line)
        seen.add(name)
