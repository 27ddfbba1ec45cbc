"""How well enrolled phrases are read, with GRID's 16 pairs of a command and a colour as the phrases.

The encoder never saw GRID. Weights are fitted on the training lists, and the test lists are only scored.
"""

import json
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from visemic.bundled import ENCODER_WITHOUT_GRID
from visemic.data.corpus import Clip, Corpus
from visemic.data.files.protection import Outputs
from visemic.data.scoring import ratio_interval
from visemic.experiments.phrase_clips import (
    Sample,
    draw_phrasebook,
    phrase_samples,
    silent_samples,
    unrelated_samples,
)
from visemic.experiments.phrase_weights import fit_cue_weights
from visemic.experiments.tables import render_figures
from visemic.recognisers.confidence import calibration_error
from visemic.recognisers.phrasebook import CUES, THRESHOLD, Phrasebook
from visemic.recognisers.store import load_encoder
from visemic.runtime.cache import Cache
from visemic.runtime.workers import Workers

DRAWS = 20
"""Each figure is a mean over so many random choices of the takes, and of the phrases that are enrolled."""
ENROLLED, KEPT = 12, 0.85
_PAIR, _DIGIT, _ENDING = slice(0, 2), slice(4, 5), slice(4, 6)
"""Places in a GRID sentence: the command and colour, the digit, and the digit and adverb."""

Figures = dict[str, Any]


class Verdict(NamedTuple):
    """What a phrasebook made of a sample. One in which no speech was found is wrong, with probability 0."""

    first: bool
    in_three: bool
    probability: float


def run_phrases(data: Path, output: Path, workers: Workers, cache: Cache, *, seed: int, force: bool) -> str:
    """Write phrases.json in `output`, and return the figures as text."""
    outputs, target = Outputs(force=force), output / "phrases.json"
    outputs.check(target, data)
    encoder, rng = load_encoder(ENCODER_WITHOUT_GRID), np.random.default_rng(seed)

    def cut(split: str, sampler: Callable[[Clip], list[Sample]]) -> list[Sample]:
        corpus = Corpus.open(data / split.partition("-")[0], clips=data / "splits" / f"{split}.txt")
        return [sample for samples in workers.results(sampler, corpus.clips, split) for sample in samples]

    pairs, digits, endings = (partial(phrase_samples, encoder, cache, at) for at in (_PAIR, _DIGIT, _ENDING))
    unrelated, silent = partial(unrelated_samples, encoder, cache), partial(silent_samples, encoder, cache)
    train, test = cut("grid-s1-train", pairs), cut("grid-s1-test", pairs)
    kinds = [train, train, cut("grid-s1-train", digits), cut("grid-s1-train", endings)]
    weights = fit_cue_weights(kinds, cut("talks-train", unrelated), rng)
    impostors = {
        "unrelated_speech": cut("talks-test", unrelated),
        "silent_movement": cut("grid-s1-test", silent),
    }
    s4_train, s4_test = cut("grid-s4-adapt", pairs), cut("grid-s4-adapt-test", pairs)

    figures = {
        "s1, typed only": _choosing(train, test, 0, rng),
        "s1, one take": _choosing(train, test, 1, rng),
        "s1, three takes": _choosing(train, test, 3, rng),
        "s4, one take": _choosing(s4_train, s4_test, 1, rng),
        "s4, up to three takes": _choosing(s4_train, s4_test, 3, rng),
        f"s1, {ENROLLED} enrolled from one take": _rejecting(train, test, impostors, 1, rng),
        f"s1, {ENROLLED} enrolled from three takes": _rejecting(train, test, impostors, 3, rng),
        "The cues' weights, fitted afresh": dict(zip(CUES, weights, strict=True)),
    }
    outputs.write(target, json.dumps(figures, indent=1) + "\n", data)
    return "\n".join(render_figures(title, rows) for title, rows in figures.items())


def _choosing(
    train: Sequence[Sample], test: Sequence[Sample], takes: int, rng: np.random.Generator
) -> Figures:
    """Every phrase that the training clips have is enrolled, and the test clips of those are read."""
    texts = _texts(train)
    test = [sample for sample in test if sample.text in texts]
    books = (
        draw_phrasebook(train, dict.fromkeys(texts, takes), rng)[0] for _ in range(DRAWS if takes else 1)
    )
    verdicts = np.array([list(_verdicts(book, test)) for book in books])
    first, in_three, probabilities = verdicts.transpose(2, 0, 1)
    return {
        "phrases": len(texts),
        "test_clips": len(test),
        "first": first.mean(),
        "interval": ratio_interval(first.sum(axis=0).astype(int).tolist(), [len(first)] * len(test)),
        "in_the_best_three": in_three.mean(),
        "calibration_error": calibration_error(probabilities.ravel(), first.ravel()),
        "accepted": (probabilities >= THRESHOLD).mean(),
        "accepted_and_wrong": ((probabilities >= THRESHOLD) & (first == 0)).mean(),
    }


def _rejecting(
    train: Sequence[Sample],
    test: Sequence[Sample],
    impostors: dict[str, list[Sample]],
    takes: int,
    rng: np.random.Generator,
) -> Figures:
    """The shares that are rejected by default, and at the threshold that keeps KEPT of the enrolled."""
    groups: dict[str, list[Verdict]] = {name: [] for name in ("enrolled", "other_pairs", *impostors)}
    for _ in range(DRAWS):
        texts = rng.permutation(_texts(train))[:ENROLLED].tolist()
        book, _ = draw_phrasebook(train, dict.fromkeys(texts, takes), rng)
        groups["enrolled"] += _verdicts(book, [sample for sample in test if sample.text in texts])
        groups["other_pairs"] += _verdicts(book, [sample for sample in test if sample.text not in texts])
        for name, samples in impostors.items():
            groups[name] += _verdicts(book, samples)

    probabilities = {name: np.array(verdicts)[:, 2] for name, verdicts in groups.items()}
    keeping = float(np.quantile(probabilities["enrolled"], 1 - KEPT))
    figures: Figures = {f"threshold_that_keeps_{KEPT:.0%}": keeping}
    for where, threshold in ("at_that", keeping), ("by_default", THRESHOLD):
        figures |= {
            f"{name}_rejected_{where}": (own < threshold).mean() for name, own in probabilities.items()
        }
    first, _, pairs = np.array(groups["enrolled"] + groups["other_pairs"]).T
    return figures | {"calibration_error_on_all_pairs": calibration_error(pairs, first)}


def _texts(samples: Sequence[Sample]) -> list[str]:
    return sorted({str(sample.text) for sample in samples})


def _verdicts(book: Phrasebook, samples: Sequence[Sample]) -> Iterator[Verdict]:
    """Of several utterances in one sample, the likeliest counts."""
    for sample in samples:
        rankings = [book.rank(utterance) for utterance in sample.utterances]
        ranking = max(rankings, key=lambda ranking: ranking[0].probability, default=[])
        texts = [reading.text for reading in ranking]
        yield Verdict(
            sample.text in texts[:1], sample.text in texts[:3], ranking[0].probability if texts else 0
        )
