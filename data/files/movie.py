"""Writing pictures as silent H.264."""

from __future__ import annotations

from collections.abc import Iterable
from fractions import Fraction
from itertools import chain
from typing import BinaryIO

import av
import numpy as np

from visemic.data.arrays import Pixels


def write_movie(
    file: BinaryIO,
    container: str,
    frames: Iterable[Pixels],
    fps: float,
    options: dict[str, str],
) -> None:
    """Write grey or RGB frames of even size. `options` are x264's."""
    frames = iter(frames)
    first = next(frames)
    with av.open(file, "w", format=container) as output:
        stream = output.add_stream(
            "libx264", Fraction(fps).limit_denominator(1001), options | {"threads": "1"}
        )
        stream.cctx.height, stream.cctx.width = first.shape[:2]
        stream.cctx.pix_fmt = "yuv420p"
        for frame in chain([first], frames):
            image = av.VideoFrame.from_ndarray(
                np.ascontiguousarray(frame), format="rgb24" if frame.ndim == 3 else "gray"
            )
            output.mux(stream.encode(image))
        output.mux(stream.encode())
