"""Training a lip model from a corpus."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from visemic.bundled import BUNDLED
from visemic.cache import Cache
from visemic.data.corpus import Corpus
from visemic.data.errors import InputError, VisemicError
from visemic.data.frames import Frames, join
from visemic.data.inventory import Inventory
from visemic.lips.back import Back, Rehearsal, assemble
from visemic.lips.disguise import show
from visemic.lips.footage import Footage, Take, gathered, takes_of
from visemic.lips.front import Front, Screening, fit_front
from visemic.lips.model import LipModel
from visemic.lips.recipes import ALIGNING, LipRecipe, named_recipe
from visemic.lips.silent import flat_start, realign
from visemic.model import Card, load_model
from visemic.models.boosting import boost
from visemic.stages.quantise import SYMBOLS
from visemic.tuning import (
    LEAST_VISEMES,
    Example,
    calibrated,
    climb,
    edits,
    judged,
    shortfalls,
    with_rejection,
)
from visemic.workers import Workers, one_thread

_MOST_HELD_OUT_TAKES = 80
_REHEARSALS_A_TAKE = 6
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
    with gathered(corpus, workers, cache) as footage:
        footage = with_times(footage, inventory, workers, seed)
        if not any(len(take.speech) for take in takes_of(footage)):
            raise InputError(corpus.root, "its labels hold no speech")
        if unseen := unseen_visemes(takes_of(footage), inventory):
            log.warning(
                "%s: no samples of %s, so the model cannot read those", corpus.root, ", ".join(unseen)
            )
        return fit_lips(footage, inventory, recipe, workers, seed)


def fit_lips(
    footage: Sequence[Footage], inventory: Inventory, recipe: LipRecipe, workers: Workers, seed: int
) -> LipModel:
    random = np.random.default_rng(seed)
    takes, held_out = hold_out(takes_of(footage), recipe.held_out_share, random)
    with one_thread():
        screening = Screening(takes, recipe, workers, random)
        front = fit_front(screening, len(inventory))
        back = Back.quantising(rehearse(screening, front), recipe.codebooks, recipe.codebook_share, random)
        ensemble = boost(back.symbols, SYMBOLS, back.segments, front.tying, recipe.boosting)
        return tuned(
            assemble(front, back, ensemble, recipe.search, inventory, card_of(footage, recipe.name)), held_out
        )


def rehearse(screening: Screening, front: Front) -> Rehearsal:
    count = min(screening.recipe.rehearsals, _REHEARSALS_A_TAKE * len(screening.takes))
    return Rehearsal.of(screening.showings(count, front.pca), front, screening.recipe, screening.random)


def unseen_visemes(takes: Sequence[Take], inventory: Inventory) -> list[str]:
    seen = {id for take in takes for id in take.speech["context"][:, 0].tolist()}
    return [name for id, name in enumerate(inventory.names) if id and id not in seen]


def card_of(footage: Sequence[Footage], recipe: str) -> Card:
    talkers, seconds = {each.clip.talker for each in footage}, sum(each.parts[-1][2] for each in footage)
    description = f"Trained on {len(footage)} clips of video."
    return Card(
        recipe, description, len(talkers), round(seconds, 1), tuple(sorted(each.key for each in footage))
    )


def with_times(
    footage: Sequence[Footage],
    inventory: Inventory,
    workers: Workers,
    seed: int,
    start: LipModel | None = None,
) -> list[Footage]:
    """Give the silent clips timed visemes: by the model `start`, or by a flat start and small models."""
    timed, silent = ([each for each in footage if bool(each.labels.visemes) == has] for has in (True, False))
    if not silent:
        return timed
    if start:
        return timed + _realigned(start, silent, workers)
    short = [each for each in silent if each.labels.timed_words or each.parts[-1][2] <= _LONGEST_FLAT_SECONDS]
    if long := [
        each for each in silent if each.parts[-1][2] > _LONGEST_FLAT_SECONDS and not each.labels.timed_words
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


def _realigned(model: LipModel, footage: Sequence[Footage], workers: Workers) -> list[Footage]:
    aligned = []
    for result in workers.map(partial(realign, model), footage, "Aligning"):
        if isinstance(result, VisemicError):
            log.error("Skipped %s", result)
        else:
            aligned.append(result)
    return aligned


def hold_out(
    takes: Sequence[Take], share: float, random: np.random.Generator
) -> tuple[list[Take], list[Take]]:
    """Those to train on and those to tune on: whole talkers, if there are enough to spare one."""
    order, talkers = random.permutation(len(takes)).tolist(), sorted({take.talker for take in takes})
    spared = random.permutation(talkers)[: int(share * len(talkers))].tolist()
    theirs = [i for i in order if takes[i].talker in spared]
    for chosen in (theirs if len(theirs) <= 3 * share * len(takes) else [], order[: int(share * len(takes))]):
        if sum(len(takes[i].speech) for i in chosen[:_MOST_HELD_OUT_TAKES]) >= LEAST_VISEMES:
            held = set(chosen if chosen is theirs else chosen[:_MOST_HELD_OUT_TAKES])
            return [take for i, take in enumerate(takes) if i not in held], [
                takes[i] for i in chosen[:_MOST_HELD_OUT_TAKES]
            ]
    return list(takes), []


def example_of(model: LipModel, take: Take) -> Example:
    showing = show(take, 0, 0)
    times = np.arange(len(showing.values) + 1) / model.frame_rate_hz
    frames = Frames(times[:-1], times[1:], showing.labelled.astype(np.float32), showing.values)
    said = take.segments[np.unique(showing.segments[showing.labelled])]["context"][:, 0]
    return Example(join(model.read_features([frames])), said.tolist())


def penalised(model: LipModel, more: float) -> LipModel:
    durations = model.hmms.log_durations.copy()
    durations[1:] -= more
    pruning = replace(model.pruning, beam=model.pruning.beam + max(more, 0))
    return replace(model, hmms=replace(model.hmms, log_durations=durations), pruning=pruning)


def tuned(model: LipModel, held_out: Sequence[Take]) -> LipModel:
    examples = [example for take in held_out if (example := example_of(model, take)).frames.found.any()]
    if not examples:
        return model
    model = penalised(
        model, climb(lambda more: edits(penalised(model, more), examples), 0, _PENALTY_STEP, -3)
    )
    return with_rejection(calibrated(model, judged(model, examples)), shortfalls(model, examples))
