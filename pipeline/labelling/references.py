"""A whole corpus's alignments: written as TextGrids, or used to score tracks."""

import logging
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path

from visemic.data.corpus import Clip, Corpus
from visemic.data.errors import InputError, VisemicError
from visemic.data.files.protection import Outputs
from visemic.data.files.stale import kept_current, withdraw
from visemic.data.label_files import render_labels
from visemic.data.labels import RECOGNISED, Labels
from visemic.data.track import Track
from visemic.decoding.files import Outcome
from visemic.decoding.request import Request
from visemic.labelling.alignment import align_clip, listen, pronounced, reference_labels
from visemic.labelling.evaluation import ClipScore, Evaluation
from visemic.recognisers.store import as_model
from visemic.runtime.cache import Cache
from visemic.runtime.recording import recording_of
from visemic.runtime.workers import Workers

log = logging.getLogger("visemic")


def write_alignments(
    corpus: Corpus, folder: Path | None, workers: Workers, cache: Cache, outputs: Outputs
) -> list[Path]:
    """Returns the files written. A clip that fails is logged, and the others go on."""
    written = []
    with kept_current(folder, [corpus.root]) if folder else nullcontext():
        results = workers.map(partial(_write_alignment, folder, cache, outputs), corpus.clips, "Aligning")
        for result in results:
            if isinstance(result, VisemicError):
                log.error("%s", result)
            elif result:
                written.append(result)
    return written


def _write_alignment(folder: Path | None, cache: Cache, outputs: Outputs, clip: Clip) -> Path | None:
    """None if the clip's labels are already where they would be written."""
    name = f"{clip.name}.TextGrid"
    path = folder / name if folder else clip.path.with_name(name.rpartition("/")[2])
    try:
        labels = _timed_labels(clip, cache)
    except InputError:
        withdraw(path, clip.path)
        raise
    if path.resolve() == labels.path.resolve() and labels == clip.labels(afresh=True):
        return None
    outputs.reading(labels.path).write(path, render_labels(labels, labels.visemes[-1].end), clip.path)
    return path


def _timed_labels(clip: Clip, cache: Cache) -> Labels:
    labels = align_clip(clip, cache, afresh=True) or listen(clip, cache)
    if not labels.visemes:
        raise InputError(clip.path, "has no sound to align; `visemic train` takes it as it is")
    for warning in labels.warnings:
        log.warning("%s: %s", clip.path, warning)
    return labels


def reference_of(cache: Cache, clip: Clip) -> tuple[Labels, bool] | None:
    """What a track is scored against, and whether that has times. No model of ours has a say in it."""
    labels = reference_labels(clip, cache)
    if labels and not labels.visemes:
        return pronounced(labels, clip.lexicon), False
    return (labels, True) if labels else None


def score_outcomes(
    corpus: Corpus, outcomes: Sequence[Outcome], request: Request, workers: Workers
) -> Evaluation:
    """Score the clips that have labels. Those that cannot be scored are listed in the result."""
    names = corpus.lexicon.inventory.names
    tracks = {name: _in_terms_of(names, track) for name, _, track, _ in outcomes if track is not None}
    clips = [clip for clip in corpus.clips if clip.name in tracks]
    skipped = [str(outcome.error) for outcome in outcomes if outcome.error]
    labelled = [clip for clip in clips if _has_labels(clip)]
    trained = _training_hashes(request) if labelled else set()
    references = workers.map(partial(reference_of, request.cache), labelled, "Aligning")
    scores: dict[bool, list[ClipScore]] = {False: [], True: []}
    for clip, reference in zip(labelled, references, strict=True):
        if isinstance(reference, VisemicError):
            skipped.append(str(reference))
        elif reference and reference[0].origin == RECOGNISED and tracks[clip.name].evidence != "video":
            skipped.append(
                f"{clip.source}: its labels are a speech model's guess, so they can score only the lips"
            )
        elif reference:
            seen = recording_of(clip).key in trained
            scores[seen].append(ClipScore(clip.name, tracks[clip.name], reference[0], seen, reference[1]))
    return Evaluation(
        names, tuple(scores[False]), tuple(scores[True]), request.grammar is not None, tuple(skipped)
    )


def _in_terms_of(names: tuple[str, ...], track: Track) -> Track:
    """Number the visemes as the labels do. One that they lack is scored as the one that it exports as."""
    visemes = []
    for viseme in track:
        name = viseme.name if viseme.name in names else track.standard_name(viseme)
        visemes.append(replace(viseme, id=names.index(name), name=name))
    return replace(track, visemes=tuple(visemes))


def _has_labels(clip: Clip) -> bool:
    try:
        return clip.labels() is not None
    except InputError:
        return True


def _training_hashes(request: Request) -> set[str]:
    return {key for model in request.models for key in as_model(model).clip_hashes}
