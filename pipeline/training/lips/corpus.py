"""A corpus's tracked mouths as short takes in scratch files, so that training holds few at a time."""

from __future__ import annotations

import logging
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from visemic.alignment import Span, align_clip, listen
from visemic.cache import Cache, digest
from visemic.data.arrays import Flags, Floats, Ints
from visemic.data.corpus import Clip, Corpus
from visemic.data.errors import InputError, VisemicError
from visemic.data.files import file_errors
from visemic.data.frames import Frames, join
from visemic.data.inventory import SILENCE
from visemic.data.labels import Labels
from visemic.data.track import Viseme, Word
from visemic.lips.watching import KEY_FRAME_SECONDS, mouths_of
from visemic.recording import Recording
from visemic.stages.mouth import MOUTH
from visemic.workers import Workers

SEGMENT = np.dtype([("start", float), ("end", float), ("context", int, 3)])
"""The context is the viseme, the one on its left and the one on its right."""
_ROW = np.dtype([("time", float), ("end", float), ("clarity", np.float32), ("mouth", MOUTH)])
_SHORTEST_SECONDS = 2.0

log = logging.getLogger("visemic")


@dataclass(frozen=True)
class Take:
    """A few seconds of one clip. Its times count from the start of the clip."""

    file: Path
    talker: str
    start: float
    end: float
    segments: Floats
    """The SEGMENT records that overlap it."""
    hidden: tuple[Span, ...] = ()
    """Training neither sees nor learns from these stretches."""

    def mouths(self) -> Frames:
        rows = np.fromfile(self.file, _ROW)
        return Frames(rows["time"], rows["end"], rows["clarity"], rows["mouth"])

    def shown(self, times: Floats) -> Flags:
        spans = np.reshape(self.hidden, (-1, 2))
        return ~((spans[:, :1] <= times) & (times < spans[:, 1:])).any(axis=0)

    @property
    def speech(self) -> Floats:
        """The segments that are neither silent nor hidden."""
        middles = (self.segments["start"] + self.segments["end"]) / 2
        return self.segments[(self.segments["context"][:, 0] != SILENCE) & self.shown(middles)]

    @property
    def speech_seconds(self) -> float:
        return float(np.sum((speech := self.speech)["end"] - speech["start"]))


@dataclass(frozen=True)
class Footage:
    """One clip. Its labels have no visemes until a silent clip has been aligned."""

    clip: Clip
    key: str
    labels: Labels
    hidden: tuple[Span, ...]
    parts: tuple[tuple[Path, float, float], ...]

    @property
    def takes(self) -> list[Take]:
        segments, takes = segments_of(self.labels), []
        for file, start, end in self.parts:
            inside = segments[(segments["end"] > start) & (segments["start"] < end)]
            hidden = tuple(span for span in self.hidden if span[1] > start and span[0] < end)
            takes += [Take(file, self.clip.talker, start, end, inside, hidden)] if len(inside) else []
        return takes

    def mouths(self) -> Iterator[Frames]:
        return (Take(file, "", start, end, np.zeros(0)).mouths() for file, start, end in self.parts)

    def labelled(self, timed: Iterable[tuple[float, float, int]], words: tuple[Word, ...] = ()) -> Footage:
        """With these starts, ends and ids as its visemes."""
        names = self.clip.lexicon.inventory.names
        visemes = tuple(Viseme(start, end, id, names[id]) for start, end, id in timed if end > start)
        return replace(self, labels=replace(self.labels, visemes=visemes, timed_words=words))

    def without(self, words: Collection[str]) -> Footage:
        spans = [(each.start, each.end) for each in self.labels.timed_words if each.word in words]
        return replace(self, hidden=(*self.hidden, *spans))


def segments_of(labels: Labels) -> Floats:
    ids: Ints = np.array([viseme.id for viseme in labels.visemes], int)
    segments, padded = np.zeros(len(ids), SEGMENT), np.pad(ids, 1, constant_values=SILENCE)
    segments["start"], segments["end"] = [v.start for v in labels.visemes], [v.end for v in labels.visemes]
    segments["context"] = np.column_stack([ids, padded[:-2], padded[2:]])
    return segments


def takes_of(footage: Iterable[Footage]) -> list[Take]:
    return [take for clip in footage for take in clip.takes]


@contextmanager
def gathered(
    corpus: Corpus,
    workers: Workers,
    cache: Cache,
    *,
    transcripts: bool = True,
    key_frame_seconds: float = KEY_FRAME_SECONDS,
) -> Iterator[list[Footage]]:
    """Track and align every clip. One that cannot be used is skipped and logged."""
    with workers.scratch(cache.folder) as scratch:
        read = partial(_read, Path(scratch), cache, transcripts, key_frame_seconds)
        footage = []
        for result in workers.map(read, corpus.clips, "Tracking and aligning"):
            if isinstance(result, VisemicError):
                log.error("Skipped %s", result)
                continue
            footage.append(result[0])
            for warning in result[1]:
                log.warning("%s: %s", result[0].clip.path, warning)
        if not footage:
            raise InputError(corpus.root, "holds no clip with a face and either labels or sound")
        yield footage


def _read(
    scratch: Path, cache: Cache, transcripts: bool, key_frame_seconds: float, clip: Clip
) -> tuple[Footage, list[str]]:
    recording = Recording(clip.path)
    alignment = (align_clip(clip, cache) if transcripts else None) or listen(recording, cache)
    parts, seen = [], False
    for number, take in enumerate(_long_enough(mouths_of(recording, cache, key_frame_seconds))):
        rows, file = np.empty(take.size, _ROW), scratch / f"{digest(clip.name)}-{number}"
        rows["time"], rows["end"], rows["clarity"], rows["mouth"] = take
        with file_errors(file, "no room for training's scratch files: "):
            file.write_bytes(rows.data)
        parts.append((file, float(take.times[0]), float(take.ends[-1])))
        seen |= bool(take.found.any())
    if not seen:
        raise InputError(clip.path, "no face found")
    doubts = [
        f"its transcript does not match its sound at {a:.0f}–{b:.0f} s; left out" for a, b in alignment.doubts
    ]
    return Footage(clip, recording.key or "", *alignment, tuple(parts)), recording.warnings + doubts


def _long_enough(blocks: Iterable[Frames]) -> Iterator[Frames]:
    """A short last block joins the one before."""
    held: Sequence[Frames] = []
    for block in blocks:
        if held and block.ends[-1] - block.times[0] >= _SHORTEST_SECONDS:
            yield join(held)
            held = []
        held = [*held, block]
    if held:
        yield join(held)
