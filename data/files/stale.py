"""Keeping an output folder true, by setting aside what was made from a recording that is gone or changed.

Nothing is deleted: an output may be all that is left of its recording.
"""

from __future__ import annotations

import logging
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import count
from pathlib import Path

from visemic.data.errors import InputError
from visemic.data.files.disk import absolute, file_errors
from visemic.data.files.receipts import TRACK_SUFFIX, Receipt, hash_of_source, receipt_of, receipts_in

STALE_SUFFIX = ".stale"

log = logging.getLogger("visemic")


@contextmanager
def kept_current(folder: Path, inputs: Sequence[Path]) -> Iterator[None]:
    """Wrap a run that writes to `folder` the outputs of some files and folders.

    Those of removed recordings go first, which frees their names. Those of changed ones go last,
    since the run replaces most of them.
    """
    _sweep(folder, inputs, changed=False)
    yield
    _sweep(folder, inputs, changed=True)


def withdraw(path: Path, source: Path | None, cause: str = "this run could not make it") -> None:
    """Set aside what an earlier run wrote at `path` for `source`, since this run has nothing to put there."""
    if (receipt := receipt_of(path)) and receipt.is_for(source):
        _set_aside(receipt, cause)


def _sweep(folder: Path, inputs: Sequence[Path], *, changed: bool) -> None:
    """What was exported from the folder's own tracks goes with them."""
    named = {absolute(path) for path in inputs}
    folders = {path for path in named if path.is_dir()}
    for receipt in receipts_in(folder, deep=bool(folders)):
        if not (receipt.source and receipt.source_hash):
            continue
        source = receipt.source
        own_track = source.suffix == TRACK_SUFFIX and source.is_relative_to(absolute(folder))
        if own_track or source in named or not folders.isdisjoint(source.parents):
            if not os.path.lexists(source):
                _set_aside(receipt, f"{source.name} is gone")
            elif changed and hash_of_source(source) != receipt.source_hash:
                _set_aside(receipt, f"{source.name} has changed")


def _set_aside(receipt: Receipt, cause: str) -> None:
    output = receipt.output
    names = (f"{output.name}{f'.{number}' if number > 1 else ''}{STALE_SUFFIX}" for number in count(1))
    try:
        if receipt.edited:
            log.warning("%s", InputError(output, f"is out of date, as {cause}; kept, since it was edited"))
            return
        name = next(name for name in names if not os.path.lexists(output.with_name(name)))
        with file_errors(output, "is out of date, and cannot be renamed: "):
            output.rename(output.with_name(name))
            receipt.delete()
        log.warning("%s", InputError(output, f"is out of date, as {cause}; renamed to {name}"))
    except InputError as error:
        log.error("%s", error)
