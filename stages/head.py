"""Following the head between two fits of the face mesh, by matching a template of the eyes and nose."""

import numpy as np

from visemic.data.arrays import Floats, Pixels
from visemic.data.kernels import kernel
from visemic.stages.sampling import sample, standardise
from visemic.stages.video import Picture, Region

_SHAPE = (22, 30)
_PATCH = Region(-0.58 - 0.78j, 0.04)
"""The template's pixels in the head's coordinates. It stops above the lip, which moves on its own."""
_MIDDLE = complex(_SHAPE[1] - 1, _SHAPE[0] - 1) / 2
_ITERATIONS = 8
_SETTLED_PIXELS = 0.05
_OUTLIER_DEVIATIONS = 0.3
"""Differences are capped here, so that a blink does not drag the head along."""


class HeadTemplate:
    """Inverse compositional alignment (Baker and Matthews) under shift, roll and scale."""

    def __init__(self, picture: Picture, head: Region) -> None:
        self._values, slopes = _prepare(picture.luma, *picture.steps(head.within(_PATCH), picture.luma))
        self._solver = np.linalg.inv(slopes @ slopes.T + 1e-3 * np.eye(4)) @ slopes
        """The (4, pixels) map from a difference image to the motion that explains it."""

    def locate(self, picture: Picture, guess: Region) -> tuple[Region, float]:
        """The head near `guess`, and its correlation with the template."""
        patch = guess.within(_PATCH)
        steps = picture.steps(patch, picture.luma)
        origin, unit, likeness = _align(picture.luma, *steps, self._values, self._solver)
        patch = patch.within(Region(origin, unit))
        return patch.within(Region(-_PATCH.origin / _PATCH.unit, 1 / _PATCH.unit)), likeness


@kernel()
def _standardised(plane: Pixels, corner: complex, across: complex, down: complex) -> Floats:
    patch = np.empty(_SHAPE, np.float32)
    sample(plane, corner, across, down, 2, patch)
    standardise(patch.ravel())
    return patch


@kernel()
def _prepare(plane: Pixels, corner: complex, across: complex, down: complex) -> tuple[Floats, Floats]:
    """The template, and (4, pixels) how it changes with each kind of motion."""
    values = _standardised(plane, corner, across, down)
    slopes = np.zeros((4, *_SHAPE))
    for row in range(1, _SHAPE[0] - 1):
        for column in range(1, _SHAPE[1] - 1):
            dx = (values[row, column + 1] - values[row, column - 1]) / 2
            dy = (values[row + 1, column] - values[row - 1, column]) / 2
            x, y = column - _MIDDLE.real, row - _MIDDLE.imag
            slopes[0, row, column], slopes[1, row, column] = dx, dy
            slopes[2, row, column], slopes[3, row, column] = dx * x + dy * y, dy * x - dx * y
    return values, slopes.reshape(4, -1)


@kernel()
def _align(
    plane: Pixels, corner: complex, across: complex, down: complex, values: Floats, solver: Floats
) -> tuple[complex, complex, float]:
    """Where the template lies, as an origin and a unit in the first guess's pixels."""
    origin, unit, template = 0j, 1 + 0j, values.ravel()
    for iteration in range(_ITERATIONS):
        patch = _standardised(
            plane,
            corner + origin.real * across + origin.imag * down,
            unit.real * across + unit.imag * down,
            unit.real * down - unit.imag * across,
        ).ravel()
        cap = _OUTLIER_DEVIATIONS * (4 if iteration == 0 else 2)
        motion, likeness = np.zeros(4), 0.0
        for pixel in range(len(patch)):
            likeness += patch[pixel] * template[pixel] / len(patch)
            difference = min(max(patch[pixel] - template[pixel], -cap), cap)
            for kind in range(4):
                motion[kind] += solver[kind, pixel] * difference
        shift, growth = complex(motion[0], motion[1]), 1 + complex(motion[2], motion[3])
        if not 0.5 < abs(growth) < 2:
            return 0j, 1 + 0j, 0.0
        origin += unit * (_MIDDLE - (_MIDDLE + shift) / growth)
        unit /= growth
        if abs(shift) < _SETTLED_PIXELS:
            break
    return origin, unit, likeness
