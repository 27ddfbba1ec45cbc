"""A prepared corpus: one JSON line for each cut of some footage, in the manner of lhotse's manifests."""

from __future__ import annotations

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from visemic.data.errors import InputError
from visemic.data.files.disk import file_errors, remembered_hash
from visemic.data.files.migrations import Migration, current_version, migrate
from visemic.data.labels import RECOGNISED, Labels
from visemic.data.language.inventory import Inventory
from visemic.data.segments import Phoneme, Span, Viseme, Word

MANIFEST = "cuts.jsonl"
MIGRATIONS: tuple[Migration, ...] = ()
VERSION = current_version(MIGRATIONS)
RECOGNISER = "recogniser"


@dataclass(frozen=True, slots=True)
class PreparedCut:
    """A few seconds of one recording. Its labels stay in the manifest until they are needed."""

    id: str
    recording: Path
    talker: str
    span: Span
    """On the picture's clock."""
    offset: float
    face: int | None
    weight: float
    manifest: Path
    line: int
    position: int
    """Of its line, in bytes."""

    def labels(self, inventory: Inventory) -> Labels:
        """Its timed words, phones and visemes, from the start of the cut."""
        with file_errors(self.manifest), self.manifest.open("rb") as file:
            file.seek(self.position)
            text = file.readline()
        with _parsed(text, self.manifest, self.line) as row:
            if remembered_hash(self.recording) != row["recording_hash"]:
                raise InputError(
                    self.recording, "has changed since it was prepared; run `visemic prepare` again"
                )
            words, phones, visemes = (
                _items(row["alignment"][tier]) for tier in ("words", "phones", "visemes")
            )
            return Labels(
                self.manifest,
                tuple(str(row["text"]).split()),
                tuple(Viseme(start, end, inventory.names.index(name), name) for start, end, name in visemes),
                tuple(Word(*word) for word in words),
                tuple(Phoneme(*phone) for phone in phones),
                origin=RECOGNISED if row["labels"] == RECOGNISER else "",
                in_step=True,
            )


def cut_row(
    labels: Labels, span: Span, offset: float, face: int | None, source: str, weight: float
) -> dict[str, Any]:
    """What a line says of one cut. The labels are that cut's own."""
    tiers = {
        "words": [(word.word, word.start, word.end) for word in labels.timed_words],
        "phones": [(phone.phoneme, phone.start, phone.end) for phone in labels.phones],
        "visemes": [(viseme.name, viseme.start, viseme.end) for viseme in labels.visemes],
    }
    return {
        "start": round(span[0], 3),
        "duration": round(span[1] - span[0], 3),
        "offset": offset,
        "face": face,
        "labels": source,
        "weight": round(weight, 3),
        "text": " ".join(labels.words),
        "alignment": {
            name: [(symbol, round(start, 3), round(end - start, 3)) for symbol, start, end in items]
            for name, items in tiers.items()
        },
    }


def render_row(row: dict[str, Any], name: str, talker: str, recording: Path, folder: Path) -> str:
    """One line of the manifest in `folder`. It names the recording from there, so they can move together."""
    head = {"version": VERSION, "id": f"{name}-{round(1000 * row['start']):08}", "speaker": talker}
    place = Path(os.path.relpath(recording.resolve(), folder.resolve())).as_posix()
    return json.dumps(head | {"recording": place, "recording_hash": remembered_hash(recording)} | row) + "\n"


def read_manifest(path: Path) -> Iterator[PreparedCut]:
    """Each cut, without its labels."""
    position, folder = 0, path.resolve().parent
    with file_errors(path), path.open("rb") as file:
        for line, text in enumerate(file, start=1):
            if text.strip():
                with _parsed(text, path, line) as row:
                    start, duration, offset, weight = (
                        float(row[k]) for k in ("start", "duration", "offset", "weight")
                    )
                    if not (start >= 0 and duration > 0 and abs(offset) < 60 and 0 < weight < 1e6):
                        raise ValueError("a time or the weight is out of range")
                    face, span = row["face"] and int(row["face"]), (start, round(start + duration, 3))
                    recording = Path(os.path.normpath(folder / row["recording"]))
                    cut = PreparedCut(
                        str(row["id"]),
                        recording,
                        str(row["speaker"]),
                        span,
                        offset,
                        face,
                        weight,
                        path,
                        line,
                        position,
                    )
                yield cut
            position += len(text)


@contextmanager
def _parsed(text: bytes, path: Path, line: int) -> Iterator[dict[str, Any]]:
    try:
        row = json.loads(text)
        yield migrate(row, row["version"], MIGRATIONS, path, "manifest")
    except KeyError as error:
        raise InputError(path, f"is no cut: it lacks {error}", line) from error
    except (ValueError, TypeError, RecursionError) as error:
        raise InputError(path, f"is a damaged cut: {error}", line) from error


def _items(tier: list[Any]) -> list[tuple[float, float, str]]:
    return [(float(start), round(start + duration, 3), str(symbol)) for symbol, start, duration in tier]
