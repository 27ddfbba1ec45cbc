"""Our own JSON, which holds the whole of a track. The other editable formats are read by way of its tree."""

from __future__ import annotations

import json
from dataclasses import replace
from pathlib import Path
from typing import Any

from visemic.data.errors import InputError
from visemic.data.files.migrations import Migration, Tree, current_version, migrate
from visemic.data.files.text import read_text
from visemic.data.formats.edits import TOLERANCE_SECONDS, with_edits_joined
from visemic.data.language.inventory import MPEG4, SILENCE_NAME, Inventory
from visemic.data.segments import Gap, Phoneme, Reading, Timeline, Viseme, Word

MIGRATIONS: tuple[Migration, ...] = ()
VERSION = current_version(MIGRATIONS)
MAX_SECONDS = 7 * 24 * 3600
_LISTS = ("visemes", "gaps", "words", "phones", "nbest", "warnings")
_encode = json.JSONEncoder(ensure_ascii=False).encode


def render_json(track: Timeline) -> str:
    """Write one segment a line, so that the file can be read, searched and compared."""
    tree = {"version": VERSION, **_tree(track), "written_ends": [span.end for span in track.timeline()]}
    fields = []
    for key, value in tree.items():
        if key in _LISTS:
            fields.append(f'"{key}": [' + ",".join(f"\n  {_encode(row)}" for row in value) + "]")
        else:
            fields.append(f'"{key}": {_encode(value)}')
    # A file name that is not UTF-8 holds lone surrogates, which this turns into JSON's own escapes.
    return ("{" + ",\n ".join(fields) + "}\n").encode(errors="backslashreplace").decode()


def about(track: Timeline) -> Tree:
    """Give the fields that belong to the whole track, less those that are empty."""
    tree = _tree(replace(track, visemes=(), gaps=(), words=(), phones=()))
    return {key: value for key, value in tree.items() if value or (key == "offset" and value is not None)}


def parse_about(text: str, last_end: float, path: Path) -> Tree:
    """Read back what `about` gave, if a cell or a tier holds it. The track lasts at least to `last_end`."""
    try:
        tree = _typed(json.loads(text or "{}"), dict)
        stated = _number(tree.get("duration", 0), MAX_SECONDS)
    except (TypeError, ValueError, RecursionError) as error:
        raise InputError(path, 'its "about" text is damaged; restore it or delete it') from error
    return tree | {"duration": stated if last_end <= stated + TOLERANCE_SECONDS else last_end}


def _tree(track: Timeline) -> Tree:
    return {
        "source": track.source,
        "duration": track.duration,
        "evidence": track.evidence,
        "model": track.model,
        "offset": track.offset,
        "visemes": [_viseme_row(viseme) for viseme in track.visemes],
        "gaps": [{"start": gap.start, "end": gap.end, "reason": gap.reason} for gap in track.gaps],
        "words": [{key: getattr(word, key) for key in Word.__slots__} for word in track.words],
        "phones": [{key: getattr(phone, key) for key in Phoneme.__slots__} for phone in track.phones],
        "nbest": [{"text": reading.text, "probability": reading.probability} for reading in track.nbest],
        "warnings": list(track.warnings),
        "rejected": track.rejected,
        "exports": track.exports,
    }


def _viseme_row(viseme: Viseme) -> Tree:
    row = {"start": viseme.start, "end": viseme.end, "id": viseme.id, "viseme": viseme.name}
    row["confidence"] = viseme.confidence
    if viseme.intensity is not None:
        row["intensity"] = viseme.intensity
    return row


def read_json(path: Path) -> Timeline:
    """Read a file of our JSON."""
    return parse_timeline(read_text(path), path)


def parse_timeline(text: str, path: Path) -> Timeline:
    """Read the track in the text of our JSON. `path` is for messages."""
    try:
        tree = json.loads(text)
    except json.JSONDecodeError as error:
        raise InputError(path, f"is not JSON: {error.msg}", error.lineno) from error
    except (ValueError, RecursionError) as error:
        raise InputError(path, "is not a visemic track") from error
    if not isinstance(tree, dict) or not {"visemes", "duration"} <= tree.keys():
        raise InputError(path, 'is not a visemic track: it needs "visemes" and "duration"')
    return timeline_of(migrate(tree, tree.get("version", 1), MIGRATIONS, path, "track"), path)


def timeline_of(tree: Tree, path: Path) -> Timeline:
    """Check a tree of today's version, which a person may have edited, and make a track of it."""
    try:
        written_ends = {_number(end, MAX_SECONDS) for end in _typed(tree.get("written_ends", []), list)}
        return with_edits_joined(_track(tree), written_ends, path)
    except KeyError as error:
        raise InputError(path, f"is a damaged track: an entry lacks {error}") from error
    except (TypeError, ValueError) as error:
        raise InputError(path, f"is a damaged track: {error}") from error


def _track(tree: Tree) -> Timeline:
    def rows(key: str) -> list[Tree]:
        return [_typed(row, dict) for row in _typed(tree.get(key, []), list)]

    inventory = _inventory(_typed(tree.get("exports", {}), dict))
    words = (
        Word(*_span(row), _typed(row["word"], str), _confidence(row), _texts(row.get("alternatives", [])))
        for row in rows("words")
    )
    return Timeline(
        source=_typed(tree.get("source", ""), str),
        duration=_number(tree["duration"], MAX_SECONDS),
        visemes=tuple(_viseme(row, inventory) for row in rows("visemes")),
        gaps=tuple(Gap(*_span(row), _typed(row["reason"], str)) for row in rows("gaps")),
        words=tuple(sorted(words, key=lambda word: word.start)),
        phones=tuple(Phoneme(*_span(row), _typed(row["phoneme"], str)) for row in rows("phones")),
        nbest=tuple(
            Reading(_typed(row["text"], str), _number(row["probability"], 1)) for row in rows("nbest")
        ),
        rejected=_typed(tree.get("rejected", False), bool),
        warnings=_texts(tree.get("warnings", [])),
        exports=inventory.exports,
        evidence=_typed(tree.get("evidence", ""), str),
        model=_typed(tree.get("model", ""), str),
        offset=None if tree.get("offset") is None else _number(tree["offset"], MAX_SECONDS, -MAX_SECONDS),
    )


def _inventory(exports: dict[str, str]) -> Inventory:
    for name, stand_in in exports.items():
        if stand_in not in MPEG4:
            raise ValueError(f'"{name}" exports as {_encode(stand_in)[:40]}, which is no MPEG-4 viseme')
    return Inventory((*MPEG4, *exports), {}, exports)


def _viseme(row: Tree, inventory: Inventory) -> Viseme:
    """The name says which viseme it is, so a person who corrects the name need not correct the id."""
    start, end = _span(row)
    written = _typed(row["viseme"], str).strip()
    name = inventory.viseme(written or SILENCE_NAME)
    if not name:
        raise ValueError(f'at {start:g} s, "{written}" is no viseme; choose from {" ".join(inventory.names)}')
    intensity = None if row.get("intensity") is None else _number(row["intensity"], 1)
    return Viseme(start, end, inventory.names.index(name), name, _confidence(row), intensity)


def _typed(value: Any, kind: type) -> Any:
    if type(value) is not kind:
        raise TypeError(f"got {_encode(value)[:40]}, wanted {kind.__name__}")
    return value


def _number(value: Any, most: float, least: float = 0) -> float:
    if type(value) not in (int, float) or not least <= value <= most:
        raise ValueError(f"got {_encode(value)[:40]}, wanted a number from {least} to {most}")
    return float(value)


def _span(row: Tree) -> tuple[float, float]:
    start, end = _number(row["start"], MAX_SECONDS), _number(row["end"], MAX_SECONDS)
    if end < start:
        raise ValueError(f"the entry that starts at {start:g} s ends before that")
    return start, end


def _confidence(row: Tree) -> float:
    return _number(row.get("confidence", 1), 1)


def _texts(values: Any) -> tuple[str, ...]:
    return tuple(_typed(value, str) for value in _typed(values, list))
