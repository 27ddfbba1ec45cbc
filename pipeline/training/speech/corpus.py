"""A corpus as utterances in scratch files, so that training holds only a few minutes of it at a time."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from visemic.data.arrays import Floats, Ints
from visemic.data.corpus import Clip, Corpus
from visemic.data.errors import InputError, VisemicError
from visemic.data.files.disk import atomic
from visemic.data.frames import join
from visemic.data.labels import Labels
from visemic.data.language.lexicon import Entries, Lexicon
from visemic.data.language.pronounce import pronunciations_of
from visemic.labelling.cuts import LONGEST_UNCUT_SECONDS, utterances
from visemic.labelling.locating import by_force, by_speech_model
from visemic.recognisers.speech import RATES_HZ, cepstra_of
from visemic.runtime.cache import Cache
from visemic.runtime.recording import Recording, recording_of
from visemic.runtime.workers import Workers
from visemic.stages import mfcc, spectra
from visemic.stages.sound import sample_rate_of
from visemic.training.cards import TrainingClip
from visemic.training.held_out import HeldOut

SHARD_FRAMES = 20_000
_MOST_HELD_OUT_TALKERS = 6
_MOST_HELD_OUT_FRAMES = 40_000
_CLIPS_PROBED = 25

log = logging.getLogger("visemic")


@dataclass(frozen=True)
class Utterance:
    """A clip, or a few seconds of a long one."""

    clip: Path
    start_seconds: float | None
    """None for a whole clip."""
    words: tuple[str, ...]
    frames: slice
    """Its place in its shard."""
    symbols: Ints = field(default_factory=lambda: np.zeros(0, int))
    """The present transcription, in phonemes or in visemes."""
    lengths: Ints = field(default_factory=lambda: np.zeros(0, int))
    """How many frames each symbol lasted when it was last aligned."""


@dataclass(frozen=True)
class Shard:
    """A few minutes of utterances, whose arrays lie in one folder."""

    folder: Path
    utterances: tuple[Utterance, ...]
    vocabulary: Entries
    held_out: bool
    """Kept from training, to tune on."""

    def read(self) -> Iterator[tuple[Utterance, Floats]]:
        """Each utterance with its features."""
        features = np.load(self.folder / "features.npy")
        return ((utterance, features[utterance.frames]) for utterance in self.utterances)

    def sounds(self, rate_hz: int) -> Iterator[Floats]:
        """Each utterance's samples."""
        sound, step = np.load(self.folder / "sound.npy"), rate_hz // spectra.FRAME_RATE_HZ
        for utterance in self.utterances:
            yield sound[utterance.frames.start * step : utterance.frames.stop * step].astype(np.float32)

    def save(self, name: str, values: Floats) -> None:
        """Store an array in the shard's folder."""
        with atomic(self.folder / f"{name}.npy") as draft, draft.open("wb") as file:
            np.save(file, values)


class Material(NamedTuple):
    """What could be read of a corpus."""

    shards: list[Shard]
    rate_hz: int
    clips: dict[Path, TrainingClip]


class _Piece(NamedTuple):
    utterance: Utterance
    vocabulary: Entries
    features: Floats
    sound: Floats


@contextmanager
def sharded(
    corpus: Corpus,
    workers: Workers,
    cache: Cache,
    seed: int,
    *,
    held_out_share: float,
    keep_sound: bool = False,
    rate_hz: int | None = None,
) -> Iterator[Material]:
    """Read the clips in a shuffled order. One that cannot be used is skipped, with a warning."""
    rng = np.random.default_rng(seed)
    clips = [corpus.clips[place] for place in rng.permutation(len(corpus.clips))]
    material = Material([], rate_hz or _rate_for(clips[:_CLIPS_PROBED]), {})
    held_out = HeldOut.choose(
        [clip.talker for clip in clips], held_out_share, rng, most=_MOST_HELD_OUT_TALKERS
    )
    read = partial(_read, cache=cache, rate_hz=material.rate_hz, keep_sound=keep_sound)
    waiting: dict[bool, list[_Piece]] = {False: [], True: []}
    pieces = held_frames = 0
    with workers.scratch(cache.folder) as scratch:
        for clip, result in zip(clips, workers.map(read, clips, "Reading sound"), strict=True):
            if isinstance(result, VisemicError):
                log.error("Skipped %s", result)
                continue
            key, warnings, parts = result
            material.clips[clip.source] = TrainingClip(clip.talker, key)
            for warning in warnings:
                log.warning("%s: %s", clip.path, warning)
            for piece in parts:
                held = held_out.holds(clip.talker, pieces)
                pieces += 1
                if held and held_frames >= _MOST_HELD_OUT_FRAMES:
                    if held_out.talkers:
                        continue  # there is enough to tune on, and training must not meet this talker
                    held = False
                held_frames += held * len(piece.features)
                waiting[held].append(piece)
                if sum(len(queued.features) for queued in waiting[held]) >= SHARD_FRAMES:
                    material.shards.append(_write(Path(scratch, str(pieces)), waiting[held], held))
                    waiting[held] = []
        material.shards.extend(
            _write(Path(scratch, f"last-{held}"), rest, held) for held, rest in waiting.items() if rest
        )
        if all(shard.held_out for shard in material.shards):
            material.shards[:] = [replace(shard, held_out=False) for shard in material.shards]
        if not material.shards:
            raise InputError(corpus.root, "holds no clip with both sound and a usable transcript")
        yield material


def _rate_for(clips: Sequence[Clip]) -> int:
    """The telephone's rate if most clips have no more."""
    rates = []
    for clip in clips:
        with suppress(InputError):
            rates.append(sample_rate_of(clip.path))
    return RATES_HZ[0] if rates and np.median(rates) <= RATES_HZ[0] else RATES_HZ[1]


def _read(clip: Clip, cache: Cache, rate_hz: int, keep_sound: bool) -> tuple[str, list[str], list[_Piece]]:
    labels = clip.labels()
    if not labels or not labels.words:
        raise InputError(clip.path, "has no transcript")
    labels.check_words(clip.lexicon)
    recording, step = recording_of(clip), rate_hz // spectra.FRAME_RATE_HZ
    blocks = list(mfcc.features(cepstra_of(recording, cache, rate_hz)))
    if all(mfcc.soundless(block.values).all() for block in blocks):
        raise InputError(clip.path, "is silent, though it has a transcript")
    features, sound = join(blocks).values, np.zeros(0, np.float16)
    if keep_sound:
        whole = np.concatenate([*recording_of(clip).samples(rate_hz), np.zeros(step, np.float32)])
        sound = (whole * (100 / max(np.abs(whole).max(), 1e-20))).astype(np.float16)
    parts, pieces = _parts(recording, labels, clip.lexicon, len(features), cache), []
    for frames, words in parts:
        utterance = Utterance(
            clip.source, frames.start / spectra.FRAME_RATE_HZ if len(parts) > 1 else None, words, frames
        )
        vocabulary = {word: pronunciations_of(word, clip.lexicon) for word in words}
        pieces.append(
            _Piece(utterance, vocabulary, features[frames], sound[frames.start * step : frames.stop * step])
        )
    return recording.key or "", recording.warnings, pieces


def _parts(
    recording: Recording, labels: Labels, lexicon: Lexicon, frames: int, cache: Cache
) -> list[tuple[slice, tuple[str, ...]]]:
    """The frames and the words of each utterance. A flat start cannot find its way through a long one."""
    rate = spectra.FRAME_RATE_HZ
    if frames <= LONGEST_UNCUT_SECONDS * rate and not labels.doubts:
        return [(slice(0, frames), labels.words)]
    said, doubts, warnings = by_speech_model(recording, labels.tokens, lexicon, cache)
    if not said:  # the voice may be too strange to the model for it to judge, and training has its own check
        said = by_force(recording, labels.tokens, lexicon, cache)
    recording.warnings.extend(warnings)
    parts = []
    for start, end, places in utterances(
        [word[1:3] for word in said], [*doubts, *labels.doubts], frames / rate
    ):
        words = tuple(word for one in said[places] for word in labels.tokens[one.place].readings[0])
        parts.append((slice(round(start * rate), round(end * rate)), words))
    return parts


def _write(folder: Path, pieces: list[_Piece], held_out: bool) -> Shard:
    utterances, first = [], 0
    vocabulary: Entries = {}
    for piece in pieces:
        utterances.append(replace(piece.utterance, frames=slice(first, first := first + len(piece.features))))
        for word, pronunciations in piece.vocabulary.items():
            vocabulary[word] = list(dict.fromkeys([*vocabulary.get(word, []), *pronunciations]))
    shard = Shard(folder, tuple(utterances), vocabulary, held_out)
    shard.save("features", np.concatenate([piece.features for piece in pieces]))
    shard.save("sound", np.concatenate([piece.sound for piece in pieces]))
    return shard
