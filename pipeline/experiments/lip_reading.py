"""How well a lip model reads ordinary video: freely, one sentence in twenty, and given the transcript."""

import json
import logging
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from visemic.data.corpus import Clip, Corpus
from visemic.data.errors import InputError, UsageError, VisemicError
from visemic.data.files.disk import content_hash
from visemic.data.files.protection import Outputs
from visemic.data.frames import Frames, join
from visemic.data.labels import Labels
from visemic.data.language.grammar import Grammar
from visemic.data.language.inventory import SILENCE
from visemic.data.language.script import plain_tokens
from visemic.data.scoring import ratio_interval, spoken
from visemic.data.track import Track
from visemic.decoding.decoder import Decoder
from visemic.decoding.script import Script
from visemic.decoding.sentences import Sentences
from visemic.decoding.synchrony import best_shift
from visemic.decoding.worded import Pronouncer
from visemic.experiments.references import lenient_phones, with_guesses
from visemic.experiments.tables import render_figures
from visemic.labelling.alignment import timed_labels
from visemic.labelling.evaluation import ClipScore, Evaluation, merged
from visemic.labelling.offsets import agreement
from visemic.recognisers.confidence import calibration_error
from visemic.recognisers.front_end import mouths_of
from visemic.recognisers.lips import LipModel
from visemic.recognisers.store import load_model
from visemic.runtime.cache import Cache
from visemic.runtime.recording import Recording
from visemic.runtime.workers import Workers

CHOICES = 20
WORD_START_SECONDS = 0.1
_LEAST_PAUSE_SECONDS, _PAUSE_MARGIN_SECONDS = 0.6, 0.2

Figures = dict[str, Any]

log = logging.getLogger("visemic")


class Watched(NamedTuple):
    """A clip's tracked mouth, and pocketsphinx's alignment of its transcript."""

    clip: Clip
    mouths: Frames
    reference: Labels


class Choice(NamedTuple):
    """What became of one clip among twenty sentences."""

    first: bool
    accepted: bool
    probability: float
    word_confidences: list[float]
    first_backwards: bool


def run_lip_reading(
    videos: Path,
    clips: Path | None,
    model_path: Path,
    output: Path,
    workers: Workers,
    cache: Cache,
    *,
    force: bool = False,
) -> str:
    """Write lip-reading.json in `output`, and return the figures as text."""
    model = load_model(model_path)
    if not isinstance(model, LipModel):
        raise UsageError(f"{model_path}: the model reads audio, not video")
    outputs, target = Outputs((clips, model_path), force), output / "lip-reading.json"
    outputs.check(target, videos)
    watched = watch(Corpus.open(videos, clips=clips, exclude=output), model, workers, cache)
    figures = measure(model, watched, workers)
    outputs.write(target, json.dumps(figures, indent=1) + "\n", videos)
    return render_figures(f"From the picture alone: {videos}", figures)


def watch(corpus: Corpus, model: LipModel, workers: Workers, cache: Cache) -> list[Watched]:
    """Track and align the clips that the model was not trained on. The others are listed."""
    watched = []
    for result in workers.map(partial(_watch, model, cache), with_guesses(corpus).clips, "Tracking"):
        if isinstance(result, VisemicError):
            log.warning("Not scored: %s", result)
        else:
            watched.append(result)
    if not watched:
        raise InputError(corpus.root, "holds no new clip with sound and an English transcript")
    return watched


def _watch(model: LipModel, cache: Cache, clip: Clip) -> Watched:
    if content_hash(clip.path) in model.clip_hashes:
        raise InputError(clip.path, "the model was trained on it")
    labels, phones = clip.labels(), lenient_phones(clip, cache)
    if not (labels and phones):
        raise InputError(clip.path, "has no transcript that pocketsphinx can align to its sound")
    mouths = mouths_of(Recording(clip.path), cache, model.key_frame_seconds, model.front.detector)
    return Watched(clip, join(mouths), timed_labels(labels, phones, clip.lexicon))


def measure(model: LipModel, watched: Sequence[Watched], workers: Workers) -> Figures:
    """Every figure. A clip that the model cannot read stays in, with nothing read."""
    evaluation = read_freely(model, watched)
    kept = (
        "clips",
        "accuracy",
        "interval",
        "chance",
        "closure_precision",
        "closure_recall",
        "calibration_error",
    )
    figures = {name: value for name, value in evaluation.figures().items() if name in kept}
    confidences, right = evaluation.verdicts
    if len(right) >= 4:
        quarters = np.array_split(right[np.argsort(confidences, kind="stable")], 4)
        figures |= {"least_sure_quarter": quarters[0].mean(), "surest_quarter": quarters[-1].mean()}
    return (
        figures | _one_in_twenty(model, watched, workers) | _alignments(model, watched) | _pauses(evaluation)
    )


def read_freely(model: LipModel, watched: Sequence[Watched]) -> Evaluation:
    """Decode with no words, and score."""
    decoder = Decoder(model)
    scores = (
        ClipScore(one.clip.name, _read(decoder, model, one.mouths), one.reference, False) for one in watched
    )
    return Evaluation(model.inventory.names, tuple(scores))


def _read(decoder: Decoder, model: LipModel, mouths: Frames) -> Track:
    try:
        return decoder.read(model.read_mouths([mouths]), Recording(Path()))
    except InputError:
        return Track("", 0.0, (), rejected=True)


def _one_in_twenty(model: LipModel, watched: Sequence[Watched], workers: Workers) -> Figures:
    """Each clip meets its own sentence and the 19 others that are nearest in viseme count."""
    lengths = {
        one.reference.words: len(spoken(viseme.id for viseme in one.reference.visemes)) for one in watched
    }
    if len(lengths) < CHOICES:
        return {}
    tasks = []
    for one in watched:
        own = one.reference.words
        others = sorted(lengths.keys() - {own}, key=lambda words: (abs(lengths[words] - lengths[own]), words))
        tasks.append((one, sorted([own, *others[: CHOICES - 1]])))
    choices = list(workers.results(partial(_choose, model), tasks, "One in twenty"))
    first = np.array([choice.first for choice in choices])
    words = [(confidence, choice.first) for choice in choices for confidence in choice.word_confidences]
    return {
        "one_in_twenty_first": first.mean(),
        "one_in_twenty_interval": ratio_interval(first.tolist(), [1] * len(first)),
        "one_in_twenty_right_and_accepted": np.mean([choice.first and choice.accepted for choice in choices]),
        "one_in_twenty_wrong_and_accepted": np.mean(
            [choice.accepted and not choice.first for choice in choices]
        ),
        "one_in_twenty_first_backwards": np.mean([choice.first_backwards for choice in choices]),
        "sentence_calibration_error": calibration_error(
            np.array([choice.probability for choice in choices]), first
        ),
        "word_calibration_error": calibration_error(*np.array(words).T) if words else None,
    }


def _choose(model: LipModel, task: tuple[Watched, list[tuple[str, ...]]]) -> Choice:
    (clip, mouths, reference), grammar = task[0], Grammar.of_phrases(task[1])
    pronounce = Pronouncer(model, clip.lexicon)
    ranker = Decoder(
        model, Sentences(replace(model, rejection_per_second=np.inf), grammar, pronounce, nbest=2)
    )
    backwards = mouths._replace(clarity=mouths.clarity[::-1], values=mouths.values[::-1])
    ranked, control = (_read(ranker, model, frames) for frames in (mouths, backwards))
    first, first_backwards = (
        tuple(word.word for word in track.words) == reference.words for track in (ranked, control)
    )
    accepted = not _read(Decoder(model, Sentences(model, grammar, pronounce)), model, mouths).rejected
    probability = ranked.nbest[0].probability if ranked.nbest else 0.0
    return Choice(first, accepted, probability, [word.confidence for word in ranked.words], first_backwards)


def _alignments(model: LipModel, watched: Sequence[Watched]) -> Figures:
    """Each true transcript is aligned to the picture. The words of one that is refused count as missed."""
    tracks, in_time = [], list[bool]()
    for clip, mouths, reference in watched:
        decoder = Decoder(model, Script(model, plain_tokens(reference.words), clip.lexicon))
        tracks.append(track := _read(decoder, model, mouths))
        offset = 0.0
        if model.encoder:
            scores = agreement(model.encoder, [mouths], reference.visemes, clip.lexicon.inventory)
            offset = best_shift(scores, mouths.ends[-1]).offset
        starts = [word.start + offset for word in track.words] or [np.inf] * len(reference.words)
        errors = np.abs(np.subtract(starts, [word.start for word in reference.timed_words]))
        in_time += (errors.round(6) <= WORD_START_SECONDS).tolist()
    return {
        "transcripts_aligned": np.mean([bool(track.words) for track in tracks]),
        "transcripts_warned_of": np.mean([bool(track.warnings) for track in tracks]),
        "word_starts_in_time": np.mean(in_time),
    }


def _pauses(evaluation: Evaluation) -> Figures:
    """The middle of a long pause shows a real head that moves without speaking."""
    visemes, seconds = 0, 0.0
    for clip in evaluation.clips:
        middles = np.array([(viseme.start + viseme.end) / 2 for viseme in merged(clip.track.visemes)])
        for pause in clip.reference.visemes:
            if pause.id == SILENCE and pause.end - pause.start >= _LEAST_PAUSE_SECONDS:
                start, end = pause.start + _PAUSE_MARGIN_SECONDS, pause.end - _PAUSE_MARGIN_SECONDS
                visemes += int(np.count_nonzero((start < middles) & (middles < end)))
                seconds += end - start
    return (
        {"pause_seconds": round(seconds), "visemes_in_10_s_of_pause": 10 * visemes / seconds}
        if seconds
        else {}
    )
