"""From the files and folders that a user names to recordings, each with a name."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from visemic.data.errors import InputError, UsageError
from visemic.data.files.disk import File, absolute
from visemic.data.files.folders import distinct_names, find_media


def is_one_file(paths: Sequence[Path]) -> bool:
    """Whether the inputs are a single recording or track, and no folder."""
    return len(paths) == 1 and not paths[0].is_dir()


def check_transcript(transcript: File | None, paths: Sequence[Path]) -> None:
    """Raise UsageError if one transcript is given for several recordings."""
    if transcript and not is_one_file(paths):
        raise UsageError("--transcript is the words of one recording, so give one input")


def name_inputs(
    paths: Sequence[Path], exclude: Path | None = None, find: Callable[..., dict[str, Path]] = find_media
) -> dict[str, Path]:
    """Each recording by the name that its output takes. Folders are added only to tell two apart."""
    files: dict[Path, str] = {}
    for path in paths:
        found = find(path, exclude).values() if path.is_dir() else [path]
        if not found:
            raise InputError(path, "holds no video or sound files")
        for file in found:
            files[file] = file.name if file == path else file.relative_to(path).as_posix()
    written = list(files.values())
    if len(paths) > 1 and len({name.casefold() for name in written}) < len(written):
        by_place = {absolute(file): file for file in files}
        common = os.path.commonpath([place.parent for place in by_place])
        files = {file: place.relative_to(common).as_posix() for place, file in by_place.items()}
        written = list(files.values())
    return dict(zip(distinct_names(written), files, strict=True))


def by_home(paths: Sequence[Path], files: Iterable[Path]) -> dict[Path, dict[str, Path]]:
    """Group the inputs' files by the folder whose lexicon and transcripts apply, under their names in it.

    That is the folder that was named, or else the file's own.
    """
    folders, homes = {path for path in paths if path.is_dir()}, defaultdict(list)
    for file in files:
        homes[next(filter(folders.__contains__, file.parents), file.parent)].append(file)
    grouped = {}
    for home, members in homes.items():
        names = distinct_names([file.relative_to(home).as_posix() for file in members])
        grouped[home] = dict(zip(names, members, strict=True))
    return grouped
