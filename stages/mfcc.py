"""The audio paper's features: 12 mel-cepstra and energy, mean-normalised, with two derivatives."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import cache, partial
from itertools import chain

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.fft import rfft

from visemic.data.arrays import Flags, Floats
from visemic.data.frames import Frames, join, with_context

FRAME_RATE_HZ = 100
CEPSTRA = 13
FEATURES = 3 * CEPSTRA
ENERGY = CEPSTRA - 1
"""The energy follows the cepstra, as in HTK's MFCC_E_D_A_Z."""
BANDS = 26
LIFTER = 1 + 11 * np.sin(np.pi * np.arange(1, CEPSTRA) / 22)

MEAN_FRAMES_BEFORE = 300
MEAN_FRAMES_AFTER = 200
LIVE_MEAN_FRAMES_AFTER = 4
WINDOW_SECONDS = 0.025
_WINDOWS_AT_ONCE = 128
_PRE_EMPHASIS = 0.97
_TINY = np.finfo(np.float32).eps
_FULL_SCALE = 32768
_DIGITAL_SILENCE = -12.0
"""A log energy far below that of one 16-bit step."""
_QUIETEST = -18.0
"""The floor of the normalised log energy, 78 dB below the speech around it."""
_LOUDNESS_POWER = 0.35
_DELTA_FRAMES = 2


def cepstra(blocks: Iterable[Floats], rate_hz: int) -> Iterator[Frames]:
    """From blocks of samples to (frames, CEPSTRA). Each 25 ms window is centred on its 10 ms frame."""
    step, width = rate_hz // FRAME_RATE_HZ, round(rate_hz * WINDOW_SECONDS)
    margin, held, done, samples = (width - step) // 2, np.zeros(0, np.float32), 0, 0
    for block in chain(blocks, [None]):
        if block is not None:
            held, samples = np.concatenate([held, block * np.float32(_FULL_SCALE)]), samples + len(block)
        ready = (samples + step // 2) // step if block is None else (samples - margin) // step
        if ready > done:
            # The sound is mirrored at both of its ends.
            held = np.pad(held, (0 if done else margin, width if block is None else 0), "symmetric")
            frames = timed(
                cepstra_of_windows(sliding_window_view(held, width)[::step][: ready - done], rate_hz), done
            )
            if block is None:
                frames.ends[-1] = samples / rate_hz
            yield frames
            held, done = held[(ready - done) * step :], ready


def cepstra_of_windows(windows: Floats, rate_hz: int) -> Floats:
    """The same numbers as Kaldi's in its HTK mode, several times sooner."""
    taper, filters, cosines = _transforms(rate_hz)
    values = np.empty((len(windows), CEPSTRA), np.float32)
    for first in range(0, len(windows), _WINDOWS_AT_ONCE):
        part = slice(first, first + _WINDOWS_AT_ONCE)
        waves = windows[part] - windows[part].mean(axis=1, keepdims=True)
        values[part, ENERGY] = np.log(np.maximum(np.einsum("ws,ws->w", waves, waves), _TINY))
        padded = np.zeros((len(waves), 2 * (len(filters) - 1)), np.float32)
        padded[:, 0] = (1 - _PRE_EMPHASIS) * taper[0] * waves[:, 0]
        padded[:, 1 : len(taper)] = (waves[:, 1:] - _PRE_EMPHASIS * waves[:, :-1]) * taper[1:]
        spectra = rfft(padded)
        values[part, :ENERGY] = (
            np.log(np.maximum((spectra.real**2 + spectra.imag**2) @ filters, _TINY)) @ cosines
        )
    return values


@cache
def _transforms(rate_hz: int) -> tuple[Floats, Floats, Floats]:
    """The window, the (bins, BANDS) triangular mel filters, and the liftered (BANDS, 12) cosine transform."""
    width = round(rate_hz * WINDOW_SECONDS)
    mels = np.log1p(np.fft.rfftfreq(1 << width.bit_length(), 1 / rate_hz) / 700)
    centres, gap = np.linspace(np.log1p(60 / 700), np.log1p(0.475 * rate_hz / 700), BANDS + 2, retstep=True)
    filters = np.maximum(1 - np.abs(mels[:, None] - centres[1:-1]) / gap, 0)
    cosines = cosine_basis(np.arange(BANDS)) * LIFTER
    return np.hamming(width).astype(np.float32), filters.astype(np.float32), cosines.astype(np.float32)


def cosine_basis(bands: Floats) -> Floats:
    """(bands, 12) what each cepstrum adds to each band, before liftering. Bands may be fractional."""
    return np.sqrt(2 / BANDS) * np.cos(np.pi / BANDS * np.outer(bands + 0.5, range(1, CEPSTRA)))


def timed(values: Floats, first: int = 0) -> Frames:
    """`values` as consecutive frames, from frame `first` on."""
    edges = np.arange(first, first + len(values) + 1) / FRAME_RATE_HZ
    return Frames(edges[:-1], edges[1:].copy(), np.ones(len(values), np.float32), values)


def features(blocks: Iterable[Frames], *, live: bool = False) -> Iterator[Frames]:
    """From cepstra to (frames, FEATURES)."""
    after = LIVE_MEAN_FRAMES_AFTER if live else MEAN_FRAMES_AFTER
    normalised = with_context(blocks, MEAN_FRAMES_BEFORE, after, partial(_less_mean, after=after))
    return with_context(normalised, 2 * _DELTA_FRAMES, 2 * _DELTA_FRAMES, _with_derivatives)


def features_of(values: Floats, *, live: bool = False) -> Floats:
    """`features` for a whole recording's cepstra."""
    return join(features([timed(values)], live=live)).values


def soundless(values: Floats) -> Flags:
    """Which frames of features hold no sound at all."""
    return values[:, ENERGY] <= _QUIETEST


def _less_mean(frames: Frames, wanted: slice, after: int) -> Floats:
    """Loud frames count for more, so that the mean is the speaker's however long the pauses are."""
    energy = frames.values[:, ENERGY].astype(float)
    sounding = energy > _DIGITAL_SILENCE
    weights = np.exp(_LOUDNESS_POWER * energy)[:, None] * sounding[:, None]
    sums = np.zeros((frames.size + 1, CEPSTRA + 1))
    np.cumsum(np.hstack([frames.values * weights, weights]), axis=0, out=sums[1:])
    places = np.arange(wanted.start, wanted.stop)
    window = (
        sums[np.minimum(places + after + 1, frames.size)] - sums[np.maximum(places - MEAN_FRAMES_BEFORE, 0)]
    )
    values = frames.values[wanted] - window[:, :-1] / np.maximum(window[:, -1:], 1e-9)
    values[~sounding[wanted]] = 0
    values[:, ENERGY] = np.where(sounding[wanted], np.maximum(values[:, ENERGY], _QUIETEST), _QUIETEST)
    return values.astype(np.float32)


def _with_derivatives(frames: Frames, wanted: slice) -> Floats:
    deltas = _slopes(frames.values)
    return np.hstack([frames.values, deltas, _slopes(deltas)])[wanted]


def _slopes(values: Floats) -> Floats:
    """The regression line's slope over two frames on each side."""
    padded = values[np.clip(np.arange(-_DELTA_FRAMES, len(values) + _DELTA_FRAMES), 0, len(values) - 1)]
    return (padded[3:-1] - padded[1:-3] + 2 * (padded[4:] - padded[:-4])) / 10
