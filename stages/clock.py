"""Putting decoded frames on the file's own clock, which starts at 0 and never runs back."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

_JUMP_SECONDS = 1.0
"""A timestamp further than this from where it was expected is a jump."""


class Clock:
    """A jump ahead is a pause in the recording. A jump back is where two recordings were joined."""

    def __init__(self, origin: float, usual_seconds: float) -> None:
        """`origin` is the timestamp that counts as 0, and `usual_seconds` is how long a picture lasts."""
        self._origin = self._earlier_origin = origin
        self._usual_seconds, self._expected = usual_seconds, 0.0
        self.reached = 0.0
        """The time of the latest frame."""

    def timed(self, frames: Iterator[Any]) -> Iterator[tuple[Any, float]]:
        """Each of PyAV's frames with its time in seconds."""
        waiting: list[Any] = []
        for decoded in frames:
            waiting.append(decoded)
            while waiting:
                frame = waiting.pop()
                if self._lateness(frame, self._origin) > _JUMP_SECONDS:
                    waiting += islice(frames, 1)
                self.reached = self._time_of(frame, waiting[0] if waiting else None)
                self._expected = self.reached + self._length(frame)
                yield frame, self.reached

    def _time_of(self, frame: Any, following: Any | None) -> float:
        lateness = self._lateness(frame, self._origin)
        if abs(lateness) <= _JUMP_SECONDS:
            return self._expected if frame.time is None else frame.time - self._origin
        if abs(self._lateness(frame, self._earlier_origin)) <= _JUMP_SECONDS:
            self._origin = self._earlier_origin  # the jump back was damage, and is over
        elif lateness < 0:
            self._earlier_origin, self._origin = self._origin, frame.time - self._expected
        elif (
            following and -_JUMP_SECONDS < self._lateness(following, self._origin) < lateness - _JUMP_SECONDS
        ):
            return self._expected  # this one timestamp is damaged
        return frame.time - self._origin

    def _lateness(self, frame: Any, origin: float) -> float:
        return 0.0 if frame.time is None else frame.time - origin - self._expected

    def _length(self, frame: Any) -> float:
        rate_hz = getattr(frame, "sample_rate", 0)
        return frame.samples / rate_hz if rate_hz else self._usual_seconds
