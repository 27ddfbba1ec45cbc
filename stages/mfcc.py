"""The audio paper's features: 12 mel-cepstra and energy, mean-normalised, with two derivatives."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain

import kaldi_native_fbank as kaldi
import numpy as np

from visemic.data.arrays import Flags, Floats
from visemic.data.frames import Frames, join, with_context

VERSION = 1
FRAME_RATE_HZ = 100
CEPSTRA = 13
FEATURES = 3 * CEPSTRA
ENERGY = CEPSTRA - 1
"""The energy follows the cepstra, as in HTK's MFCC_E_D_A_Z."""
LIFTER = 22

MEAN_FRAMES_BEFORE = 300
MEAN_FRAMES_AFTER = 200
LIVE_MEAN_FRAMES_AFTER = 4
_FULL_SCALE = 32768
_DIGITAL_SILENCE = -12.0
"""A log energy far below that of one 16-bit step."""
_QUIETEST = -18.0
"""The floor of the normalised log energy, 78 dB below the speech around it."""
_LOUDNESS_POWER = 0.35
_DELTA_FRAMES = 2


def cepstra(blocks: Iterable[Floats], rate_hz: int) -> Iterator[Frames]:
    """From blocks of samples to (frames, CEPSTRA). Each 25 ms window is centred on its 10 ms frame."""
    options = kaldi.MfccOptions()
    options.htk_compat, options.cepstral_lifter = True, LIFTER
    options.mel_opts.num_bins, options.mel_opts.low_freq = 26, 60
    options.mel_opts.high_freq = 0.475 * rate_hz
    framing = options.frame_opts
    framing.samp_freq, framing.window_type, framing.dither, framing.snip_edges = rate_hz, "hamming", 0, False
    computer, done, samples = kaldi.OnlineMfcc(options), 0, 0
    for block in chain(blocks, [None]):
        if block is None:
            computer.input_finished()
        else:
            computer.accept_waveform(rate_hz, (block * np.float32(_FULL_SCALE)).data)
            samples += len(block)
        if (ready := computer.num_frames_ready) > done:
            values = np.array([computer.get_frame(frame) for frame in range(done, ready)])
            computer.pop(ready - done)
            frames = timed(np.nan_to_num(values, posinf=0, neginf=0), done)
            if block is None:
                frames.ends[-1] = samples / rate_hz
            yield frames
            done = ready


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
