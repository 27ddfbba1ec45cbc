"""Receipts, which say that we wrote a file, from which source, and what it held then.

They lie in a hidden folder beside the outputs, so that they move with them. Each output has its own,
so that any number of processes can write to one folder.
"""

from __future__ import annotations

import hashlib
import json
import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from visemic.data.errors import InputError
from visemic.data.files.disk import absolute, content_hash, relative, remembered_hash, write_text

RECEIPTS = ".visemic"
TRACK_SUFFIX = ".json"


@dataclass(frozen=True)
class Receipt:
    """What is known of one output."""

    output: Path
    hashes: tuple[str, ...]
    """Of what we wrote. What it replaced counts too, since a run may be killed before the rename."""
    source: Path | None
    """The recording, track or corpus that it was made from. A run's summary has none."""
    source_hash: str | None

    @property
    def edited(self) -> bool:
        """Whether the output holds anything but what we wrote."""
        return content_hash(self.output) not in self.hashes

    def is_for(self, source: Path | None) -> bool:
        """Whether the output was made from `source`, which may have been changed or moved since."""
        if self.source is None or source is None:
            return self.source is None
        if _origin(self.source) == _origin(source):
            return True
        moved = self.source_hash is not None and not os.path.lexists(self.source)
        return moved and self.source_hash == hash_of_source(source)

    def save(self) -> None:
        """Write the receipt. The source's path is relative, so that a whole project can move."""
        source = self.source and relative(self.source, self.output.parent)
        row = [self.output.name, self.hashes, source, self.source_hash]
        write_text(_place(self.output), json.dumps(row) + "\n")

    def delete(self) -> None:
        """Forget the output."""
        _place(self.output).unlink(missing_ok=True)


def receipt_of(path: Path) -> Receipt | None:
    """The receipt of the file that `path` leads to, if it has one."""
    return _read(_place(Path(os.path.realpath(path))))


def receipts_in(folder: Path, *, deep: bool) -> Iterator[Receipt]:
    """The receipts of the files in a folder, and if `deep` of those below it."""
    pattern = f"**/{RECEIPTS}/*" if deep else f"{RECEIPTS}/*"
    return filter(None, map(_read, sorted(folder.resolve().glob(pattern))))


def hash_of_source(source: Path | None) -> str | None:
    """The hash of a file, which is read once for all of its outputs. A folder or a pipe has none."""
    with suppress(InputError, OSError):
        if source and source.is_file():
            return remembered_hash(source)
    return None


def _origin(source: Path) -> str:
    """A saved track stands for its recording, so that `export` and `decode` replace each other's files."""
    receipt = receipt_of(source) if source.suffix == TRACK_SUFFIX else None
    return os.path.realpath(receipt.source if receipt and receipt.source else source)


def _place(output: Path) -> Path:
    """It is named by a hash, which is never too long and which no search for outputs matches."""
    return output.parent / RECEIPTS / hashlib.sha256(os.fsencode(output.name)).hexdigest()[:32]


def _read(place: Path) -> Receipt | None:
    """A receipt that is damaged, or whose output is gone, counts as none."""
    with suppress(OSError, ValueError, TypeError):
        name, hashes, source, source_hash = json.loads(place.read_bytes())
        output = place.parents[1] / name
        if _place(output) == place and output.is_file():
            return Receipt(output, tuple(hashes), source and absolute(output.parent / source), source_hash)
    return None
