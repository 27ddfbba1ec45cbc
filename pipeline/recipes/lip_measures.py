"""Measuring a lip model on clips whose labels are at hand."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence

import numpy as np

from visemic.data.language.grammar import Grammar
from visemic.data.scoring import pair_up
from visemic.data.track import Track
from visemic.decoding.decoder import Decoder
from visemic.labelling.evaluation import ClipScore, Evaluation, merged
from visemic.recognisers.lips import LipModel
from visemic.runtime.recording import Recording
from visemic.stages.normalise import normalise
from visemic.training.lips.corpus import LabelledClip

_LISTED, _IMPOSTORS = 10, 20


def _read(decoder: Decoder, model: LipModel, clips: LabelledClip) -> Track:
    return decoder.read(model.read_features(normalise(clips.mouths())), Recording(clips.clip.path))


def score_clips(model: LipModel, clips: Sequence[LabelledClip], grammar: Grammar | None = None) -> Evaluation:
    """Decode clips that are already tracked, and score them against their labels."""
    decoder = Decoder(model, grammar, clips[0].clip.lexicon)
    scores = (
        ClipScore(labelled.clip.name, _read(decoder, model, labelled), labelled.labels, False)
        for labelled in clips
    )
    return Evaluation(model.inventory.names, tuple(scores), with_words=grammar is not None)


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


def rejection_rates(trials: Iterable[tuple[LipModel, Sequence[LabelledClip]]], seed: int) -> dict[str, float]:
    """Each clip's sentence is put in a list of ten, which is also tried on clips that say something else."""
    rng, kept, rejected = np.random.default_rng(seed), [], []
    trials = list(trials)
    sentences = sorted({labelled.labels.words for _, clips in trials for labelled in clips})
    for model, clips in trials:
        order = [clips[place] for place in rng.permutation(len(clips))]
        step = min(_LISTED, max(len(order) // 2, 1))
        for listed in (order[first : first + step] for first in range(0, len(order), step)):
            padding = (sentences[place] for place in rng.permutation(len(sentences)))
            phrases = list(dict.fromkeys([*(labelled.labels.words for labelled in listed), *padding]))[
                :_LISTED
            ]
            decoder = Decoder(model, Grammar.of_phrases(phrases), clips[0].clip.lexicon)
            others = [order[i] for i in rng.permutation(len(order)) if order[i].labels.words not in phrases]
            kept += [not _read(decoder, model, labelled).rejected for labelled in listed]
            rejected += [_read(decoder, model, labelled).rejected for labelled in others[:_IMPOSTORS]]
    return {"listed_kept": float(np.mean(kept)), "others_rejected": float(np.mean(rejected))}
