"""An MP4 that shows a track: the tracked lips on the picture, or a face or drawings with the sound."""

import logging
import math
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from fractions import Fraction
from functools import cache, lru_cache, partial
from importlib.util import find_spec
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import av
import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from visemic.bundled import medium_of
from visemic.data.arrays import Floats, Pixels
from visemic.data.curves import frame_times, mouth_curves
from visemic.data.errors import InputError, UsageError, VisemicError
from visemic.data.files.disk import File, content_hash
from visemic.data.files.folders import PREVIEW_SUFFIX
from visemic.data.files.protection import Outputs
from visemic.data.files.stale import withdraw
from visemic.data.formats import check_settings, newest_track
from visemic.data.formats.rhubarb import EXTENDED, HOLD_SECONDS, SWITCH_FPS, stand_ins
from visemic.data.language.inventory import MPEG4
from visemic.data.mouths import MOUTHS, Mouth
from visemic.data.segments import Gap
from visemic.data.track import Track, load_track
from visemic.decoding.files import decode_recording
from visemic.decoding.request import Request, make_request
from visemic.recognisers.front_end import mouths_of
from visemic.runtime.cache import Cache
from visemic.runtime.inputs import check_transcript, is_one_file, name_inputs
from visemic.runtime.outputs import Destination
from visemic.runtime.recording import Recording
from visemic.runtime.workers import Workers
from visemic.stages.media import open_media
from visemic.stages.mouth import EDGE_POINTS
from visemic.stages.sound import read_sound
from visemic.stages.video import Picture, Region, read_video
from visemic.synthetic.face import draw_face
from visemic.tools.drawings import drawn_frames, find_drawings, fitted_drawing, read_drawing

LONGER_SIDE_PIXELS = (480, 1280)
"""A picture is scaled into this range."""
CAPTION_PIXELS = 48
_DRAWN_FPS, _DRAWN_SIZE = 30, (480, 480)
_SOUND_HZ = 32_000
_TICKS_PER_SECOND = 90_000
_HASH_TAG = "description"
"""MP4 keeps only the tags that it knows. This one holds the hash of the recording that is shown."""
_MISMATCH_SECONDS = 1.0
_EDGE_COLOURS = ((60, 255, 120), (255, 230, 60))
_SUBPIXELS = 16
_SYSTEM_FONTS = ("DejaVuSans.ttf", "Arial.ttf", "arial.ttf")

Shot = tuple[float, Pixels]

log = logging.getLogger("visemic")


class Preview(NamedTuple):
    """A recording, the file that is to show it, and the saved track to show if it is not to be decoded."""

    path: Path
    target: Path
    track: Path | None = None


class Drawings(NamedTuple):
    """The user's drawing of each mouth shape, all of one size, and how they are timed."""

    pictures: dict[str, Pixels]
    fps: float
    hold_seconds: float


def write_previews(
    inputs: Sequence[Path],
    output: str,
    jobs: int | None = None,
    *,
    track: File | None = None,
    mouths: File | None = None,
    shapes: str | None = None,
    fps: float | None = None,
    hold_seconds: float | None = None,
    force: bool = False,
    **options: Any,
) -> None:
    """Decode each input with the `options` of `make_request`, and write its preview.

    `track` is a saved track to show instead, or a folder of them. `mouths` is a folder of drawings to
    show it with, and `shapes`, `fps` and `hold_seconds` then mean what they do for Moho.
    """
    mp4 = output.lower().endswith(".mp4")
    destination = Destination.choose(output, inputs, known_suffix=mp4)
    if destination.is_file and not mp4:
        raise UsageError(f"{destination.path}: a preview is an MP4, so its name must end in .mp4")
    if track and any(options.get(name) for name in ("model", "grammar", "transcript")):
        raise UsageError("--track is shown as it is, so it takes no model, grammar or transcript")
    if track and not Path(track).is_dir() and not is_one_file(inputs):
        raise UsageError("--track is the track of one recording; for several, give a folder of tracks")
    check_transcript(options.get("transcript"), inputs)
    drawings = _drawings(mouths, shapes, fps, hold_seconds)
    request = make_request(inputs[0], **options)
    previews = [
        Preview(
            path,
            destination.file_for(name, PREVIEW_SUFFIX),
            _saved_track(Path(track), name) if track else None,
        )
        for name, path in name_inputs(inputs, destination.path).items()
    ]
    outputs = Outputs([*filter(Path.is_dir, inputs)], force)
    write = partial(write_preview, request, outputs, drawings=drawings)
    with destination.kept_current(inputs):
        _report(previews, Workers(jobs).map(write, previews, "Drawing"))


def _report(previews: list[Preview], results: Iterable[Track | VisemicError]) -> None:
    for preview, result in zip(previews, results, strict=True):
        if isinstance(result, UsageError):
            raise result
        if isinstance(result, VisemicError):
            log.error("%s", result)
            if isinstance(result, InputError) and result.path == preview.path:
                withdraw(preview.target, preview.path)
            continue
        for warning in result.warnings:
            log.warning("%s: %s", preview.path, warning)
        log.info("Wrote %s%s", preview.target, f" from {preview.track}" if preview.track else "")


def _drawings(
    folder: File | None, shapes: str | None, fps: float | None, hold_seconds: float | None
) -> Drawings | None:
    if folder is None:
        if (shapes, fps, hold_seconds) != (None, None, None):
            raise UsageError("--shapes, --fps and --hold time your own drawings, so they need --mouths")
        return None
    check_settings("moho", {"fps": fps, "hold_seconds": hold_seconds})
    wanted = stand_ins(EXTENDED if shapes is None else shapes).values()
    files = {shape: file for shape, file in find_drawings(Path(folder)).items() if shape in wanted}
    images = {shape: read_drawing(file) for shape, file in files.items()}
    size = _shown_size(complex(*images["A"].size))
    pictures = {
        shape: fitted_drawing(image, (int(size.real), int(size.imag))) for shape, image in images.items()
    }
    return Drawings(pictures, fps or SWITCH_FPS, HOLD_SECONDS if hold_seconds is None else hold_seconds)


def _saved_track(given: Path, name: str) -> Path:
    return newest_track(given / name) if given.is_dir() else given


def write_preview(
    request: Request, outputs: Outputs, job: Preview, drawings: Drawings | None = None
) -> Track:
    """Load or decode the recording's track, show it, and return it."""
    if not job.path.is_file():
        raise InputError(job.path, "is not a file" if job.path.exists() else "no such file")
    outputs.check(job.target, job.path)
    recording = Recording(job.path, face=request.face)
    track = _loaded(job.track, job.path) if job.track else decode_recording(request, recording)
    if drawings:
        frames = drawn_frames(track, drawings.pictures, drawings.fps, drawings.hold_seconds)
        shots = _at_rate(frames, drawings.fps)
    elif "audio" in (request.medium or track.evidence, medium_of(job.path)):
        shots = _at_rate(_drawn_faces(track), _DRAWN_FPS)
    else:
        shots = tracked_shots(recording, request.cache)
    with outputs.draft(job.target, job.path) as draft:
        _encode(draft, _captioned(shots, track), _sound(job.path), content_hash(job.path))
    return track


def is_preview_of(preview: Path, recording: Path) -> bool:
    """Whether a preview was made from this recording as it is now."""
    with suppress(InputError):
        if preview.is_file() and recording.is_file():
            with open_media(preview, looking=True) as container:
                return container.metadata.get(_HASH_TAG) == content_hash(recording)
    return False


def _loaded(path: Path, recording: Path) -> Track:
    """Load a track, with a warning if its length says that it belongs to another recording."""
    track = load_track(path)
    if not track.timeline():
        raise InputError(path, "holds no visemes")
    with open_media(recording, looking=True) as container:
        seconds = (container.duration or 0) / av.time_base
    if seconds and abs(seconds - track.duration) > _MISMATCH_SECONDS:
        warning = f"it lasts {seconds:.1f} s and {path.name} {track.duration:.1f} s; is that its track?"
        return replace(track, warnings=(*track.warnings, warning))
    return track


def _drawn_faces(track: Track) -> Iterator[Pixels]:
    """The drawn face follows the same curves as a rig does."""
    shapes = np.array([MOUTHS[name] for name in MPEG4])
    for mouth in mouth_curves(track, frame_times(track, _DRAWN_FPS)) @ shapes:
        yield draw_face(Mouth(*mouth.tolist()), size=_DRAWN_SIZE)


def _at_rate(frames: Iterable[Pixels], fps: float) -> Iterator[Shot]:
    return ((number / fps, frame) for number, frame in enumerate(frames))


def tracked_shots(recording: Recording, cache: Cache) -> Iterator[Shot]:
    """Each picture that was tracked, upright, with both lip edges drawn. All have the first one's size."""
    pictures, size = read_video(recording.path, []), 0j
    for block in mouths_of(recording, cache, key_frame_seconds=0):
        for time, found, mouth in zip(block.times.tolist(), block.found, block.values, strict=True):
            picture = next(picture for picture in pictures if picture.time >= time)
            size = size or _shown_size(picture.size)
            image, onto = _fitted(picture, size)
            if found:
                edges = onto.within(Region(*mouth["region"].tolist())).place(mouth["lips"].astype(complex))
                points = ((edges - (0.5 + 0.5j)) * _SUBPIXELS).view(float).astype(np.int32)
                for edge, colour in zip(points.reshape(2, EDGE_POINTS, 2), _EDGE_COLOURS, strict=True):
                    cv2.polylines(image, [edge], True, colour, 1, cv2.LINE_AA, int(math.log2(_SUBPIXELS)))
            yield time, image


def _shown_size(size: complex) -> complex:
    longer = max(size.real, size.imag)
    half = size / longer * float(np.clip(longer, *LONGER_SIDE_PIXELS)) / 2
    return 2 * complex(max(round(half.real), 1), max(round(half.imag), 1))


def _fitted(picture: Picture, size: complex) -> tuple[Pixels, Region]:
    """The picture in the middle of a black image of `size`, and the map from its pixels to the image's."""
    scale = min(size.real / picture.size.real, size.imag / picture.size.imag)
    inner = picture.upright(scale)
    top, left = (int(size.imag) - inner.shape[0]) // 2, (int(size.real) - inner.shape[1]) // 2
    image = np.zeros((int(size.imag), int(size.real), 3), np.uint8)
    image[top : top + inner.shape[0], left : left + inner.shape[1]] = inner
    return image, Region(complex(left, top), scale)


def _captioned(shots: Iterable[Shot], track: Track) -> Iterator[Shot]:
    timeline = track.timeline()
    for time, image in shots:
        moment = time + 0.01
        now = timeline[max(bisect_right(timeline, moment, key=lambda span: span.start) - 1, 0)]
        said = track.word_at(moment)
        name, confidence = (now.reason, 0.0) if isinstance(now, Gap) else (now.name, now.confidence)
        yield time, np.vstack([image, _caption(image.shape[1], name, confidence, said.word if said else "")])


@cache
def font(pixels: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    """Find a font of many scripts: matplotlib's if it is installed, or the system's. Pillow's own has few."""
    fonts: list[Path | str] = list(_SYSTEM_FONTS)
    if (package := find_spec("matplotlib")) and package.origin:
        fonts.insert(0, Path(package.origin).parent / "mpl-data/fonts/ttf/DejaVuSans.ttf")
    for name in fonts:
        with suppress(OSError):
            return ImageFont.truetype(name, pixels)
    return ImageFont.load_default(pixels)


@lru_cache(maxsize=1)
def _caption(width: int, name: str, confidence: float, word: str) -> Pixels:
    """The viseme on the left and the word on the right, over a bar as long as the confidence."""
    pen = ImageDraw.Draw(strip := Image.new("RGB", (width, CAPTION_PIXELS), (24, 30, 40)))
    pen.text((12, 21), name, "white", font(26), "lm")
    pen.text((width - 12, 21), word, (190, 200, 215), font(22), "rm")
    pen.rectangle((-1, CAPTION_PIXELS - 5, confidence * width - 1, CAPTION_PIXELS), _EDGE_COLOURS[0])
    return np.asarray(strip)


def _sound(path: Path) -> Iterator[Floats]:
    """Nothing, if the recording has no sound that can be read."""
    with suppress(InputError):
        for block in read_sound(path, [], _SOUND_HZ):
            yield from np.array_split(block.clip(-1, 1), math.ceil(len(block) / _SOUND_HZ))


def _encode(path: Path, shots: Iterator[Shot], sound: Iterator[Floats], recording_hash: str) -> None:
    """H.264 and AAC, which every browser plays. Sound is fed in just ahead of the pictures."""
    first, block, heard = next(shots), next(sound, None), 0
    with path.open("wb") as file, av.open(file, "w", format="mp4") as output:
        output.metadata[_HASH_TAG] = recording_hash
        video: Any = output.add_stream("libx264", 30, {"preset": "superfast", "crf": "23"})
        video.cctx.height, video.cctx.width = first[1].shape[:2]
        video.cctx.pix_fmt, video.cctx.time_base = "yuv420p", Fraction(1, _TICKS_PER_SECOND)
        audio: Any = None if block is None else output.add_stream("aac", _SOUND_HZ, layout="mono")
        for time, image in chain([first], shots, [(math.inf, None)]):
            while block is not None and heard <= time * _SOUND_HZ:
                samples = av.AudioFrame.from_ndarray(block[None], "fltp", "mono")
                samples.sample_rate, samples.pts = _SOUND_HZ, heard
                output.mux(audio.encode(samples))
                heard, block = heard + len(block), next(sound, None)
            if image is not None:
                planes: Pixels = cv2.cvtColor(image, cv2.COLOR_RGB2YUV_I420)
                frame = av.VideoFrame.from_ndarray(planes, format="yuv420p")
                frame.pts, frame.time_base = round(time * _TICKS_PER_SECOND), video.cctx.time_base
                output.mux(video.encode(frame))
        for stream in filter(None, (video, audio)):
            output.mux(stream.encode())
