"""Describing the mouth in four ways at once: its pixels, its edges, their motion and the lips' shape.

Each description is folded about the middle of the face, so a mirror image has the same features.
"""

from collections.abc import Iterable, Iterator

import numpy as np

from visemic.data.arrays import Floats
from visemic.data.frames import Frames, with_context
from visemic.stages.lips import EDGE_POINTS

PATCH_SHAPE = (24, 24)
_CELLS = (8, 8)
_PIXELS, _HALF_CELLS = PATCH_SHAPE[0] * PATCH_SHAPE[1], _CELLS[0] * _CELLS[1] // 2

_POINTS = np.arange(EDGE_POINTS)
_LEFT_POINTS = _POINTS[(_POINTS <= EDGE_POINTS // 4) | (_POINTS >= 3 * EDGE_POINTS // 4)]
_LEFT = np.concatenate([_LEFT_POINTS, EDGE_POINTS + _LEFT_POINTS])
_MIRRORED = _LEFT - _LEFT % EDGE_POINTS + (EDGE_POINTS // 2 - _LEFT) % EDGE_POINTS

GROUPS = np.cumsum([0, _PIXELS // 2, 4 * _HALF_CELLS, 2 * _HALF_CELLS, 2 * len(_LEFT)])
"""Where the pixels, edges, motion and shape begin among the features, and where the last end."""
FEATURES = int(GROUPS[-1])
MOVES_WITH_LIPS = np.array([8.7, 1.2, 2.4, 0.45])
"""The root of each group's total variance in ordinary speech."""

_FLAT_TEXTURE = 0.01
"""Damps the flow where there is too little texture to follow."""
_SIDEWAYS_GAIN = 1.5


def _pooling(pixels: int, cells: int) -> Floats:
    """(pixels, cells) overlapping Gaussian averages."""
    offsets = (np.arange(pixels)[:, None] + 0.5) * cells / pixels - (np.arange(cells) + 0.5)
    weights = np.exp(-2 * offsets**2)
    return (weights / weights.sum(axis=0)).astype(np.float32)


_DOWN, _ACROSS = (_pooling(pixels, cells) for pixels, cells in zip(PATCH_SHAPE, _CELLS, strict=True))


def describe(blocks: Iterable[Frames]) -> Iterator[Frames]:
    """From rows of a shot, a patch and lips at 50 frames a second to rows of the shot and FEATURES."""
    return with_context(blocks, 1, 1, _describe)


def _describe(frames: Frames, wanted: slice) -> Floats:
    shots, places = frames.values[:, 0], np.arange(wanted.start, wanted.stop)
    patches = frames.values[:, 1 : 1 + _PIXELS].reshape(-1, *PATCH_SHAPE)
    before, after = (np.clip(places + step, 0, frames.size - 1) for step in (-1, 1))
    before, after = (
        np.where(shots[places_beside] == shots[wanted], places_beside, places)
        for places_beside in (before, after)
    )
    patch = patches[wanted]
    dx, dy, dt = np.zeros_like(patch), np.zeros_like(patch), patches[after] - patches[before]
    np.subtract(patch[..., 2:], patch[..., :-2], out=dx[..., 1:-1])
    np.subtract(patch[:, 2:], patch[:, :-2], out=dy[:, 1:-1])
    lips = np.ascontiguousarray(frames.values[wanted, 1 + _PIXELS :]).view(np.complex64)
    parts = [shots[wanted], _fold(patch), *_edges(dx, dy), *_flow(dx, dy, dt), *_shape(lips)]
    return np.hstack([part.reshape(len(patch), -1) for part in parts])


def _pool(images: Floats) -> Floats:
    return _DOWN.T @ (images.reshape(-1, PATCH_SHAPE[1]) @ _ACROSS).reshape(len(images), PATCH_SHAPE[0], -1)


def _fold(images: Floats, sign: int = 1) -> Floats:
    """The left half plus the mirrored right half. Whatever points sideways changes `sign` in a mirror."""
    half = images.shape[-1] // 2
    return images[..., :half] + sign * images[..., : half - 1 : -1]


def _edges(dx: Floats, dy: Floats) -> Iterator[Floats]:
    """How much each cell brightens downward, upward, inward and outward."""
    for slope, sign in ((dy, 1), (dx, -1)):
        size, signed = _fold(_pool(np.abs(slope))), _fold(_pool(slope), sign)
        yield from (np.sqrt(np.maximum(side, 0) + 1e-3) for side in (size + signed, size - signed))


def _flow(dx: Floats, dy: Floats, dt: Floats) -> tuple[Floats, Floats]:
    """Each cell's inward and downward motion, by Lucas and Kanade's least squares."""
    xx, yy = (_pool(slope * slope) / 4 + _FLAT_TEXTURE for slope in (dx, dy))
    xy, xt, yt = _pool(dx * dy) / 4, _pool(dx * dt) / 2, _pool(dy * dt) / 2
    determinant: Floats = xx * yy - xy * xy
    inward, downward = (xy * yt - yy * xt) / determinant, (xy * xt - xx * yt) / determinant
    return _SIDEWAYS_GAIN * _fold(inward, -1), _fold(downward)


def _shape(lips: Floats) -> tuple[Floats, Floats]:
    folded = lips[:, _LEFT] - lips[:, _MIRRORED].conj()
    return 2 * folded.real, folded.imag
