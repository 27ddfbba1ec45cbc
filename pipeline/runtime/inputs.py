"""From the files and folders that a user names to recordings, and to the paths of their outputs."""

from __future__ import annotations

import logging
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

from visemic.batch import Outcome
from visemic.data.errors import InputError
from visemic.data.folders import distinct_names, find_media
from visemic.data.formats import check_output, save_track

log = logging.getLogger("visemic")


def name_inputs(
    paths: Sequence[Path], exclude: Path | None = None, find: Callable[..., dict[str, Path]] = find_media
) -> dict[str, Path]:
    """Each recording by the name that its output takes. Folders are added only to tell two apart."""
    files: dict[Path, str] = {}
    for path in paths:
        found = find(path, exclude).values() if path.is_dir() else [path]
        if not found:
            raise InputError(path, "holds no video or sound files")
        files |= {each: each.name if each == path else each.relative_to(path).as_posix() for each in found}
    written = list(files.values())
    if len(paths) > 1 and len({name.casefold() for name in written}) < len(written):
        files = {place: each for each, place in {os.path.abspath(each): each for each in files}.items()}  # noqa: PTH100
        common = os.path.commonpath([os.path.dirname(place) for place in files.values()])  # noqa: PTH120
        written = [Path(place).relative_to(common).as_posix() for place in files.values()]
    return dict(zip(distinct_names(written), files, strict=True))


def logged(outcomes: Iterable[Outcome]) -> Iterator[Outcome]:
    """Pass the outcomes on, with a line for each failure and warning."""
    for outcome in outcomes:
        if outcome.track is None:
            log.error("%s", outcome.error)
        else:
            for warning in outcome.track.warnings:
                log.warning("%s: %s", outcome.path, warning)
        yield outcome


def save_outcome(
    outcome: Outcome, path: Path, format: str, inputs: Iterable[Path | None] = (), **options: float | None
) -> Outcome:
    """An output that cannot be written fails its own clip and no other."""
    try:
        if outcome.track is not None:
            check_output(path, inputs)
            save_track(outcome.track, path, format=format, **options)
    except InputError as error:
        return outcome._replace(track=None, error=error)
    return outcome
