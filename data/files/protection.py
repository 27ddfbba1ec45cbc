"""The one rule for every output, which keeps it off the files that people cannot make again.

A file is replaced only if we wrote it, for the same source, and no one has changed it since.
"""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryFile

from visemic.data.errors import InputError
from visemic.data.files.disk import File, absolute, atomic, content_hash, file_errors, is_stream, utf8
from visemic.data.files.folders import MEDIA_SUFFIXES, PREVIEW_SUFFIX
from visemic.data.files.receipts import Receipt, hash_of_source, receipt_of
from visemic.data.files.textgrid import is_untouched_prediction, read_tiers

_CORPUS_FILES = ("transcripts.tsv", "visemes.tsv", "lexicon.dict")
_TRANSCRIPT_SUFFIXES = (".txt", ".lab", ".align")


@dataclass(frozen=True)
class Outputs:
    """Writes one command's files by the rule. What may not be replaced raises InputError, and is kept.

    An output's `source` is the recording or the corpus that it is made from. A run's summary has none.
    """

    inputs: Sequence[File | None] = ()
    """Neither these nor the source are ever replaced. A folder stands for its recordings and labels."""
    force: bool = False
    """Replace anything else."""

    def reading(self, *inputs: File | None) -> Outputs:
        """The same, with more inputs."""
        return replace(self, inputs=(*self.inputs, *inputs))

    def write(self, path: Path, content: str | bytes, source: Path | None = None) -> None:
        """Write bytes, or text as UTF-8."""
        with self.draft(path, source) as draft:
            draft.write_bytes(utf8(content) if isinstance(content, str) else content)

    @contextmanager
    def draft(self, path: Path, source: Path | None = None) -> Iterator[Path]:
        """Yield a file to fill, and move it to `path` if the block ends well and the rule allows."""
        self._check_place(path, source)
        with atomic(path) as draft:
            yield draft
            if is_stream(path):
                return
            hashes = [content_hash(draft)]
            before = content_hash(path) if path.is_file() else None
            cause = _why_kept(path, source)
            if cause and before not in hashes:
                self._refuse(path, cause)
            if before and not cause:
                hashes.append(before)
            output = Path(os.path.realpath(path))
            Receipt(output, tuple(hashes), source and absolute(source), hash_of_source(source)).save()

    def check(self, path: Path, source: Path | None = None) -> None:
        """Raise now what writing `path` would raise after long work."""
        self._check_place(path, source)
        with file_errors(path, "cannot be written: "):
            if is_stream(path):
                return
            self._refuse(path, _why_kept(path, source))
            folder = next(filter(Path.exists, Path(os.path.realpath(path)).parents))
            TemporaryFile(dir=folder).close()

    def _check_place(self, path: Path, source: Path | None) -> None:
        _check_not_input(path, (*self.inputs, source))
        self._refuse(path, _why_reserved(path))
        if os.path.isdir(path):  # noqa: PTH112
            raise InputError(path, "is a folder; choose another output")

    def _refuse(self, path: Path, cause: str | None) -> None:
        if cause and not self.force:
            raise InputError(path, f"{cause}; choose another output, or pass --force")


def _why_kept(path: Path, source: Path | None) -> str | None:
    """An empty file, as `mktemp` makes, holds nothing to lose."""
    if not path.is_file() or not path.stat().st_size:
        return None
    receipt = receipt_of(path)
    if receipt is None:
        return "is kept, as visemic has no record of writing it"
    if receipt.edited:
        return "is kept, as it has been edited"
    if not receipt.is_for(source):
        return f"is kept, as it was made from {receipt.source}"
    return None


def _check_not_input(path: File, inputs: Iterable[File | None]) -> None:
    target = Path(os.path.realpath(path))
    if os.path.isfile(target) and any(_is_read(target, Path(each)) for each in inputs if each):  # noqa: PTH113
        raise InputError(path, "is an input, and is never overwritten; choose another output")


def _is_read(target: Path, given: Path) -> bool:
    with suppress(OSError, ValueError):
        if given.is_dir():
            return target.is_relative_to(given.resolve()) and _belongs_to_a_corpus(target)
        return target.samefile(given)
    return False


def _belongs_to_a_corpus(path: Path) -> bool:
    name, suffix = path.name.lower(), path.suffix.lower()
    if (receipt := receipt_of(path)) and not receipt.edited:
        return False
    if suffix == ".textgrid":
        return _recording_beside(path) is not None and not _is_prediction(path)
    return (suffix in MEDIA_SUFFIXES and not name.endswith(PREVIEW_SUFFIX)) or bool(_why_reserved(path))


def _why_reserved(path: Path) -> str | None:
    """An output under one of these names would be read as labels."""
    path = Path(os.path.realpath(path))
    if path.name.lower() in _CORPUS_FILES:
        return "is a name kept for a corpus's own labels"
    if path.suffix.lower() in _TRANSCRIPT_SUFFIXES and (clip := _recording_beside(path)):
        return f"is where the transcript of {clip.name} belongs"
    return None


def check_output(path: File, inputs: Iterable[File | None] = ()) -> None:
    """Raise InputError if `path` is one of `inputs`, a recording or a label file. It needs no receipts."""
    _check_not_input(path, inputs)
    if cause := _why_reserved(Path(path)) or _why_precious(Path(os.path.realpath(path))):
        raise InputError(path, f"{cause}; choose another output")


def _why_precious(path: Path) -> str | None:
    suffix = path.suffix.lower()
    if not os.path.isfile(path):  # noqa: PTH113
        return None
    if suffix in MEDIA_SUFFIXES:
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
