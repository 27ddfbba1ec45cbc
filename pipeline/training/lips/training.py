"""Training a lip model from a corpus."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from visemic.bundled import BUNDLED
from visemic.data.corpus import Corpus
from visemic.data.errors import InputError, VisemicError
from visemic.data.frames import Frames, join
from visemic.data.language.inventory import Inventory
from visemic.models.boosting import boost
from visemic.recognisers.lips import LipModel
from visemic.recognisers.model import Card
from visemic.recognisers.store import load_model
from visemic.runtime.cache import Cache
from visemic.runtime.workers import Workers, one_thread
from visemic.stages.quantise import SYMBOLS
from visemic.training.cards import TrainingClip, card_of
from visemic.training.held_out import HeldOut
from visemic.training.lips.augmentation import augment
from visemic.training.lips.corpus import Cut, LabelledClip, cuts_of, labelled_clips
from visemic.training.lips.hmms import Back, HmmTrainingSet, assemble
from visemic.training.lips.network import Front, Sampler, fit_front
from visemic.training.lips.realignment import flat_start, realign
from visemic.training.lips.recipes import ALIGNING, LipRecipe, named_recipe
from visemic.training.tuning import LEAST_VISEMES, Example, Rejection, tune_confidence, tune_penalty

_MOST_HELD_OUT_CUTS = 80
_DRAWS_A_CUT = 6
_PENALTY_STEP = 0.5
_REALIGNMENTS = 3
_LONGEST_FLAT_SECONDS = 15.0
"""A flat start cannot find its way through more, so the bundled model first times longer clips."""

log = logging.getLogger("visemic")


def train_lips(
    corpus: Corpus, *, workers: Workers, cache: Cache, seed: int = 0, recipe: str | LipRecipe = "default"
) -> LipModel:
    """A clip that cannot be used, or whose transcript does not match its sound, is skipped and logged."""
    recipe, inventory = named_recipe(recipe), corpus.lexicon.inventory
    with labelled_clips(corpus, workers, cache) as clips:
        clips = with_times(clips, inventory, workers, seed)
        if not any(len(cut.speech) for cut in cuts_of(clips)):
            raise InputError(corpus.root, "its labels hold no speech")
        if unseen := unseen_visemes(cuts_of(clips), inventory):
            log.warning(
                "%s: no samples of %s, so the model cannot read those", corpus.root, ", ".join(unseen)
            )
        return fit_lips(clips, inventory, recipe, workers, seed)


def fit_lips(
    clips: Sequence[LabelledClip], inventory: Inventory, recipe: LipRecipe, workers: Workers, seed: int
) -> LipModel:
    """Fit every stage to clips whose visemes are timed, and tune on some that are held out."""
    rng = np.random.default_rng(seed)
    cuts, held_out = hold_out(cuts_of(clips), recipe.held_out_share, rng)
    with one_thread():
        sampler = Sampler(cuts, recipe, workers, rng)
        front = fit_front(sampler, len(inventory))
        back = Back.quantising(hmm_training_set(sampler, front), recipe.codebooks, recipe.codebook_share, rng)
        ensemble = boost(back.symbols, SYMBOLS, back.segments, front.tying, recipe.boosting)
        return tune_lips(
            assemble(front, back, ensemble, recipe.search, inventory, lip_card(clips, recipe.name)), held_out
        )


def hmm_training_set(sampler: Sampler, front: Front) -> HmmTrainingSet:
    """Draw and project the samples that the codebooks and the HMMs are fitted to."""
    count = min(sampler.recipe.hmm_cuts, _DRAWS_A_CUT * len(sampler.cuts))
    return HmmTrainingSet.of(sampler.draws(count, front.pca), front, sampler.recipe, sampler.rng)


def unseen_visemes(cuts: Sequence[Cut], inventory: Inventory) -> list[str]:
    """The names of the visemes that no cut has a sample of."""
    seen = {id for cut in cuts for id in cut.speech["context"][:, 0].tolist()}
    return [name for id, name in enumerate(inventory.names) if id and id not in seen]


def lip_card(clips: Sequence[LabelledClip], recipe: str) -> Card:
    """The card of a model that was trained on these clips."""
    sources = [TrainingClip(labelled.clip.talker, labelled.key) for labelled in clips]
    seconds = sum(labelled.parts[-1][2] for labelled in clips)
    return card_of(recipe, f"Trained on {len(clips)} clips of video.", sources, seconds)


def with_times(
    clips: Sequence[LabelledClip],
    inventory: Inventory,
    workers: Workers,
    seed: int,
    start: LipModel | None = None,
) -> list[LabelledClip]:
    """Give the silent clips timed visemes: by the model `start`, or by a flat start and small models."""
    timed, silent = (
        [labelled for labelled in clips if bool(labelled.labels.visemes) == has] for has in (True, False)
    )
    if not silent:
        return timed
    if start:
        return timed + _realigned(start, silent, workers)
    short = [
        labelled
        for labelled in silent
        if labelled.labels.timed_words or labelled.parts[-1][2] <= _LONGEST_FLAT_SECONDS
    ]
    if long := [
        labelled
        for labelled in silent
        if labelled.parts[-1][2] > _LONGEST_FLAT_SECONDS and not labelled.labels.timed_words
    ]:
        bundled = load_model(BUNDLED["video"])
        assert isinstance(bundled, LipModel)
        long = _realigned(bundled, long, workers)
    silent = [*workers.results(flat_start, short), *long]
    for number in range(1, _REALIGNMENTS + 1):
        log.info(
            "Aligning %d silent clips to their transcripts, round %d of %d",
            len(silent),
            number,
            _REALIGNMENTS,
        )
        silent = _realigned(fit_lips(timed + silent, inventory, ALIGNING, workers, seed), silent, workers)
    return timed + silent


def _realigned(model: LipModel, clips: Sequence[LabelledClip], workers: Workers) -> list[LabelledClip]:
    aligned = []
    for result in workers.map(partial(realign, model), clips, "Aligning"):
        if isinstance(result, VisemicError):
            log.error("Skipped %s", result)
        else:
            aligned.append(result)
    return aligned


def hold_out(cuts: Sequence[Cut], share: float, rng: np.random.Generator) -> tuple[list[Cut], list[Cut]]:
    """Those to train on and those to tune on: whole talkers, if there are enough to spare one."""
    shuffled = [cuts[place] for place in rng.permutation(len(cuts))]
    by_talker = HeldOut.choose([cut.talker for cut in cuts], share, rng)
    for held_out in (by_talker, replace(by_talker, talkers=frozenset())):
        held = [cut for number, cut in enumerate(shuffled) if held_out.holds(cut.talker, number)]
        tuning = held[:_MOST_HELD_OUT_CUTS]
        if sum(len(cut.speech) for cut in tuning) >= LEAST_VISEMES:
            withheld = {cut.file for cut in (held if held_out.talkers else tuning)}
            return [cut for cut in cuts if cut.file not in withheld], tuning
    return list(cuts), []


def example_of(model: LipModel, cut: Cut) -> Example:
    """A held-out cut, as tuning takes it."""
    augmented = augment(cut, 0, 0)
    times = np.arange(len(augmented.values) + 1) / model.frame_rate_hz
    frames = Frames(times[:-1], times[1:], augmented.labelled.astype(np.float32), augmented.values)
    said = cut.segments[np.unique(augmented.segments[augmented.labelled])]["context"][:, 0]
    return Example(join(model.read_features([frames])), said.tolist())


def penalised(model: LipModel, more: float) -> LipModel:
    """The model with each viseme costing so much more."""
    durations = model.hmms.log_durations.copy()
    durations[1:] -= more
    pruning = replace(model.pruning, beam=model.pruning.beam + max(more, 0))
    return replace(model, hmms=replace(model.hmms, log_durations=durations), pruning=pruning)


def tune_lips(model: LipModel, held_out: Sequence[Cut]) -> LipModel:
    """Set the insertion penalty, the confidence and the rejection on held-out cuts."""
    examples = [example for cut in held_out if (example := example_of(model, cut)).frames.found.any()]
    if not examples:
        return model
    model = tune_penalty(partial(penalised, model), examples, start=0, step=_PENALTY_STEP, lowest=-3)
    return tune_confidence(model, examples, Rejection())
