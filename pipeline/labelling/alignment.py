"""A clip's timed visemes, with no manual cutting: from its TextGrid, or from its sound."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

import numpy as np

from visemic.data.arrays import Floats
from visemic.data.corpus import Clip
from visemic.data.errors import InputError
from visemic.data.labels import Labels
from visemic.data.language.grammar import Grammar
from visemic.data.language.inventory import SILENCE, SILENCE_NAME
from visemic.data.language.lexicon import Lexicon
from visemic.data.segments import Span, Viseme, Word
from visemic.decoding.files import decode_recording
from visemic.decoding.request import Request
from visemic.labelling.cuts import rough_phones
from visemic.runtime.cache import Cache, stage_key
from visemic.runtime.recording import Recording
from visemic.stages import sphinx
from visemic.stages.media import open_media
from visemic.stages.sound import read_sound
from visemic.stages.sphinx import Phone

_LONGEST_UNCUT_SECONDS = 20.0
_MOST_DOUBTED_SHARE = 0.3
_HOPELESS_MISFIT = 1.5
_FAINTEST = 1e-4
"""A sound track that never passes this level is a muted one."""


class Alignment(NamedTuple):
    """A clip's labels with their times."""

    labels: Labels
    """Its `visemes` are empty if the clip is silent and has only a transcript."""
    doubts: tuple[Span, ...] = ()
    """The stretches of a long clip where the transcript does not match the sound."""


def align_clip(clip: Clip, cache: Cache) -> Alignment | None:
    """Time the clip's labels. None if it has none."""
    labels, recording = clip.labels(), Recording(clip.path)
    if labels is None:
        return None
    if labels.visemes:
        return Alignment(labels)
    labels.check_words(clip.lexicon)
    pronunciations = tuple(tuple(clip.lexicon.pronunciations(word)) for word in labels.words)
    # The bundled speech model cuts long clips and settles doubts, so it has a say too.
    aligners = version("pocketsphinx"), Request(medium="audio").key
    key = stage_key(recording.key, "phones", (aligners, pronunciations, clip.lexicon.inventory))
    text = cache.remember("phones", key, lambda: json.dumps(_align(recording, labels, clip.lexicon, cache)))
    rows, doubts = json.loads(text)
    timed = timed_labels(labels, [Phone(*row) for row in rows], clip.lexicon) if rows else labels
    return Alignment(timed, tuple(map(tuple, doubts)))


def pronounced(labels: Labels, lexicon: Lexicon) -> Labels:
    """The words' first pronunciations, as visemes without times."""
    ids = [id for word in labels.words for id in lexicon.viseme_pronunciations(word)[0]]
    return replace(labels, visemes=tuple(Viseme(0, 0, id, lexicon.inventory.names[id]) for id in ids))


def sound_of(path: Path) -> Floats | None:
    """All of a file's sound at pocketsphinx's rate, or None if it has none or is muted."""
    with open_media(path) as container:
        if not container.streams.audio:
            return None
    samples = np.concatenate(list(read_sound(path, [], sphinx.RATE_HZ)))
    return samples if np.abs(samples).max() > _FAINTEST else None


def label_clip(clip: Clip, cache: Cache) -> Alignment:
    """Time the clip's labels, or listen to it if it has none."""
    return align_clip(clip, cache) or listen(clip, cache)


def listen(clip: Clip, cache: Cache) -> Alignment:
    """Labels with no transcript: what the bundled speech model hears."""
    recording = Recording(clip.path)
    if sound_of(recording.path) is None:
        raise InputError(recording.path, "has neither labels nor sound to learn from")
    track = decode_recording(Request(medium="audio", cache=cache), recording)
    return Alignment(Labels(recording.path, (), track.visemes))


def _align(
    recording: Recording, labels: Labels, lexicon: Lexicon, cache: Cache
) -> tuple[list[Phone], list[Span]]:
    samples = sound_of(recording.path)
    if samples is None:
        return [], []
    duration = len(samples) / sphinx.RATE_HZ
    mismatch = InputError(recording.path, f"its transcript ({labels.path.name}) does not match its sound")
    if lexicon.english and duration <= _LONGEST_UNCUT_SECONDS:
        if not (phones := _matching_phones(samples, labels.words, lexicon)):
            raise mismatch
        return without_holes(phones, duration), []

    parts, doubts, first = rough_phones(recording, labels.words, lexicon, cache), [], 0
    phones = []
    for (start, end), rough in parts:
        count = len({phone.word for phone in rough if phone.word >= 0})
        if lexicon.english:
            piece = samples[round(start * sphinx.RATE_HZ) : round(end * sphinx.RATE_HZ)]
            if fine := _matching_phones(piece, labels.words[first : first + count], lexicon):
                rough = [
                    Phone(p.start + start, p.end + start, p.phoneme, p.word + first, p.score)
                    for p in fine
                    if p.word >= 0
                ]
            else:
                doubts.append((start, end))
        phones += rough
        first += count
    if len(doubts) > _MOST_DOUBTED_SHARE * len(parts):
        raise mismatch
    return without_holes(phones, duration), doubts


def _matching_phones(samples: Floats, words: Sequence[str], lexicon: Lexicon) -> list[Phone] | None:
    """Noise spoils pocketsphinx's scores too, so a doubtful case is put to our own speech model."""
    phones = sphinx.align_phones(samples, words, lexicon)
    if not phones or (misfit := sphinx.misfit(phones)) > _HOPELESS_MISFIT:
        return None
    if misfit > 1:
        request = Request(medium="audio", grammar=Grammar.of_phrases([words]), lexicon=lexicon)
        if decode_recording(request, Recording(Path("sound"), [samples], sphinx.RATE_HZ)).rejected:
            return None
    return phones


def without_holes(phones: Sequence[Phone], duration: float) -> list[Phone]:
    """The spoken phones, with one silence in each pause."""
    filled, reached = [], 0.0
    for phone in (phone for phone in phones if phone.word >= 0):
        start, end = round(phone.start, 4), round(phone.end, 4)
        if start > reached:
            filled.append(Phone(reached, start, SILENCE_NAME, -1, 0.0))
        filled.append(phone._replace(start=max(start, reached), end=end))
        reached = end
    if round(duration, 4) > reached:
        filled.append(Phone(reached, round(duration, 4), SILENCE_NAME, -1, 0.0))
    return filled


def timed_labels(labels: Labels, phones: Sequence[Phone], lexicon: Lexicon) -> Labels:
    """The labels with the visemes and the word times of phones that leave no holes."""
    visemes, words = [], dict[int, Word]()
    for start, end, phoneme, place, _ in phones:
        id = lexicon.inventory.id_of(phoneme) if place >= 0 else SILENCE
        visemes.append(Viseme(start, end, id, lexicon.inventory.names[id]))
        if place >= 0:
            words[place] = Word(words[place].start if place in words else start, end, labels.words[place])
    return replace(labels, visemes=tuple(visemes), timed_words=tuple(words.values()))
