"""The front end "bands-1": a log mel spectrogram, against the speaker's level and against their timbre."""

from collections.abc import Iterable, Iterator
from functools import partial

import numpy as np

from visemic.data.arrays import Floats
from visemic.data.frames import Frames, with_context
from visemic.stages.spectra import (
    DIGITAL_SILENCE,
    FAINT,
    TINY,
    loud_means,
    mean_context,
    mel_filters,
    power_spectra,
)

RATE_HZ = 16_000
BANDS = 64
CHANNELS = 2
FLOOR = 1e-6
"""Of a band's power, as a share of the speaker's usual power in all bands."""
CENTRE, SPREAD = -7.0, 4.0
"""These bring the log powers to about −1 to 1."""
_LEAST_POWER = np.exp(DIGITAL_SILENCE)


def bands_of_windows(windows: Floats, rate_hz: int) -> Floats:
    """(frames, BANDS) powers."""
    waves = windows - windows.mean(axis=1, keepdims=True)
    return power_spectra(waves) @ mel_filters(rate_hz, BANDS)


def features(blocks: Iterable[Frames], *, live: bool = False) -> Iterator[Frames]:
    """From powers to (frames, BANDS, CHANNELS).

    The first channel keeps the spectrum's shape, which is all there is to a held vowel or a lone word.
    The second is less the mean shape, which takes out the microphone and much of the voice.
    """
    before, after = mean_context(live)
    marked = (block._replace(clarity=block.found * _clarity(block.values)) for block in blocks)
    return with_context(marked, before, after, partial(_normalised, after=after))


def _clarity(powers: Floats) -> Floats:
    return np.where(powers.sum(axis=1) > _LEAST_POWER, np.float32(1), np.float32(FAINT))


def _normalised(frames: Frames, wanted: slice, after: int) -> Floats:
    energies = frames.values.sum(axis=1, keepdims=True) + TINY
    log_energies = np.log(energies)
    shapes = np.log(frames.values / energies + np.float32(FLOOR))
    means = loud_means(np.hstack([shapes, log_energies]), log_energies[:, 0], wanted, after).astype(
        np.float32
    )
    levelled = np.log(frames.values[wanted] * np.exp(-means[:, -1:]) + np.float32(FLOOR))
    return np.stack([levelled - CENTRE, levelled - means[:, :-1]], axis=2) / np.float32(SPREAD)
