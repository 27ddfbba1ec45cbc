"""The audio paper's features: 12 mel-cepstra and energy, mean-normalised, with two derivatives."""

from collections.abc import Iterable, Iterator
from functools import cache, partial

import numpy as np

from visemic.data.arrays import Flags, Floats
from visemic.data.frames import Frames, join, with_context
from visemic.stages.spectra import (
    DIGITAL_SILENCE,
    TINY,
    analysed,
    loud_means,
    mean_context,
    mel_filters,
    power_spectra,
    timed,
)

CEPSTRA = 13
FEATURES = 3 * CEPSTRA
ENERGY = CEPSTRA - 1
"""The energy follows the cepstra, as in HTK's MFCC_E_D_A_Z."""
BANDS = 26
LIFTER = 1 + 11 * np.sin(np.pi * np.arange(1, CEPSTRA) / 22)

_QUIETEST = -18.0
"""The floor of the normalised log energy, 78 dB below the speech around it."""
_DELTA_FRAMES = 2


def cepstra(blocks: Iterable[Floats], rate_hz: int) -> Iterator[Frames]:
    """From blocks of samples to (frames, CEPSTRA)."""
    return analysed(blocks, rate_hz, cepstra_of_windows)


def cepstra_of_windows(windows: Floats, rate_hz: int) -> Floats:
    """The same numbers as Kaldi's in its HTK mode, several times sooner."""
    waves = windows - windows.mean(axis=1, keepdims=True)
    bands = np.log(np.maximum(power_spectra(waves) @ mel_filters(rate_hz, BANDS), TINY))
    energies = np.log(np.maximum(np.einsum("ws,ws->w", waves, waves), TINY))
    return np.column_stack([bands @ _cosines(), energies]).astype(np.float32)


@cache
def _cosines() -> Floats:
    return (cosine_basis(np.arange(BANDS)) * LIFTER).astype(np.float32)


def cosine_basis(bands: Floats) -> Floats:
    """(bands, 12) what each cepstrum adds to each band, before liftering. Bands may be fractional."""
    return np.sqrt(2 / BANDS) * np.cos(np.pi / BANDS * np.outer(bands + 0.5, range(1, CEPSTRA)))


def features(blocks: Iterable[Frames], *, live: bool = False) -> Iterator[Frames]:
    """From cepstra to (frames, FEATURES)."""
    before, after = mean_context(live)
    normalised = with_context(blocks, before, after, partial(_less_mean, after=after))
    return with_context(normalised, 2 * _DELTA_FRAMES, 2 * _DELTA_FRAMES, _with_derivatives)


def features_of(values: Floats, *, live: bool = False) -> Floats:
    """`features` for a whole recording's cepstra."""
    return join(features([timed(values)], live=live)).values


def soundless(values: Floats) -> Flags:
    """Which frames of features hold no sound at all."""
    return values[:, ENERGY] <= _QUIETEST


def _less_mean(frames: Frames, wanted: slice, after: int) -> Floats:
    energy = frames.values[:, ENERGY]
    sounding = energy > DIGITAL_SILENCE
    values = frames.values[wanted] - loud_means(frames.values, energy, wanted, after)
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
