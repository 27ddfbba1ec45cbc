"""Putting labels on the picture's clock: the offset of the sound, and the times of a silent clip's words."""

import logging
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from visemic.data.arrays import Floats
from visemic.data.errors import InputError
from visemic.data.frames import join
from visemic.data.language.inventory import SILENCE
from visemic.data.language.pronounce import pronunciations_of
from visemic.decoding.forced import align_phones
from visemic.decoding.synchrony import LEAST_EVIDENCE, Synchrony
from visemic.labelling.alignment import timed_labels, without_holes
from visemic.labelling.offsets import agreement, best_offsets
from visemic.models.search import Pruning
from visemic.recognisers.encoder import Encoder
from visemic.recognisers.lips import LipModel
from visemic.runtime.workers import Workers
from visemic.stages.describe import GROUPS
from visemic.stages.descriptors import descriptors
from visemic.training.lips.corpus import LabelledClip

_MOTION_OUTSIDE = 0.03
"""Speech is first taken to lie between the moments that leave this share of the motion on each side."""

log = logging.getLogger("visemic")


def with_offsets(
    clips: Sequence[LabelledClip], encoder: Encoder, workers: Workers, *, matching: bool = False
) -> list[LabelledClip]:
    """Find the offset of each clip whose labels were timed by its sound.

    With `matching`, one whose mouth does not make that sound is left out, and logged.
    """
    heard = [labelled for labelled in clips if labelled.labels.timed_by_sound]
    agreements = workers.results(partial(_agreement, encoder), heard, "Finding offsets")
    by_talker = defaultdict[str, list[tuple[str, Floats, float]]](list)
    for labelled, scores in zip(heard, agreements, strict=True):
        by_talker[labelled.clip.talker].append((labelled.clip.name, scores, labelled.duration))
    found: dict[str, Synchrony] = {}
    for rows in by_talker.values():
        names, all_scores, durations = zip(*rows, strict=True)
        found |= zip(names, best_offsets(all_scores, durations), strict=True)
    kept = []
    for labelled in clips:
        offset, evidence = found.get(labelled.clip.name, Synchrony(0.0, np.inf))
        if matching and evidence < LEAST_EVIDENCE:
            log.warning("Left out %s: the mouth is not seen to make its sound", labelled.clip.path)
        else:
            kept.append(replace(labelled, offset_seconds=offset))
    return kept


def _agreement(encoder: Encoder, labelled: LabelledClip) -> Floats:
    return agreement(encoder, labelled.mouths(), labelled.labels.visemes, labelled.clip.lexicon.inventory)


def flat_start(labelled: LabelledClip) -> LabelledClip:
    """Share out each word's time, or failing that the time in which the mouth moves, evenly."""
    lexicon, labels, duration = labelled.clip.lexicon, labelled.labels, labelled.duration
    stretches = [(word.start, word.end, [word.word]) for word in labels.timed_words]
    timed: list[tuple[float, float, int]] = []
    for start, end, words in stretches or [(*_moving_span(labelled), list(labels.words))]:
        ids = [id for word in words for id in lexicon.inventory.ids_of(pronunciations_of(word, lexicon)[0])]
        edges = np.linspace(start, end, len(ids) + 1).tolist()
        timed += [(timed[-1][1] if timed else 0.0, start, SILENCE), *zip(edges, edges[1:], ids, strict=False)]
    return labelled.with_visemes([*timed, (timed[-1][1], duration, SILENCE)], labels.timed_words)


def _moving_span(labelled: LabelledClip) -> tuple[float, float]:
    blocks = descriptors(labelled.mouths())
    motion = join(b.holding(np.square(b.values[:, GROUPS[2] : GROUPS[3]]).sum(axis=1)) for b in blocks)
    shares: Floats = np.cumsum(motion.values + 1e-9) / np.sum(motion.values + 1e-9)
    first, last = np.searchsorted(shares, [_MOTION_OUTSIDE, 1 - _MOTION_OUTSIDE])
    return float(motion.times[first]), float(motion.ends[last])


def realign(model: LipModel, labelled: LabelledClip) -> LabelledClip:
    """The model's forced alignment of the transcript. It may be of another language, as a first guess."""
    lexicon, labels = labelled.clip.lexicon, labelled.labels
    blocks = model.read_mouths(labelled.mouths())
    phones = align_phones(
        model,
        labels.words,
        lexicon,
        blocks,
        Pruning(40 * model.pruning.beam, max(model.most_word_hypotheses, 10_000)),
    )
    if not phones:
        raise InputError(labelled.clip.path, "its transcript cannot be made to fit it")
    return replace(labelled, labels=timed_labels(labels, without_holes(phones, labelled.duration), lexicon))
