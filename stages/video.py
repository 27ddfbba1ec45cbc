"""Reading video by its real timestamps, upright and with square pixels."""

import math
import re
from collections.abc import Generator, Iterable, Iterator
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import av
import cv2
import numpy as np

from visemic.data.arrays import Floats, Pixels
from visemic.data.errors import InputError, UsageError
from visemic.data.segments import Span
from visemic.stages.media import (
    decoded_frames,
    frames_within,
    moving_pictures,
    numbered,
    open_media,
    picture_seconds,
    picture_stream,
)
from visemic.stages.sampling import sample

MIN_SIDE_PIXELS = 16
MAX_PIXELS = 8192 * 8192

_BATCH_PIXELS = 20_000_000
_PLANAR_YUV = re.compile(r"yuv[aj]?4\d\dp(?:(\d+)le)?")
# BT.601 studio range to RGB in 0..1. The face models do not mind the small error on other standards.
_YUV_TO_RGB = np.array([[1.164, 0, 1.596, -222.9], [1.164, -0.392, -0.813, 135.6], [1.164, 2.017, 0, -276.8]])


class Region(NamedTuple):
    """A similarity from a patch's own coordinates to the upright picture's, as complex numbers."""

    origin: complex
    unit: complex
    """Where one unit along the patch's x axis leads: its length is the scale and its angle the roll."""

    def place[Points: (complex, Floats)](self, points: Points) -> Points:
        """From the patch's coordinates to the picture's."""
        return self.origin + self.unit * points

    def local[Points: (complex, Floats)](self, points: Points) -> Points:
        """From the picture's coordinates to the patch's."""
        return (points - self.origin) / self.unit

    def within(self, inner: Region) -> Region:
        """Place a region that is given in this one's coordinates."""
        return Region(self.origin + self.unit * inner.origin, self.unit * inner.unit)


class Picture:
    """One frame. It is never converted or turned as a whole: patches are cut from its stored planes."""

    def __init__(
        self,
        frame: av.VideoFrame,
        time: float,
        duration: float,
        pixel_aspect: float = 1.0,
        turns: int = 0,
        mirrored: bool = False,
    ) -> None:
        """`turns` counts the anticlockwise quarter turns that make the stored frame upright.

        If it is `mirrored`, left and right are then swapped.
        """
        self.frame, self.time, self.duration = frame, time, duration
        self._aspect, self._turns, self._turn = pixel_aspect, turns, 1j**turns
        self._mirrored = mirrored
        stored = complex(frame.width * pixel_aspect, frame.height) / self._turn
        self.size = complex(abs(stored.real), abs(stored.imag))
        """Width + i × height, as displayed."""

    @cached_property
    def _planar(self) -> tuple[av.VideoFrame, int]:
        if layout := _PLANAR_YUV.fullmatch(self.frame.format.name):
            return self.frame, int(layout[1] or 8)
        return self.frame.reformat(format="yuv444p"), 8

    @cached_property
    def luma(self) -> Pixels:
        """The stored plane of brightness."""
        return self._plane(0)

    def _plane(self, index: int) -> Pixels:
        frame, bits = self._planar
        plane, depth = frame.planes[index], np.dtype(np.uint8 if bits == 8 else np.uint16)
        # The two fields of an interlaced frame show different moments, so only the first is read.
        fields = 2 if self.frame.interlaced_frame else 1
        strides = plane.line_size * fields, depth.itemsize
        return np.ndarray((plane.height // fields, plane.width), depth, memoryview(plane), 0, strides)

    def steps(self, region: Region, plane: Pixels) -> tuple[complex, complex, complex]:
        """The region's origin and its unit steps across and down, in the plane's own pixels."""
        height, width = plane.shape
        x_scale, y_scale = width / (self.frame.width * self._aspect), height / self.frame.height
        shown = region.origin - self.size / 2, region.unit, 1j * region.unit
        origin, across, down = (
            (-step.conjugate() if self._mirrored else step) * self._turn for step in shown
        )
        return (
            complex(origin.real * x_scale + (width - 1) / 2, origin.imag * y_scale + (height - 1) / 2),
            complex(across.real * x_scale, across.imag * y_scale),
            complex(down.real * x_scale, down.imag * y_scale),
        )

    def _cut(self, plane: Pixels, region: Region, shape: tuple[int, int], taps: int) -> Floats:
        patch = np.empty(shape, np.float32)
        sample(plane, *self.steps(region, plane), taps, patch)
        bits = self._planar[1]
        return patch if bits == 8 else patch / 2 ** (bits - 8)

    def grey(self, region: Region, shape: tuple[int, int]) -> Floats:
        """Brightness in 0..255, where pixel (column, row) lies at region.place(column + i × row)."""
        return self._cut(self.luma, region, shape, 3)

    def rgb(self, region: Region, side: int) -> Floats:
        """A square like `grey`'s, in colour, in about 0..1."""
        coarse, small = region.within(Region(1 + 1j, 3)), (side // 3, side // 3)
        colour = [cv2.resize(self._cut(self._plane(i), coarse, small, 1), (side, side)) for i in (1, 2)]
        luma = self._cut(self.luma, region, (side, side), 2)
        return cv2.transform(cv2.merge([luma, *colour]), _YUV_TO_RGB / 255)

    def upright(self, scale: float = 1.0) -> Pixels:
        """The whole picture as displayed, (height, width, RGB)."""
        sides = self.frame.width * self._aspect, self.frame.height
        width, height = (max(round(scale * side), 1) for side in sides)
        rgb = self.frame.to_ndarray(format="rgb24", width=width, height=height)
        turned = np.rot90(rgb, self._turns)
        return np.ascontiguousarray(np.fliplr(turned) if self._mirrored else turned)


def read_video(
    path: Path, warnings: list[str], span: Span | None = None, number: int | None = None
) -> Generator[Picture]:
    """The file's pictures, with rising times that count from the start of the file or of `span`.

    They are those of the default picture, or of the one with this `number`.
    """
    with open_media(path) as container:
        stream = (
            numbered(path, moving_pictures(container), number, "picture")
            if number
            else picture_stream(container)
        )
        if stream is None:
            raise InputError(path, "has no picture")
        if stream.cctx is None:
            raise InputError(path, "its video codec is not supported")
        if stream.cctx.width * stream.cctx.height > MAX_PIXELS:
            raise InputError(path, "its frames are larger than the limit of 8192 × 8192 pixels")
        stream.cctx.options = {"max_pixels": str(MAX_PIXELS)}
        stream.cctx.thread_count = 1
        aspect = min(max(float(stream.sample_aspect_ratio or 1), 0.25), 4.0)
        usual, last, turns, mirrored = picture_seconds(stream), None, 0, False
        frames = (
            frames_within(path, container, stream, span)
            if span
            else decoded_frames(path, container, stream, warnings)
        )
        for frame, time in frames:
            if span and time < -usual / 2:
                continue
            if min(frame.width, frame.height) < MIN_SIDE_PIXELS or (last is not None and time <= last):
                continue
            if last is None:
                turns, mirrored = _orientation(frame)
            # At a variable rate, the last picture is taken to last as long as the one before it.
            duration = usual if last is None else max(usual, min(time - last, 0.1))
            last = max(time, 0.0)
            yield Picture(frame, last, duration, aspect, turns, mirrored)
        if last is None:
            raise InputError(path, "holds no picture that can be decoded")


def in_batches(pictures: Iterator[Picture]) -> Iterator[list[Picture]]:
    """Decoding and tracking run faster in long turns, when neither evicts the other from the CPU's cache."""
    for first in pictures:
        yield [first, *islice(pictures, min(_BATCH_PIXELS // (first.frame.width * first.frame.height), 80))]


def _orientation(frame: av.VideoFrame) -> tuple[int, bool]:
    """The quarter turns, and whether there is a mirror, with which `frame.rotation` is half a turn out."""
    if (data := frame.side_data.get("DISPLAYMATRIX")) is None:
        return 0, False
    (a, b), (c, d) = np.frombuffer(bytes(data), np.int32).reshape(3, 3)[:2, :2].tolist()
    return round(math.atan2(-b, d) / (math.pi / 2)) % 4, a * d < b * c


def pictures_of(images: Iterable[Pixels | av.VideoFrame], fps: float) -> Iterator[Picture]:
    """Pictures from PyAV's frames, or from arrays: (height, width) grey or (height, width, RGB), as uint8.

    Each is copied, since the caller may fill the same buffer with the next.
    """
    for number, given in enumerate(images):
        image: Pixels = np.array(
            given.to_ndarray(format="rgb24") if isinstance(given, av.VideoFrame) else given, order="C"
        )
        sized = image.ndim >= 2 and min(image.shape[:2]) >= MIN_SIDE_PIXELS
        if image.dtype != np.uint8 or image.shape[2:] not in ((), (3,)) or not sized:
            got = f"{image.dtype} of shape {image.shape}"
            raise UsageError(f"frame {number} is {got}; wanted uint8 of shape (height, width, 3)")
        frame = av.VideoFrame.from_ndarray(image, format="rgb24" if image.ndim == 3 else "gray")
        yield Picture(frame, number / fps, 1 / fps)
