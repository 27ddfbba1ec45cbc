"""The encoder's input: a small patch about the middle of the lips, and how it differs over time."""

from collections.abc import Callable, Iterable, Iterator

import cv2
import numpy as np

from visemic.data.arrays import Floats, Ints
from visemic.data.frames import LEAST_FPS, TOO_FEW_FRAMES, Frames, window_means, with_context
from visemic.stages.describe import PATCH_SHAPE
from visemic.stages.lips import EDGE_POINTS
from visemic.stages.mouth import CROP_SHAPE, MIN_STEP_SECONDS, MOUTH_PIXELS
from visemic.stages.resample import FRAME_RATE_HZ, resample

_ROWS, _COLUMNS = np.indices(PATCH_SHAPE)
_PLACES = _COLUMNS - _COLUMNS.mean() + 1j * (_ROWS - 0.42 * PATCH_SHAPE[0])
GRID = (_PLACES * 1.6 / PATCH_SHAPE[1]).astype(np.complex64)
"""The patch's pixels, in mouth widths from the middle of the lips."""
CORNERS = [0, EDGE_POINTS // 2]
CHANNELS = 4
PAIR = 2
"""Frames. Video seldom has over 25 pictures a second, so the encoder looks once for each pair of frames."""

_MIDDLE = [*CORNERS, *(EDGE_POINTS + point for point in (4, 5, 6, 14, 15, 16))]
_NO_SHOT = -1000
_MOST_STACKED = 32_766 // CROP_SHAPE[0]
"""OpenCV cannot remap a taller image."""
_SUBPIXELS = 32
"""Stored models learned from places that were rounded so finely, as OpenCV 4 rounds them."""
_LEAST_CONTRAST = 2.0
_CENTRING_SECONDS = 0.3
_AVERAGING_SECONDS = 4.0
_SAME_FACE_CORRELATION = 0.7
"""The tracker often starts a new shot on the same person. Only a patch less alike than this marks a cut."""
_DEPARTURE_GAIN, _MOTION_GAIN = 1.5, 2.5


def patches(mouths: Iterable[Frames], *, live: bool = False, grid: Floats = GRID) -> Iterator[Frames]:
    """From MOUTH records to rows of the shot and the patch, at the same times."""

    def cut(mouths: Frames, centres: Floats) -> Floats:
        pixels = cut_patches(
            mouths.values["crop"], centres[:, None] + np.float32(MOUTH_PIXELS) * grid.ravel()
        )
        return np.hstack([shots_of(mouths)[:, None], pixels], dtype=np.float32)

    for block in with_centres(mouths, cut, live=live):
        held = block.found & (block.ends - block.times > 1.05 / LEAST_FPS)
        yield block._replace(clarity=np.where(held, np.float32(TOO_FEW_FRAMES), block.clarity))


def with_centres(
    mouths: Iterable[Frames], compute: Callable[[Frames, Floats], Floats], *, live: bool = False
) -> Iterator[Frames]:
    """Map MOUTH records through `compute`, which also gets the steadied middle of each one's lips."""

    def steadied(frames: Frames, wanted: slice) -> Floats:
        window = _CENTRING_SECONDS, 0 if live else _CENTRING_SECONDS
        centres = window_means(middles(frames.values["lips"]), frames.times, shots_of(frames), wanted, window)
        return compute(frames.cut(wanted.start, wanted.stop), centres.astype(np.complex64))

    reach = round(_CENTRING_SECONDS / MIN_STEP_SECONDS)
    return with_context(mouths, reach, 0 if live else reach, steadied)


def in_pairs(blocks: Iterable[Frames]) -> Iterator[Frames]:
    """Resample to 50 frames a second, so that the first frame of each pair shows the pair's middle."""
    return resample(blocks, ahead_seconds=0.5 / FRAME_RATE_HZ)


def pair_context(live: bool) -> tuple[int, int]:
    """How many frames `channels` looks back and ahead."""
    reach = round(_AVERAGING_SECONDS * FRAME_RATE_HZ) + PAIR
    return reach, PAIR if live else reach


def channels(frames: Frames, wanted: slice, *, live: bool) -> tuple[Floats, slice]:
    """The (pairs, height, width, CHANNELS) images that cover `wanted`, and its place among their frames.

    The channels are the patch, the patch less its average over time, and its last and next change.
    """
    first = round(frames.times[0] * FRAME_RATE_HZ) % PAIR
    rows = np.arange(-first, frames.size, PAIR).clip(0)
    times, found, shots = frames.times[rows], frames.found[rows], frames.values[rows, 0]
    pixels = frames.values[rows, 1:] * found[:, None]
    start, skipped = divmod(first + wanted.start, PAIR)
    pairs = slice(start, -(-(first + wanted.stop) // PAIR))

    likeness = np.einsum("fp,fp->f", pixels[1:], pixels[:-1]) / pixels.shape[1]
    cuts = (np.diff(found) != 0) | ((np.diff(shots) != 0) & (likeness < _SAME_FACE_CORRELATION))
    runs = np.append(0, np.cumsum(cuts))
    average = window_means(
        pixels, times, runs, pairs, (_AVERAGING_SECONDS, 0 if live else _AVERAGING_SECONDS)
    )
    changes = np.zeros((len(rows) + 1, pixels.shape[1]), np.float32)
    changes[1:-1] = np.diff(pixels, axis=0) * (np.float32(_MOTION_GAIN) * ~cuts[:, None])

    patch = pixels[pairs]
    images = np.stack(
        [patch, _DEPARTURE_GAIN * (patch - average), changes[:-1][pairs], changes[1:][pairs]], axis=2
    )
    return images.reshape(-1, *PATCH_SHAPE, CHANNELS), slice(skipped, skipped + wanted.stop - wanted.start)


def shots_of(mouths: Frames) -> Ints:
    """Each MOUTH record's shot. Those with no face share one of their own."""
    return np.where(mouths.found, mouths.values["shot"], _NO_SHOT)


def middles(lips: Floats) -> Floats:
    """The middle of each frame's lips."""
    return lips[:, _MIDDLE].mean(axis=1)


def cut_patches(crops: Floats, places: Floats) -> Floats:
    """(frames, pixels) at unit contrast, from complex places in each crop."""
    pixels = sample_crops(crops, places)
    pixels -= pixels.mean(axis=1, keepdims=True)
    pixels /= np.sqrt(np.square(pixels).mean(axis=1, keepdims=True)) + _LEAST_CONTRAST
    return pixels


def sample_crops(crops: Floats, places: Floats) -> Floats:
    """(frames, pixels) grey levels at complex places. The crops are stacked and read as one image."""
    if len(crops) > _MOST_STACKED:
        parts = (slice(0, _MOST_STACKED), slice(_MOST_STACKED, None))
        return np.vstack([sample_crops(crops[part], places[part]) for part in parts])
    height, width = CROP_SHAPE
    rows = places.imag.clip(0, height - 1) + height * np.arange(len(crops), dtype=np.float32)[:, None]
    across, down = (np.rint(_SUBPIXELS * axis) / _SUBPIXELS for axis in (places.real, rows))
    stack = crops.reshape(-1, width).astype(np.float32)
    return cv2.remap(stack, across, down, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE)
