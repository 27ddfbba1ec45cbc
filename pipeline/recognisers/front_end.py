"""The stages that need no training, through the cache: the tracked mouth and its normalised features."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from visemic.data.frames import Frames
from visemic.runtime.cache import Cache, Feed
from visemic.runtime.recording import Recording
from visemic.runtime.workers import read_ahead
from visemic.stages import mouth, normalise
from visemic.stages.face_models import face_models_key
from visemic.stages.video import in_batches, pictures_of, read_video

KEY_FRAME_SECONDS = mouth.Tracking.key_frame_seconds
_LIVE_BLOCK_SECONDS = 0.03


def mouths_of(recording: Recording, cache: Cache, key_frame_seconds: float = KEY_FRAME_SECONDS) -> Feed:
    """Track the mouth: one MOUTH record for each picture."""
    block_seconds = _LIVE_BLOCK_SECONDS if recording.live else mouth.Tracking.block_seconds
    tracking = mouth.Tracking(key_frame_seconds, recording.face, block_seconds)

    def read() -> Iterator[Frames]:
        if recording.arrays is None:
            pictures = read_video(recording.path, recording.warnings)
            return mouth.track_mouths(
                pictures if recording.live else read_ahead(in_batches(pictures)), tracking
            )
        return mouth.track_mouths(pictures_of(recording.arrays, recording.rate_hz), tracking)

    return cache.feed(recording, "mouths", (tracking, face_models_key()), read)


def normalised_of(recording: Recording, cache: Cache, key_frame_seconds: float = KEY_FRAME_SECONDS) -> Feed:
    """Normalise the tracked mouth into features at 50 frames a second."""
    step = partial(normalise.normalise, live=recording.live)
    return mouths_of(recording, cache, key_frame_seconds).then("normalised", None, step)
