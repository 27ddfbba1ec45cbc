"""Ways to spoil speech at 16 kHz. None shares code with the augmentation that the model is trained on."""

import numpy as np
from scipy import signal

RATE = 16_000


def raised(samples):
    """Pitch and formants go up by a third, and so does the pace."""
    return signal.resample_poly(samples, 3, 4)


def clipped(samples):
    """20 dB of overload."""
    limit = 0.1 * np.abs(samples).max()
    return samples.clip(-limit, limit)


def in_a_hall(samples):
    """The echo starts after 15 ms, takes 1.2 s to fall by 60 dB, and is as strong as the direct sound."""
    seconds = np.arange(round(1.2 * RATE)) / RATE
    response = (
        np.random.default_rng(0).normal(size=len(seconds)) * 1e-3 ** (seconds / 1.2) * (seconds > 0.015)
    )
    response /= np.linalg.norm(response)
    response[0] = 1
    return signal.fftconvolve(samples, response)[: len(samples)]


def by_telephone(samples):
    """300 to 3,400 Hz, at 8 kHz and in 8 bits of μ-law."""
    narrow = signal.sosfiltfilt(signal.butter(4, (300, 3400), "bandpass", fs=RATE, output="sos"), samples)[
        ::2
    ]
    narrow /= np.abs(narrow).max()
    codes = np.round(127 * np.log1p(255 * np.abs(narrow)) / np.log(256))
    return signal.resample_poly(np.sign(narrow) * (256 ** (codes / 127) - 1) / 255, 2, 1)


def mixed(samples, background, decibels):
    """With `background` so many decibels below the speech."""
    background = np.resize(background, len(samples))
    gain = np.sqrt(np.square(samples).mean() / (np.square(background).mean() + 1e-12)) / 10 ** (decibels / 20)
    return (samples + gain * background).astype(np.float32)


ALTERATIONS = {
    "raised by a third": raised,
    "clipped": clipped,
    "in a hall": in_a_hall,
    "by telephone": by_telephone,
}
