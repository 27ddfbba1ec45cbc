"""The video paper's Table 3: single against boosted HMMs on seven words and phrases."""

import logging
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from visemic.bundled import ENCODER_WITHOUT_GRID
from visemic.data.corpus import Corpus
from visemic.data.errors import InputError, UsageError
from visemic.data.files.protection import Outputs
from visemic.data.language.inventory import SILENCE, Inventory
from visemic.experiments.table3_report import FILES, Results, write_results
from visemic.experiments.table3_samples import (
    MOST_SAMPLES,
    Fold,
    Item,
    Sample,
    at_most,
    choose_items,
    cross_validation,
    samples_in,
)
from visemic.experiments.table3_systems import CONTROL, LADDER, RECIPES, Job, Trial, run_job
from visemic.recognisers.store import load_encoder
from visemic.runtime.cache import Cache
from visemic.runtime.workers import Workers
from visemic.training.lips.corpus import LabelledClip, cuts_of, labelled_clips
from visemic.training.lips.recipes import LipRecipe
from visemic.training.lips.training import unseen_visemes

SYNTHETIC = "SYNTHETIC: a drawn talker. These rates say nothing of accuracy on people."
REAL_RUN = "For the real run:\n  .venv/bin/visemic download grid --talkers 1\n  make table3 VIDEOS=grid"

log = logging.getLogger("visemic")


def run_table3(
    videos: Path | None,
    output: Path,
    *,
    workers: Workers,
    cache: Cache,
    train: Path | None = None,
    items: Path | None = None,
    test_clips: Path | None = None,
    paper_durations: bool = False,
    ablation: bool = True,
    seed: int = 0,
    force: bool = False,
) -> str:
    """Write table3.json, .md, .csv and .png in `output`, and return the tables as text."""
    if videos is None and (train or test_clips):
        raise UsageError("a training corpus or a list of test clips needs a folder of videos too")
    given, outputs = videos, Outputs((items, test_clips), force)
    for name in FILES:
        outputs.check(output / name, given)
    with ExitStack() as stack:
        if synthetic := videos is None:
            from visemic.synthetic import draw_corpus

            log.info("Drawing a synthetic corpus")
            train, videos = draw_corpus(stack.enter_context(TemporaryDirectory()), seed)
        assert videos
        chosen, corpus = choose_items(Corpus.open(videos, exclude=output), items)
        first = {clip.name for clip in Corpus.open(videos, clips=test_clips).clips} if test_clips else set()
        clips = stack.enter_context(labelled_clips(corpus, workers, cache))
        known = set(load_encoder(ENCODER_WITHOUT_GRID).card.clip_hashes)
        if seen := next((labelled for labelled in clips if labelled.key in known), None):
            raise InputError(seen.clip.path, "the encoder was trained on it, so it cannot be tested")
        folds = cross_validation(clips, first, seed)
        if train:
            others, keys = (
                stack.enter_context(labelled_clips(Corpus.open(train), workers, cache)),
                {f.key for f in clips},
            )
            folds = [Fold([labelled for labelled in others if labelled.key not in keys], clips)]
        if not all(fold.train for fold in folds):
            raise InputError(train or videos, "has too few clips to train on, apart from those tested")
        found = [sample for clip in clips for sample in samples_in(clip, chosen)]
        if not found:
            raise InputError(videos, "no item was found with times; a silent clip must hold one item alone")
        samples = at_most(found, MOST_SAMPLES, seed)
        opening = {labelled.clip.name for labelled in folds[0].test} & (first or {s.clip for s in found})
        apart = at_most([sample for sample in found if sample.clip in opening], MOST_SAMPLES, seed)
        inventory = corpus.lexicon.inventory
        isolated = at_most(list(_single_visemes(clips, inventory)), MOST_SAMPLES, seed)
        jobs = _jobs(folds, sorted({*samples, *apart}), apart, isolated, inventory, seed, ablation)
        trials, singles = _run(list(jobs), workers, paper_durations)
        unseen = {name for fold in folds for name in unseen_visemes(cuts_of(fold.train), inventory)}
    if synthetic:
        source = SYNTHETIC
    else:
        protocol = (
            "trained on other recordings" if train else f"{len(folds)}-fold cross-validation over whole clips"
        )
        source = f"The paper's protocol, but not its recordings: {len(clips)} clips, {protocol}."
    results = Results(
        source,
        synthetic,
        inventory.names,
        chosen,
        samples,
        apart,
        bool(first),
        trials,
        singles,
        sorted(unseen),
        paper_durations,
    )
    return write_results(results, output, given, force) + (f"\n{REAL_RUN}\n" if synthetic else "")


def _single_visemes(clips: Sequence[LabelledClip], inventory: Inventory) -> Iterator[Sample]:
    for clip in clips:
        for viseme in (viseme for viseme in clip.labels.visemes if viseme.id != SILENCE):
            yield Sample(
                clip.clip.name, viseme.start, viseme.end, Item(inventory.names[viseme.id], (viseme.id,))
            )


def _jobs(
    folds: Sequence[Fold],
    samples: list[Sample],
    apart: list[Sample],
    isolated: list[Sample],
    inventory: Inventory,
    seed: int,
    ablation: bool,
) -> Iterator[Job]:
    """The recipes run on every fold. The ablation, which trains more networks, runs on the first."""
    for recipe, columns in RECIPES.items():
        systems = {f"{recipe} {column}": settings for column, settings in columns.items()}
        for fold in folds:
            control = {"control": CONTROL} if recipe == "default" else {}
            yield Job(systems | control, fold, samples, isolated, inventory, seed)
    if ablation:
        words = {word for sample in samples for word in sample.item.text.split()}
        blind = folds[0]._replace(train=[labelled.without(words) for labelled in folds[0].train])
        if any(len(cut.speech) for cut in cuts_of(blind.train)) and all(
            labelled.labels.timed_words or not words & set(labelled.labels.words) for labelled in blind.train
        ):
            systems = {f"unseen {column}": settings for column, settings in RECIPES["default"].items()}
            yield Job(systems, blind, apart, [], inventory, seed)
        for name, step in reversed(LADDER.items()):
            yield Job({name: step}, folds[0], apart, [], inventory, seed)


def _run(jobs: list[Job], workers: Workers, paper_durations: bool) -> tuple[dict[str, list[Trial]], ...]:
    def as_asked(recipe: LipRecipe) -> LipRecipe:
        wanted = paper_durations and recipe.name == "paper" and not recipe.search.duration_weight
        return replace(recipe, search=replace(recipe.search, paper_durations=wanted))

    jobs = [
        job._replace(systems={name: as_asked(settings) for name, settings in job.systems.items()})
        for job in jobs
    ]
    trials, singles = defaultdict[str, list[Trial]](list), defaultdict[str, list[Trial]](list)
    for result in replace(workers, jobs=workers.cores).results(run_job, jobs, "Training and testing"):
        for name, (of_items, of_visemes) in result.items():
            trials[name] += of_items
            singles[name] += of_visemes
    return trials, singles
