"""Exporting saved tracks in another format, and any stage's features."""

from __future__ import annotations

import json
import logging
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from visemic.batch import Outcome
from visemic.cache import Cache
from visemic.data.errors import InputError, UsageError, VisemicError
from visemic.data.files import atomic, write_text
from visemic.data.folders import MEDIA_SUFFIXES, find_files
from visemic.data.formats import format_of, load_track
from visemic.data.formats.arrays import ARRAY_FORMATS, kaldi_key, save_frames
from visemic.data.frames import join
from visemic.data.outputs import check_output, output_file
from visemic.inputs import name_inputs
from visemic.recording import Recording
from visemic.workers import Workers

MANIFEST_VERSION = 1
MANIFEST_SUFFIX = ".manifest.json"

log = logging.getLogger("visemic")


def saved_tracks(inputs: Sequence[Path], exclude: Path | None = None) -> Iterator[Outcome]:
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


@dataclass(frozen=True)
class _Clip:
    name: str
    path: Path
    target: Path


def export_features(
    inputs: Sequence[Path],
    output: str,
    stage: str,
    *,
    format: str | None = None,
    model: Path | None = None,
    face: int | None = None,
    workers: Workers = Workers(None),  # noqa: B008
    cache: Cache = Cache(),  # noqa: B008
) -> Path:
    """Write a file for each recording, and the manifest, whose path is returned.

    A recording that fails is logged and listed in the manifest, and the others go on.
    """
    from visemic.features import settings_of

    named = {each.suffix: name for name, each in ARRAY_FORMATS.items()}.get(Path(output).suffix.lower())
    file = output_file(output, alone=len(inputs) == 1 and not inputs[0].is_dir(), known=bool(named))
    format = (format or (named if file else "npz") or "").lower()
    if format not in ARRAY_FORMATS:
        raise UsageError(f"choose the features' format with -f, from {', '.join(ARRAY_FORMATS)}")
    manifest = {"version": MANIFEST_VERSION, "stage": stage, "format": format, "face": face}
    manifest["settings"] = settings_of(stage, model)
    stem = file.with_suffix("") if file else Path(output, stage)
    clips = [
        _Clip(name, path, file or Path(output, f"{name}.{stage}{ARRAY_FORMATS[format].suffix}"))
        for name, path in name_inputs(inputs, Path(output)).items()
    ]
    done, failures = [], []
    results = workers.map(partial(_export, stage, format, model, face, cache), clips, "Exporting")
    for clip, result in zip(clips, results, strict=True):
        if isinstance(result, VisemicError):
            log.error("%s", result)
            failures.append({"name": clip.name, "error": str(result)})
            continue
        for warning in result["warnings"]:
            log.warning("%s: %s", clip.path, warning)
        done.append(
            (clip, {"name": clip.name, "file": clip.target.relative_to(stem.parent).as_posix()} | result)
        )
    if format == "kaldi":
        _write_script(Path(f"{stem}.scp"), [clip for clip, _ in done])
    listing = manifest | {"clips": [row for _, row in done], "failures": failures}
    write_text(path := Path(f"{stem}{MANIFEST_SUFFIX}"), json.dumps(listing, indent=1) + "\n")
    return path


def _export(
    stage: str, format: str, model: Path | None, face: int | None, cache: Cache, clip: _Clip
) -> dict[str, Any]:
    from visemic.features import read_stage

    check_output(clip.target, [clip.path, model])
    recording = Recording(clip.path, face=face)
    frames = join(read_stage(recording, stage, model, cache))
    if not frames.found.any():
        raise InputError(clip.path, "no face found")
    save_frames(frames, clip.target, format, clip.name)
    return {
        "source": str(clip.path),
        "content_hash": recording.key,
        "shape": frames.values.shape,
        "frames_found": int(frames.found.sum()),
        "warnings": recording.warnings,
    }


def _write_script(path: Path, clips: list[_Clip]) -> None:
    """Kaldi runs an entry that begins or ends with a bar. Ours begin at the root and end in an offset."""
    lines = []
    for clip in clips:
        key, place = kaldi_key(clip.name).encode(), os.fsencode(clip.target.absolute())
        if len(place.splitlines()) > 1:
            log.error("%s", InputError(clip.path, f"is left out of {path.name}; remove the line break"))
        else:
            lines.append(b"%s %s:%d\n" % (key, place, len(key) + 1))
    with atomic(path) as draft:
        draft.write_bytes(b"".join(sorted(lines)))
