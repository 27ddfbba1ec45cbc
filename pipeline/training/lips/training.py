"""Training a lip model from a corpus."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from importlib.util import find_spec

import numpy as np

from visemic.bundled import BUNDLED
from visemic.data.corpus import Corpus
from visemic.data.errors import InputError, UsageError, VisemicError
from visemic.data.language.inventory import Inventory
from visemic.recognisers.encoder import Encoder
from visemic.recognisers.front_end import Descriptors
from visemic.recognisers.lips import LipModel
from visemic.recognisers.model import Card
from visemic.recognisers.store import load_model
from visemic.runtime.cache import Cache, digest
from visemic.runtime.workers import Workers, one_thread
from visemic.training.cards import TrainingClip, adapted_card, card_of
from visemic.training.checkpoints import Checkpoints
from visemic.training.held_out import HeldOut
from visemic.training.lips.ablation import stage_accuracies
from visemic.training.lips.corpus import Cut, LabelledClip, cuts_of, labelled_clips
from visemic.training.lips.hmms import Back, HmmTrainingSet, assemble
from visemic.training.lips.network import Front, fit_front
from visemic.training.lips.realignment import flat_start, realign, with_offsets
from visemic.training.lips.recipes import ALIGNING, LipRecipe, named_recipe
from visemic.training.lips.sampler import Sampler
from visemic.training.lips.tuning import examples_of, tune_lips
from visemic.training.tuning import LEAST_VISEMES

_MOST_HELD_OUT_CUTS = 80
_NO_CACHE = Cache()
_DRAWS_A_CUT = 6
_REALIGNMENTS = 3
_LONGEST_FLAT_SECONDS = 15.0
"""A flat start cannot find its way through more, so the bundled model first times longer clips."""

log = logging.getLogger("visemic")


def train_lips(
    corpus: Corpus, *, workers: Workers, cache: Cache, seed: int = 0, recipe: str | LipRecipe = "default"
) -> LipModel:
    """A clip that cannot be used, or whose transcript does not match its sound, is skipped and logged."""
    recipe, inventory = named_recipe(recipe), corpus.lexicon.inventory
    if recipe.encoder:
        require_pytorch()
    encoder = bundled_model().encoder if recipe.encoded else None
    with labelled_clips(corpus, workers, cache, detector=encoder.detector if encoder else None) as clips:
        clips = with_offsets(clips, encoder, workers) if encoder else clips
        clips = with_times(clips, inventory, workers, seed)
        if not any(len(cut.speech) for cut in cuts_of(clips)):
            raise InputError(corpus.root, "its labels hold no speech")
        if unseen := ", ".join(unseen_visemes(cuts_of(clips), inventory)):
            log.warning("%s: no samples of %s, so the model cannot read those", corpus.root, unseen)
        return fit_lips(clips, inventory, recipe, workers, seed, encoder, cache)


def fit_lips(
    clips: Sequence[LabelledClip],
    inventory: Inventory,
    recipe: LipRecipe,
    workers: Workers,
    seed: int,
    encoder: Encoder | None = None,
    cache: Cache = _NO_CACHE,
) -> LipModel:
    """Fit every stage to clips whose visemes are timed, and tune on some that are held out."""
    rng, card = np.random.default_rng(seed), lip_card(clips, recipe.name)
    cuts, held_out = hold_out(cuts_of(clips), recipe.held_out_share, rng)
    labels = tuple((cut.talker, cut.segments, cut.hidden, cut.weight) for cut in cuts)
    checkpoints = Checkpoints(cache, digest(card, labels, inventory, recipe, seed, encoder))
    if recipe.encoder and encoder:
        from visemic.training.lips.encoder import train_encoder

        network, head = train_encoder(cuts, inventory, recipe.encoder, workers, rng, encoder, checkpoints)
        encoder = replace(encoder, card=adapted_card(encoder.card, card), network=network, head=head)
    front_end = encoder or Descriptors()
    with one_thread():
        sampler = Sampler(
            cuts,
            front_end.features,
            recipe.augmentation,
            recipe.talker_power,
            workers,
            rng,
            checkpoints=checkpoints,
        )
        front = fit_front(front_end, sampler, recipe, inventory)
        training_set = hmm_training_set(sampler, front, recipe)
        back = Back.quantising(training_set, recipe, rng)
        ensemble = back.boosted(front.tying, recipe.boosting)
        model = assemble(front, back, ensemble, recipe.search, inventory, card)
        examples = examples_of(model, held_out)
        if examples and encoder:
            _log_stages(stage_accuracies(model, cuts, examples, recipe.search), len(examples))
        return tune_lips(model, examples)


def _log_stages(accuracies: dict[str, float], cuts: int) -> None:
    log.info("Free viseme accuracy on the %d held-out cuts that also tune the model:", cuts)
    direct = next(iter(accuracies.values()), 0.0)
    for name, accuracy in accuracies.items():
        log.info("  %5.1f%% (%+5.1f)  %s", 100 * accuracy, 100 * (accuracy - direct), name)


def require_pytorch() -> None:
    """Raise UsageError unless the encoder can be trained."""
    if not find_spec("torch"):
        raise UsageError('training the encoder needs PyTorch; in the checkout, run: pip install ".[encoder]"')


def bundled_model() -> LipModel:
    """The lip model that comes with visemic."""
    model = load_model(BUNDLED["video"])
    assert isinstance(model, LipModel)
    return model


def hmm_training_set(sampler: Sampler, front: Front, recipe: LipRecipe) -> HmmTrainingSet:
    """Draw and project the samples that the codebooks and the HMMs are fitted to."""
    count = min(recipe.hmm_cuts, _DRAWS_A_CUT * len(sampler.cuts))
    return HmmTrainingSet.of(sampler.draw(count, front.pca), front, recipe, sampler.rng)


def unseen_visemes(cuts: Sequence[Cut], inventory: Inventory) -> list[str]:
    """The names of the visemes that no cut has a sample of."""
    seen = {id for cut in cuts for id in cut.speech["context"][:, 0].tolist()}
    return [name for id, name in enumerate(inventory.names) if id and id not in seen]


def lip_card(clips: Sequence[LabelledClip], recipe: str) -> Card:
    """The card of a model that was trained on these clips."""
    sources = [TrainingClip(labelled.clip.talker, labelled.key) for labelled in clips]
    seconds = sum(labelled.duration for labelled in clips)
    return card_of(recipe, f"Trained on {len(clips)} clips of video.", sources, seconds)


def with_times(
    clips: Sequence[LabelledClip],
    inventory: Inventory,
    workers: Workers,
    seed: int,
    start: LipModel | None = None,
) -> list[LabelledClip]:
    """Give the silent clips timed visemes: by the model `start`, or by a flat start and small models."""
    timed = [labelled for labelled in clips if labelled.labels.visemes]
    silent = [labelled for labelled in clips if not labelled.labels.visemes]
    if not silent:
        return timed
    if start:
        return timed + _realigned(start, silent, workers)
    short, long = list[LabelledClip](), list[LabelledClip]()
    for labelled in silent:
        is_short = labelled.labels.timed_words or labelled.duration <= _LONGEST_FLAT_SECONDS
        (short if is_short else long).append(labelled)
    if long:
        long = _realigned(bundled_model(), long, workers)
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
