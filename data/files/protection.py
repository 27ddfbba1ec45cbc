"""Keeping outputs off the files that people cannot make again."""

from __future__ import annotations

import os
from collections.abc import Iterable
from contextlib import suppress
from os import PathLike
from pathlib import Path

from visemic.data.errors import InputError
from visemic.data.files.folders import MEDIA_SUFFIXES, PREVIEW_SUFFIX
from visemic.data.files.textgrid import is_untouched_prediction, read_tiers

_CORPUS_FILES = ("transcripts.tsv", "visemes.tsv", "lexicon.dict")


def check_output(path: str | PathLike[str], inputs: Iterable[str | PathLike[str] | None] = ()) -> None:
    """Raise InputError if writing `path` would replace one of `inputs`, a recording or a label file."""
    target = Path(os.path.realpath(path))
    if os.path.isfile(target) and any(_same_file(target, source) for source in inputs if source):  # noqa: PTH113
        raise InputError(path, "is an input, and is never overwritten; choose another output")
    if cause := _why_protected(target):
        raise InputError(path, f"{cause}; choose another output")


def _same_file(path: Path, other: str | PathLike[str]) -> bool:
    with suppress(OSError, ValueError):
        return path.samefile(other)
    return False


def _why_protected(path: Path) -> str | None:
    name, suffix = path.name.lower(), path.suffix.lower()
    if name in _CORPUS_FILES:
        return "is a name kept for a corpus's own labels"
    if suffix in (".txt", ".lab", ".align") and (clip := _recording_beside(path)):
        return f"is where the transcript of {clip.name} belongs"
    if not os.path.isfile(path):  # noqa: PTH113
        return None
    if suffix in MEDIA_SUFFIXES and not name.endswith(PREVIEW_SUFFIX):
        return "is a recording, and is never overwritten"
    if suffix in (".lab", ".align") or (suffix == ".textgrid" and not _is_prediction(path)):
        return "holds labels or edits, and is never overwritten"
    return None


def _recording_beside(path: Path) -> Path | None:
    clips = (
        path.with_suffix(cased) for suffix in sorted(MEDIA_SUFFIXES) for cased in (suffix, suffix.upper())
    )
    return next(filter(os.path.isfile, clips), None)


def _is_prediction(path: Path) -> bool:
    with suppress(InputError):
        return is_untouched_prediction(read_tiers(path))
    return False
