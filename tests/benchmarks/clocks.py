"""Clocks for the benchmarks, and the larger inputs that they make out of small clips."""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import av
import cv2
import numpy as np

from visemic.data.arrays import Floats, Pixels
from visemic.data.errors import VisemicError
from visemic.stages.video import read_video

# A child inherits its parent's peak memory, so a small process stands between.
_METER = (
    "import resource, subprocess, sys, time; start = time.perf_counter();"
    "code = subprocess.call(sys.argv[1:], stdout=subprocess.DEVNULL);"
    "print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss);"
    "sys.exit(code)"
)


class Cost(NamedTuple):
    seconds: float
    megabytes: float


def seconds_of(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def command(
    cache: Path, *arguments: object, program: Sequence[str] = (sys.executable, "-m", "visemic")
) -> Cost:
    """From process start to exit."""
    line = [sys.executable, "-c", _METER, *program, *map(str, arguments)]
    run = subprocess.run(line, env=os.environ | {"VISEMIC_CACHE": str(cache)}, capture_output=True, text=True)
    if run.returncode:
        raise VisemicError(f"{arguments[0]} failed: {run.stderr.strip()}")
    seconds, peak = map(float, run.stdout.split())
    return Cost(seconds, peak / (2**20 if sys.platform == "darwin" else 2**10))


@contextmanager
def one_core() -> Iterator[None]:
    """For this process and its children, where the system allows."""
    if sys.platform != "linux":
        yield
        return
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(cores)})
    try:
        yield
    finally:
        os.sched_setaffinity(0, cores)


def frames_of(path: Path) -> tuple[list[Pixels], float]:
    pictures = list(read_video(path, []))
    return [picture.upright() for picture in pictures], 1 / pictures[0].duration


def enlarged(frames: Sequence[Pixels], height: int) -> Iterator[Pixels]:
    """At 16:9, with the borders repeated to fill the sides."""
    full_width = height * 16 // 9
    for frame in frames:
        width = min(round(frame.shape[1] * height / frame.shape[0] / 2) * 2, full_width)
        bars = (full_width - width) // 2
        yield cv2.copyMakeBorder(cv2.resize(frame, (width, height)), 0, 0, bars, bars, cv2.BORDER_REPLICATE)


def with_head_motion(frames: Sequence[Pixels], fps: float, seed: int) -> list[Pixels]:
    """Swaying by up to 6% of the height, 8 degrees and 8% in size, at 0.3 to 1.2 Hz."""
    rng, (height, width) = np.random.default_rng(seed), frames[0].shape[:2]
    rates, phases, moved = rng.uniform(0.3, 1.2, 4), rng.uniform(0, 2 * np.pi, 4), []
    for number, frame in enumerate(frames):
        x, y, roll, size = np.sin(2 * np.pi * rates * number / fps + phases)
        warp: Floats = cv2.getRotationMatrix2D((width / 2, height / 2), 8 * roll, 1 + 0.08 * size)
        warp[:, 2] += 0.06 * height * np.array([x, y / 2])
        moved.append(cv2.warpAffine(frame, warp, (width, height), borderMode=cv2.BORDER_REPLICATE))
    return moved


def repeat_video(source: Path, times: int, target: Path) -> None:
    """Copies the packets, so that the long file costs the same to decode, frame for frame."""
    with av.open(source) as short, av.open(target, "w") as long:
        stream = short.streams.video[0]
        copy, length = long.add_stream_from_template(stream), stream.duration or 0
        for turn in range(times):
            short.seek(0)
            for packet in short.demux(stream):
                if packet.dts is not None and packet.pts is not None:
                    packet.pts, packet.dts, packet.stream = (
                        packet.pts + turn * length,
                        packet.dts + turn * length,
                        copy,
                    )
                    long.mux(packet)
