"""The bundled lip model: training it on GRID, and measuring its recipe on new talkers and new words."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from visemic.data.corpus import Corpus
from visemic.data.files.disk import write_text
from visemic.data.language.grammar import read_grammar
from visemic.data.scoring import pooled, ratio_interval
from visemic.experiments.tables import Table, render_tables
from visemic.recipes.lip_measures import accuracy_on_words, rejection_rates, score_clips
from visemic.recognisers.confidence import calibration_error
from visemic.recognisers.lips import LipModel
from visemic.recognisers.store import load_model
from visemic.runtime.cache import Cache, digest
from visemic.runtime.workers import Workers, one_thread
from visemic.training.lips.adaptation import adapt_lips
from visemic.training.lips.corpus import LabelledClip, cuts_of, labelled_clips
from visemic.training.lips.recipes import BUNDLED_RECIPE
from visemic.training.lips.training import example_of, fit_lips
from visemic.training.tuning import Rejection, calibrated, judged, likelihood_ratios, with_rejection

FOLDS = 3
ADAPTED_TALKER = "s4"
_CLIPS_A_TALKER = 4
"""At most, for calibration, which would otherwise suit the one talker with most clips."""
_CARD = (
    "Trained on {clips} three-second sentences by {talkers} British talkers, facing the camera in good light,"
    " from the GRID audiovisual corpus (Cooke, Barker, Cunningham and Shao, 2006; CC BY 4.0), labelled by"
    " pocketsphinx's forced alignment. Most are by one talker, s1, and GRID has only 51 words. Free viseme"
    " accuracy of this recipe: {new_talkers:.0%} on talkers left out of training (a development figure); on"
    " words left out, {new_words_s1:.0%} for s1 and {new_words_new_talkers:.0%} for new talkers."
    " Expect less on ordinary speech."
)


class Group(NamedTuple):
    """Talkers, and the model that was trained without them."""

    clips: list[LabelledClip]
    model: LipModel


def run_talkers(data: Path, output: Path, workers: Workers, cache: Cache, seed: int) -> str:
    """Write lips.npz and lips.json in `output`. A rerun reuses the models under `output`/models."""

    def corpus(split: str) -> Corpus:
        return Corpus.open(data / "grid", clips=data / "splits" / f"grid-{split}.txt")

    with (
        labelled_clips(corpus("s1-train"), workers, cache) as s1,
        labelled_clips(corpus("other-talkers"), workers, cache) as others,
        labelled_clips(corpus("s1-test"), workers, cache) as test,
        one_thread(),
    ):
        rng = np.random.default_rng(seed)
        talkers = rng.permutation(sorted({labelled.clip.talker for labelled in others})).tolist()
        left_out = [
            [labelled for labelled in others if labelled.clip.talker in talkers[n::FOLDS]]
            for n in range(FOLDS)
        ]
        rests = [
            s1 + [labelled for labelled in others if labelled.clip.talker not in talkers[n::FOLDS]]
            for n in range(FOLDS)
        ]
        vocabulary = sorted({word for labelled in s1 for word in labelled.labels.words})
        withheld = sorted(rng.permutation(vocabulary)[: round(len(vocabulary) / 4)].tolist())
        place = talkers.index(ADAPTED_TALKER) % FOLDS
        corpora = [s1 + others, *rests, [labelled.without(withheld) for labelled in rests[place]]]
        train = partial(_trained, output / "models", seed)
        final, *models, blind = replace(workers, jobs=workers.cores).results(train, corpora, "Training")
        groups = list(map(Group, left_out, models))
        final = _settled(final, groups)
        figures = _on_new_talkers(groups) | {
            "withheld_words": withheld,
            "new_words_s1": accuracy_on_words(score_clips(blind, test), withheld),
            "new_words_new_talkers": accuracy_on_words(score_clips(blind, left_out[place]), withheld),
        }
        description = _CARD.format(clips=len(corpora[0]), talkers=final.card.talkers, **figures)
        final = replace(final, card=replace(final.card, description=description))
        final.save(output / "lips.npz")

        names = {clip.name for clip in corpus("s4-adapt-test").clips}
        unheard = [labelled for labelled in others if labelled.clip.name in names]
        figures["s4_before_adapting"] = score_clips(models[place], unheard).accuracy
        for name, transcripts in (("s4_adapted_by_sound", False), ("s4_adapted_by_transcripts", True)):
            model = adapt_lips(
                models[place],
                corpus("s4-adapt"),
                workers=workers,
                cache=cache,
                seed=seed,
                transcripts=transcripts,
            )
            figures[name] = score_clips(model, unheard).accuracy
        free, worded = (
            score_clips(final, test, grammar) for grammar in (None, read_grammar(data / "grid.jsgf"))
        )
        figures |= {
            "s1_test": free.accuracy,
            "s1_test_interval": free.interval,
            "s1_test_word_error": worded.word_error,
        }
        figures |= {f"s1_test_{name}": rate for name, rate in rejection_rates([(final, test)], seed).items()}
    write_text(output / "lips.json", json.dumps(figures, indent=1) + "\n")
    rows = [[name.replace("_", " "), _shown(value)] for name, value in figures.items()]
    return render_tables(
        "", [Table("The bundled lip model and its recipe", ["figure", "value"], rows)], markdown=False
    )


def _trained(folder: Path, seed: int, clips: list[LabelledClip]) -> LipModel:
    path = (
        folder
        / f"{digest(BUNDLED_RECIPE, seed, tuple((labelled.key, labelled.hidden) for labelled in clips))}.npz"
    )
    if not path.exists():
        fit_lips(clips, clips[0].clip.lexicon.inventory, BUNDLED_RECIPE, Workers(1), seed).save(path)
    model = load_model(path)
    assert isinstance(model, LipModel)
    return model


def _balanced(clips: Sequence[LabelledClip]) -> list[LabelledClip]:
    talkers = [labelled.clip.talker for labelled in clips]
    return [labelled for i, labelled in enumerate(clips) if talkers[:i].count(talkers[i]) < _CLIPS_A_TALKER]


def _settled(model: LipModel, groups: Sequence[Group]) -> LipModel:
    """With confidence and rejection set by how the groups' models read the talkers that they never saw."""
    verdicts, pairs = [], []
    for clips, theirs in groups:
        examples = [example_of(theirs, cut) for cut in cuts_of(_balanced(clips))]
        verdicts += judged(theirs, examples)
        pairs += likelihood_ratios(theirs, examples, Rejection.impostors)
    return with_rejection(calibrated(model, verdicts), pairs, Rejection())


def _on_new_talkers(groups: Sequence[Group]) -> dict[str, Any]:
    """Each group is judged with the confidence and rejection that the other groups give."""
    accuracies, verdicts, trials = [], [], []
    for group in groups:
        model = _settled(group.model, [other for other in groups if other is not group])
        clips = score_clips(model, group.clips).clips
        for talker in sorted({labelled.clip.talker for labelled in group.clips}):
            accuracies.append(
                pooled(
                    labelled.errors for labelled in clips if labelled.name.startswith(f"{talker}/")
                ).accuracy
            )
        verdicts += judged(model, [example_of(model, cut) for cut in cuts_of(group.clips)])
        trials.append((model, group.clips))
    confidences, right = np.array([(viseme.confidence, right) for viseme, right in verdicts]).T
    return {
        "new_talkers": float(np.mean(accuracies)),
        "new_talkers_interval": ratio_interval(accuracies, [1] * len(accuracies)),
        "new_talkers_calibration_error": calibration_error(confidences, right),
        **{f"new_talkers_{name}": rate for name, rate in rejection_rates(trials, 0).items()},
    }


def _shown(value: Any) -> str:
    return (
        f"{value:.1%}"
        if isinstance(value, float)
        else value
        if isinstance(value, str)
        else ", ".join(map(_shown, value))
    )
