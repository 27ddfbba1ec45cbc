"""The bundled lip model and encoders: training them, and measuring the recipe on talkers that it leaves out.

Two models are trained. The development one leaves out a quarter of the talkers of `talks-train` and half of
GRID's others. It gives the penalty, confidence and rejection to the bundled one, which trains on all of
`talks-train` and leaves out the other half of GRID's. Neither sees a test list.
"""

import json
import logging
from collections.abc import Callable, Collection, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from visemic.bundled import BUNDLED, ENCODER_WITHOUT_GRID
from visemic.data.corpus import Corpus
from visemic.data.files.archive import Arrays, flatten, read_archive, rebuild, write_archive
from visemic.data.files.disk import write_text
from visemic.data.language.inventory import bundled_inventory
from visemic.data.scoring import pooled, ratio_interval
from visemic.experiments.lip_reading import measure, read_freely, watch
from visemic.experiments.references import with_guesses
from visemic.experiments.tables import render_figures
from visemic.recipes.detector import train_detector
from visemic.recipes.teacher import label_leniently, with_phonemes, with_teacher
from visemic.recognisers.detector import MouthDetector
from visemic.recognisers.encoder import Encoder
from visemic.recognisers.lips import LipModel
from visemic.recognisers.store import save_encoder
from visemic.runtime.cache import Cache
from visemic.runtime.workers import Workers, one_thread
from visemic.stages.patches import PAIR
from visemic.training.held_out import HeldOut
from visemic.training.lips.ablation import stage_accuracies
from visemic.training.lips.adaptation import adapt_lips
from visemic.training.lips.corpus import LabelledClip, cuts_of, labelled_clips
from visemic.training.lips.encoder import train_encoder
from visemic.training.lips.realignment import with_offsets
from visemic.training.lips.recipes import EncoderRecipe, LipRecipe, ProjectionRecipe, Schedule
from visemic.training.lips.training import fit_lips, lip_card
from visemic.training.lips.tuning import examples_of, penalised, tune_lips

FIRST_ENCODER = EncoderRecipe(Schedule(0, 600, 600, 4e-3))
"""Only finds the offsets, before it has had time to learn the wrong ones by heart."""
ENCODER = EncoderRecipe(Schedule(0, 2200, 2200, 4e-3), dropout=0.2, silent_share=0.01)
GRIDLESS_ENCODER = EncoderRecipe(Schedule(0, 1600, 1600, 4e-3), dropout=0.2)
RECIPE = LipRecipe(
    augmentation=1.0,
    talker_power=0.8,
    most_states=600,
    network=ProjectionRecipe(Schedule(0, 1300, 1300, 2e-3), scrambling=0.4, least_speech=0.97),
    hmm_cuts=1500,
    held_out_share=0,
)
ADAPTED_TALKER = "s4"
_DEVELOPMENT_SHARE = 0.25
_TALKS = (
    "Trained on samples of LRS3-TED (Afouras, Chung and Zisserman, 2018), HDTF (Zhang, Li, Ding and Fan, "
    "2021), VoxCeleb2 (Chung, Nagrani and Zisserman, 2018), AVSpeech (Ephrat and others, 2018) and White "
    "House addresses. That footage stays its owners', TED's terms are non-commercial, and those terms may "
    "bind this model's users. It was model-labelled, by whisper-small, pocketsphinx and wav2vec 2.0."
)
_GRID = " Also trained on GRID (Cooke, Barker, Cunningham and Shao, 2006; CC BY 4.0)."
_LIMITS = " It misreads most of a new face saying new words; docs/accuracy.md gives its accuracy."

log = logging.getLogger("visemic")


class Step(NamedTuple):
    """One thing to train, and the file that keeps it for a rerun."""

    path: Path
    kind: type
    train: Callable[[], Any]


def train_bundled(data: Path, output: Path, workers: Workers, cache: Cache, seed: int) -> str:
    """Write the two files of `models/pretrained` and lips.json in `output`. A rerun reuses `output`/steps."""
    steps, workers = output / "steps", replace(workers, jobs=workers.cores)
    with ExitStack() as stack:

        def read(corpus: Corpus, detector: MouthDetector | None) -> list[LabelledClip]:
            clips = labelled_clips(corpus, workers, cache, detector=detector, label=label_leniently)
            return stack.enter_context(clips)

        def new_detector() -> MouthDetector:
            return train_detector(read(faces, None), np.random.default_rng(seed))

        faces = _corpus(data, "talks-train")
        detector = _kept(Step(steps / "detector.npz", MouthDetector, new_detector))
        talks = read(faces, detector) + read(_close_ups(data), detector)
        talks = with_teacher(talks, steps / "teaching", cache)
        grid = read(_corpus(data, "grid-s1-train"), detector)
        grid += read(_corpus(data, "grid-other-talkers"), detector)
        grid = with_phonemes(grid, steps / "teaching", cache)

        new_encoder = partial(_encoder, talks, FIRST_ENCODER, detector, _TALKS, seed)
        first = _kept(Step(steps / "first.npz", Encoder, new_encoder))
        talks, grid = with_offsets(talks, first, workers), with_offsets(grid, first, workers)

        left_out, trained_on, trainings = _left_out(talks, grid, seed), {}, []
        for name, talkers in left_out.items():
            trained_on[name] = [labelled for labelled in talks + grid if labelled.clip.talker not in talkers]
            new_model = partial(_model, trained_on[name], detector, steps / f"{name}-encoder.npz", seed)
            trainings.append(Step(steps / f"{name}.npz", LipModel, new_model))
        new_encoder = partial(_encoder, talks, GRIDLESS_ENCODER, detector, _TALKS, seed)
        trainings.append(Step(steps / "without-grid.npz", Encoder, new_encoder))
        trial, final, without_grid = workers.results(_kept, trainings, "Training")

        development = left_out["development"]
        held_out = [clip for clip in talks if clip.clip.talker in development and clip.labels.words]
        with one_thread():
            examples, cuts = examples_of(trial, cuts_of(held_out)), cuts_of(trained_on["development"])
            figures: dict[str, Any] = stage_accuracies(trial, cuts, examples, RECIPE.search)
            trial, final = _tuned_alike(trial, tune_lips(trial, examples), final)
    trial.save(output / "lips-development.npz")
    final.save(output / BUNDLED["video"].name)
    save_encoder(without_grid, output / ENCODER_WITHOUT_GRID.name)
    with one_thread():
        new = watch(_only(faces, development), trial, workers, cache)
        figures |= {f"development_{name}": value for name, value in measure(trial, new, workers).items()}
        figures |= _on_grid(
            data, [(trial, left_out["development"]), (final, left_out["bundled"])], workers, cache
        )
        figures |= _adapting(data, trial, workers, cache, seed)
    write_text(output / "lips.json", json.dumps(figures, indent=1) + "\n")
    return render_figures("The bundled lip model's recipe, on talkers that it left out", figures)


def _left_out(talks: Sequence[LabelledClip], grid: Sequence[LabelledClip], seed: int) -> dict[str, set[str]]:
    """The talkers that each of the two models never sees."""
    rng = np.random.default_rng(seed)
    development = HeldOut.choose(
        [labelled.clip.talker for labelled in talks], _DEVELOPMENT_SHARE, rng
    ).talkers
    others = sorted({labelled.clip.talker for labelled in grid} - {"s1", ADAPTED_TALKER})
    shuffled = rng.permutation(others).tolist()
    return {"development": {*development, ADAPTED_TALKER, *shuffled[::2]}, "bundled": set(shuffled[1::2])}


def _corpus(data: Path, split: str) -> Corpus:
    return with_guesses(Corpus.open(data / split.partition("-")[0], clips=data / "splits" / f"{split}.txt"))


def _close_ups(data: Path) -> Corpus:
    """Less the talkers of `talks-test`."""
    corpus = with_guesses(Corpus.open(data / "mouths"))
    tested = {name.partition("/")[0] for name in (data / "splits" / "talks-test.txt").read_text().split()}
    return _only(corpus, {clip.talker for clip in corpus.clips} - tested)


def _only(corpus: Corpus, talkers: Collection[str]) -> Corpus:
    return replace(corpus, clips=tuple(clip for clip in corpus.clips if clip.talker in talkers))


def _kept(step: Step) -> Any:
    if not step.path.exists():
        log.info("Training %s", step.path.stem)
        arrays: Arrays = {}
        write_archive(step.path, flatten(step.train(), arrays), arrays)
    return rebuild(step.kind, *read_archive(step.path))


def _encoder(
    clips: Sequence[LabelledClip], recipe: EncoderRecipe, detector: MouthDetector, sources: str, seed: int
) -> Encoder:
    rng = np.random.default_rng(seed)
    network, head = train_encoder(cuts_of(clips), bundled_inventory(), recipe, Workers(1), rng)
    card = replace(lip_card(clips, "encoder"), description=sources)
    return Encoder(card, network, detector, head, PAIR * recipe.delay)


def _model(clips: Sequence[LabelledClip], detector: MouthDetector, encoder_path: Path, seed: int) -> LipModel:
    encoder = _kept(
        Step(encoder_path, Encoder, partial(_encoder, clips, ENCODER, detector, _TALKS + _GRID, seed))
    )
    model = fit_lips(clips, bundled_inventory(), RECIPE, Workers(1), seed, encoder)
    return replace(model, card=replace(model.card, description=_TALKS + _GRID + _LIMITS))


def _tuned_alike(untuned: LipModel, trial: LipModel, final: LipModel) -> tuple[LipModel, LipModel]:
    """The development model, and the bundled one with its settings."""
    penalty = float(untuned.hmms.log_durations[1, 1] - trial.hmms.log_durations[1, 1])
    final = replace(final, calibration=trial.calibration, rejection_per_second=trial.rejection_per_second)
    return trial, penalised(final, penalty)


def _on_grid(
    data: Path, models: Sequence[tuple[LipModel, set[str]]], workers: Workers, cache: Cache
) -> dict[str, Any]:
    """Each of GRID's other talkers is read by the model that left them out. The mean is over talkers."""
    corpus, accuracies = _corpus(data, "grid-other-talkers"), []
    for model, talkers in models:
        clips = read_freely(model, watch(_only(corpus, talkers), model, workers, cache)).clips
        for talker in sorted({clip.name.partition("/")[0] for clip in clips}):
            accuracies.append(
                pooled(clip.errors for clip in clips if clip.name.startswith(f"{talker}/")).accuracy
            )
    interval = ratio_interval(accuracies, [1] * len(accuracies))
    return {"grid_new_talkers": float(np.mean(accuracies)), "grid_new_talkers_interval": interval}


def _adapting(data: Path, model: LipModel, workers: Workers, cache: Cache, seed: int) -> dict[str, float]:
    test = watch(_corpus(data, f"grid-{ADAPTED_TALKER}-adapt-test"), model, workers, cache)
    figures = {"s4_before_adapting": read_freely(model, test).accuracy}
    for name, transcripts in (("s4_adapted_by_sound", False), ("s4_adapted_by_transcripts", True)):
        corpus = _corpus(data, f"grid-{ADAPTED_TALKER}-adapt")
        adapted = adapt_lips(model, corpus, workers=workers, cache=cache, seed=seed, transcripts=transcripts)
        figures[name] = read_freely(adapted, test).accuracy
    return figures
