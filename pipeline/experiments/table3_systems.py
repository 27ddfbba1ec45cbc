"""The systems of Table 3 and its ablation: training each on a fold, and trying it on that fold's samples."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from typing import NamedTuple

import numpy as np

from visemic.bundled import ENCODER_WITHOUT_GRID
from visemic.data.frames import join
from visemic.data.language.inventory import Inventory
from visemic.data.scoring import spoken
from visemic.experiments.table3_samples import Fold, Sample
from visemic.models.hmm import baum_welch
from visemic.models.reference import hmmlearn_baum_welch
from visemic.models.search import LevelBuilder, Pruning
from visemic.recognisers.front_end import Descriptors, FrontEnd
from visemic.recognisers.lips import LipModel
from visemic.recognisers.store import load_encoder
from visemic.runtime.workers import Workers
from visemic.training.lips.corpus import LabelledClip, cuts_of
from visemic.training.lips.hmms import Back, assemble
from visemic.training.lips.network import fit_front
from visemic.training.lips.recipes import PAPER, LipRecipe, ProjectionRecipe, Schedule
from visemic.training.lips.sampler import Sampler
from visemic.training.lips.training import hmm_training_set, lip_card, with_times

_SPARE_LEVELS = 3
_PRUNING = Pruning(beam=25.0, most=12_000)


def _variant(
    recipe: LipRecipe,
    penalty: float,
    *,
    boosting: dict | None = None,
    search: dict | None = None,
    **changes: object,
) -> LipRecipe:
    weights = replace(recipe.search, penalty=penalty, **search or {})
    return replace(recipe, boosting=replace(recipe.boosting, **boosting or {}), search=weights, **changes)  # type: ignore[arg-type]


# Every setting was chosen inside grid-s1-train. Priors would amount to a viseme n-gram, which the protocol
# rules out. An item is cut at its very boundaries, so settings that keep the timing sharp do best.
_PROJECTION = ProjectionRecipe(
    Schedule(1.5, 200, 1600, 6e-3), short_context_share=0.35, power=0.35, posterior_weight=0, scrambling=0.4
)
_DEFAULT = _variant(
    LipRecipe(augmentation=0, talker_power=1, most_states=450, network=_PROJECTION, codebook_share=0.2),
    -0.3,
    search={"duration_weight": 0.3, "prior_weight": 0, "context_prior_weight": 0, "viseme_share": 0},
)
_PAPER = _variant(PAPER, 2)
_TIMED = _variant(
    _PAPER,
    0,
    samples_per_viseme=None,
    search={"duration_weight": 1},
    boosting={"exits": _DEFAULT.boosting.exits},
)

RECIPES = {
    "default": {
        "single": _variant(
            _DEFAULT,
            1,
            codebooks=1,
            codebook_share=1,
            boosting={"members": 1, "smoothing_frames": 1, "backoff_frames": 1},
        ),
        "boosted": _DEFAULT,
    },
    "paper": {"single": _variant(_PAPER, 3, boosting={"members": 1}), "boosted": _PAPER},
}
CONTROL = _variant(_DEFAULT, _DEFAULT.search.penalty, boosting={"step": 0})
"""The same members and codebooks, with no reweighting."""
LADDER = {
    "+ all training samples": _variant(_PAPER, 2, samples_per_viseme=None),
    "+ fitted durations, and ending in the last state": _TIMED,
    "+ a codebook for each member, small steps, one path": _variant(
        _DEFAULT,
        -1,
        encoded=False,
        network=None,
        most_states=0,
        search={"duration_weight": 0.7},
        components=_PAPER.components,
        codebook_share=0.5,
    ),
    "+ the encoder and the projection": _variant(_DEFAULT, 0, most_states=0),
}
"""From the paper's recipe toward the default, which adds context-dependent states to the last."""


class Trial(NamedTuple):
    """Whether a sample was read exactly, with its level count given (μ1) and searched (μ2)."""

    sample: Sample
    mu1: bool
    mu2: bool


class Job(NamedTuple):
    """Systems that share a front end, on one fold."""

    systems: dict[str, LipRecipe]
    fold: Fold
    samples: list[Sample]
    isolated: list[Sample]
    """Single visemes, to be told apart with the level count given as one."""
    inventory: Inventory
    seed: int


def run_job(job: Job) -> dict[str, tuple[list[Trial], list[Trial]]]:
    """Each system's trials of the items and of the isolated visemes."""
    return {
        name: (
            try_on(model, job.fold.test, job.samples, _SPARE_LEVELS),
            try_on(model, job.fold.test, job.isolated, 0),
        )
        for name, model in train_systems(job)
    }


def train_systems(job: Job) -> Iterator[tuple[str, LipModel]]:
    """Everything is fitted to the fold's training clips alone. hmmlearn trains the single HMMs."""
    clips, inventory = with_times(job.fold.train, job.inventory, Workers(1), job.seed), job.inventory
    first, rng = next(iter(job.systems.values())), np.random.default_rng(job.seed)
    front_end: FrontEnd = load_encoder(ENCODER_WITHOUT_GRID) if first.encoded else Descriptors()
    sampler = Sampler(
        cuts_of(clips), front_end.features, first.augmentation, first.talker_power, Workers(1), rng
    )
    front = fit_front(front_end, sampler, first, inventory)
    for _, sharing in groupby(job.systems.items(), lambda system: system[1].samples_per_viseme):
        systems, backs = dict(sharing), {}
        training_set = hmm_training_set(sampler, front, next(iter(systems.values())))
        for name, recipe in systems.items():
            books = recipe.codebooks, recipe.codebook_share
            if books not in backs:
                backs[books] = Back.quantising(training_set, recipe, rng)
            train = baum_welch if recipe.boosting.members > 1 else hmmlearn_baum_welch
            ensemble = backs[books].boosted(front.tying, recipe.boosting, train)
            yield (
                name,
                assemble(front, backs[books], ensemble, recipe.search, inventory, lip_card(clips, name)),
            )


def try_on(
    model: LipModel, clips: Sequence[LabelledClip], samples: Sequence[Sample], spare_levels: int
) -> list[Trial]:
    """Level building with a free loop. A sample's frames are cut out after the front end has run."""
    if not samples:
        return []
    most = max(len(sample.item.reference) for sample in samples) + spare_levels
    builder, trials = LevelBuilder(model.hmms, range(1, most + 1), _PRUNING, cut=True), []
    by_clip = defaultdict(list)
    for sample in samples:
        by_clip[sample.clip].append(sample)
    for clip in (labelled for labelled in clips if labelled.clip.name in by_clip):
        symbols = join(model.read_mouths(clip.mouths())).values
        for sample in by_clip[clip.clip.name]:
            start, end = (round(time * model.frame_rate_hz) for time in (sample.start, sample.end))
            paths, truth = (
                builder.build(model.score(symbols[start : max(end, start + 1)])),
                list(sample.item.reference),
            )
            given, best = paths.get(len(truth)), max(paths.values(), default=None)
            mu1, mu2 = (path is not None and spoken(path.symbols) == truth for path in (given, best))
            trials.append(Trial(sample, mu1, mu2))
    return trials
