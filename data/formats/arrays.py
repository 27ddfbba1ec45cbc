"""Feature formats: one recording's frames, with their times and the mask of those that could be read."""

from __future__ import annotations

import struct
from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from visemic.data.arrays import Floats, Ints
from visemic.data.formats.recognisers import HTK_TICKS_PER_SECOND, kaldi_key
from visemic.data.frames import Frames

MANIFEST_SUFFIX = ".manifest.json"
LABELS_SUFFIX = ".labels.csv"
TIMES_SUFFIX = ".times.csv"
HTK_MOST_VALUES = 1250
"""HTK refuses a frame of more than 5,000 bytes."""
_HTK_USER, _HTK_DISCRETE, _HTK_MFCC_E_D_A_Z = 9, 10, 2886
_HTK_MOST_STREAMS = 4
_HTK_LONGEST_PERIOD = HTK_TICKS_PER_SECOND // 10


def _rows(frames: Frames) -> Floats:
    return frames.values.reshape(frames.size, -1)


def _write_npz(file: BinaryIO, frames: Frames, _name: str, **more: Any) -> None:
    np.savez(file, **frames._replace(clarity=frames.clarity.clip(0))._asdict(), found=frames.found, **more)


def _write_csv(file: BinaryIO, frames: Frames, _name: str) -> None:
    rows = _rows(frames)
    header = ",".join(["start", "end", "found", *(f"f{column}" for column in range(rows.shape[1]))])
    file.write(f"{header}\n".encode())
    line = ",".join(["%.6f", "%.6f", "%d", *["%.7g"] * rows.shape[1]]) + "\n"
    for start, end, found, row in zip(frames.times, frames.ends, frames.found, rows, strict=True):
        file.write((line % (start, end, found, *row.tolist())).encode())


def _write_kaldi(file: BinaryIO, frames: Frames, name: str) -> None:
    """A binary archive of one float matrix. Each size is a byte that says 4, then four bytes."""
    rows = _rows(frames)
    file.write(kaldi_key(name).encode() + b" \0BFM ")
    file.write(struct.pack("<bibi", 4, rows.shape[0], 4, rows.shape[1]))
    file.writelines(row.astype("<f4").tobytes() for row in rows)


def _write_htk(file: BinaryIO, frames: Frames, _name: str, kind: int = _HTK_USER) -> None:
    """Whole numbers, other than an image's, are codebook symbols, which HTK counts from 1."""
    rows = _rows(frames)
    symbols = rows.dtype.kind in "iu" and frames.values.ndim <= 2
    discrete = symbols and rows.shape[1] <= _HTK_MOST_STREAMS
    number = np.dtype(">i2" if discrete else ">f4")
    period = round(float(np.median(frames.ends - frames.times)) * HTK_TICKS_PER_SECOND)
    period = min(period, _HTK_LONGEST_PERIOD)
    width = rows.shape[1] * number.itemsize
    file.write(struct.pack(">iihh", frames.size, period, width, _HTK_DISCRETE if discrete else kind))
    file.writelines((row + float(symbols)).astype(number).tobytes() for row in rows)


def _write_mp4(file: BinaryIO, frames: Frames, _name: str) -> None:
    """Grey pictures at a steady rate, compressed so lightly that a model sees no difference."""
    from visemic.data.files.movie import write_movie

    write_movie(file, "mp4", frames.values, 1 / frames.ends[0], {"preset": "fast", "crf": "10"})


class ArrayFormat(NamedTuple):
    """A feature format: its extension, its writer, and whether it has a place for times."""

    suffix: str
    write: Callable[[BinaryIO, Frames, str], None]
    holds_times: bool


ARRAY_FORMATS = {
    "npz": ArrayFormat(".npz", _write_npz, holds_times=True),
    "csv": ArrayFormat(".csv", _write_csv, holds_times=True),
    "kaldi": ArrayFormat(".ark", _write_kaldi, holds_times=False),
    "htk": ArrayFormat(".htk", _write_htk, holds_times=False),
    "mp4": ArrayFormat(".mp4", _write_mp4, holds_times=False),
}


def save_frames(
    frames: Frames,
    path: Path,
    format: str,
    name: str,
    draft: Callable[[Path], AbstractContextManager[Path]],
    *,
    labels: Ints | None = None,
    mfcc: bool = False,
) -> None:
    """Write the frames. What the format has no place for goes in CSV files beside it: times, and labels.

    `draft` gives the file to fill for each output.
    """
    write = ARRAY_FORMATS[format].write
    if format == "npz" and labels is not None:
        write = partial(_write_npz, labels=labels)
    if format == "htk" and mfcc:
        write = partial(_write_htk, kind=_HTK_MFCC_E_D_A_Z)
    with draft(path) as target, target.open("wb") as file:
        write(file, frames, name)
    if not ARRAY_FORMATS[format].holds_times:
        timing = frames.holding(np.empty((frames.size, 0)))
        save_frames(timing, path.with_suffix(TIMES_SUFFIX), "csv", name, draft)
    if format != "npz" and labels is not None:
        rows = zip(frames.times, frames.ends, labels, strict=True)
        lines = [f"{start:.6f},{end:.6f},{id}\n" for start, end, id in rows]
        with draft(path.with_suffix(LABELS_SUFFIX)) as target:
            target.write_bytes("".join(["start,end,id\n", *lines]).encode())
