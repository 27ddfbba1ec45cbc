"""From a folder of takes to a model of its phrases."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from visemic.data.errors import InputError, UsageError, VisemicError
from visemic.data.frames import join, why_unread
from visemic.data.language.lexicon import Lexicon
from visemic.recognisers.encoder import Encoder
from visemic.recognisers.front_end import mouths_of
from visemic.recognisers.lips import LipModel
from visemic.recognisers.model import Model
from visemic.recognisers.phrasebook import PAUSE_RANGE_SECONDS, Entry, Phrasebook, Take
from visemic.recognisers.phrases import PhraseModel
from visemic.recognisers.utterances import (
    LONGEST_SECONDS,
    PAUSE_SECONDS,
    Utterance,
    encoder_of,
    find_utterances,
)
from visemic.runtime.cache import Cache
from visemic.runtime.recording import Recording
from visemic.runtime.workers import Workers
from visemic.training.phrases.folder import is_empty, loose_takes, phrase_folders, takes_in

_STRAY_SHARE = 0.5
"""Beside a take's longest utterance, one that is shorter than this share of it is a stray movement."""

log = logging.getLogger("visemic")


def enrol_phrases(
    folder: Path, lips: Model, pause_seconds: float | None, *, workers: Workers, cache: Cache
) -> PhraseModel:
    """A take or a phrase that cannot be used is logged and left out."""
    encoder = encoder_of(lips)
    assert isinstance(lips, LipModel)
    pause_seconds = checked_pause(pause_seconds)
    subfolders = phrase_folders(folder)
    if not subfolders:
        raise InputError(folder, "holds no phrases; make a subfolder for each, and put its takes in it")
    for path in loose_takes(folder):
        log.warning("%s", InputError(path, "is in no phrase's subfolder, so it is left out"))
    files = [(text, path) for text, subfolder in subfolders.items() for path in takes_in(subfolder)]
    read = partial(read_take, encoder, pause_seconds, cache)
    results = workers.map(read, [path for _, path in files], "Enrolling")

    takes: dict[str, list[Take]] = {text: [] for text in subfolders}
    for (text, path), result in zip(files, results, strict=True):
        if isinstance(result, VisemicError):
            log.error("%s", result)
        else:
            takes[text].append(replace(result, name=path.relative_to(folder).as_posix()))

    entries = []
    for text, subfolder in subfolders.items():
        if not takes[text] and not is_empty(subfolder):
            log.error("%s", InputError(subfolder, "is left out, as it holds no video that can be used"))
        elif entry := entry_of(text, takes[text]):
            entries.append(entry)
        else:
            log.error("%s", InputError(subfolder, "holds no video, and its name is not English; add a take"))
    if not entries:
        raise InputError(folder, "holds no phrase that can be enrolled")
    return PhraseModel.of(lips, Phrasebook(tuple(entries), pause_seconds))


def checked_pause(pause_seconds: float | None) -> float:
    """The pause that ends a phrase, or for None the usual one. Raises UsageError if it is out of range."""
    if pause_seconds is None:
        return PAUSE_SECONDS
    least, most = PAUSE_RANGE_SECONDS
    if not least <= pause_seconds <= most:
        raise UsageError(f"the pause is {pause_seconds:g} s; wanted {least:g} to {most:g}")
    return pause_seconds


def entry_of(text: str, takes: Sequence[Take]) -> Entry | None:
    """A phrase with no takes can be read only if all its words are in the English dictionary."""
    if takes:
        return Entry(text, tuple(takes))
    lexicon = Lexicon()
    pronunciations = [lexicon.viseme_pronunciations(word) for word in lexicon.words_in(text)]
    if not pronunciations or not all(pronunciations):
        return None
    return Entry(text, visemes=tuple(int(viseme) for ways in pronunciations for viseme in ways[0]))


def read_take(encoder: Encoder, pause_seconds: float, cache: Cache, path: Path) -> Take:
    """Find the one utterance in a video. Raises InputError if it has none, or several."""
    mouths = join(mouths_of(Recording(path), cache, detector=encoder.detector))
    if not mouths.found.any():
        raise InputError(path, why_unread(mouths.clarity, LipModel.gap_reason))
    utterances = sorted(find_utterances(encoder, [mouths], pause_seconds), key=_seconds, reverse=True)
    if not utterances:
        raise InputError(path, "the mouth does not speak in it; record it again")
    longest, *others = utterances
    if _seconds(longest) > LONGEST_SECONDS - pause_seconds:
        raise InputError(path, f"is longer than the limit of {LONGEST_SECONDS:g} s for a phrase")
    if others and _seconds(others[0]) >= _STRAY_SHARE * _seconds(longest):
        pause = min(longest.end, others[0].end)
        raise InputError(path, f"has a pause at {pause:.1f} s; mouth the phrase once, or raise --pause")
    return take_of(path.name, longest)


def take_of(name: str, utterance: Utterance) -> Take:
    """What a model keeps of an utterance."""
    return Take(name, utterance.features.astype(np.float16))


def _seconds(utterance: Utterance) -> float:
    return utterance.end - utterance.start
