"""Cutting a scaled, turned patch out of an image plane, touching only the pixels that it needs.

Points and steps are complex numbers, x + iy, with (0, 0) at the centre of the top left pixel.
"""

import numpy as np

from visemic.data.arrays import Floats, Pixels
from visemic.data.kernels import kernel


@kernel(fastmath={"nnan", "ninf", "nsz"})
def sample(plane: Pixels, corner: complex, across: complex, down: complex, taps: int, out: Floats) -> None:
    """Fill out[row, column] with the plane at corner + column × across + row × down.

    Each value averages up to taps × taps bilinear readings, as many as shrinking needs to avoid
    aliasing. Beyond its edges the plane repeats its border.
    """
    taps = max(1, min(taps, int(max(abs(across), abs(down)) + 0.4)))
    last_x, last_y = np.float32(plane.shape[1] - 1.002), np.float32(plane.shape[0] - 1.002)
    step_x, step_y, share = np.float32(across.real), np.float32(across.imag), np.float32(1 / taps**2)
    zero, one = np.float32(0), np.uint32(1)
    out[:] = 0
    for row in range(out.shape[0]):
        for tap in range(taps * taps):
            start = corner + ((tap % taps + 0.5) / taps - 0.5) * across
            start += (row + (tap // taps + 0.5) / taps - 0.5) * down
            start_x, start_y = np.float32(start.real), np.float32(start.imag)
            for column in range(out.shape[1]):
                x = min(max(start_x + np.float32(column) * step_x, zero), last_x)
                y = min(max(start_y + np.float32(column) * step_y, zero), last_y)
                left, top = np.uint32(x), np.uint32(y)
                x, y = x - np.float32(left), y - np.float32(top)
                a, b = np.float32(plane[top, left]), np.float32(plane[top, left + one])
                c, d = np.float32(plane[top + one, left]), np.float32(plane[top + one, left + one])
                upper, lower = a + x * (b - a), c + x * (d - c)
                out[row, column] += share * (upper + y * (lower - upper))


@kernel()
def standardise(values: Floats) -> None:
    """Bring (pixels,) to a mean of 0 and a deviation of 1, in place."""
    total = squares = 0.0
    for value in values:
        total += value
    values -= np.float32(total / len(values))
    for value in values:
        squares += value * value
    values /= np.float32((squares / len(values)) ** 0.5 + 1e-3)
