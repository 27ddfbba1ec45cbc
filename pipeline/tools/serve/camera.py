"""The pictures that the page sends: decoding them, holding the latest, and writing some as a take."""

from collections import deque
from collections.abc import Sequence
from fractions import Fraction
from pathlib import Path
from typing import NamedTuple

import av

from visemic.data.errors import UsageError
from visemic.data.formats.native import MAX_SECONDS
from visemic.recognisers.phrasebook import PAUSE_RANGE_SECONDS
from visemic.recognisers.utterances import LONGEST_SECONDS
from visemic.stages.video import MIN_SIDE_PIXELS, Picture

MAX_PIXELS = 1280 * 1280
_MOST_FPS = 60
_LEAD_SECONDS = 0.8
"""A take starts so long before its utterance, and ends when that was found."""
_HELD_SECONDS = _LEAD_SECONDS + LONGEST_SECONDS + PAUSE_RANGE_SECONDS[1]
_TICK_SECONDS = Fraction(1, 1000)


class Snapshot(NamedTuple):
    """One picture, as the page compressed it."""

    time: float
    jpeg: bytes
    width: int
    height: int


class Camera:
    """Holds the last few seconds, in memory only."""

    def __init__(self) -> None:
        self._codec = av.VideoCodecContext.create("mjpeg", "r")
        self._codec.options = {"max_pixels": str(MAX_PIXELS)}
        self._codec.thread_count = 1
        self._held: deque[Snapshot] = deque()

    def receive(self, time: float, jpeg: bytes) -> Picture | None:
        """Decode a picture. One that comes too soon after the last is dropped."""
        if not 0 <= time <= MAX_SECONDS:
            raise UsageError("This page has been open for a week. Please reload it.")
        if self._held and time < self._held[-1].time + 1 / _MOST_FPS:
            return None
        try:
            (frame,) = self._codec.decode(av.Packet(jpeg))
        except (av.FFmpegError, ValueError) as error:
            raise UsageError("A picture from the camera is damaged or too large.") from error
        if min(frame.width, frame.height) < MIN_SIDE_PIXELS:
            raise UsageError("The camera's picture is too small.")
        self._held.append(Snapshot(time, jpeg, frame.width, frame.height))
        while self._held[0].time < time - _HELD_SECONDS:
            self._held.popleft()
        return Picture(frame, time, 1 / _MOST_FPS)

    def snapshots_from(self, start: float, last_end: float) -> list[Snapshot]:
        """Those of an utterance that has just ended, with none of the one that ended at `last_end`."""
        earliest = max(start - _LEAD_SECONDS, last_end)
        return [snapshot for snapshot in self._held if snapshot.time >= earliest]


def write_snapshots(snapshots: Sequence[Snapshot], path: Path) -> None:
    """Write them as Matroska, with their own bytes and times, so that the take shows what was read live."""
    first = snapshots[0]
    with path.open("wb") as file, av.open(file, "w", format="matroska") as output:
        stream = output.add_stream("mjpeg", 30)
        stream.width, stream.height, stream.pix_fmt = first.width, first.height, "yuvj420p"
        for snapshot in snapshots:
            packet = av.Packet(snapshot.jpeg)
            packet.stream, packet.time_base, packet.is_keyframe = stream, _TICK_SECONDS, True
            packet.pts = packet.dts = round((snapshot.time - first.time) / _TICK_SECONDS)
            output.mux(packet)
