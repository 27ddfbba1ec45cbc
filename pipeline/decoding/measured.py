"""Decoding a recording and measuring its visemes' intensity, even if it can be read only once."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

from visemic.data.arrays import Floats
from visemic.data.track import Track
from visemic.decoding.intensity import Loudness, with_heard_intensity, with_seen_intensity
from visemic.runtime.cache import Cache
from visemic.runtime.recording import Recording
from visemic.stages import sound

if TYPE_CHECKING:
    from visemic.decoding.decoder import Decoder


def measured_track(decoder: Decoder, recording: Recording, cache: Cache) -> Track:
    """Decode the recording, and give each viseme its intensity."""
    read = _heard if decoder.model.medium == "audio" else _seen
    track = read(decoder, recording, cache)
    return replace(track, evidence=track.evidence or decoder.model.medium)


def _heard(decoder: Decoder, recording: Recording, cache: Cache) -> Track:
    """A file is read again, since its features may come from the cache. Anything else is overheard."""
    rate_hz = getattr(decoder.model, "rate_hz", sound.RATE_HZ)
    loudness = Loudness(rate_hz)
    samples = loudness.heard(_samples(recording, rate_hz))
    if recording.key:
        track = decoder.track(recording, cache)
        deque(samples, maxlen=0)
    else:
        track = decoder.track(replace(recording, arrays=samples, rate_hz=rate_hz), cache)
    return with_heard_intensity(track, loudness)


def _samples(recording: Recording, rate_hz: int) -> Iterator[Floats]:
    if recording.arrays is None:
        return sound.read_sound(recording.path, recording.warnings, rate_hz)
    return sound.from_arrays(recording.arrays, recording.rate_hz, rate_hz, live=False)


def _seen(decoder: Decoder, recording: Recording, cache: Cache) -> Track:
    from visemic.decoding.openings import MouthWatch

    watch = MouthWatch(cache.folder, cache.cap_bytes)
    track = decoder.track(recording, watch)
    times, openings = watch.openings()
    return with_seen_intensity(track, times, openings) if len(times) else track
