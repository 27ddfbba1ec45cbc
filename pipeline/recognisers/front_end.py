"""From a recording to the features that PCA takes, through the cache."""

from collections.abc import Iterable, Iterator
from itertools import islice

from visemic.data.arrays import Floats
from visemic.data.frames import Frames
from visemic.recognisers.detector import MouthDetector
from visemic.recognisers.encoder import Encoder
from visemic.runtime.cache import Cache, Feed
from visemic.runtime.recording import Recording
from visemic.runtime.workers import read_ahead
from visemic.stages import mouth
from visemic.stages.describe import GROUPS
from visemic.stages.descriptors import descriptors
from visemic.stages.face_models import face_models_key
from visemic.stages.media import open_media
from visemic.stages.normalise import DESCRIPTORS
from visemic.stages.patches import GRID
from visemic.stages.quality import watch_quality
from visemic.stages.video import Picture, in_batches, pictures_of, read_video

KEY_FRAME_SECONDS = mouth.Tracking.key_frame_seconds
_LIVE_BLOCK_SECONDS = 0.03
_ENCODER_LIP_SECONDS = 0.15
_BLOCKS_WORTH_A_THREAD = 4
"""A new thread must load the face models again."""
_PROBED_PICTURES, _PROBE_STEP, _PROBED_PIXELS = 24, 12, 20_000_000
"""A close-up is known by a few pictures of its first second, as far as they fit in so many pixels."""


class Descriptors:
    """The front end that needs no training, with the same methods as an `Encoder`."""

    name, stage = "descriptors-1", "normalised"
    key = detector = None
    groups = tuple(GROUPS.tolist())

    def features(
        self, mouths: Iterable[Frames], *, live: bool = False, grid: Floats = GRID
    ) -> Iterator[Frames]:
        """From MOUTH records at any rate to its features."""
        return descriptors(mouths, live=live, grid=grid)

    def from_normalised(self, blocks: Iterable[Frames]) -> Iterator[Frames]:
        """As `features`, from what `normalise` gives."""
        return (block.holding(block.values[:, DESCRIPTORS]) for block in blocks)


FrontEnd = Encoder | Descriptors


def mouths_of(
    recording: Recording,
    cache: Cache,
    key_frame_seconds: float = KEY_FRAME_SECONDS,
    detector: MouthDetector | None = None,
) -> Feed:
    """Track the mouth: one MOUTH record for each picture. A `detector` finds close-ups too."""
    block_seconds = _LIVE_BLOCK_SECONDS if recording.live else mouth.Tracking.block_seconds
    lip_seconds = _ENCODER_LIP_SECONDS if detector and key_frame_seconds else 0.0
    tracking = mouth.Tracking(key_frame_seconds, recording.face, block_seconds, lip_seconds)

    def read() -> Iterator[Frames]:
        pictures, close_up = _pictures(recording), None
        if detector and recording.face in (None, 1) and (first := next(pictures, None)):
            held = 0 if recording.live else _PROBED_PIXELS // (first.frame.width * first.frame.height)
            opening = [first, *islice(pictures, min(held, _PROBED_PICTURES))]
            close_up = detector.find_close_up(opening[::_PROBE_STEP])
            pictures = _after(opening, pictures)
        blocks = mouth.track_mouths(pictures, tracking, close_up)
        # A caller's own iterator may be bound to its thread.
        return blocks if recording.live or recording.arrays is not None else _tracked_ahead(blocks)

    return cache.feed(recording, "mouths", (tracking, face_models_key(), detector and detector.key), read)


def _tracked_ahead(blocks: Iterator[Frames]) -> Iterator[Frames]:
    """A long file is decoded, tracked and read by three threads. Each block is as one would make it."""
    yield from islice(blocks, _BLOCKS_WORTH_A_THREAD)
    yield from read_ahead([block] for block in blocks)


def _pictures(recording: Recording) -> Iterator[Picture]:
    if recording.arrays is not None:
        return pictures_of(recording.arrays, recording.rate_hz)
    pictures = read_video(recording.path, recording.warnings, recording.span, recording.stream)
    return pictures if recording.live else read_ahead(in_batches(pictures))


def _after(opening: list[Picture], rest: Iterator[Picture]) -> Iterator[Picture]:
    while opening:
        yield opening.pop(0)
    yield from rest


def features_of(front_end: FrontEnd, recording: Recording, cache: Cache, key_frame_seconds: float) -> Feed:
    """Track the mouth, and describe or encode it at 50 frames a second."""

    def warn(flaws: str) -> None:
        recording.warnings.append(f"hard to read: {flaws}{sound_advice(recording)}")

    def compute(mouths: Iterable[Frames]) -> Iterator[Frames]:
        watched = watch_quality(mouths, warn) if isinstance(front_end, Encoder) else mouths
        return front_end.features(watched, live=recording.live)

    mouths = mouths_of(recording, cache, key_frame_seconds, front_end.detector)
    return mouths.then(front_end.stage, front_end.key, compute)


def sound_advice(recording: Recording) -> str:
    """The end of a line about a poor picture, if the file has sound to turn to."""
    if not recording.key:
        return ""
    with open_media(recording.path, looking=True) as container:
        return "; it has sound, which --from audio reads" if container.streams.audio else ""
