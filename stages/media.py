"""Opening a media file safely, and reading its packets past any damage."""

from __future__ import annotations

import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

import av
from av.container import InputContainer
from av.stream import Disposition

from visemic.data.errors import InputError

AnyStream = TypeVar("AnyStream", av.VideoStream, av.AudioStream)

STANDARD_INPUT = Path("-")
_PRIMING_SECONDS = 0.05
"""Sound that leads the picture by less is its encoder's padding, which a transport stream cannot mark."""

_MOST_REORDERED = 16

# Playlists, concat scripts and image sequences are absent: they name other files or URLs.
_CONTAINERS = (
    "mov,mp4,matroska,webm,avi,mpeg,mpegts,mpegvideo,flv,asf,ogg,mxf,dv,nut,ivf,gif,h264,hevc,m4v,"
    "yuv4mpegpipe,wav,w64,flac,mp3,aac,ac3,eac3,aiff,au,caf,amr,wv,nistsphere"
)


_pipes: dict[Path, InputContainer] = {}
"""A pipe can be read only once, so one that was merely looked at stays open for its reader."""


def is_pipe(path: Path) -> bool:
    """Whether the input can be read only once."""
    return path == STANDARD_INPUT or path.is_fifo()


@contextmanager
def open_media(path: Path, *, looking: bool = False) -> Iterator[InputContainer]:
    """FFmpeg gets an open file and no protocols, so neither a name nor content can lead it elsewhere.

    A caller that is only `looking` at the streams must read no packet.
    """
    options = {"format_whitelist": _CONTAINERS, "protocol_whitelist": "none"}
    with ExitStack() as stack:
        try:
            if path in _pipes:
                container = _pipes.pop(path)
            elif is_pipe(path):
                # Unbuffered and barely probed, so that live input starts at once.
                standard = path == STANDARD_INPUT
                pipe = open(sys.stdin.fileno() if standard else path, "rb", 0, closefd=not standard)  # noqa: SIM115
                options |= {"analyzeduration": "100000", "probesize": "32768"}
                container = av.open(pipe, "r", container_options=options)
            else:
                file = stack.enter_context(path.open("rb"))
                if not file.peek(1):
                    raise InputError(path, "the file is empty")
                # Probing decodes a picture, which only a reader has any use for.
                options |= {"codec_whitelist": "none"} if looking else {}
                container = av.open(file, "r", container_options=options)
        except (av.FFmpegError, OSError) as error:
            raise InputError(path, _why_unreadable(path, error)) from error
        if looking and is_pipe(path):
            _pipes[path] = container
        else:
            stack.enter_context(container)
        yield container


def has_mark(path: Path, mark: str) -> bool:
    """Whether this is a video that we wrote with that comment."""
    with suppress(InputError):
        if path.is_file():
            with open_media(path, looking=True) as container:
                return container.metadata.get("comment") == mark
    return False


def _why_unreadable(path: Path, error: av.FFmpegError | OSError) -> str:
    if not isinstance(error, av.FFmpegError) and error.errno != 22:
        return error.strerror or str(error)
    if path.suffix.lower() in (".mp4", ".mov", ".m4a", ".m4v"):
        return "not readable as video or sound; the recording may have stopped before its index was written"
    return "not readable as video or sound"


def picture_stream(container: InputContainer) -> av.VideoStream | None:
    """The moving picture that a player would show. Cover art is not one."""
    return _default(
        [stream for stream in container.streams.video if not stream.disposition & Disposition.attached_pic]
    )


def sound_stream(container: InputContainer) -> av.AudioStream | None:
    """The sound track that a player would play."""
    return _default(container.streams.audio)


def _default(streams: Sequence[AnyStream]) -> AnyStream | None:
    return max(streams, key=lambda stream: bool(stream.disposition & Disposition.default), default=None)


def origin_seconds(container: InputContainer) -> float:
    """The timestamp that counts as time 0, for the picture and the sound alike."""
    start, picture = (container.start_time or 0) / av.time_base, picture_stream(container)
    if picture and picture.start_time is not None and picture.time_base:
        shown = float(picture.start_time * picture.time_base)
        return shown if 0 < shown - start < _PRIMING_SECONDS else start
    return start


def decoded_frames(container: InputContainer, stream: Any, warnings: list[str]) -> Iterator[Any]:
    """Every frame of `stream` that can be decoded. Damage adds a line to `warnings`."""
    origin, reached = origin_seconds(container), 0.0
    damaged_at: float | None = None
    packets, usual = _packets(container, stream), 1 / float(getattr(stream, "guessed_rate", None) or 50)
    stored_order = stream.type == "video" and container.format.name == "avi"
    numbers: list[int] = []
    while True:
        try:
            packet = next(packets, None)
        except (av.FFmpegError, OSError, IndexError, EOFError):
            damaged_at = reached if damaged_at is None else damaged_at
            break
        if packet is None:
            break
        if stored_order and packet.size and packet.dts is not None:
            numbers.append(packet.dts)
        try:
            frames = packet.decode()
            if stored_order:
                _number_as_shown(frames, numbers)
            damaged = packet.is_corrupt or any(frame.is_corrupt for frame in frames)
        except av.FFmpegError:
            frames, damaged = [], True
        if damaged and damaged_at is None:
            damaged_at = reached
        for frame in frames:
            if frame.time is None:
                reached += usual
            elif frame.time - origin < reached - 1:  # two recordings were joined
                origin = frame.time - reached
            else:
                reached = frame.time - origin
            yield frame
    if damaged_at is not None and reached - damaged_at < 0.25:
        warnings.append(f"the file breaks off at {reached:.2f} s; read up to there")
    elif damaged_at is not None:
        warnings.append(f"damaged data at {damaged_at:.2f} s; read past it")


def _number_as_shown(frames: list[Any], numbers: list[int]) -> None:
    """AVI numbers its pictures as they are stored, and a decoder gives them as they are shown."""
    del numbers[: -_MOST_REORDERED - len(frames)]  # those of pictures that were lost to damage
    for frame in frames:
        frame.pts = numbers.pop(0) if numbers else None


def _packets(container: InputContainer, stream: Any) -> Iterator[av.Packet]:
    """Matroska's reader ends quietly where a file was cut, so its stated length is checked here."""
    if "matroska" not in container.format.name or not container.duration:
        yield from container.demux(stream)
        return
    end = 0.0
    for packet in container.demux():
        if packet.pts is not None and packet.time_base:
            end = max(end, float((packet.pts + (packet.duration or 0)) * packet.time_base))
        if packet.stream and packet.stream.index == stream.index:
            yield packet
    if end < container.duration / av.time_base - 0.5:
        raise EOFError
