"""Decoding one recording. A track that is in the cache costs no model and no video."""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from visemic.data.errors import VisemicError
from visemic.data.formats import render_track
from visemic.data.track import Track, parse_track
from visemic.decoding.request import Request
from visemic.runtime.cache import stage_key
from visemic.runtime.recording import Recording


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
