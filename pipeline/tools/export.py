"""Exporting any stage's features, with a manifest."""

import json
import logging
import math
import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from visemic.data.corpus import Clip, Corpus, nearest_lexicon
from visemic.data.errors import InputError, UsageError, VisemicError, logging_failure
from visemic.data.files.disk import file_errors
from visemic.data.files.protection import Outputs
from visemic.data.files.stale import withdraw
from visemic.data.formats.arrays import (
    ARRAY_FORMATS,
    HTK_MOST_VALUES,
    LABELS_SUFFIX,
    MANIFEST_SUFFIX,
    TIMES_SUFFIX,
    save_frames,
)
from visemic.data.formats.recognisers import kaldi_key
from visemic.data.frames import spooled, why_unread
from visemic.runtime.cache import Cache
from visemic.runtime.inputs import name_inputs
from visemic.runtime.outputs import Destination
from visemic.runtime.recording import Recording
from visemic.runtime.workers import Workers
from visemic.tools.features import LABELLED_STAGES, Stage

MANIFEST_VERSION = 1
_USUAL_FPS = 25.0

log = logging.getLogger("visemic")


@dataclass(frozen=True)
class _Clip:
    name: str
    path: Path
    target: Path
    in_corpus: Clip | None
    """Where to find its labels, if they are wanted."""


def export_features(
    inputs: Sequence[Path],
    output: str,
    stage: Stage,
    *,
    format: str | None = None,
    face: int | None = None,
    force: bool = False,
    workers: Workers = Workers(None),  # noqa: B008
    cache: Cache = Cache(),  # noqa: B008
) -> Path:
    """Write a file for each recording, and the manifest, whose path is returned.

    A recording that fails is logged and listed in the manifest, and the others go on.
    """
    named = {kind.suffix: name for name, kind in ARRAY_FORMATS.items()}.get(Path(output).suffix.lower())
    destination = Destination.choose(output, inputs, known_suffix=bool(named))
    format = (format or (named if destination.is_file else "npz") or "").lower()
    if format not in ARRAY_FORMATS:
        raise UsageError(f"choose the features' format with -f, from {', '.join(ARRAY_FORMATS)}")
    if format == "mp4" and stage.name != "crops":
        raise UsageError("only --stage crops can be written as mp4")
    if format == "htk" and stage.name == "crops" and (stage.side or math.inf) ** 2 > HTK_MOST_VALUES:
        raise UsageError("HTK cannot read frames so large; give --size 34 or less, or another format")
    if format == "mp4" and not stage.fps:
        stage = replace(stage, fps=_USUAL_FPS)
    in_corpus = _corpus_clips(inputs, destination.path) if stage.name in LABELLED_STAGES else {}
    manifest: dict[str, Any] = {
        "version": MANIFEST_VERSION,
        "stage": stage.name,
        "format": format,
        "face": face,
    }
    manifest["settings"] = stage.settings()
    stem = destination.path.with_suffix("") if destination.is_file else destination.path / stage.name
    clips = [
        _Clip(
            name,
            path,
            destination.file_for(name, f".{stage.name}{ARRAY_FORMATS[format].suffix}"),
            in_corpus.get(path),
        )
        for name, path in name_inputs(inputs, Path(output)).items()
    ]
    outputs = Outputs([stage.model_path, *filter(Path.is_dir, inputs)], force)
    done, failures = [], []
    with destination.kept_current(inputs):
        results = workers.map(partial(_export, stage, format, face, cache, outputs), clips, "Exporting")
        for clip, result in zip(clips, results, strict=True):
            if isinstance(result, VisemicError):
                log.error("%s", result)
                failures.append({"name": clip.name, "error": str(result)})
            else:
                for warning in result["warnings"]:
                    log.warning("%s: %s", clip.path, warning)
                file = clip.target.relative_to(stem.parent).as_posix()
                done.append((clip, {"name": clip.name, "file": file} | result))
            for unmade in _unmade(clip, result):
                withdraw(unmade, clip.path)
    if format == "kaldi":
        with logging_failure():
            script = Path(f"{stem}.scp")
            outputs.write(script, _script(script, [clip for clip, _ in done]))
    listing = manifest | {"clips": [row for _, row in done], "failures": failures}
    outputs.write(path := Path(f"{stem}{MANIFEST_SUFFIX}"), json.dumps(listing, indent=1) + "\n")
    return path


def _unmade(clip: _Clip, result: dict[str, Any] | VisemicError) -> list[Path]:
    """The files that an earlier run may have written for the clip, and for which this one has nothing."""
    labels, times = clip.target.with_suffix(LABELS_SUFFIX), clip.target.with_suffix(TIMES_SUFFIX)
    if isinstance(result, dict):
        return [] if result["labelled"] else [labels]
    return [clip.target, labels, times] if isinstance(result, InputError) and result.path == clip.path else []


def _corpus_clips(inputs: Sequence[Path], exclude: Path) -> dict[Path, Clip]:
    clips: list[Clip] = []
    for path in inputs:
        if path.is_dir():
            clips += Corpus.open(path, exclude=exclude).clips
        else:
            clips.append(Clip(path, path.stem, "", nearest_lexicon(path.parent)))
    return {clip.path: clip for clip in clips}


def _export(
    stage: Stage, format: str, face: int | None, cache: Cache, outputs: Outputs, clip: _Clip
) -> dict[str, Any]:
    recording, labels = Recording(clip.path, face=face), None
    with file_errors(clip.target, "cannot be written: "), spooled(stage.blocks(recording, cache)) as frames:
        if not frames.found.any():
            raise InputError(clip.path, why_unread(frames.clarity, "no face"))
        try:
            labels = stage.labels(clip.in_corpus, frames, recording, cache) if clip.in_corpus else None
        except InputError as error:
            recording.warnings.append(f"exported without labels: {error.cause}")
        draft = partial(outputs.draft, source=clip.path)
        save_frames(frames, clip.target, format, clip.name, draft, labels=labels, mfcc=stage.name == "mfcc")
    return {
        "source": str(clip.path),
        "content_hash": recording.key,
        "shape": frames.values.shape,
        "frames_found": int(frames.found.sum()),
        "labelled": labels is not None,
        "warnings": recording.warnings,
    }


def _script(path: Path, clips: list[_Clip]) -> bytes:
    """Kaldi runs an entry that begins or ends with a bar. Ours begin at the root and end in an offset."""
    lines = []
    for clip in clips:
        key, place = kaldi_key(clip.name).encode(), os.fsencode(clip.target.absolute())
        if len(place.splitlines()) > 1:
            log.error("%s", InputError(clip.path, f"is left out of {path.name}; remove the line break"))
        else:
            lines.append(b"%s %s:%d\n" % (key, place, len(key) + 1))
    return b"".join(sorted(lines))
