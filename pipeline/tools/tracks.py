"""Decoding or converting many tracks, and writing each where `-o` says."""

import logging
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from visemic import api
from visemic.data.errors import InputError, UsageError
from visemic.data.files.folders import MEDIA_SUFFIXES, find_files
from visemic.data.files.protection import Outputs
from visemic.data.files.stale import withdraw
from visemic.data.formats import (
    EDITABLE,
    FORMATS,
    Setting,
    format_of,
    newest_track,
    options_of,
    render_file,
    render_track,
    suffix_of,
)
from visemic.data.formats.arrays import MANIFEST_SUFFIX
from visemic.data.formats.placed import placed
from visemic.data.track import Track, load_track
from visemic.decoding.files import Outcome
from visemic.runtime.inputs import is_one_file, name_inputs
from visemic.runtime.outputs import Destination, print_text
from visemic.tools.live import is_live, print_live

Settings = Mapping[str, Setting]
"""Of the animation formats."""

log = logging.getLogger("visemic")


@dataclass(frozen=True)
class TrackWriter:
    """Writes tracks in some formats. Each format gets those of the settings that it has."""

    destination: Destination
    formats: Sequence[str]
    settings: Settings = field(default_factory=dict)
    outputs: Outputs = field(default_factory=Outputs)

    def __post_init__(self) -> None:
        """Refuse a wrong setting before the work."""
        for format in self.formats:
            render_track(Track("", 0, ()), format, **self._settings(format))

    def write(self, outcome: Outcome) -> bool:
        """Write the outcome's track, and say if all went well. A file that is kept costs no other."""
        name, path, track, _ = outcome
        if self.destination.printed:
            if track is not None:
                print_text(render_track(track, self.formats[0], **self._settings(self.formats[0])))
            return track is not None
        key = None if self.destination.is_file else name
        done = track is not None
        for format in self.formats:
            target = self.destination.file_for(name, suffix_of(format))
            if track is None:
                withdraw(target, path)
                continue
            content = render_file(placed(track, key, target.parent), target, format, **self._settings(format))
            try:
                self.outputs.write(target, content, path)
            except InputError as error:
                log.error("%s", error)
                done = False
        return done

    def _settings(self, format: str) -> Settings:
        """A setting that no format has is passed on, to be refused."""
        others = {key for other in self.formats for key in options_of(other)} - set(options_of(format))
        return {key: value for key, value in self.settings.items() if key not in others}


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
    inputs: Sequence[Path],
    output: str | None,
    formats: Sequence[str],
    settings: Settings,
    *,
    force: bool = False,
    **options: Any,
) -> None:
    """Decode each input once, with the `options` of `api.decode_all`, and write its track in each format."""
    piped = is_one_file(inputs) and (str(inputs[0]) == "-" or inputs[0].is_fifo())
    if piped and not output and is_live(inputs[0], formats, options):
        print_live(inputs[0], formats, options)
        return
    destination, formats = _choose(inputs, output, formats)
    if destination.is_file and not formats:
        raise UsageError(f"{destination.path}: its extension names no format; choose one with -f")
    word_files = [options[name] for name in ("model", "grammar", "transcript", "language_model", "lexicon")]
    outputs = Outputs([*word_files, *_files_in(settings), *filter(Path.is_dir, inputs)], force)
    writer = TrackWriter(destination, formats or ["json"], settings, outputs)
    if piped and destination.is_file:
        outputs.check(destination.path, inputs[0])
    outcomes = api.decode_all(inputs, exclude=destination.path, **options)
    with destination.kept_current(inputs):
        done = sum(map(writer.write, logged(outcomes)))
    if not is_one_file(inputs) or formats[1:]:
        log.info("Wrote %d tracks to %s", done, destination.path)


def convert_tracks(
    inputs: Sequence[Path],
    output: str | None,
    formats: Sequence[str],
    settings: Settings,
    *,
    force: bool = False,
) -> None:
    """Write saved tracks in other formats."""
    destination, formats = _choose(inputs, output, formats)
    if not formats:
        raise UsageError(f"choose a format with -f, from {', '.join(FORMATS)}; or features with --stage")
    writer = TrackWriter(destination, formats, settings, Outputs(_files_in(settings), force))
    saved = name_inputs(inputs, destination.path, _find_tracks)
    with destination.kept_current(inputs):
        for outcome in _saved_tracks(saved):
            if outcome.error:
                log.error("%s", outcome.error)
            writer.write(outcome)


def _files_in(settings: Settings) -> list[Path]:
    return [Path(str(settings[name])) for name in ("rig", "avatar") if settings.get(name)]


def _choose(
    inputs: Sequence[Path], output: str | None, formats: Sequence[str]
) -> tuple[Destination, list[str]]:
    named = format_of(output or "")
    destination = Destination.choose(output, inputs, known_suffix=bool(named))
    distinct = list({suffix_of(format): format for format in formats}.values())
    if len(distinct) < 2:
        return destination, distinct or ([named] if named and destination.is_file else [])
    if destination.is_file:
        raise UsageError(f"{destination.path}: several formats need a folder, not a file")
    return replace(destination, printed=False), distinct


def _saved_tracks(files: dict[str, Path]) -> Iterator[Outcome]:
    """The track in each file, or why it cannot be read."""
    for name, path in files.items():
        if path.suffix.lower() in MEDIA_SUFFIXES:
            raise UsageError(f"{path}: is a recording; `decode` makes its track, and --stage its features")
        try:
            yield Outcome(name, path, load_track(path), None)
        except InputError as error:
            yield Outcome(name, path, None, error)


def _find_tracks(folder: Path, exclude: Path | None) -> dict[str, Path]:
    suffixes = {suffix_of(format).lower() for format in EDITABLE}
    files = find_files(folder, suffixes, exclude).values()
    stems = (
        path.with_suffix("")
        for path in files
        if format_of(path) in EDITABLE and not path.name.endswith(MANIFEST_SUFFIX)
    )
    tracks = {stem.relative_to(folder).as_posix(): newest_track(stem) for stem in stems}
    if not tracks:
        raise InputError(folder, "holds no saved tracks; for the features of recordings, give --stage")
    return tracks
