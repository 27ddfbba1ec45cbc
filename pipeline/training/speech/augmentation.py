"""Other speakers, rooms, microphones and backgrounds, made up from the training sound."""

from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft

from visemic.data.arrays import Floats, Ints
from visemic.data.language.inventory import SILENCE
from visemic.stages import mfcc, spectra
from visemic.stages.sound import read_sound

_CURVE_POINTS = 7
_PACES = (0.9, 1.45)


class Augmenter:
    """Labels are one a frame, and 0 is silence."""

    def __init__(self, rate_hz: int, music: Sequence[Path], rng: np.random.Generator) -> None:
        self._rate_hz, self._music, self._rng = rate_hz, music, rng
        self._step = rate_hz // spectra.FRAME_RATE_HZ

    def speech(self, sound: Floats, labels: Ints) -> tuple[Floats, Ints]:
        """The cepstra and labels of the utterance as it might have been recorded elsewhere."""
        rng = self._rng
        before, after = (rng.choice([0, 0, 10, 30, 120]) for _ in range(2))
        frames = fft.next_fast_len(before + len(labels) + after, real=True)
        labels = np.pad(labels, (before, frames - before - len(labels)))
        sound = np.pad(sound, (before * self._step, (frames - before) * self._step - len(sound)))
        sound /= np.sqrt(np.square(sound).sum() / (self._step * max(int(np.count_nonzero(labels)), 1))) + 1e-9
        # Playing the same spectrum over another length moves the pace, pitch and formants together.
        length = fft.next_fast_len(round(frames * rng.uniform(0.88, 1.1)), real=True)
        # Spacing the windows further apart then quickens the pace alone.
        places = np.arange(0.5, length, np.exp(rng.uniform(*np.log(_PACES))))
        labels = labels[(places * frames / length).astype(int)]
        samples = length * self._step
        spectrum = fft.rfft(sound)[: samples // 2 + 1]
        spectrum = np.pad(spectrum, (0, samples // 2 + 1 - len(spectrum)))
        if self._chance(0.2):
            spectrum *= fft.rfft(self._room(), samples)
        if self._chance(0.85):
            spectrum += self._background(samples, 0.15) * _gain(-rng.triangular(5, 40, 55))
        return self._recorded(spectrum, places), labels

    def no_speech(self) -> tuple[Floats, Ints]:
        """Some seconds of noise or music alone."""
        cepstra = self._recorded(self._background(300 * self._step, 0.75), np.arange(300))
        return cepstra, np.full(len(cepstra), SILENCE)

    def _chance(self, probability: float) -> bool:
        return bool(self._rng.random() < probability)

    def _room(self) -> Floats:
        """An impulse response: the direct sound, then a decaying tail."""
        taps = round(self._rng.uniform(0.1, 0.6) * self._rate_hz)
        response = self._rng.standard_normal(taps) * np.exp(-7 * np.arange(taps) / taps)
        response *= _gain(self._rng.uniform(-18, 0)) / np.linalg.norm(response)
        response[0] = 1
        return response.astype(np.float32)

    def _curve(self, bins: int, deviation_db: float, tilt_db: float = 0.0) -> Floats:
        """A smooth random gain for each frequency."""
        decibels = self._rng.normal(0, deviation_db, _CURVE_POINTS) + np.linspace(0, tilt_db, _CURVE_POINTS)
        knots = np.linspace(0, 1, _CURVE_POINTS) ** 2 * bins
        return np.interp(np.arange(bins), knots, 10 ** (decibels / 20)).astype(np.float32)

    def _background(self, samples: int, music_share: float) -> Floats:
        """The spectrum of a background of unit power."""
        rng, bins = self._rng, samples // 2 + 1
        if self._music and self._chance(music_share):
            tune = _tune(self._music[int(rng.integers(len(self._music)))], self._rate_hz)
            places = (rng.integers(len(tune)) + rng.uniform(0.7, 1.4) * np.arange(samples)) % len(tune)
            spectrum = fft.rfft(np.interp(places, np.arange(len(tune)), tune).astype(np.float32))
        else:
            noise = rng.standard_normal(samples, np.float32)
            if self._chance(0.3):  # swells, knocks and clicks
                swells = np.exp(rng.normal(0, 0.8, rng.integers(3, 60)))
                noise *= np.interp(np.linspace(0, len(swells) - 1, samples), range(len(swells)), swells)
                for start in rng.integers(samples, size=rng.integers(4)):
                    knock = noise[start : start + rng.integers(30, 1500)]
                    knock *= 1 + rng.uniform(2, 15) * np.exp(-5 * np.arange(len(knock)) / len(knock))
            spectrum = fft.rfft(noise) * self._curve(bins, 6, rng.uniform(-45, 5))
            if self._chance(0.2):  # hum
                spacing = round(rng.uniform(45, 400) * samples / self._rate_hz)
                spectrum[spacing : spacing * rng.integers(2, 12) : spacing] *= rng.uniform(5, 80)
        return spectrum * np.float32(samples / (np.sqrt(2) * np.linalg.norm(spectrum) + 1e-9))

    def _recorded(self, spectrum: Floats, places: Floats) -> Floats:
        """The cepstra at `places`, which count frames, through a random microphone and line."""
        rng = self._rng
        spectrum *= self._curve(len(spectrum), 4, rng.uniform(-10, 10))
        bins_per_hz = 2 * len(spectrum) / self._rate_hz
        if self._chance(0.25):
            spectrum[round(rng.choice([3400, 3700, 3900, 4000, 5400, 7000]) * bins_per_hz) :] *= 1e-3
        if self._chance(0.2):
            low = round(rng.uniform(100, 400) * bins_per_hz)
            spectrum[:low] *= np.linspace(0, 1, low) ** 3
        sound = fft.irfft(spectrum)
        sound /= np.abs(sound).max() + 1e-9
        if self._chance(0.15):
            sound = np.tanh(sound * np.float32(rng.uniform(1, 4)))
        sound = np.round(sound * 30_000)
        if self._chance(0.1):
            sound[: rng.integers(3 * self._step)] = 0
        width = round(self._rate_hz * spectra.WINDOW_SECONDS)
        windows = sliding_window_view(np.pad(sound, width // 2, "symmetric"), width)
        cepstra = spectra.analyse(
            windows[(places * self._step).astype(int)], self._rate_hz, mfcc.cepstra_of_windows
        )
        cepstra[:, : mfcc.ENERGY] = cepstra[:, : mfcc.ENERGY] @ self._vocal_tract()
        return cepstra

    def _vocal_tract(self) -> Floats:
        """A map of cepstra that shifts each part of the spectrum a little, and changes its contrast."""
        bands, knots = np.arange(mfcc.BANDS), np.linspace(0, mfcc.BANDS - 1, 5)
        shifts = np.interp(bands, knots, self._rng.normal(0, 0.4, 5) * [0, 1, 1, 1, 0])
        contrast = np.interp(bands, knots, self._rng.normal(1, 0.15, 5))
        to_bands = (mfcc.cosine_basis(bands + shifts) / mfcc.LIFTER).T * contrast
        return to_bands @ mfcc.cosine_basis(bands) * mfcc.LIFTER


@lru_cache(maxsize=100)
def _tune(path: Path, rate_hz: int) -> Floats:
    return np.concatenate(list(read_sound(path, [], rate_hz)))


def _gain(decibels: float) -> np.float32:
    return np.float32(10 ** (decibels / 20))
