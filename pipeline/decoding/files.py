"""Decoding files: one, or many on workers. A track that is in the cache costs no model and no video."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from visemic.data.errors import InputError, VisemicError
from visemic.data.formats import render_track
from visemic.data.track import Track, parse_track
from visemic.decoding.request import Request
from visemic.runtime.cache import stage_key
from visemic.runtime.recording import Recording
from visemic.runtime.workers import Workers


class Outcome(NamedTuple):
    """What became of one input: a track or an error."""

    name: str
    path: Path
    track: Track | None
    error: VisemicError | None


def decode_recording(request: Request, recording: Recording) -> Track:
    """Decode one recording, or take its track from the cache."""

    def compute() -> str:
        from visemic.decoding.measured import measured_track

        track = measured_track(request.decoder(recording.path), recording, request.cache)
        return render_track(track, "json")

    text = request.cache.remember("tracks", stage_key(recording.key, "tracks", request.key), compute)
    return replace(parse_track(text, recording.path), source=str(recording.path))


def _decode_file(request: Request, path: Path) -> Track:
    return decode_recording(request, Recording(path, face=request.face))


def decode_files(request: Request, inputs: dict[str, Path], workers: Workers) -> Iterator[Outcome]:
    """One outcome for each named input, in order. A fault that is not the input's own stops the run."""
    _ = request.key
    tracks: Iterable[Track | VisemicError] = workers.map(
        partial(_decode_file, request), inputs.values(), "decode"
    )
    for (name, path), track in zip(inputs.items(), tracks, strict=True):
        if isinstance(track, Track):
            yield Outcome(name, path, track, None)
        elif isinstance(track, InputError) and Path(track.path) == path:
            yield Outcome(name, path, None, track)
        else:
            raise track
