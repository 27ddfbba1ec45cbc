"""Decoding a file from its lips and its sound together."""

from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

import numpy as np

from visemic.data.arrays import Floats
from visemic.data.frames import Frames, at_rate, join
from visemic.data.track import Track
from visemic.decoding.decoder import Decoder
from visemic.decoding.fusion import fused, seen_ratios
from visemic.decoding.synchrony import RATE_HZ, Synchrony, synchrony_of
from visemic.decoding.worded import WordSearcher
from visemic.recognisers.model import Model
from visemic.runtime.cache import Cache
from visemic.runtime.recording import Recording
from visemic.stages.face import find_faces
from visemic.stages.mouth import MAX_FACES
from visemic.stages.spectra import FAINT
from visemic.stages.video import read_video

_OPENING_SECONDS = 60.0
"""The offset and the face are chosen on so much of a recording."""
_SURE_EVIDENCE = 8.0
"""With this much for each second, a face that starts alone has no rival."""


class Opened(NamedTuple):
    """A stream of blocks whose opening has been read already."""

    opening: Frames
    rest: Iterator[Frames]

    @staticmethod
    def of(blocks: Iterable[Frames]) -> Opened:
        """Read the opening."""
        rest, opening = iter(blocks), []
        for block in rest:
            opening.append(block)
            if block.ends[-1] >= _OPENING_SECONDS:
                break
        return Opened(join(opening), rest)

    def blocks(self) -> Iterator[Frames]:
        """All of it."""
        return chain([self.opening], self.rest)


class Match(NamedTuple):
    """One face, and how it goes with the sound."""

    face: int | None
    seen: Opened
    synchrony: Synchrony


class BothDecoder(Decoder):
    """Its `model` reads the sound."""

    def __init__(self, model: Model, lips: Model, words: WordSearcher | None = None) -> None:
        super().__init__(model, words)
        self.lips = lips

    def track(self, recording: Recording, cache: Cache) -> Track:
        """Decode a file that has both. The track's evidence is that which had something to give."""
        heard = Opened.of(self.model.observe(recording, cache))
        match = best_match(self.lips, heard_posteriors(self.model, heard.opening), recording, cache)
        used = set[str]()

        def noting(blocks: Iterable[Frames], medium: str) -> Iterator[Frames]:
            for block in blocks:
                used.update([medium] if (block.clarity > FAINT).any() else [])
                yield block

        sound, lips = noting(heard.blocks(), "audio"), noting(match.seen.blocks(), "video")
        track = self.read(fused(self.model, sound, lips, match.synchrony.offset), recording)
        if len(used) < 2:
            evidence = min(used, default="audio")
            return replace(
                track, evidence=evidence, model=(self.lips if evidence == "video" else self.model).name
            )
        model = f"{self.lips.name} {self.model.name}"
        return replace(track, evidence="both", model=model, offset=match.synchrony.offset)


def heard_posteriors(sound: Model, frames: Frames) -> Floats:
    """(frames, visemes) at the rate of `synchrony_of`, from what `sound.observe` gave."""
    posteriors = sound.viseme_posteriors(sound.score_block(frames))
    return join(at_rate([frames.holding(posteriors)], RATE_HZ)).values


def best_match(lips: Model, heard: Floats, recording: Recording, cache: Cache) -> Match:
    """The face that was asked for, or else the one whose lips best match the sound."""

    def match(face: int | None) -> Match:
        # What makes a picture hard to read matters little beside sound, so its warnings are dropped.
        seen = Opened.of(seen_ratios(lips, lips.observe(replace(recording, face=face, warnings=[]), cache)))
        return Match(face, seen, synchrony_of(heard, seen.opening.values.mean(axis=2)))

    mover = match(recording.face)
    if recording.face or not mover.seen.opening.found.any():
        return mover
    if mover.synchrony.evidence > _SURE_EVIDENCE and _faces_at_start(recording) < 2:
        return mover
    others = []
    for face in range(2, MAX_FACES + 1):
        if np.mean((other := match(face)).seen.opening.found) < 0.5:
            break
        others.append(other)
    return max([mover, *others, match(1)], key=lambda one: one.synchrony.evidence) if others else mover


def _faces_at_start(recording: Recording) -> int:
    with closing(read_video(recording.path, [], recording.span, recording.stream)) as pictures:
        return len(find_faces(next(pictures)))
