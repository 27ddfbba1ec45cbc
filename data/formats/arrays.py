"""Feature formats: one recording's frames, with their times and the mask of those that could be read."""

from __future__ import annotations

import re
import struct
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple
from urllib.parse import quote

import numpy as np

from visemic.data.arrays import Floats, Ints
from visemic.data.files.disk import atomic, write_text
from visemic.data.formats.recognisers import HTK_TICKS_PER_SECOND
from visemic.data.frames import Frames

MANIFEST_SUFFIX = ".manifest.json"
LABELS_SUFFIX = ".labels.csv"
MP4_MARK = "visemic crops"
TIMES_SUFFIX = ".times.csv"
_HTK_USER, _HTK_DISCRETE = 9, 10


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
    rows = _rows(frames).astype("<f4")
    file.write(kaldi_key(name).encode() + b" \0BFM ")
    file.write(struct.pack("<bibi", 4, rows.shape[0], 4, rows.shape[1]))
    file.write(rows.tobytes())


def _write_htk(file: BinaryIO, frames: Frames, _name: str) -> None:
    """Whole numbers, other than an image's, are codebook symbols, which HTK counts from 1."""
    rows = _rows(frames)
    symbols = rows.dtype.kind in "iu" and frames.values.ndim <= 2
    body = (rows.astype(int) + 1).astype(">i2") if symbols else rows.astype(">f4")
    period = round(float(np.median(frames.ends - frames.times)) * HTK_TICKS_PER_SECOND)
    kind = _HTK_DISCRETE if symbols else _HTK_USER
    file.write(struct.pack(">iihh", frames.size, min(period, 2**31 - 1), body[0].nbytes, kind))
    file.write(body.tobytes())


def _write_mp4(file: BinaryIO, frames: Frames, _name: str) -> None:
    """Grey pictures at a steady rate, compressed so lightly that a model sees no difference."""
    from visemic.data.files.movie import write_movie

    write_movie(file, "mp4", frames.values, 1 / frames.ends[0], {"preset": "fast", "crf": "10"}, MP4_MARK)


def kaldi_key(name: str) -> str:
    """A key holds no space. Escaping keeps different names different."""
    return re.sub(r"[%\s\x00-\x1f\x7f\ud800-\udfff]", lambda c: quote(c[0], errors="surrogateescape"), name)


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


def save_frames(frames: Frames, path: Path, format: str, name: str, labels: Ints | None = None) -> None:
    """Write the frames. What the format has no place for goes in CSV files beside it: times, and labels."""
    write = ARRAY_FORMATS[format].write
    if not ARRAY_FORMATS[format].holds_times:
        save_frames(frames.holding(np.empty((frames.size, 0))), path.with_suffix(TIMES_SUFFIX), "csv", name)
    if labels is not None and format == "npz":
        write = partial(_write_npz, labels=labels)
    elif labels is not None:
        rows = (
            f"{start:.6f},{end:.6f},{id}\n"
            for start, end, id in zip(frames.times, frames.ends, labels, strict=True)
        )
        write_text(path.with_suffix(LABELS_SUFFIX), "start,end,id\n" + "".join(rows))
    with atomic(path) as draft, draft.open("wb") as file:
        write(file, frames, name)
