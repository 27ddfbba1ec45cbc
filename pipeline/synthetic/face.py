"""A drawn face, plain enough to be quick and real enough for MediaPipe to track."""

from typing import NamedTuple

import cv2
import numpy as np

from visemic.data.arrays import Floats, Pixels
from visemic.data.mouths import MOUTHS, Mouth

Colour = tuple[float, ...]


class Looks(NamedTuple):
    """Colours are RGB."""

    skin: Colour = (226, 176, 146)
    hair: Colour = (72, 48, 34)
    lips: Colour = (180, 88, 88)
    shirt: Colour = (52, 92, 140)
    wall: Colour = (196, 208, 216)
    face_length: float = 1.3
    eye_span: float = 0.42
    mouth_scale: float = 1.0

    @staticmethod
    def of(talker: int) -> Looks:
        """The same looks for the same number."""
        rng = np.random.default_rng([talker, 1])
        tone = rng.uniform(0, 1)
        skin = (1 - tone) * np.array([238, 194, 168]) + tone * np.array([164, 112, 82])
        colours = (
            skin,
            rng.uniform(0.4, 1.5) * np.array([72, 48, 34]),
            skin * rng.uniform([0.76, 0.46, 0.56], [0.84, 0.54, 0.64]),
            rng.uniform(40, 170, 3),
            rng.uniform(175, 225, 3),
        )
        skin, hair, lips, shirt, wall = (tuple(colour.tolist()) for colour in colours)
        length, span, scale = rng.uniform([1.25, 0.40, 0.94], [1.36, 0.44, 1.06]).tolist()
        return Looks(skin, hair, lips, shirt, wall, length, span, scale)


class Pose(NamedTuple):
    """Where the head is, and how it is turned."""

    x: float = 0.0
    y: float = 0.0
    """From the centre, as a share of the picture's shorter side."""
    scale: float = 1.0
    roll_degrees: float = 0.0
    yaw_degrees: float = 0.0
    blink: float = 0.0


_CIRCLE = np.exp(2j * np.pi * np.arange(32) / 32)
_ACROSS = -np.cos(np.linspace(0, np.pi, 15))
_TEETH, _THROAT, _TONGUE = (240, 236, 226), (48, 16, 22), (214, 112, 120)
_SUBPIXEL_BITS = 4


def draw_face(
    mouth: Mouth | str = "sil",
    looks: Looks = Looks(),  # noqa: B008
    pose: Pose = Pose(),  # noqa: B008
    size: tuple[int, int] = (192, 192),
) -> Pixels:
    """One (height, width, RGB) frame. `mouth` may be a viseme's name; `size` is width and height."""
    mouth = MOUTHS[mouth] if isinstance(mouth, str) else mouth
    canvas = _Canvas(size, pose, looks.wall)
    _head(canvas, looks, jaw_drop=0.55 * mouth.opening)
    for side in (-1, 1):
        _eye(canvas, looks, side, pose.blink)
    _nose(canvas, looks)
    _mouth(canvas, looks, mouth)
    return cv2.GaussianBlur(canvas.image, (3, 3), 0.6)


class _Canvas:
    """Shapes are complex points about the head's centre, with y downward."""

    def __init__(self, size: tuple[int, int], pose: Pose, wall: Colour) -> None:
        width, height = size
        self.image = cv2.rectangle(np.empty((height, width, 3), np.uint8), (0, 0), size, wall, cv2.FILLED)
        self._origin = complex(width, height) / 2 + min(size) * complex(pose.x, pose.y)
        self._unit = 0.29 * min(size) * pose.scale * np.exp(1j * np.radians(pose.roll_degrees))
        self._yaw = np.radians(pose.yaw_degrees)
        self._cos, self._sin = np.cos(self._yaw), np.sin(self._yaw)

    def fill(self, points: Floats, colour: Colour, depth: float = 0.0) -> None:
        """A part with `depth` stands out from the head's axis, and so swings as the head turns."""
        if depth:
            points = points.real * self._cos + depth * self._sin + 1j * points.imag
        pixels = ((self._origin + self._unit * points) * 2**_SUBPIXEL_BITS).view(float).astype(np.int32)
        cv2.fillPoly(self.image, [pixels.reshape(-1, 2)], colour, cv2.LINE_AA, _SUBPIXEL_BITS)

    def oval(self, centre: complex, across: float, down: float, colour: Colour, depth: float = 0.0) -> None:
        self.fill(centre + across * _CIRCLE.real + 1j * down * _CIRCLE.imag, colour, depth)

    def band(self, x: Floats, top: Floats, bottom: Floats, colour: Colour, depth: float) -> None:
        self.fill(np.concatenate([x + 1j * top, (x + 1j * bottom)[::-1]]), colour, depth)


def _shade(colour: Colour, light: float) -> Colour:
    return tuple(light * channel for channel in colour)


def _head(canvas: _Canvas, looks: Looks, jaw_drop: float) -> None:
    canvas.oval(2.35j, 1.7, 0.85, looks.shirt)
    canvas.oval(1.25j, 0.52, 0.6, _shade(looks.skin, 0.78))
    canvas.oval(-0.42j, 1.1, 1.08, looks.hair)
    for side in (-1, 1):
        canvas.oval(side * 0.98, 0.13, 0.25, _shade(looks.skin, 0.86))
    lower = np.maximum(_CIRCLE.imag, 0)
    length = np.where(lower > 0, looks.face_length + jaw_drop, 1.12)
    outline = 0.97 * _CIRCLE.real * (1 - 0.12 * lower**2) + 1j * length * _CIRCLE.imag
    canvas.fill(outline, _shade(looks.skin, 0.92))
    canvas.fill(0.9 * outline.real + 0.97j * outline.imag, looks.skin, 0.15)


def _eye(canvas: _Canvas, looks: Looks, side: int, blink: float) -> None:
    centre, depth = side * looks.eye_span - 0.2j, 0.6
    canvas.oval(centre - 0.02j, 0.25, 0.15, _shade(looks.skin, 0.88), depth)
    arch = centre.imag - 0.2 - 0.07 * (1 - _ACROSS**2)
    canvas.band(centre.real + 0.25 * _ACROSS, arch - 0.055, arch, looks.hair, depth)
    height = 0.085 * (1 - 0.9 * blink)
    canvas.oval(centre - 0.012j, 0.19, height + 0.012, _shade(looks.hair, 0.6), depth)
    canvas.oval(centre + 0.005j, 0.165, height - 0.008, _TEETH, depth)
    canvas.oval(centre, 0.075, 0.9 * height, _shade(looks.hair, 0.7), depth)


def _nose(canvas: _Canvas, looks: Looks) -> None:
    flanks = np.array([-0.06 - 0.15j, 0.06 - 0.15j, 0.18 + 0.3j, -0.18 + 0.3j])
    canvas.fill(flanks, _shade(looks.skin, 0.92), 0.8)
    canvas.oval(0.32j, 0.2, 0.09, _shade(looks.skin, 0.82), 0.8)
    canvas.oval(0.17j, 0.075, 0.17, _shade(looks.skin, 1.04), 0.9)
    for side in (-1, 1):
        canvas.oval(side * 0.1 + 0.35j, 0.045, 0.022, _shade(looks.skin, 0.4), 0.8)


def _mouth(canvas: _Canvas, looks: Looks, mouth: Mouth) -> None:
    depth, half_width = 0.7, mouth.half_width * looks.mouth_scale
    opening = mouth.opening * looks.mouth_scale
    bulge = np.maximum(1 - _ACROSS**2, 0) ** (0.8 - 0.3 * mouth.rounding)
    corners = 0.7 + 0.32 * opening
    top, bottom = corners - 0.42 * opening * bulge, corners + 0.58 * opening * bulge
    bow = 1 - 0.25 * np.exp(-((_ACROSS / 0.15) ** 2))
    outer = top - mouth.lip * bulge * bow, bottom + 1.25 * mouth.lip * (1 - 0.65 * mouth.tuck) * bulge
    x = half_width * _ACROSS
    canvas.band(0.8 * x, outer[1], outer[1] + 0.04 * bulge, _shade(looks.skin, 0.86), depth)
    canvas.band(x, outer[0], bottom, _shade(looks.lips, 0.9), depth)
    canvas.band(x, bottom, outer[1], looks.lips, depth)
    x = (half_width - 0.02 - 0.6 * mouth.lip * mouth.rounding) * _ACROSS
    canvas.band(x, top, bottom, _THROAT, depth)
    if opening < 0.02:
        return
    inside = slice(3, -3)
    x, top, bottom = x[inside], top[inside] + 0.008, bottom[inside] - 0.008
    if mouth.tongue > 0.05:
        canvas.band(0.8 * x, bottom - mouth.tongue * (bottom - top) * bulge[inside], bottom, _TONGUE, depth)
    if mouth.lower_teeth > 0.1:
        canvas.band(
            x, np.maximum(bottom - 0.045 * mouth.lower_teeth, top), bottom, _shade(_TEETH, 0.88), depth
        )
    if mouth.upper_teeth > 0.1:
        canvas.band(x, top, np.minimum(top + 0.06 * mouth.upper_teeth, bottom), _TEETH, depth)
    if mouth.tongue_out > 0.1:
        canvas.oval(1j * (corners + 0.5 * opening), 0.16, 0.07 * mouth.tongue_out, _TONGUE, depth)
