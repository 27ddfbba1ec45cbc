"""Decoding or converting many tracks, and writing each where `-o` says."""

from __future__ import annotations

import json
import logging
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from visemic import api
from visemic.data.errors import InputError, UsageError
from visemic.data.files.folders import MEDIA_SUFFIXES, find_files
from visemic.data.files.protection import check_output
from visemic.data.formats import FORMATS, format_of, render_track, save_track, suffix_of
from visemic.data.formats.arrays import MANIFEST_SUFFIX
from visemic.data.track import Track, load_track
from visemic.decoding.files import Outcome
from visemic.runtime.inputs import is_one_file, name_inputs
from visemic.runtime.outputs import Destination, print_text

Settings = dict[str, float | None]
"""Of an animation format: `fps` and `hold_seconds`."""

log = logging.getLogger("visemic")


@dataclass(frozen=True)
class TrackWriter:
    """Writes tracks in one format, and never over one of `protected`."""

    destination: Destination
    format: str
    settings: Settings = field(default_factory=dict)
    protected: Sequence[Path | None] = ()

    def __post_init__(self) -> None:
        render_track(
            Track("", 0, ()), self.format, **self.settings
        )  # refuses a wrong setting before the work

    def write(self, outcome: Outcome) -> Outcome:
        """Write the outcome's track. An output that cannot be written fails its own clip and no other."""
        if outcome.track is None:
            return outcome
        if self.destination.printed:
            print_text(render_track(outcome.track, self.format, **self.settings))
            return outcome
        path = self.destination.file_for(outcome.name, suffix_of(self.format))
        try:
            check_output(path, [outcome.path, *self.protected])
            save_track(outcome.track, path, format=self.format, **self.settings)
        except InputError as error:
            return outcome._replace(track=None, error=error)
        return outcome


def logged(outcomes: Iterable[Outcome]) -> Iterator[Outcome]:
    """Pass the outcomes on, with a line for each failure and warning."""
    for outcome in outcomes:
        if outcome.track is None:
            log.error("%s", outcome.error)
        else:
            for warning in outcome.track.warnings:
                log.warning("%s: %s", outcome.path, warning)
        yield outcome


def decode_tracks(
    inputs: Sequence[Path], output: str | None, format: str | None, settings: Settings, **options: Any
) -> None:
    """Decode the inputs with the `options` of `api.decode_all`, and write their tracks."""
    piped = is_one_file(inputs) and (str(inputs[0]) == "-" or inputs[0].is_fifo())
    if piped and not (output or format or options["grammar"] or options["transcript"]):
        _print_live(inputs[0], options)
        return
    destination, format = _choose(inputs, output, format)
    if destination.is_file and not format:
        raise UsageError(f"{destination.path}: its extension names no format; choose one with -f")
    protected = [options[name] for name in ("model", "grammar", "transcript", "lexicon")]
    writer = TrackWriter(destination, format or "json", settings, protected)
    if destination.is_file:
        check_output(destination.path, [*inputs, *protected])
    outcomes = api.decode_all(inputs, exclude=destination.path, **options)
    done = sum(outcome.track is not None for outcome in logged(map(writer.write, outcomes)))
    if not is_one_file(inputs):
        log.info("Wrote %d tracks to %s", done, destination.path)


def convert_tracks(
    inputs: Sequence[Path], output: str | None, format: str | None, settings: Settings
) -> None:
    """Write saved JSON tracks in another format."""
    destination, format = _choose(inputs, output, format)
    if not format:
        raise UsageError(f"choose a format with -f, from {', '.join(FORMATS)}; or features with --stage")
    writer = TrackWriter(destination, format, settings)
    for outcome in map(writer.write, _saved_tracks(inputs, destination.path)):
        if outcome.error:
            log.error("%s", outcome.error)


def _choose(inputs: Sequence[Path], output: str | None, format: str | None) -> tuple[Destination, str | None]:
    named = format_of(output or "")
    destination = Destination.choose(output, inputs, known_suffix=bool(named))
    return destination, format or (named if destination.is_file else None)


def _print_live(pipe: Path, options: dict[str, Any]) -> None:
    for segment in api.stream(pipe, model=options["model"], medium=options["medium"], face=options["face"]):
        fields = {"viseme" if key == "name" else key: value for key, value in asdict(segment).items()}
        print(json.dumps(fields), flush=True)


def _saved_tracks(inputs: Sequence[Path], exclude: Path | None = None) -> Iterator[Outcome]:
    """Each track in some files and folders, or why it cannot be read."""
    for name, path in name_inputs(inputs, exclude, _find_tracks).items():
        if path.suffix.lower() in MEDIA_SUFFIXES:
            raise UsageError(f"{path}: is a recording; `decode` makes its track, and --stage its features")
        try:
            yield Outcome(name, path, load_track(path), None)
        except InputError as error:
            yield Outcome(name, path, None, error)


def _find_tracks(folder: Path, exclude: Path | None) -> dict[str, Path]:
    files = find_files(folder, {".json"}, exclude).items()
    tracks = {n: p for n, p in files if format_of(p) == "json" and not p.name.endswith(MANIFEST_SUFFIX)}
    if not tracks:
        raise InputError(folder, "holds no saved tracks; for the features of recordings, give --stage")
    return tracks
