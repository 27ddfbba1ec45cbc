"""Choosing the cuts of one raw recording that a model can learn from."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from visemic.bundled import BUNDLED
from visemic.data.corpus import Clip
from visemic.data.frames import Frames, at_rate, join
from visemic.data.labels import RECOGNISED, Labels
from visemic.data.language.inventory import SILENCE
from visemic.data.manifest import RECOGNISER, cut_row
from visemic.data.segments import Span
from visemic.decoding.both import best_match
from visemic.decoding.fusion import seen_ratios
from visemic.decoding.synchrony import LEAST_EVIDENCE, RATE_HZ, best_shift, shift_scores
from visemic.labelling.cuts import utterances
from visemic.labelling.offsets import as_posteriors
from visemic.recognisers.front_end import mouths_of
from visemic.recognisers.lips import LipModel
from visemic.recognisers.store import load_model
from visemic.runtime.cache import Cache
from visemic.runtime.recording import Recording

PAUSE, DOUBTED, UNSEEN, MISMATCHED, SHORT = (
    "no speech",
    "the script and the sound differ",
    "no mouth in view",
    "the mouth does not make the sound",
    "too short, or across a change of shot",
)
_SHORTEST_SECONDS = 0.8
_SAME_FACE_CORRELATION = 0.8
"""The tracker often starts a new shot on the same person. Only a crop less alike than this marks a cut."""


class Chosen(NamedTuple):
    """One recording's rows for the manifest, and the seconds that were dropped for each reason."""

    rows: list[dict[str, Any]]
    dropped: dict[str, float]


class _Watched(NamedTuple):
    ratios: Frames
    shot_changes: list[float]


def choose_cuts(clip: Clip, labels: Labels, cache: Cache, *, filmed: bool) -> Chosen:
    """Cut at pauses, around doubts and, if it is `filmed`, wherever the mouth is lost or the shot changes."""
    speech = [(word.start, word.end) for word in labels.timed_words]
    speech = speech or [(viseme.start, viseme.end) for viseme in labels.visemes if viseme.id != SILENCE]
    duration, breaks = labels.visemes[-1].end, [(span, DOUBTED) for span in labels.doubts]
    watched, usual = _watch(clip, cache) if filmed else None, 0.0
    if watched:
        heard = as_posteriors(labels.visemes, clip.lexicon.inventory, watched.ratios.size)
        scores = shift_scores(heard, watched.ratios.values)
        usual = best_shift(scores, watched.ratios.ends[-1]).offset
        breaks += [((start + usual, end + usual), UNSEEN) for start, end in _unseen(watched.ratios, duration)]
        breaks += [((moment + usual, moment + usual), SHORT) for moment in watched.shot_changes]
    breaks = [(_around_words(span, speech), reason) for span, reason in breaks]

    rows, fates = [], np.full(round(duration * RATE_HZ), PAUSE, object)
    for span, reason in reversed(breaks):
        fates[_frames(span)] = reason
    for start, end, _ in utterances(speech, [span for span, _ in breaks], duration):
        own, fate = labels.within(start, end), ""
        offset, face = 0.0, None
        if end - start < _SHORTEST_SECONDS or not any(viseme.id for viseme in own.visemes):
            fate = SHORT
        elif watched and not (match := _match(clip, own, (start, end), watched.ratios, usual, cache)):
            fate = MISMATCHED
        elif watched and match:
            offset, face = match
            # The picture that goes with this sound must stay inside the shot.
            start, end = _inside_shot((start, end), offset, usual, watched)
            own = labels.within(start, end)
        fates[_frames((start, end))] = fate
        if not fate:
            rows.append(_row(clip, labels, own, (start - offset, end - offset), offset, face))
    return Chosen(rows, {fate: count / RATE_HZ for fate, count in Counter(fates.tolist()).items() if fate})


def _watch(clip: Clip, cache: Cache) -> _Watched:
    lips, changes = _lips(), list[float]()

    def noting_shots(blocks: Iterable[Frames]) -> Iterator[Frames]:
        before: list[Frames] = []
        for block in blocks:
            frames = join([*before, block])
            for place in 1 + np.flatnonzero(
                np.diff(frames.values["shot"]) * frames.found[1:] * frames.found[:-1]
            ):
                crops = frames.values["crop"][place - 1 : place + 1].reshape(2, -1)
                if not np.corrcoef(crops)[0, 1] >= _SAME_FACE_CORRELATION:
                    changes.append(float(frames.times[place]))
            before = [block.cut(block.size - 1)]
            yield block

    mouths = mouths_of(Recording(clip.path), cache, lips.key_frame_seconds, lips.front.detector)
    ratios = seen_ratios(lips, lips.read_mouths(noting_shots(mouths)))
    by_viseme = (block.holding(block.values.mean(axis=2)) for block in ratios)
    return _Watched(join(at_rate(by_viseme, RATE_HZ)), changes)


def _lips() -> LipModel:
    model = load_model(BUNDLED["video"])
    assert isinstance(model, LipModel)
    return model


def _unseen(frames: Frames, duration: float) -> list[Span]:
    """The stretches with no mouth to read, and the time after the picture has ended."""
    lost = np.concatenate([[False], ~frames.found, [True, False]])
    edges = np.append(frames.times, [frames.ends[-1], max(duration, frames.ends[-1])])
    return [(start, end) for start, end in edges[np.flatnonzero(np.diff(lost))].reshape(-1, 2).tolist()]


def _around_words(span: Span, words: Sequence[Span]) -> Span:
    """A break takes in the whole of any word that it falls inside."""
    touched = [word for word in words if word[0] < span[1] and word[1] > span[0]]
    return (min(span[0], touched[0][0]), max(span[1], touched[-1][1])) if touched else span


def _match(
    clip: Clip, labels: Labels, span: Span, ratios: Frames, usual: float, cache: Cache
) -> tuple[float, int | None] | None:
    """The offset and the face with which a stretch of sound is seen to be said, if there is any."""
    start, end = span
    first = max(round((start - usual) * RATE_HZ), 0)
    seen = ratios.values[first : round((end - usual) * RATE_HZ)]
    if not len(seen):
        return None
    heard = as_posteriors(labels.visemes, clip.lexicon.inventory, len(seen), first / RATE_HZ - start)
    offset, evidence = best_shift(shift_scores(heard, seen), len(seen) / RATE_HZ, usual)
    if evidence >= LEAST_EVIDENCE:
        return offset, None
    face, _, synchrony = best_match(
        _lips(), heard, Recording(clip.path, span=(first / RATE_HZ, end - usual)), cache
    )
    return (synchrony.offset, face) if face and synchrony.evidence >= LEAST_EVIDENCE else None


def _inside_shot(span: Span, offset: float, usual: float, watched: _Watched) -> Span:
    middle = (span[0] + span[1]) / 2 - usual
    before = max(moment for moment in [0.0, *watched.shot_changes] if moment <= max(middle, 0))
    after = min(
        (moment for moment in watched.shot_changes if moment > middle), default=float(watched.ratios.ends[-1])
    )
    return max(span[0], before + offset), min(span[1], after + offset)


def _row(
    clip: Clip, whole: Labels, own: Labels, span: Span, offset: float, face: int | None
) -> dict[str, Any]:
    """The recogniser's labels weigh as much as it is sure of them."""
    words = clip.lexicon.words_in(" ".join(word.word for word in own.timed_words))
    source, weight = whole.path.name, 1.0
    if whole.origin == RECOGNISED:
        source, weight = (
            RECOGNISER,
            float(np.mean([viseme.confidence for viseme in own.visemes if viseme.id] or 1)),
        )
    return cut_row(replace(own, words=words), span, offset, face, source, max(weight, 0.01))


def _frames(span: Span) -> slice:
    return slice(*(max(round(edge * RATE_HZ), 0) for edge in span))
