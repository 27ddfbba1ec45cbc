"""Opening a media file safely, and reading its packets past any damage."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import av
from av.container import InputContainer
from av.stream import Disposition

from visemic.data.errors import InputError
from visemic.data.formats.native import MAX_SECONDS
from visemic.data.segments import Span
from visemic.stages.clock import Clock

STANDARD_INPUT = Path("-")
_PRIMING_SECONDS = 0.05
"""Sound that leads the picture by less is its encoder's padding, which a transport stream cannot mark."""

_MOST_REORDERED = 16
_LENGTH_IN_HEADER = ("matroska,webm", "avi", "flv", "flac", "wv", "aiff", "au", "mxf")
_WITHOUT_INDEX = ("mpeg", "mpegts", "mp3", "aac", "ac3", "avi")
"""Seeking in these loses count of the time, so they are read from the start."""
_RUN_UP_SECONDS = 1.0
_ROUNDING_SECONDS = 0.002
_READING_ERRORS = (av.FFmpegError, OSError, IndexError, EOFError)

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


def _why_unreadable(path: Path, error: av.FFmpegError | OSError) -> str:
    if not isinstance(error, av.FFmpegError) and error.errno != 22:
        return error.strerror or str(error)
    if path.suffix.lower() in (".mp4", ".mov", ".m4a", ".m4v"):
        return "not readable as video or sound; the recording may have stopped before its index was written"
    return "not readable as video or sound"


def picture_stream(container: InputContainer) -> av.VideoStream | None:
    """The moving picture that a player would show."""
    return _default(moving_pictures(container))


def moving_pictures(container: InputContainer) -> list[av.VideoStream]:
    """Cover art is not one."""
    return [stream for stream in container.streams.video if not stream.disposition & Disposition.attached_pic]


def sound_stream(container: InputContainer) -> av.AudioStream | None:
    """The sound track that a player would play."""
    return _default(container.streams.audio)


def numbered[AnyStream: (av.VideoStream, av.AudioStream)](
    path: Path, streams: Sequence[AnyStream], number: int, kind: str
) -> AnyStream:
    """One of the file's pictures or sound tracks, counting from 1."""
    if number > len(streams):
        raise InputError(path, f"has no {kind} {number}; it has {len(streams)}")
    return streams[number - 1]


def _default[AnyStream: (av.VideoStream, av.AudioStream)](streams: Sequence[AnyStream]) -> AnyStream | None:
    return max(streams, key=lambda stream: bool(stream.disposition & Disposition.default), default=None)


def origin_seconds(container: InputContainer) -> float:
    """The timestamp that counts as time 0, for the picture and the sound alike."""
    start, picture = (container.start_time or 0) / av.time_base, picture_stream(container)
    if picture and picture.start_time is not None and picture.time_base:
        shown = float(picture.start_time * picture.time_base)
        return shown if 0 < shown - start < _PRIMING_SECONDS else start
    return start


def decoded_frames(
    path: Path, container: InputContainer, stream: Any, warnings: list[str]
) -> Iterator[tuple[Any, float]]:
    """Every frame of `stream` that can be decoded, with its time. Damage adds a line to `warnings`."""
    too_long = InputError(path, f"lasts longer than the limit of {MAX_SECONDS // 86_400} days")
    if _states_length(container) and (container.duration or 0) / av.time_base > MAX_SECONDS:
        raise too_long
    clock, damage = Clock(origin_seconds(container), picture_seconds(stream)), list[float]()
    for frame, time in clock.timed(_frames(container, stream, lambda: damage.append(clock.reached))):
        if time > MAX_SECONDS - 1 and not is_pipe(path):
            raise too_long
        yield frame, time
    if damage and clock.reached - damage[0] < 0.25:
        warnings.append(f"the file breaks off at {clock.reached:.2f} s; read up to there")
    elif damage:
        warnings.append(f"damaged data at {damage[0]:.2f} s; read past it")


def frames_within(
    path: Path, container: InputContainer, stream: Any, span: Span
) -> Iterator[tuple[Any, float]]:
    """As `decoded_frames`, up to the end of `span`. Times count from its start, so some are negative."""
    start, end = span
    if start > 2 * _RUN_UP_SECONDS and container.format.name not in _WITHOUT_INDEX:
        with suppress(*_READING_ERRORS):
            container.seek(round((origin_seconds(container) + start - _RUN_UP_SECONDS) * av.time_base))
    for frame, time in decoded_frames(path, container, stream, []):
        if time >= end - _ROUNDING_SECONDS:
            break
        yield frame, time - start


def picture_seconds(stream: Any) -> float:
    """How long a picture of the stream usually lasts."""
    return min(1 / float(getattr(stream, "guessed_rate", None) or 25), 1.0)


def seconds_of(container: InputContainer) -> float:
    """How long the file lasts. If its header does not say, its packets are read, but not decoded."""
    if container.duration:
        return max(container.duration / av.time_base, 0)
    end = 0.0
    with suppress(*_READING_ERRORS):
        for packet in container.demux():
            end = max(end, _end_of(packet) - origin_seconds(container))
    return end


def _frames(container: InputContainer, stream: Any, note_damage: Callable[[], None]) -> Iterator[Any]:
    stored_order = stream.type == "video" and container.format.name == "avi"
    numbers: list[int] = []
    for packet in read_packets(container, stream, note_damage):
        if stored_order and packet.size and packet.dts is not None:
            numbers.append(packet.dts)
        try:
            frames = packet.decode()
        except av.FFmpegError:
            note_damage()
            continue
        if stored_order:
            _number_as_shown(frames, numbers)
        if packet.is_corrupt or any(frame.is_corrupt for frame in frames):
            note_damage()
        yield from frames


def _number_as_shown(frames: list[Any], numbers: list[int]) -> None:
    """AVI numbers its pictures as they are stored, and a decoder gives them as they are shown."""
    del numbers[: -_MOST_REORDERED - len(frames)]  # those of pictures that were lost to damage
    for frame in frames:
        frame.pts = numbers.pop(0) if numbers else None


def read_packets(
    container: InputContainer, stream: Any, note_damage: Callable[[], None]
) -> Iterator[av.Packet]:
    """Most readers end quietly where a file was cut, so what was read is compared with the header."""
    count, end, padding = 0, 0.0, 0.0
    try:
        for packet in container.demux() if _states_length(container) else container.demux(stream):
            end = max(end, _end_of(packet))
            if packet.pts and packet.pts < 0 and packet.time_base:  # an encoder's, which the length may count
                padding = max(padding, -float(packet.pts * packet.time_base))
            if packet.stream and packet.stream.index == stream.index:
                count += bool(packet.size)
                yield packet
    except _READING_ERRORS:
        note_damage()
    if "mp4" in container.format.name:
        whole = count >= sum(entry.size > 0 for entry in stream.index_entries)
    else:
        whole = end + padding >= _least_end(container)
    if not whole:
        note_damage()


def _end_of(packet: av.Packet) -> float:
    start = packet.dts if packet.pts is None else packet.pts
    if start is None or not packet.time_base:
        return 0.0
    if not packet.duration and packet.stream and packet.stream.type == "video":
        return float(start * packet.time_base) + picture_seconds(packet.stream)
    return float((start + (packet.duration or 0)) * packet.time_base)


def _states_length(container: InputContainer) -> bool:
    """Other lengths are FFmpeg's estimates. An MP3 has a start time only if it has an encoder's header."""
    name = container.format.name
    return name in _LENGTH_IN_HEADER or (name == "mp3" and bool(container.start_time))


def _least_end(container: InputContainer) -> float:
    """Where the packets of a whole file reach at least. Muxers round its length."""
    if not _states_length(container):
        return 0.0
    seconds, picture = (container.duration or 0) / av.time_base, picture_stream(container)
    if container.format.name == "mp3":
        return seconds + origin_seconds(container) - 0.001
    if container.format.name == "avi" and picture and picture.time_base:
        # FFmpeg shortens the length of one that was cut, but leaves its count of pictures.
        seconds = float(picture.frames * picture.time_base)
    return seconds - min(max(0.02 * seconds, 0.06), 0.5)
