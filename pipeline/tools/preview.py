"""An MP4 that shows a track: the tracked lips on the picture, or the drawn face speaking with the sound."""

from __future__ import annotations

import logging
import math
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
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

from visemic.data.arrays import Floats, Pixels
from visemic.data.errors import InputError, UsageError, VisemicError
from visemic.data.files.disk import atomic
from visemic.data.files.folders import PREVIEW_SUFFIX
from visemic.data.files.protection import check_output
from visemic.data.segments import Gap
from visemic.data.track import Track
from visemic.decoding.files import decode_recording
from visemic.decoding.request import Request, make_request
from visemic.recognisers.front_end import mouths_of
from visemic.runtime.cache import Cache
from visemic.runtime.inputs import check_transcript, name_inputs
from visemic.runtime.outputs import Destination
from visemic.runtime.recording import Recording
from visemic.runtime.workers import Workers
from visemic.stages.media import has_mark
from visemic.stages.mouth import EDGE_POINTS
from visemic.stages.sound import read_sound
from visemic.stages.video import Picture, Region, read_video
from visemic.synthetic.motion import animate

LONGER_SIDE_PIXELS = (480, 1280)
"""A picture is scaled into this range."""
CAPTION_PIXELS = 48
_DRAWN_FPS, _DRAWN_SIZE = 30, (480, 480)
_SOUND_HZ = 32_000
_TICKS_PER_SECOND = 90_000
_MARK = "visemic preview"
_EDGE_COLOURS = ((60, 255, 120), (255, 230, 60))
_SUBPIXELS = 16
_SYSTEM_FONTS = ("DejaVuSans.ttf", "Arial.ttf", "arial.ttf")

Shot = tuple[float, Pixels]

log = logging.getLogger("visemic")


class Preview(NamedTuple):
    """A recording, and the file that is to show it."""

    path: Path
    target: Path


def write_previews(inputs: Sequence[Path], output: str, jobs: int | None, **options: Any) -> None:
    """Decode each input with the `options` of `make_request`, and write its preview."""
    mp4 = output.lower().endswith(".mp4")
    destination = Destination.choose(output, inputs, known_suffix=mp4)
    if destination.is_file and not mp4:
        raise UsageError(f"{destination.path}: a preview is an MP4, so its name must end in .mp4")
    check_transcript(options["transcript"], inputs)
    request = make_request(inputs[0], **options)
    named = name_inputs(inputs, destination.path)
    previews = [Preview(path, destination.file_for(name, PREVIEW_SUFFIX)) for name, path in named.items()]
    tracks = Workers(jobs).map(partial(write_preview, request), previews, "Drawing")
    for preview, track in zip(previews, tracks, strict=True):
        if isinstance(track, UsageError):
            raise track
        if isinstance(track, VisemicError):
            log.error("%s", track)
            continue
        for warning in track.warnings:
            log.warning("%s: %s", preview.path, warning)
        log.info("Wrote %s", preview.target)


def write_preview(request: Request, job: Preview) -> Track:
    """Decode the recording, and show the track that is returned."""
    if not job.path.is_file():
        raise InputError(job.path, "is not a file" if job.path.exists() else "no such file")
    if not has_mark(job.target, _MARK) or job.target.samefile(job.path):
        check_output(job.target, [job.path])
    recording = Recording(job.path, face=request.face)
    track = decode_recording(request, recording)
    if request.decoder(job.path).model.medium == "video":
        shots = tracked_shots(recording, request.cache)
    else:
        faces = animate(track, fps=_DRAWN_FPS, size=_DRAWN_SIZE, noisy=False)
        shots = ((number / _DRAWN_FPS, face) for number, face in enumerate(faces))
    _encode(job.target, _captioned(shots, track), _sound(job.path))
    return track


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
        said = track.words[bisect_right(track.words, moment, key=lambda span: span.end) :][:1]
        word = said[0].word if said and said[0].start <= moment else ""
        name, confidence = (now.reason, 0.0) if isinstance(now, Gap) else (now.name, now.confidence)
        yield time, np.vstack([image, _caption(image.shape[1], name, confidence, word)])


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


def _encode(path: Path, shots: Iterator[Shot], sound: Iterator[Floats]) -> None:
    """H.264 and AAC, which every browser plays. Sound is fed in just ahead of the pictures."""
    first, block, heard = next(shots), next(sound, None), 0
    with atomic(path) as draft, draft.open("wb") as file, av.open(file, "w", format="mp4") as output:
        output.metadata["comment"] = _MARK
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
