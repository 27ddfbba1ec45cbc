"""From each frame's viseme to timed visemes, gaps and words, each with its confidence."""

from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from visemic.data.arrays import Floats, Ints
from visemic.data.frames import GAP_REASONS, Frames
from visemic.data.language.inventory import SILENCE
from visemic.data.segments import Gap, Phoneme, Viseme, Word
from visemic.decoding.worded import FoundWord, Worded
from visemic.recognisers.confidence import Calibration
from visemic.recognisers.model import Model

_NEARBY_SECONDS = 1.0
_WORST_FRAME = 6.0
_ALONE = 3.0
"""One word may fit so many times worse than the stretch around it."""
_LEAST_WORD_CLARITY = 0.65
"""Where the lips must make up for the sound, a language model's guesses only add errors."""


class Evidence(NamedTuple):
    """What a timeline needs of some consecutive frames. Frame i lasts from `clock[i]` to `clock[i + 1]`."""

    posteriors: Floats
    """(frames, visemes) from each frame alone, all tied states being equally likely beforehand."""
    clarity: Floats
    clock: Floats

    @staticmethod
    def of(model: Model, scores: Floats, block: Frames) -> Evidence:
        """From a block and what `Model.score_block` gave for it."""
        return Evidence(model.viseme_posteriors(scores), block.clarity, np.append(block.times[0], block.ends))

    @staticmethod
    def joined(parts: Iterable[Evidence]) -> Evidence:
        """Put parts end to end."""
        posteriors, clarities, clocks = zip(*parts, strict=True)
        clock = np.concatenate([clocks[0][:1], *(own[1:] for own in clocks)])
        return Evidence(np.concatenate(posteriors), np.concatenate(clarities), clock)

    def after(self, frames: int) -> Evidence:
        """Less the first so many frames."""
        return Evidence(*(column[frames:] for column in self))


def borne_out(worded: Worded, free: Ints, evidence: Evidence, most_misfit: float) -> Worded:
    """Keep the guessed words where they fit nearly as well as the `free` labels, which fill the rest."""
    assert worded.labels is not None
    frames, labels, words = np.arange(len(free)), free.copy(), []
    logs = np.log(evidence.posteriors + 1e-9)
    misfits = np.minimum(logs[frames, free] - logs[frames, worded.labels], _WORST_FRAME)
    speech = (free != SILENCE) | (worded.labels != SILENCE)
    for word in worded.words:
        own = slice(word.edges[0], word.edges[-1])
        edges = evidence.clock[[own.start, own.stop]] + (-_NEARBY_SECONDS, _NEARBY_SECONDS)
        nearby = slice(*np.searchsorted(evidence.clock, edges))
        misfit = misfits[nearby].sum() / speech[nearby].sum()
        fits = misfit <= most_misfit and misfits[own].mean() <= _ALONE * most_misfit
        if fits and evidence.clarity[own].mean() >= _LEAST_WORD_CLARITY:
            labels[own] = worded.labels[own]
            words.append(word)
    return replace(worded, labels=labels, words=words)


def timeline_of(
    model: Model, labels: Ints, evidence: Evidence, calibration: Calibration | None = None
) -> list[Viseme | Gap]:
    """Merge the runs of equal labels, which are those of the first frames of `evidence`."""
    calibration, clarity = calibration or model.calibration, evidence.clarity[: len(labels)]
    labels = np.where(clarity > 0, labels, clarity.astype(int) - 1)  # each kind of gap is its own below 0
    starts = np.flatnonzero(np.diff(labels, prepend=labels[0] + 1))
    lengths = np.diff(starts, append=len(labels))
    edges = evidence.clock[np.append(starts, len(labels))]
    mean = np.add.reduceat(evidence.posteriors[np.arange(len(labels)), labels], starts) / lengths
    calibrated = calibration.apply(labels[starts], mean, np.diff(edges))
    confidence = np.where(labels[starts] == SILENCE, mean, calibrated)
    mean_clarity = np.add.reduceat(clarity.clip(0), starts, dtype=float) / lengths
    confidence *= mean_clarity**calibration.clarity_power
    times = [round(edge, 6) for edge in edges.tolist()]
    rows = zip(times, times[1:], labels[starts].tolist(), confidence.round(3).tolist(), strict=False)
    return [
        Gap(start, end, GAP_REASONS.get(k + 1, model.gap_reason))
        if k < 0
        else Viseme(start, end, k, model.inventory.names[k], sure)
        for start, end, k, sure in rows
    ]


def timed_words(worded: Worded, timeline: list[Viseme | Gap], clock: Floats) -> tuple[Word, ...]:
    """Words that look the same share their confidence."""
    ends = np.array([segment.end for segment in timeline])
    confidences = np.array([getattr(segment, "confidence", 0.0) for segment in timeline])
    words = []
    for word, _, edges, others, _ in worded.words:
        first, stop = edges[0], edges[-1]
        middles = (clock[first:stop] + clock[first + 1 : stop + 1]) / 2
        places = np.minimum(np.searchsorted(ends, middles), len(ends) - 1)
        start, end = round(float(clock[first]), 6), round(float(clock[stop]), 6)
        chance = confidences[places].mean()
        if worded.probability is not None:
            # It is right if the sentence is, or else if all of its own visemes are.
            chance = worded.probability + (1 - worded.probability) * confidences[np.unique(places)].prod()
        elif worded.word_calibration:
            (chance,) = worded.word_calibration.apply(
                np.zeros(1, int), np.array([chance]), np.array([end - start])
            )
        words.append(Word(start, end, word, round(float(chance) / (1 + len(others)), 3), others))
    return tuple(words)


def phones_of(word: FoundWord, clock: Floats) -> tuple[Phoneme, ...]:
    """Each of the word's phonemes, with its times."""
    times = clock[list(word.edges)].round(6).tolist()
    return tuple(map(Phoneme, times, times[1:], word.phonemes, strict=False))
