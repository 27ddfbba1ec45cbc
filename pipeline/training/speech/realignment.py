"""Forced realignment of the training transcripts, and finding those that do not match their sound."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import compress

import numpy as np

from visemic.data.arrays import Floats
from visemic.data.language.inventory import SILENCE
from visemic.decoding.forced import force_align
from visemic.models.search import HmmSet, Pruning
from visemic.models.tying import STATES
from visemic.training.speech.corpus import Shard, Utterance

Scorer = Callable[[Floats], Floats]
"""From an utterance's features to its (frames, tied states) log-likelihoods."""

_PRUNINGS = (Pruning(beam=150.0, most=2000), Pruning(beam=2000.0, most=8000))
"""The second is for when the first loses every path."""
_DEVIATIONS = 4.5
_LEAST_EXCESS = 1.5
"""An outlier's misfit is both this many robust deviations and this many nats a frame above the median."""


def pronouncer(shard: Shard, symbol_of: dict[str, int]) -> Callable[[str], list[tuple[int, ...]]]:
    """A function that gives a word's pronunciations in the models' symbols."""
    return lambda word: list(
        dict.fromkeys(
            tuple(map(symbol_of.__getitem__, pronunciation)) for pronunciation in shard.vocabulary[word]
        )
    )


def first_transcriptions(shard: Shard, symbol_of: dict[str, int]) -> Shard:
    """Each word in its first pronunciation, with an optional pause on either side."""
    pronounce = pronouncer(shard, symbol_of)

    def transcribed(utterance: Utterance) -> Utterance:
        symbols = np.array(
            [SILENCE, *(k for word in utterance.words for k in (*pronounce(word)[0], SILENCE))]
        )
        return replace(utterance, symbols=symbols[_beginnings(symbols)])

    return replace(shard, utterances=tuple(map(transcribed, shard.utterances)))


def realign(hmms: HmmSet, score: Scorer, symbol_of: dict[str, int], shard: Shard) -> tuple[Shard, Floats]:
    """The shard with new transcriptions, and each utterance's misfit.

    That is how far its path scores below the best state at each frame, for each frame of speech.
    """
    pronounce = pronouncer(shard, symbol_of)
    utterances, misfits = list(shard.utterances), np.full(len(shard.utterances), np.inf)
    for place, (utterance, features) in enumerate(shard.read()):
        scores = score(features)
        scores -= scores.max(axis=1, keepdims=True)
        tries = (
            force_align(hmms, [utterance.words], pronounce, [scores[..., None]], pruning)
            for pruning in _PRUNINGS
        )
        if alignment := next(filter(None, tries), None):
            path = alignment.path
            starts, _, symbols = np.array(path.segments)[:, :3].T
            begins = _beginnings(symbols)
            symbols, lengths = symbols[begins], np.diff(starts[begins], append=len(features))
            utterances[place] = replace(utterance, symbols=symbols, lengths=lengths)
            speech = np.repeat(symbols != SILENCE, lengths) | (scores.argmax(axis=1) >= STATES)
            misfits[place] = -path.score / max(speech.sum(), 1)
    return replace(shard, utterances=tuple(utterances)), misfits


def outliers(results: Sequence[tuple[Shard, Floats]], worst: float) -> tuple[list[Shard], list[Utterance]]:
    """The shards less their outliers, and those. Held-out speech fits less well, so it has its own limit."""
    limits = {
        held: _limit(np.concatenate([misfits for shard, misfits in results if shard.held_out == held]))
        for held in {shard.held_out for shard, _ in results}
    }
    shards, dropped = [], list[Utterance]()
    for shard, misfits in results:
        fits = misfits <= min(limits[shard.held_out], worst)
        dropped += compress(shard.utterances, ~fits)
        if fits.any():
            shards.append(replace(shard, utterances=tuple(compress(shard.utterances, fits))))
    return shards, dropped


def _limit(misfits: Floats) -> float:
    if not len(misfits := misfits[np.isfinite(misfits)]):
        return 0.0
    median = np.median(misfits)
    return float(median + max(_DEVIATIONS * 1.4826 * np.median(np.abs(misfits - median)), _LEAST_EXCESS))


def _beginnings(symbols: Floats) -> Floats:
    """Every symbol but a silence that goes on from the one before."""
    return np.append(True, (symbols[1:] != SILENCE) | (symbols[:-1] != SILENCE))
