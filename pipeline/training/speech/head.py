"""Fitting a phoneme model to one voice or room, by training its head on the frozen network's output."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from visemic.data.arrays import Floats, Ints
from visemic.data.corpus import Clip, Corpus
from visemic.data.errors import InputError, UsageError, VisemicError
from visemic.data.frames import Frames, join
from visemic.data.labels import Labels
from visemic.data.language.inventory import SILENCE
from visemic.labelling.alignment import label_clip, listen
from visemic.labelling.cuts import utterances
from visemic.models.delay_network import UNLABELLED, DelayNetwork, Optimiser
from visemic.models.sound_network import STRIDE
from visemic.models.tying import STATES
from visemic.recognisers.phonemes import PhonemeModel
from visemic.runtime.cache import Cache
from visemic.runtime.recording import recording_of
from visemic.runtime.workers import Workers, one_thread
from visemic.stages.spectra import FRAME_RATE_HZ, timed
from visemic.training.adapting import adapted_if_better, held_out_apart
from visemic.training.cards import TrainingClip, adapted_card, card_of
from visemic.training.tuning import Example

_EPOCHS, _LEAST_STEPS, _RATE = 6, 100, 5e-4
_BATCH = 512
_DROPOUT = 0.15
_KEPT = 0.3
"""Of the old weights. A few minutes lack some phonemes, and these must not be forgotten."""
_ADVICE = "the model already suits this voice, or it needs more minutes with exact transcripts"

log = logging.getLogger("visemic")


class Piece(NamedTuple):
    """One utterance."""

    clip: TrainingClip
    steps: Floats
    """(steps, width) what the network gives."""
    states: Ints
    """(steps, STRIDE)"""
    visemes: list[int]


def adapt_phonemes(
    model: PhonemeModel,
    corpus: Corpus,
    *,
    workers: Workers,
    cache: Cache,
    seed: int = 0,
    transcripts: bool = True,
) -> PhonemeModel:
    """Clips with no transcript are labelled by the words that the bundled model finds in them."""
    if corpus.lexicon.inventory.names != model.inventory.names:
        raise UsageError(f"{corpus.root}: its visemes are not the model's; use train instead of adapt")
    pieces: list[Piece] = []
    for result in workers.map(partial(_pieces, model, cache, transcripts), corpus.clips, "Aligning"):
        if isinstance(result, VisemicError):
            log.error("Skipped %s", result)
        else:
            pieces += result
    seconds = sum(piece.states.size for piece in pieces) / FRAME_RATE_HZ
    card = adapted_card(model.card, card_of(model.card.recipe, "", {piece.clip for piece in pieces}, seconds))

    def fit(some: Sequence[Piece]) -> PhonemeModel:
        head = _trained(model.head, some, np.random.default_rng(seed))
        return replace(model, card=card, head=head.drawn_toward(model.head, _KEPT))

    with one_thread():
        return adapted_if_better(model, fit, _examples, held_out_apart(pieces), corpus.root, _ADVICE)


def _pieces(model: PhonemeModel, cache: Cache, transcripts: bool, clip: Clip) -> list[Piece]:
    recording = recording_of(clip)
    labels = label_clip(clip, cache) if transcripts else listen(clip, cache)
    speech = [viseme for viseme in labels.visemes if viseme.id != SILENCE]
    if not speech:
        raise InputError(clip.path, "holds no speech")
    for warning in labels.warnings:
        log.warning("%s: %s", clip.path, warning)
    features, pieces = join(model.features(recording, cache)), []
    spans = [(viseme.start, viseme.end) for viseme in speech]
    for start, end, said in utterances(spans, labels.doubts, float(features.ends[-1])):
        first, steps = round(start * FRAME_RATE_HZ), int((end - start) * FRAME_RATE_HZ) // STRIDE
        if (part := features.cut(first, first + STRIDE * steps)).size == STRIDE * steps > 0:
            values = model.network.run(part.values)
            states = _states(model, labels, part, model.posteriors_of(values, slice(0, steps)))
            own = TrainingClip(clip.talker, recording.key or "")
            pieces.append(
                Piece(
                    own, values.astype(np.float16), states.reshape(-1, STRIDE), [v.id for v in speech[said]]
                )
            )
    return pieces


def _states(model: PhonemeModel, labels: Labels, frames: Frames, posteriors: Floats) -> Ints:
    """Each viseme is cut into thirds. Where its phoneme is not known, the likeliest one is taken."""
    states, phonemes = (
        np.full(frames.size, UNLABELLED),
        {phone.start: phone.phoneme for phone in labels.phones},
    )
    for viseme in labels.visemes:
        first, stop = np.searchsorted(frames.times + 0.5 / FRAME_RATE_HZ, [viseme.start, viseme.end])
        if stop > first and viseme.id == SILENCE:
            states[first:stop] = SILENCE
        elif stop > first:
            fits = np.where(
                model.value_roots // STATES == viseme.id, np.exp(posteriors[first:stop]).sum(axis=0), -1
            )
            name = phonemes.get(viseme.start)
            phoneme = model.phonemes.index(name) if name in model.phonemes else fits.argmax() // STATES
            states[first:stop] = STATES * phoneme + STATES * (np.arange(stop - first) + 0.5) // (stop - first)
    return states


def _trained(head: DelayNetwork, pieces: Sequence[Piece], rng: np.random.Generator) -> DelayNetwork:
    values = np.concatenate([piece.steps for piece in pieces])
    states = np.concatenate([piece.states for piece in pieces])
    optimiser, around = Optimiser(head, _RATE, rng, dropout=_DROPOUT), np.arange(-head.reach, head.reach + 1)
    steps = max(_EPOCHS * len(values) // _BATCH, _LEAST_STEPS)
    for step in range(steps):
        places = rng.integers(len(values), size=_BATCH)
        inputs = values[(around[:, None] + places).clip(0, len(values) - 1)].astype(np.float32)
        inputs *= (rng.random(inputs.shape, np.float32) >= _DROPOUT) / np.float32(1 - _DROPOUT)
        optimiser.step(inputs, states[None, places], step / steps)
    return optimiser.network


def _examples(model: PhonemeModel, pieces: Sequence[Piece]) -> list[Example]:
    return [
        Example(
            timed(model.posteriors_of(piece.steps.astype(np.float32), slice(0, len(piece.steps)))),
            piece.visemes,
        )
        for piece in pieces
    ]
