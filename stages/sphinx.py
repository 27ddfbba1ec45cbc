"""Aligning English words to sound with pocketsphinx, in which no model of ours has a say."""

import threading
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np

from visemic.data.arrays import Floats
from visemic.data.language.inventory import SILENCE_NAME
from visemic.data.language.lexicon import Pronunciation
from visemic.data.segments import Word

RATE_HZ = 16_000
FRAMES_PER_SECOND = 100
_WORST_SPEECH_SCORE, _WORST_SCORE = -30, -24

_CHUNK_SECONDS = 30

Ways = Sequence[Pronunciation]
"""One word, as the ways to say it in ARPAbet."""

_local = threading.local()


class Phone(NamedTuple):
    """One phoneme or pause of an alignment, with its times in seconds."""

    start: float
    end: float
    phoneme: str
    word: int
    """Its place in the transcript, or -1 for silence."""
    score: float
    """The mean log-likelihood of its frames against the best state at each, in pocketsphinx's units."""


class _Aligner:
    """A decoder with an empty dictionary, which is quick to load, that learns words as it meets them."""

    def __init__(self, decoder: Any) -> None:
        self.decoder = decoder
        self._names: dict[tuple[tuple[str, ...], ...], str] = {}

    def name(self, pronunciations: Ways) -> str:
        """Words go by their sound, so that two lexicons that disagree can share the decoder."""
        key = tuple(pronunciations)
        if key not in self._names:
            name = self._names[key] = f"w{len(self._names)}"
            for number, phonemes in enumerate(key, start=1):
                self.decoder.add_word(name if number == 1 else f"{name}({number})", " ".join(phonemes), False)
        return self._names[key]


def align_phones(samples: Floats, words: Sequence[Ways]) -> list[Phone] | None:
    """The phones of `words` in mono samples at RATE_HZ, or None if they cannot be made to fit."""
    if not hasattr(_local, "aligner"):
        from pocketsphinx import Decoder

        beams = {"beam": 1e-100, "wbeam": 1e-80, "pbeam": 1e-100}
        _local.aligner = _Aligner(Decoder(lm=None, dict=None, bestpath=False, loglevel="FATAL", **beams))
    decoder, sound = _local.aligner.decoder, pcm(samples)
    names = [_local.aligner.name(word) for word in words]
    try:
        decoder.set_align_text(" ".join(names))
        hear(decoder, sound)
        if decoder.hyp() is None:
            return None
        decoder.set_alignment()
        hear(decoder, sound)
    except RuntimeError:
        del _local.aligner
        return None
    phones, said = [], 0
    for word in decoder.get_alignment():
        spoken = word.name.startswith("w")
        for phone in word:
            start, end = phone.start / FRAMES_PER_SECOND, (phone.start + phone.duration) / FRAMES_PER_SECOND
            phoneme, place = (phone.name, said) if spoken else (SILENCE_NAME, -1)
            phones.append(Phone(start, end, phoneme, place, phone.score / phone.duration))
        said += spoken
    return phones if said == len(words) else None


def recognise(samples: Floats, words: Sequence[Ways]) -> tuple[list[str], list[Word]]:
    """A name for each of a script's words, and the names that are heard under the script's trigram."""
    from pocketsphinx import Decoder
    from pocketsphinx.lm import ArpaBoLM

    aligner = _Aligner(Decoder(lm=None, dict=None, loglevel="FATAL"))
    decoder, names = aligner.decoder, [aligner.name(word) for word in words]
    trigram = ArpaBoLM(text=" ".join(names), add_start=True, discount_mass=0.1)
    trigram.compute()
    with TemporaryDirectory() as folder:
        trigram.write_file(path := str(Path(folder, "script.arpa")))
        decoder.add_lm_file("script", path)
    decoder.activate_search("script")
    heard = []
    for first, stop in pairwise(_quiet_places(samples)):
        hear(decoder, pcm(samples[first:stop]))
        for word in decoder.seg() or ():
            start, end = (
                first / RATE_HZ + k / FRAMES_PER_SECOND for k in (word.start_frame, word.end_frame + 1)
            )
            if word.word.startswith("w"):
                heard.append(Word(start, end, word.word.partition("(")[0]))
    return names, heard


def _quiet_places(samples: Floats) -> list[int]:
    """Where to cut the sound into chunks: the quietest tenth of a second in the last third of each."""
    step, places = RATE_HZ // 10, [0]
    while len(samples) - places[-1] > _CHUNK_SECONDS * RATE_HZ:
        first = places[-1] + 2 * _CHUNK_SECONDS * RATE_HZ // 3
        tenths = samples[first : places[-1] + _CHUNK_SECONDS * RATE_HZ].reshape(-1, step)
        places.append(first + step * int(tenths.var(axis=1).argmin()) + step // 2)
    return [*places, len(samples)]


def misfit(phones: Sequence[Phone]) -> float:
    """How badly an alignment scores, as a share of the worst that true transcripts of clear speech do.

    Wrong words score badly on their own frames, and missing ones on the silence that covers them.
    """
    scores, seconds, words = np.array(
        [(phone.score, phone.end - phone.start, phone.word) for phone in phones]
    ).T
    speech, whole = (np.average(scores, weights=seconds * kept) for kept in (words >= 0, 1))
    return float(max(speech / _WORST_SPEECH_SCORE, whole / _WORST_SCORE))


def pcm(samples: Floats) -> bytes:
    """At a fixed level, and over a faint fixed noise, since digital silence upsets the cepstral mean."""
    level = 20_000 / max(float(np.abs(samples).max(initial=0)), 1e-6)
    return (samples * level + np.random.default_rng(0).normal(0, 1, len(samples))).astype(np.int16).tobytes()


def hear(decoder: Any, sound: bytes) -> None:
    """Run one utterance of 16-bit samples through a pocketsphinx decoder."""
    # The noise estimate would otherwise carry over, and a clip's labels would depend on the one before.
    decoder.reinit_feat()
    decoder.start_utt()
    decoder.process_raw(sound, full_utt=True)
    decoder.end_utt()
