"""Decoding a recording and measuring its visemes' intensity, even if it can be read only once."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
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
    if decoder.model.medium == "video":
        return _seen(decoder, recording, cache)
    if hasattr(decoder, "lips"):
        return _heard_and_seen(decoder, recording, cache)
    return _heard(decoder, recording, cache)


class _Samples:
    """A recording's samples. Whoever reads them measures their loudness too, so they are decoded once."""

    def __init__(self, recording: Recording, rate_hz: int) -> None:
        self._recording, self._rate_hz = recording, rate_hz
        self._loudness: Loudness | None = None

    def __iter__(self) -> Iterator[Floats]:
        loudness = Loudness(self._rate_hz)
        yield from loudness.heard(self._recording.samples(self._rate_hz))
        self._loudness = loudness

    def loudness(self) -> Loudness:
        """Read the samples now if nobody has, as when their features came from the cache."""
        if not self._loudness:
            deque(self, maxlen=0)
        assert self._loudness
        return self._loudness


@dataclass(frozen=True)
class _Overheard(Recording):
    """A recording that is given as samples, and still has its file's place in the cache."""

    file_key: str | None = None

    @cached_property
    def key(self) -> str | None:
        return self.file_key


def _heard(decoder: Decoder, recording: Recording, cache: Cache) -> Track:
    rate_hz = getattr(decoder.model, "rate_hz", sound.RATE_HZ)
    samples = _Samples(recording, rate_hz)
    if recording.key and not recording.span and sound.has_pause(recording.path, recording.stream):
        # Its samples would fill the pause.
        return with_heard_intensity(decoder.track(recording, cache), samples.loudness())
    overheard = _Overheard(
        recording.path, samples, rate_hz, warnings=recording.warnings, file_key=recording.key
    )
    return with_heard_intensity(decoder.track(overheard, cache), samples.loudness())


def _heard_and_seen(decoder: Decoder, recording: Recording, cache: Cache) -> Track:
    """The lips need the file itself. Beside them, reading its sound once more costs little."""
    track = decoder.track(recording, cache)
    if track.evidence == "video":
        return track
    return with_heard_intensity(track, _Samples(recording, sound.RATE_HZ).loudness())


def _seen(decoder: Decoder, recording: Recording, cache: Cache) -> Track:
    from visemic.decoding.openings import MouthWatch

    watch = MouthWatch(cache.folder, cache.cap_bytes)
    track = decoder.track(recording, watch)
    times, openings = watch.openings()
    return with_seen_intensity(track, times, openings) if len(times) else track
