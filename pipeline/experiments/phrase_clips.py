"""Cutting short phrases out of timed sentences, with still frames around them."""

import zlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from visemic.data.corpus import Clip
from visemic.data.errors import InputError
from visemic.data.frames import Frames, join
from visemic.recognisers.encoder import Encoder
from visemic.recognisers.front_end import mouths_of
from visemic.recognisers.phrasebook import Phrasebook
from visemic.recognisers.utterances import Utterance, find_utterances
from visemic.runtime.cache import Cache
from visemic.runtime.recording import Recording
from visemic.training.lips.silent_heads import without_speech
from visemic.training.phrases.enrolment import entry_of, take_of

_STILL_PICTURES = (10, 30)
_NOISE_LEVELS = 1.0
_UNRELATED_SECONDS = (0.4, 1.6)


class Sample(NamedTuple):
    """A cut, and what was found in it."""

    text: str | None
    """None if it is no phrase."""
    utterances: list[Utterance]


def draw_phrasebook(
    samples: Sequence[Sample], takes: Mapping[str, int], rng: np.random.Generator
) -> tuple[Phrasebook, list[Sample]]:
    """Enrol each phrase from so many of its samples, or with 0 as typed. The unused samples come too."""
    entries, used = [], set[int]()
    for text, count in takes.items():
        own = [n for n, sample in enumerate(samples) if sample.text == text and len(sample.utterances) == 1]
        chosen = rng.permutation(own)[:count].tolist()
        entries.append(entry_of(text, [take_of("", samples[n].utterances[0]) for n in chosen]))
        used.update(chosen)
    unused = [sample for n, sample in enumerate(samples) if n not in used]
    return Phrasebook(tuple(filter(None, entries))), unused


def phrase_samples(encoder: Encoder, cache: Cache, place: slice, clip: Clip) -> list[Sample]:
    """Cut out the words at this place in the clip's sentence."""
    labels = clip.labels()
    if not labels or not labels.timed_words:
        raise InputError(clip.path, "has no timed words")
    mouths, rng = _mouths(encoder, cache, clip.path), _rng(clip)
    words = labels.timed_words[place]
    text = " ".join(word.word for word in words)
    return [_sample(encoder, text, _still(mouths, words[0].start, words[-1].end, rng))]


def unrelated_samples(encoder: Encoder, cache: Cache, clip: Clip) -> list[Sample]:
    """Cut three stretches of about a phrase's length out of any speech."""
    mouths, rng = _mouths(encoder, cache, clip.path), _rng(clip)
    samples = []
    for seconds in rng.uniform(*_UNRELATED_SECONDS, 3):
        start = rng.uniform(0, max(mouths.ends[-1] - seconds, 0))
        samples.append(_sample(encoder, None, _still(mouths, start, start + seconds, rng)))
    return samples


def silent_samples(encoder: Encoder, cache: Cache, clip: Clip) -> list[Sample]:
    """Make this face sway, smile, yawn or chew for three seconds."""
    return [_sample(encoder, None, without_speech(_mouths(encoder, cache, clip.path), _rng(clip)))]


def _mouths(encoder: Encoder, cache: Cache, path: Path) -> Frames:
    return join(mouths_of(Recording(path), cache, detector=encoder.detector))


def _rng(clip: Clip) -> np.random.Generator:
    return np.random.default_rng(zlib.crc32(clip.name.encode()))


def _sample(encoder: Encoder, text: str | None, mouths: Frames) -> Sample:
    """The pictures are dropped, since many samples are held at once."""
    found = find_utterances(encoder, [mouths])
    return Sample(text, [one._replace(mouths=one.mouths.holding(one.mouths.times)) for one in found])


def _still(mouths: Frames, start: float, end: float, rng: np.random.Generator) -> Frames:
    """The pictures from `start` to `end`, with the first and the last held, and a camera's noise on all."""
    inside = np.flatnonzero((mouths.ends > start + 1e-6) & (mouths.times < end - 1e-6))
    rows = np.pad(inside, rng.integers(*_STILL_PICTURES, 2), "edge")
    values = mouths.values[rows]
    noisy = values["crop"] + rng.normal(0, _NOISE_LEVELS, values["crop"].shape)
    values["crop"] = noisy.round().clip(0, 255)
    edges = np.arange(len(rows) + 1) * np.median(mouths.ends - mouths.times)
    return Frames(edges[:-1], edges[1:], mouths.clarity[rows], values)
