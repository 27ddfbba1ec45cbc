"""The bundled lip model: training it on GRID, and measuring its recipe on new talkers and new words."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from visemic.cache import Cache, digest
from visemic.confidence import calibration_error
from visemic.data.corpus import Corpus
from visemic.data.files import write_text
from visemic.data.grammar import read_grammar
from visemic.data.scoring import pooled, ratio_interval
from visemic.experiments.measures import accuracy_on_words, rejection_rates, score_footage
from visemic.experiments.tables import Table, render_tables
from visemic.lips.adaptation import adapt_lips
from visemic.lips.footage import Footage, gathered, takes_of
from visemic.lips.model import LipModel
from visemic.lips.recipes import BUNDLED_RECIPE
from visemic.lips.training import example_of, fit_lips
from visemic.model import load_model
from visemic.tuning import calibrated, judged, shortfalls, with_rejection
from visemic.workers import Workers, one_thread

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

    footage: list[Footage]
    model: LipModel


def run_talkers(data: Path, output: Path, workers: Workers, cache: Cache, seed: int) -> str:
    """Write lips.npz and lips.json in `output`. A rerun reuses the models under `output`/models."""

    def corpus(split: str) -> Corpus:
        return Corpus.open(data / "grid", clips=data / "splits" / f"grid-{split}.txt")

    with (
        gathered(corpus("s1-train"), workers, cache) as s1,
        gathered(corpus("other-talkers"), workers, cache) as others,
        gathered(corpus("s1-test"), workers, cache) as test,
        one_thread(),
    ):
        random = np.random.default_rng(seed)
        talkers = random.permutation(sorted({each.clip.talker for each in others})).tolist()
        left_out = [[each for each in others if each.clip.talker in talkers[n::FOLDS]] for n in range(FOLDS)]
        rests = [
            s1 + [each for each in others if each.clip.talker not in talkers[n::FOLDS]] for n in range(FOLDS)
        ]
        vocabulary = sorted({word for each in s1 for word in each.labels.words})
        withheld = sorted(random.permutation(vocabulary)[: round(len(vocabulary) / 4)].tolist())
        place = talkers.index(ADAPTED_TALKER) % FOLDS
        corpora = [s1 + others, *rests, [each.without(withheld) for each in rests[place]]]
        train = partial(_trained, output / "models", seed)
        final, *models, blind = replace(workers, jobs=workers.cores).results(train, corpora, "Training")
        groups = list(map(Group, left_out, models))
        final = _settled(final, groups)
        figures = _on_new_talkers(groups) | {
            "withheld_words": withheld,
            "new_words_s1": accuracy_on_words(score_footage(blind, test), withheld),
            "new_words_new_talkers": accuracy_on_words(score_footage(blind, left_out[place]), withheld),
        }
        description = _CARD.format(clips=len(corpora[0]), talkers=final.card.talkers, **figures)
        final = replace(final, card=replace(final.card, description=description))
        final.save(output / "lips.npz")

        names = {clip.name for clip in corpus("s4-adapt-test").clips}
        unheard = [each for each in others if each.clip.name in names]
        figures["s4_before_adapting"] = score_footage(models[place], unheard).accuracy
        for name, transcripts in (("s4_adapted_by_sound", False), ("s4_adapted_by_transcripts", True)):
            model = adapt_lips(
                models[place],
                corpus("s4-adapt"),
                workers=workers,
                cache=cache,
                seed=seed,
                transcripts=transcripts,
            )
            figures[name] = score_footage(model, unheard).accuracy
        free, worded = (
            score_footage(final, test, grammar) for grammar in (None, read_grammar(data / "grid.jsgf"))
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


def _trained(folder: Path, seed: int, footage: list[Footage]) -> LipModel:
    path = folder / f"{digest(BUNDLED_RECIPE, seed, tuple((each.key, each.hidden) for each in footage))}.npz"
    if not path.exists():
        fit_lips(footage, footage[0].clip.lexicon.inventory, BUNDLED_RECIPE, Workers(1), seed).save(path)
    model = load_model(path)
    assert isinstance(model, LipModel)
    return model


def _balanced(footage: Sequence[Footage]) -> list[Footage]:
    talkers = [each.clip.talker for each in footage]
    return [each for i, each in enumerate(footage) if talkers[:i].count(talkers[i]) < _CLIPS_A_TALKER]


def _settled(model: LipModel, groups: Sequence[Group]) -> LipModel:
    """With confidence and rejection set by how the groups' models read the talkers that they never saw."""
    verdicts, pairs = [], []
    for footage, theirs in groups:
        examples = [example_of(theirs, take) for take in takes_of(_balanced(footage))]
        verdicts += judged(theirs, examples)
        pairs += shortfalls(theirs, examples)
    return with_rejection(calibrated(model, verdicts), pairs)


def _on_new_talkers(groups: Sequence[Group]) -> dict[str, Any]:
    """Each group is judged with the confidence and rejection that the other groups give."""
    accuracies, verdicts, trials = [], [], []
    for group in groups:
        model = _settled(group.model, [other for other in groups if other is not group])
        clips = score_footage(model, group.footage).clips
        for talker in sorted({each.clip.talker for each in group.footage}):
            accuracies.append(
                pooled(each.errors for each in clips if each.name.startswith(f"{talker}/")).accuracy
            )
        verdicts += judged(model, [example_of(model, take) for take in takes_of(group.footage)])
        trials.append((model, group.footage))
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
