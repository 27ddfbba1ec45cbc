"""What both front ends for sound start from: windows of samples, their spectra, and a speaker's mean."""

from collections.abc import Callable, Iterable, Iterator
from functools import cache
from itertools import chain

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from visemic.data.arrays import Floats
from visemic.data.frames import Frames

FRAME_RATE_HZ = 100
WINDOW_SECONDS = 0.025
PRE_EMPHASIS = 0.97
TINY = np.finfo(np.float32).eps
DIGITAL_SILENCE = -12.0
"""A log energy far below that of one 16-bit step."""
FAINT = 0.01
"""The clarity of a frame of digital silence. It reads as a pause, unless there are lips to go by."""
LOUDNESS_POWER = 0.35
MEAN_FRAMES_BEFORE = 300
MEAN_FRAMES_AFTER = 200
LIVE_MEAN_FRAMES_AFTER = 4
_WINDOWS_AT_ONCE = 128
_FULL_SCALE = 32768

Analysis = Callable[[Floats, int], Floats]
"""From (frames, samples) windows and their sample rate to (frames, values)."""


def analysed(blocks: Iterable[Floats], rate_hz: int, analysis: Analysis) -> Iterator[Frames]:
    """From blocks of samples to frames. Each 25 ms window is centred on its 10 ms frame."""
    step, width = rate_hz // FRAME_RATE_HZ, round(rate_hz * WINDOW_SECONDS)
    margin, held, done, samples = (width - step) // 2, np.zeros(0, np.float32), 0, 0
    for block in chain(blocks, [None]):
        if block is not None:
            held, samples = np.concatenate([held, block * np.float32(_FULL_SCALE)]), samples + len(block)
        ready = (samples + step // 2) // step if block is None else (samples - margin) // step
        if ready > done:
            # The sound is mirrored at both of its ends.
            held = np.pad(held, (0 if done else margin, width if block is None else 0), "symmetric")
            windows = sliding_window_view(held, width)[::step][: ready - done]
            frames = timed(analyse(windows, rate_hz, analysis), done)
            if block is None:
                frames.ends[-1] = samples / rate_hz
            yield frames
            held, done = held[(ready - done) * step :], ready


def analysed_with_pauses(
    stretches: Iterable[tuple[int, Iterable[Floats]]], rate_hz: int, analysis: Analysis
) -> Iterator[Frames]:
    """As `analysed`, for stretches of sound that each start at a whole second. Between them is a gap.

    It is a second or two of frames, of which the last is long. Their count keeps later frames in step.
    """
    count, reached = 0, 0.0
    for second, blocks in stretches:
        if second:
            size = FRAME_RATE_HZ + -count % FRAME_RATE_HZ
            edges = np.append(reached + np.arange(size) / FRAME_RATE_HZ, second)
            windows = np.zeros((size, round(rate_hz * WINDOW_SECONDS)), np.float32)
            yield Frames(edges[:-1], edges[1:], np.zeros(size, np.float32), analysis(windows, rate_hz))
            count = 0
        for block in analysed(blocks, rate_hz, analysis):
            yield block._replace(times=block.times + second, ends=block.ends + second)
            count, reached = count + block.size, second + block.ends[-1]


def analyse(windows: Floats, rate_hz: int, analysis: Analysis) -> Floats:
    """Apply `analysis` to so few windows at a time that they stay in the processor's cache."""
    firsts = range(0, len(windows), _WINDOWS_AT_ONCE)
    return np.concatenate([analysis(windows[first : first + _WINDOWS_AT_ONCE], rate_hz) for first in firsts])


def timed(values: Floats, first: int = 0) -> Frames:
    """`values` as consecutive frames, from frame `first` on."""
    edges = np.arange(first, first + len(values) + 1) / FRAME_RATE_HZ
    return Frames(edges[:-1], edges[1:].copy(), np.ones(len(values), np.float32), values)


def power_spectra(waves: Floats) -> Floats:
    """(frames, bins) of windows whose means are already taken out, pre-emphasised and tapered."""
    taper = _taper(waves.shape[1])
    padded = np.zeros((len(waves), 1 << len(taper).bit_length()), np.float32)
    padded[:, 0] = (1 - PRE_EMPHASIS) * taper[0] * waves[:, 0]
    padded[:, 1 : len(taper)] = (waves[:, 1:] - PRE_EMPHASIS * waves[:, :-1]) * taper[1:]
    spectra = np.fft.rfft(padded, norm="forward")  # unscaled, NumPy would work in double precision
    spectra *= padded.shape[1]
    return spectra.real**2 + spectra.imag**2


@cache
def _taper(width: int) -> Floats:
    return np.hamming(width).astype(np.float32)


@cache
def mel_filters(rate_hz: int, bands: int, stretch: float = 1.0) -> Floats:
    """(bins, bands) triangles. With a `stretch`, they hear each frequency as that much higher."""
    width = round(rate_hz * WINDOW_SECONDS)
    mels = np.log1p(stretch * np.fft.rfftfreq(1 << width.bit_length(), 1 / rate_hz) / 700)
    centres, gap = np.linspace(np.log1p(60 / 700), np.log1p(0.475 * rate_hz / 700), bands + 2, retstep=True)
    return np.maximum(1 - np.abs(mels[:, None] - centres[1:-1]) / gap, 0).astype(np.float32)


def loud_means(values: Floats, log_energies: Floats, wanted: slice, after: int) -> Floats:
    """The mean of `values` around each wanted frame.

    Loud frames count for more, so that the mean is the speaker's however long the pauses are.
    """
    weights = np.exp(LOUDNESS_POWER * log_energies.astype(float)) * (log_energies > DIGITAL_SILENCE)
    sums = np.zeros((len(values) + 1, values.shape[1] + 1))
    np.cumsum(np.column_stack([values * weights[:, None], weights]), axis=0, out=sums[1:])
    places = np.arange(wanted.start, wanted.stop)
    stops, starts = np.minimum(places + after + 1, len(values)), np.maximum(places - MEAN_FRAMES_BEFORE, 0)
    window = sums[stops] - sums[starts]
    return window[:, :-1] / np.maximum(window[:, -1:], 1e-9)


def mean_context(live: bool) -> tuple[int, int]:
    """How many frames `loud_means` looks back and ahead."""
    return MEAN_FRAMES_BEFORE, LIVE_MEAN_FRAMES_AFTER if live else MEAN_FRAMES_AFTER
