"""Our own JSON, which holds the whole of a track."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

from visemic.data.errors import InputError
from visemic.data.files.migrations import Migration, current_version, migrate
from visemic.data.language.inventory import MPEG4
from visemic.data.segments import Gap, Reading, Timeline, Viseme, Word

MIGRATIONS: tuple[Migration, ...] = ()
VERSION = current_version(MIGRATIONS)
MAX_SECONDS = 7 * 24 * 3600
_TOLERANCE_SECONDS = 1e-3
_encode = json.JSONEncoder(ensure_ascii=False).encode


def render_json(track: Timeline) -> str:
    """One segment a line, so that it can be read, searched and compared."""
    lists: dict[str, list[Any]] = {
        "visemes": [
            {"start": v.start, "end": v.end, "id": v.id, "viseme": v.name, "confidence": v.confidence}
            for v in track.visemes
        ],
        "gaps": [{"start": gap.start, "end": gap.end, "reason": gap.reason} for gap in track.gaps],
        "words": [{key: getattr(word, key) for key in Word.__slots__} for word in track.words],
        "nbest": [{"text": reading.text, "probability": reading.probability} for reading in track.nbest],
        "warnings": list(track.warnings),
    }
    head = {"version": VERSION, "source": track.source, "duration": track.duration}
    fields = [f'"{key}": {_encode(value)}' for key, value in head.items()]
    for key, rows in lists.items():
        fields.append(f'"{key}": [' + ",".join(f"\n  {_encode(row)}" for row in rows) + "]")
    tail = ("rejected", "exports", "evidence", "model", "offset")
    fields += [f'"{key}": {_encode(getattr(track, key))}' for key in tail]
    # A file name that is not UTF-8 holds lone surrogates, which this turns into JSON's own escapes.
    return ("{" + ",\n ".join(fields) + "}\n").encode(errors="backslashreplace").decode()


def parse_timeline(text: str, path: Path) -> Timeline:
    """The track in our JSON. `path` is for messages."""
    try:
        tree = json.loads(text)
    except json.JSONDecodeError as error:
        raise InputError(path, f"is not JSON: {error.msg}", error.lineno) from error
    except (ValueError, RecursionError) as error:
        raise InputError(path, "is not a visemic track") from error
    if not isinstance(tree, dict) or not {"visemes", "duration"} <= tree.keys():
        raise InputError(path, 'is not a visemic track: it needs "visemes" and "duration"')
    try:
        track = _track(migrate(tree, tree.get("version", 1), MIGRATIONS, path, "track"))
        _check(track)
    except KeyError as error:
        raise InputError(path, f"is a damaged track: an entry lacks {error}") from error
    except (TypeError, ValueError) as error:
        raise InputError(path, f"is a damaged track: {error}") from error
    return track


def _track(tree: dict[str, Any]) -> Timeline:
    def rows(key: str) -> list[dict[str, Any]]:
        return [_typed(row, dict) for row in _typed(tree.get(key, []), list)]

    return Timeline(
        source=_typed(tree.get("source", ""), str),
        duration=_number(tree["duration"], MAX_SECONDS),
        visemes=tuple(
            Viseme(*_span(row), _typed(row["id"], int), _typed(row["viseme"], str), _confidence(row))
            for row in rows("visemes")
        ),
        gaps=tuple(Gap(*_span(row), _typed(row["reason"], str)) for row in rows("gaps")),
        words=tuple(
            Word(*_span(row), _typed(row["word"], str), _confidence(row), _texts(row.get("alternatives", [])))
            for row in rows("words")
        ),
        nbest=tuple(
            Reading(_typed(row["text"], str), _number(row["probability"], 1)) for row in rows("nbest")
        ),
        rejected=_typed(tree.get("rejected", False), bool),
        warnings=_texts(tree.get("warnings", [])),
        exports=_typed(tree.get("exports", {}), dict),
        evidence=_typed(tree.get("evidence", ""), str),
        model=_typed(tree.get("model", ""), str),
        offset=None if tree.get("offset") is None else _number(tree["offset"], MAX_SECONDS, -MAX_SECONDS),
    )


def _check(track: Timeline) -> None:
    for viseme in track.visemes:
        if viseme.name in MPEG4 and viseme.id != MPEG4.index(viseme.name):
            raise ValueError(f"at {viseme.start:g} s, id {viseme.id} is not that of {viseme.name}")
        if track.standard_name(viseme) not in MPEG4:
            raise ValueError(f'at {viseme.start:g} s, "{viseme.name}" is no viseme')
    reached = 0.0
    for start, end in [*((segment.start, segment.end) for segment in track.timeline()), (track.duration, 0)]:
        if abs(start - reached) > _TOLERANCE_SECONDS:
            raise ValueError(f"visemes and gaps leave a hole or overlap at {min(start, reached):g} s")
        reached = end


def _typed(value: Any, kind: type) -> Any:
    if type(value) is not kind:
        raise TypeError(f"got {_encode(value)[:40]}, wanted {kind.__name__}")
    return value


def _number(value: Any, most: float, least: float = 0) -> float:
    if type(value) not in (int, float) or not least <= value <= most:
        raise ValueError(f"got {_encode(value)[:40]}, wanted a number from {least} to {most}")
    return float(value)


def _span(row: dict[str, Any]) -> tuple[float, float]:
    start, end = _number(row["start"], MAX_SECONDS), _number(row["end"], MAX_SECONDS)
    if end < start:
        raise ValueError(f"the entry that starts at {start:g} s ends before that")
    return start, end


def _confidence(row: dict[str, Any]) -> float:
    return _number(row.get("confidence", 1), 1)


def _texts(values: Any) -> tuple[str, ...]:
    return tuple(_typed(value, str) for value in _typed(values, list))
