"""The audio paper's Tables II and III: baseline against transformed viseme models."""

import json
import logging
import time
from collections.abc import Iterator, Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from visemic.data.arrays import Ints
from visemic.data.corpus import Clip, Corpus
from visemic.data.errors import InputError, VisemicError
from visemic.data.files.protection import Outputs
from visemic.data.frames import join
from visemic.data.labels import Labels
from visemic.data.language.inventory import SILENCE, Inventory
from visemic.data.scoring import Errors, accuracy_interval, count_errors, paired_p_value, pooled, spoken
from visemic.decoding.free import FreeLoop
from visemic.experiments.tables import Table, render_tables
from visemic.labelling.references import reference_of
from visemic.models.embedded import GaussianHmms
from visemic.recognisers.speech import SpeechModel, cepstra_of
from visemic.runtime.cache import Cache
from visemic.runtime.outputs import write_tree
from visemic.runtime.recording import recording_of
from visemic.runtime.workers import Workers, one_thread
from visemic.stages import mfcc, spectra
from visemic.training.held_out import HeldOut
from visemic.training.speech.corpus import Material, sharded
from visemic.training.speech.hmms import Trainer, Units
from visemic.training.speech.recipes import RECIPES
from visemic.training.speech.training import assemble, held_out_examples
from visemic.training.speech.tuning import with_best_penalty
from visemic.training.tuning import Example

COMPLEXITIES = {"low": 4, "medium": 8, "high": 16}
PAPER = {
    "baseline": {"low": (57.99, 2.86), "medium": (61.95, 2.82), "high": (64.21, 2.78)},
    "transformed": {"low": (61.09, 2.83), "medium": (63.80, 2.79), "high": (66.51, 2.74)},
}
"""Accuracy and its confidence interval, in percent, on Slovenian telephone speech."""
TITLES = {
    "baseline": "Table II: trained as visemes from the start",
    "transformed": "Table III: transformed from phoneme models",
    "phonemes": "Phoneme models, mapped to visemes after decoding",
}
_TEST_SHARE = 5
"""One talker in this many is tested, as in the paper."""

log = logging.getLogger("visemic")


@dataclass(frozen=True)
class SystemScores:
    """How one system did at one complexity."""

    system: str
    complexity: str
    states: int
    gaussians: int
    errors: list[Errors]
    """For each test clip."""
    unmerged: Errors
    """With adjacent repeats kept apart."""
    decoding_seconds: float
    """For scoring and searching the test clips on one core. The features are the same for all."""

    def figures(self, baseline: SystemScores) -> dict[str, Any]:
        """One row of the tables."""
        edits = ([clip.edits for clip in row.errors] for row in (self, baseline))
        return {
            "system": self.system,
            "complexity": self.complexity,
            "accuracy": pooled(self.errors).accuracy,
            "interval": accuracy_interval(self.errors),
            "unmerged_accuracy": self.unmerged.accuracy,
            "gain": pooled(self.errors).accuracy - pooled(baseline.errors).accuracy,
            "p": paired_p_value(*edits),
            "states": self.states,
            "gaussians": self.gaussians,
            "kilobytes": self.gaussians * (2 * mfcc.FEATURES + 1) * 4 / 1000,
            "decoding_seconds": self.decoding_seconds,
            "paper": PAPER.get(self.system, {}).get(self.complexity),
        }


def run_tables(
    audio: Path | None,
    out: Path,
    test_list: Path | None,
    *,
    workers: Workers,
    cache: Cache,
    seed: int = 0,
    force: bool = False,
) -> str:
    """Write `acoustic-tables.md` and `.json` under `out`, and return the tables as text."""
    synthetic, source, outputs = audio is None, audio, Outputs([test_list], force)
    as_json, as_markdown = out / "acoustic-tables.json", out / "acoustic-tables.md"
    for target in (as_json, as_markdown):
        outputs.check(target, source)
    if audio is None:
        from visemic.synthetic.voice import speak_corpus

        audio = out / "synthetic-speech"
        write_tree(lambda folder: speak_corpus(folder, seed), audio, outputs)
    corpus = Corpus.open(audio)
    tested = Corpus.open(audio, clips=test_list).clips if test_list else _some_talkers(corpus, seed)
    names = {clip.name for clip in tested}
    training = replace(corpus, clips=tuple(clip for clip in corpus.clips if clip.name not in names))
    share = RECIPES["paper"].held_out_share
    with one_thread(), sharded(training, workers, cache, seed, held_out_share=share) as material:
        tests = examples_of(tested, material.rate_hz, workers, cache)
        rows = list(_rows(material, corpus.lexicon.inventory, tests, workers))
    baselines = {row.complexity: row for row in rows if row.system == "baseline"}
    figures = {
        "format": 1,
        "corpus": audio.resolve().name,
        "synthetic": synthetic,
        "training_clips": len(material.clips),
        "test_clips": len(tests),
        "test_seconds": sum(example.frames.size for example in tests) / spectra.FRAME_RATE_HZ,
        "unseen_talkers": not {clip.talker for clip in tested} & {clip.talker for clip in training.clips},
        "rows": [row.figures(baselines[row.complexity]) for row in rows],
    }
    outputs.write(as_json, json.dumps(figures, indent=1) + "\n", source)
    outputs.write(as_markdown, _render(figures, markdown=True), source)
    return _render(figures, markdown=False)


def required_reference(clip: Clip, cache: Cache) -> Labels:
    """The labels that a clip is scored against. A clip with none is an error."""
    if not (reference := reference_of(cache, clip)):
        raise InputError(clip.path, "has no transcript")
    return reference[0]


def examples_of(clips: Sequence[Clip], rate_hz: int, workers: Workers, cache: Cache) -> list[Example]:
    """The MFCC and the reference of each clip. One that cannot be used is skipped and logged."""
    examples = []
    for result in workers.map(partial(_example, rate_hz, cache), clips, "Reading references"):
        if isinstance(result, VisemicError):
            log.error("Skipped %s", result)
        else:
            examples.append(result)
    if not examples:
        raise VisemicError("no clip to score has both sound and a usable transcript")
    return examples


def _example(rate_hz: int, cache: Cache, clip: Clip) -> Example:
    visemes = [viseme.id for viseme in required_reference(clip, cache).visemes]
    if not (blocks := list(mfcc.features(cepstra_of(recording_of(clip), cache, rate_hz)))):
        raise InputError(clip.path, "is too short to hold speech")
    return Example(join(blocks), visemes)


def _some_talkers(corpus: Corpus, seed: int) -> Sequence[Clip]:
    """A fifth of the talkers' clips, or a fifth of the clips if there is only one talker."""
    if len(corpus.clips) < _TEST_SHARE:
        raise InputError(corpus.root, f"needs at least {_TEST_SHARE} clips, to test on some of them")
    talkers = [clip.talker for clip in corpus.clips]
    tested = HeldOut.choose(talkers, 1 / _TEST_SHARE, np.random.default_rng(seed), least=1)
    return [clip for number, clip in enumerate(corpus.clips) if tested.holds(clip.talker, number)]


def _rows(
    material: Material, inventory: Inventory, tests: list[Example], workers: Workers
) -> Iterator[SystemScores]:
    threshold = RECIPES["paper"].tying_threshold
    log.info("Training phoneme models")
    phonemes = Trainer(material.shards, Units.phonemes(inventory), workers)
    models, transformed = phonemes.context_independent(), copy(phonemes)
    tied = transformed.tie(transformed.to_visemes(models, inventory), threshold)
    log.info("Training the baseline's viseme models")
    baseline = Trainer(material.shards, Units.visemes(inventory), workers)
    systems: dict[str, tuple[Trainer, GaussianHmms]] = {
        "baseline": (baseline, baseline.tie(baseline.context_independent(), 0.0, len(tied.mixtures))),
        "transformed": (transformed, tied),
        "phonemes": (phonemes, phonemes.tie(models, threshold)),
    }
    # The same held-out speech tunes all three.
    development = held_out_examples(phonemes.shards, phonemes.units)
    for system, (trainer, hmms) in systems.items():
        log.info("Growing and testing: %s", TITLES[system])
        steps, units = trainer.grow(hmms, max(COMPLEXITIES.values())), trainer.units
        for complexity, gaussians in COMPLEXITIES.items():
            model = assemble(trainer, material, Inventory(units.names, {}), system, steps[gaussians])
            model = with_best_penalty(model, development, units.viseme_of)
            results = _test(model, units.viseme_of, tests)
            yield SystemScores(
                system, complexity, len(hmms.mixtures), steps[gaussians].mixtures.gaussians, *results
            )


def _test(model: SpeechModel, viseme_of: Ints, tests: list[Example]) -> tuple[list[Errors], Errors, float]:
    loop = FreeLoop(model)

    def read(example: Example) -> list[int]:
        scores = model.score(model.state_scores(example.frames.values))
        return viseme_of[loop.best([scores]).symbols].tolist()

    read(tests[0])  # compiles the search
    started = time.process_time()
    strings = [read(example) for example in tests]
    seconds = time.process_time() - started
    pairs = [(example.visemes, string) for example, string in zip(tests, strings, strict=True)]
    unmerged = pooled(count_errors(*([k for k in ids if k != SILENCE] for ids in pair)) for pair in pairs)
    return [count_errors(*map(spoken, pair)) for pair in pairs], unmerged, seconds


def _render(figures: dict[str, Any], *, markdown: bool) -> str:
    opening = (
        f"Trained on {figures['training_clips']} clips of {figures['corpus']}, and tested on"
        f" {figures['test_clips']} others ({figures['test_seconds']:.0f} s) by talkers who are"
        f"{' not' * figures['unseen_talkers']} in training.\nFree viseme accuracy is in percent. Intervals"
        " resample clips, and p is from a paired sign-flip test.\nThe paper's figures are for Slovenian"
        " telephone speech."
    )
    if figures["synthetic"]:
        opening = (
            f"SYNTHETIC SPEECH: this shows that the experiment runs, and is no accuracy claim.\n\n{opening}"
        )
    heads = ["Complexity", "Accuracy", "95% interval", "Repeats unmerged", "Against baseline", "States"]
    heads += ["Size (kB)", "Decoding (s)", "Paper"]
    rows = {system: [_cells(row) for row in figures["rows"] if row["system"] == system] for system in TITLES}
    return render_tables(
        opening, (Table(TITLES[system], heads, rows[system]) for system in TITLES), markdown=markdown
    )


def _cells(row: dict[str, Any]) -> list[str]:
    low, high = row["interval"]
    return [
        f"{row['complexity']} ({COMPLEXITIES[row['complexity']]})",
        f"{100 * row['accuracy']:.1f}",
        f"{100 * low:.1f} to {100 * high:.1f}",
        f"{100 * row['unmerged_accuracy']:.1f}",
        "" if row["system"] == "baseline" else f"{100 * row['gain']:+.1f} (p = {row['p']:.2g})",
        str(row["states"]),
        f"{row['kilobytes']:.0f}",
        f"{row['decoding_seconds']:.2f}",
        "{:.2f} ± {:.2f}".format(*row["paper"]) if row["paper"] else "",
    ]
