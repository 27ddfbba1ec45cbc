"""Measuring a lip model on footage whose labels are at hand."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence

import numpy as np

from visemic.data.grammar import Grammar
from visemic.data.scoring import pair_up
from visemic.data.track import Track
from visemic.decoding import Decoder
from visemic.evaluation import ClipScore, Evaluation, merged
from visemic.lips.footage import Footage
from visemic.lips.model import LipModel
from visemic.recording import Recording
from visemic.stages.normalise import normalise

_LISTED, _STRANGERS = 10, 20


def _read(decoder: Decoder, model: LipModel, footage: Footage) -> Track:
    return decoder.read(model.read_features(normalise(footage.mouths())), Recording(footage.clip.path))


def score_footage(model: LipModel, footage: Sequence[Footage], grammar: Grammar | None = None) -> Evaluation:
    decoder = Decoder(model, grammar, footage[0].clip.lexicon)
    clips = (ClipScore(each.clip.name, _read(decoder, model, each), each.labels, False) for each in footage)
    return Evaluation(model.inventory.names, tuple(clips), with_words=grammar is not None)


def accuracy_on_words(evaluation: Evaluation, words: Collection[str]) -> float:
    """Whole sentences are scored, and each error is charged to the word that was being said."""
    total = errors = 0
    for clip in evaluation.clips:
        said, read = merged(clip.reference.visemes), merged(clip.track.visemes)
        spans = [(word.start, word.end) for word in clip.reference.timed_words if word.word in words]
        for i, j in pair_up(*clip.strings):
            where = said[i] if i is not None else read[j or 0]
            if any(start <= (where.start + where.end) / 2 < end for start, end in spans):
                total += i is not None
                errors += i is None or j is None or said[i].id != read[j].id
    return 1 - errors / max(total, 1)


def rejection_rates(trials: Iterable[tuple[LipModel, Sequence[Footage]]], seed: int) -> dict[str, float]:
    """Each clip's sentence is put in a list of ten, which is also tried on clips that say something else."""
    random, kept, rejected = np.random.default_rng(seed), [], []
    trials = list(trials)
    sentences = sorted({each.labels.words for _, footage in trials for each in footage})
    for model, footage in trials:
        order = [footage[place] for place in random.permutation(len(footage))]
        step = min(_LISTED, max(len(order) // 2, 1))
        for listed in (order[first : first + step] for first in range(0, len(order), step)):
            padding = (sentences[place] for place in random.permutation(len(sentences)))
            phrases = list(dict.fromkeys([*(each.labels.words for each in listed), *padding]))[:_LISTED]
            decoder = Decoder(model, Grammar.of_phrases(phrases), footage[0].clip.lexicon)
            others = [
                order[i] for i in random.permutation(len(order)) if order[i].labels.words not in phrases
            ]
            kept += [not _read(decoder, model, each).rejected for each in listed]
            rejected += [_read(decoder, model, each).rejected for each in others[:_STRANGERS]]
    return {"listed_kept": float(np.mean(kept)), "others_rejected": float(np.mean(rejected))}
