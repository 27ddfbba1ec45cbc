"""Reading a file's sound as mono samples on the file's own clock."""

import math
from collections.abc import Iterable, Iterator
from itertools import chain, groupby, pairwise
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer

from visemic.data.arrays import Floats
from visemic.data.errors import InputError, UsageError
from visemic.data.frames import PAUSE_SECONDS
from visemic.data.segments import Span
from visemic.stages.media import (
    decoded_frames,
    frames_within,
    numbered,
    open_media,
    origin_seconds,
    read_packets,
    sound_stream,
)

RATE_HZ = 16_000
BLOCK_SECONDS = 10.0
LIVE_BLOCK_SECONDS = 0.02
_JITTER_SECONDS = 0.03
"""Timestamps this close to the count of samples are rounding, not a hole or an overlap."""
_LOUDEST = 1e10
_RATES_HZ = range(1_000, 768_001)
_MOST_CHANNELS = 64


def read_sound(
    path: Path,
    warnings: list[str],
    rate_hz: int = RATE_HZ,
    *,
    live: bool = False,
    span: Span | None = None,
    number: int | None = None,
) -> Iterator[Floats]:
    """Blocks of float32 samples. Sample i is at i / rate_hz: a late start and holes are filled with zeros.

    They are those of the default sound track, or of the one with this `number`.
    """
    stretches = read_stretches(
        path, warnings, rate_hz, live=live, span=span, number=number, pause_seconds=math.inf
    )
    for _, blocks in stretches:
        yield from blocks


def read_stretches(
    path: Path,
    warnings: list[str],
    rate_hz: int,
    *,
    live: bool = False,
    span: Span | None = None,
    number: int | None = None,
    pause_seconds: float = PAUSE_SECONDS,
) -> Iterator[tuple[int, Iterator[Floats]]]:
    """As `read_sound`, but a longer hole is not filled: a new stretch starts, at a whole second."""
    start, last, heard = 0, 0.0, False

    def start_of(timed: tuple[av.AudioFrame, float]) -> int:
        nonlocal start, last
        if timed[1] - last > pause_seconds:
            start = math.floor(timed[1])
        last = timed[1]
        return start

    with open_media(path) as container:
        stream = _sound_stream(container, path, number)
        frames = (
            frames_within(path, container, stream, span)
            if span
            else decoded_frames(path, container, stream, warnings)
        )
        for second, stretch in groupby(frames, start_of):
            blocks = _resample(_on_the_clock(stretch, second), rate_hz, live)
            if (first := next(blocks, None)) is not None:
                heard = True
                yield second, chain([first], blocks)
    if not heard:
        raise InputError(path, "has no sound that can be decoded")


def has_pause(path: Path, number: int | None = None) -> bool:
    """Whether the timestamps of the file's sound jump so far that `read_stretches` gives several."""
    with open_media(path) as container:
        packets = _packet_times(container, _sound_stream(container, path, number))
        times = chain([origin_seconds(container)], packets)
        return any(later - earlier > PAUSE_SECONDS for earlier, later in pairwise(times))


def _packet_times(container: InputContainer, stream: av.AudioStream) -> Iterator[float]:
    for packet in read_packets(container, stream, lambda: None):
        if packet.pts is not None and packet.time_base:
            yield float(packet.pts * packet.time_base)


def from_arrays(
    arrays: Iterable[Floats | av.AudioFrame], source_hz: float, rate_hz: int, *, live: bool
) -> Iterator[Floats]:
    """As `read_sound`, from PyAV's frames, or from blocks of (samples,) or (samples, channels) numbers."""
    if source_hz not in _RATES_HZ:
        raise UsageError(f"got a sample rate of {source_hz!r}; wanted a whole number from 1,000 to 768,000")

    def pieces() -> Iterator[tuple[Floats, int]]:
        for given in arrays:
            if isinstance(given, av.AudioFrame) and given.sample_rate not in (0, source_hz):
                raise UsageError(f"got frames at {given.sample_rate} Hz, but sample_rate is {source_hz}")
            block = _floats(given).T if isinstance(given, av.AudioFrame) else np.asarray(given)
            if block.ndim not in (1, 2) or block.dtype.kind not in "iuf" or block[:1].size > _MOST_CHANNELS:
                got = f"{block.dtype} of shape {block.shape}"
                raise UsageError(f"got {got}; wanted numbers of shape (samples,) or (samples, channels)")
            if np.isnan(block).all() and block.size:
                raise UsageError("got samples that are all NaN")
            block, step = _owned(block), round(source_hz)
            for start in range(0, len(block), step):
                yield np.atleast_2d(_full_scale(block[start : start + step]).T), step

    return _resample(pieces(), rate_hz, live)


def _owned(block: Floats) -> Floats:
    """A copy, since the caller may refill its buffer. Wide integers seldom fill their type."""
    if block.dtype.kind == "i" and block.itemsize == 8:
        return block / 2.0**15
    return block.copy()


def excerpts(blocks: Iterable[Floats], spans: Iterable[Span], rate_hz: int) -> Iterator[Floats]:
    """The samples of each span, with few others held. The spans are in order."""
    blocks, held, first = iter(blocks), np.zeros(0, np.float32), 0
    for start, stop in ((round(start * rate_hz), round(end * rate_hz)) for start, end in spans):
        while first + len(held) < stop and (block := next(blocks, None)) is not None:
            passed = min(start - first, len(held))
            held, first = np.concatenate([held[passed:], block]), first + passed
        yield held[start - first : stop - first]


def sample_rate_of(path: Path) -> int:
    """The rate of the file's sound, from its header."""
    with open_media(path) as container:
        return _sound_stream(container, path).cctx.sample_rate


def _sound_stream(container: InputContainer, path: Path, number: int | None = None) -> av.AudioStream:
    stream = (
        numbered(path, container.streams.audio, number, "sound track") if number else sound_stream(container)
    )
    if stream is None:
        raise InputError(path, "has no sound")
    if getattr(stream.cctx, "sample_rate", 0) not in _RATES_HZ:
        raise InputError(path, "has no sound that can be decoded")
    return stream


def _resample(pieces: Iterable[tuple[Floats, int]], rate_hz: int, live: bool) -> Iterator[Floats]:
    """From ((channels, samples) floats, their rate) to mono blocks at `rate_hz`. The rate may change."""
    resampler: av.AudioResampler | None = None
    source_hz, held, seconds = 0, list[Floats](), 0.0

    def drain(last: bool) -> Iterator[Floats]:
        if not resampler:
            return
        frames = []
        if held:
            frame = av.AudioFrame.from_ndarray(_mono(np.concatenate(held, axis=1))[None], "flt", "mono")
            frame.sample_rate = source_hz
            frames = resampler.resample(frame)
            held.clear()
        if last:
            frames += resampler.resample(None)
        if frames := [frame for frame in frames if frame is not None and frame.samples]:
            yield np.concatenate([frame.to_ndarray()[0] for frame in frames])

    for samples, piece_hz in pieces:
        if piece_hz != source_hz or (held and len(samples) != len(held[0])):
            yield from drain(last=True)
            resampler, source_hz = av.AudioResampler("flt", "mono", rate_hz), piece_hz
        if samples.size:
            held.append(samples)
            seconds += samples.shape[1] / piece_hz
        if seconds >= (LIVE_BLOCK_SECONDS if live else BLOCK_SECONDS):
            yield from drain(last=False)
            seconds = 0.0
    yield from drain(last=True)


def _mono(channels: Floats) -> Floats:
    """The mean of the channels, or the loudest alone where they are wired against each other and cancel."""
    channels = np.nan_to_num(channels, nan=0, posinf=0, neginf=0).clip(-_LOUDEST, _LOUDEST)
    if len(channels) == 1:
        return channels[0].astype(np.float32, copy=False)
    mean, energies = channels.mean(axis=0), np.square(channels).sum(axis=1)
    cancels = np.square(mean).sum() < 0.1 * energies.max() / len(channels) ** 2
    return np.ascontiguousarray(channels[energies.argmax()] if cancels else mean, np.float32)


def _on_the_clock(
    frames: Iterable[tuple[av.AudioFrame, float]], start_seconds: float
) -> Iterator[tuple[Floats, int]]:
    reached = 0.0
    for frame, time in frames:
        if frame.sample_rate not in _RATES_HZ or not frame.samples:
            continue
        samples, rate, late = _floats(frame), frame.sample_rate, time - start_seconds - reached
        if late > (_JITTER_SECONDS if reached else 0.001):
            missing = round(late * rate)
            for start in range(0, missing, rate):
                yield np.zeros((len(samples), min(rate, missing - start)), np.float32), rate
            reached += missing / rate
        elif late < -(_JITTER_SECONDS if reached else 0.001):
            samples = samples[:, round(-late * rate) :]
        yield samples, rate
        reached += samples.shape[1] / rate


def _floats(frame: av.AudioFrame) -> Floats:
    """(channels, samples) with full scale at 1."""
    if frame.format.name.startswith("s64"):  # PyAV has no array for these
        count = frame.samples * frame.layout.nb_channels // len(frame.planes)
        samples = np.array([np.frombuffer(bytes(plane), np.int64, count) for plane in frame.planes])
    else:
        samples = frame.to_ndarray()
    if not frame.format.is_planar:
        samples = samples.reshape(frame.samples, -1).T
    return _full_scale(samples)


def _full_scale(samples: Floats) -> Floats:
    if samples.dtype.kind == "f":
        return samples.astype(np.float32, copy=False)
    half = np.float32(2.0 ** (8 * samples.itemsize - 1))
    return samples.astype(np.float32) / half - np.float32(samples.dtype.kind == "u")
