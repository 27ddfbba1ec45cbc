"""A corpus's tracked mouths as short cuts in scratch files, so that training holds few at a time."""

import logging
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from visemic.data.arrays import Flags, Floats, Ints
from visemic.data.corpus import Clip, Corpus
from visemic.data.errors import InputError, VisemicError
from visemic.data.files.disk import file_errors
from visemic.data.frames import Frames, join
from visemic.data.labels import Labels
from visemic.data.language.inventory import SILENCE
from visemic.data.segments import Span, Viseme, Word
from visemic.labelling.alignment import label_clip
from visemic.recognisers.detector import MouthDetector
from visemic.recognisers.front_end import mouths_of
from visemic.runtime.cache import Cache, digest
from visemic.runtime.recording import recording_of
from visemic.runtime.workers import Workers
from visemic.stages.mouth import MOUTH

SEGMENT = np.dtype([("start", float), ("end", float), ("context", int, 3)])
"""The context is the viseme, the one on its left and the one on its right."""
_ROW = np.dtype([("time", float), ("end", float), ("clarity", np.float32), ("mouth", MOUTH)])
_SHORTEST_SECONDS = 2.0

Labeller = Callable[[Clip, Cache], Labels]

log = logging.getLogger("visemic")


@dataclass(frozen=True)
class Cut:
    """A few seconds of one clip. Its times count from the start of the clip."""

    file: Path
    talker: str
    start: float
    end: float
    segments: Floats
    """The SEGMENT records that overlap it."""
    hidden: tuple[Span, ...] = ()
    """Training neither sees nor learns from these stretches."""
    teaching: Path | None = None
    offset_seconds: float = 0.0
    """As its clip has them. The segments are on the picture's clock already."""
    weight: float = 1.0
    """How far its labels are trusted. It is drawn so much less often."""

    def mouths(self) -> Frames:
        """Load its MOUTH records."""
        rows = np.fromfile(self.file, _ROW)
        return Frames(rows["time"], rows["end"], rows["clarity"], rows["mouth"])

    def shown(self, times: Floats) -> Flags:
        """Whether each time lies outside the hidden stretches."""
        spans = np.reshape(self.hidden, (-1, 2))
        return ~((spans[:, :1] <= times) & (times < spans[:, 1:])).any(axis=0)

    @property
    def speech(self) -> Floats:
        """The segments that are neither silent nor hidden."""
        middles = (self.segments["start"] + self.segments["end"]) / 2
        return self.segments[(self.segments["context"][:, 0] != SILENCE) & self.shown(middles)]

    @property
    def speech_seconds(self) -> float:
        """How much of it is speech that may be learned from."""
        return float(np.sum((speech := self.speech)["end"] - speech["start"]))


@dataclass(frozen=True)
class LabelledClip:
    """One clip. Its labels have no visemes until a silent clip has been aligned."""

    clip: Clip
    key: str
    labels: Labels
    hidden: tuple[Span, ...]
    parts: tuple[tuple[Path, float, float], ...]
    """The file, the start and the end of each."""
    teaching: Path | None = None
    """A file of what a teacher heard in each frame, for training the encoder."""
    offset_seconds: float = 0.0
    """How late the labels, which come from the sound, are against the picture."""

    @property
    def duration(self) -> float:
        """Of its picture, in seconds."""
        return self.parts[-1][2]

    @property
    def cuts(self) -> list[Cut]:
        """Its parts that have labels."""
        segments, cuts = segments_of(self.labels), []
        segments["start"] -= self.offset_seconds
        segments["end"] -= self.offset_seconds
        all_hidden = [(start - self.offset_seconds, end - self.offset_seconds) for start, end in self.hidden]
        weight = self.clip.cut.weight if self.clip.cut else 1.0
        for file, start, end in self.parts:
            inside = segments[(segments["end"] > start) & (segments["start"] < end)]
            hidden = tuple(span for span in all_hidden if span[1] > start and span[0] < end)
            if len(inside):
                cuts.append(
                    Cut(
                        file,
                        self.clip.talker,
                        start,
                        end,
                        inside,
                        hidden,
                        self.teaching,
                        self.offset_seconds,
                        weight,
                    )
                )
        return cuts

    def mouths(self) -> Iterator[Frames]:
        """Load its MOUTH records, a part at a time."""
        return (Cut(file, "", start, end, np.zeros(0)).mouths() for file, start, end in self.parts)

    def with_visemes(
        self, timed: Iterable[tuple[float, float, int]], words: tuple[Word, ...] = ()
    ) -> LabelledClip:
        """With these starts, ends and ids as its visemes."""
        names = self.clip.lexicon.inventory.names
        visemes = tuple(Viseme(start, end, id, names[id]) for start, end, id in timed if end > start)
        return replace(self, labels=replace(self.labels, visemes=visemes, timed_words=words))

    def without(self, words: Collection[str]) -> LabelledClip:
        """The clip with these words hidden from training."""
        spans = [(word.start, word.end) for word in self.labels.timed_words if word.word in words]
        return replace(self, hidden=(*self.hidden, *spans))


def segments_of(labels: Labels) -> Floats:
    """The labels' visemes as SEGMENT records."""
    ids: Ints = np.array([viseme.id for viseme in labels.visemes], int)
    segments, padded = np.zeros(len(ids), SEGMENT), np.pad(ids, 1, constant_values=SILENCE)
    segments["start"], segments["end"] = [v.start for v in labels.visemes], [v.end for v in labels.visemes]
    segments["context"] = np.column_stack([ids, padded[:-2], padded[2:]])
    return segments


def cuts_of(clips: Iterable[LabelledClip]) -> list[Cut]:
    """The cuts of all the clips."""
    return [cut for clip in clips for cut in clip.cuts]


@contextmanager
def labelled_clips(
    corpus: Corpus,
    workers: Workers,
    cache: Cache,
    *,
    detector: MouthDetector | None = None,
    label: Labeller = label_clip,
) -> Iterator[list[LabelledClip]]:
    """Track and align every clip. One that cannot be used is skipped and logged.

    With a `detector`, close-ups of a mouth are used too.
    """
    with workers.scratch(cache.folder) as scratch:
        read = partial(_read, Path(scratch), cache, detector, label)
        clips = []
        for result in workers.map(read, corpus.clips, "Tracking and aligning"):
            if isinstance(result, VisemicError):
                log.error("Skipped %s", result)
                continue
            clips.append(result[0])
            for warning in result[1]:
                log.warning("%s: %s", result[0].clip.path, warning)
        if not clips:
            raise InputError(corpus.root, "holds no clip with a face and either labels or sound")
        yield clips


def _read(
    scratch: Path, cache: Cache, detector: MouthDetector | None, label: Labeller, clip: Clip
) -> tuple[LabelledClip, list[str]]:
    recording = recording_of(clip)
    labels = label(clip, cache)
    mouths = mouths_of(recording, cache, detector=detector)
    parts, seen = [], False
    for number, cut in enumerate(_long_enough(mouths)):
        rows, file = np.empty(cut.size, _ROW), scratch / f"{digest(clip.name)}-{number}"
        rows["time"], rows["end"], rows["clarity"], rows["mouth"] = cut
        with file_errors(file, "no room for training's scratch files: "):
            file.write_bytes(rows.data)
        parts.append((file, float(cut.times[0]), float(cut.ends[-1])))
        seen |= bool(cut.found.any())
    if not seen:
        raise InputError(clip.path, "no face found")
    labelled = LabelledClip(clip, recording.key or "", labels, labels.doubts, tuple(parts))
    return labelled, [*recording.warnings, *labels.warnings]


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
