"""From any model's features to a track, offline or live."""

from collections.abc import Iterable, Iterator

import numpy as np

from visemic.data.errors import InputError
from visemic.data.frames import Frames, why_unread
from visemic.data.segments import Gap, Viseme
from visemic.data.track import Track
from visemic.decoding.free import FreeLoop
from visemic.decoding.timeline import Evidence, borne_out, phones_of, timed_words, timeline_of
from visemic.decoding.worded import Unfit, Worded, WordSearcher, frame_labels
from visemic.models.search import BestPath
from visemic.recognisers.model import Model
from visemic.runtime.cache import Cache
from visemic.runtime.recording import Recording

LIVE_LAG_SECONDS = 0.12
"""Live, a frame's viseme is fixed once the search has seen this much more."""
LIVE_PIECE_SECONDS = 0.08
"""Live, a longer viseme comes in pieces, so that none of its frames waits for its end."""


class Decoder:
    """A model with its search graphs ready. Without a search among `words`, it decodes freely."""

    def __init__(self, model: Model, words: WordSearcher | None = None) -> None:
        self.model, self._words, self._loop = model, words, FreeLoop(model)

    def track(self, recording: Recording, cache: Cache) -> Track:
        """Decode a whole recording."""
        return self.read(self.model.observe(recording, cache), recording)

    def read(self, blocks: Iterable[Frames], recording: Recording) -> Track:
        """Decode features that `model.observe` has given."""
        free, worded, evidence = self.search(blocks, recording)
        labels = frame_labels(free, 0, len(evidence.clarity))
        if worded.guessed:
            worded = borne_out(worded, labels, evidence, self.model.open_settings.most_misfit)
        labels = labels if worded.labels is None else worded.labels
        timeline = timeline_of(self.model, labels, evidence, worded.viseme_calibration)
        warnings = [*recording.warnings, *worded.warnings]
        if not self._words and not labels.any() and (advice := self.model.advice(recording)):
            warnings.append(f"no speech was seen{advice}")
        return Track(
            source=str(recording.path),
            duration=round(float(evidence.clock[-1]), 6),
            visemes=tuple(segment for segment in timeline if isinstance(segment, Viseme)),
            gaps=tuple(segment for segment in timeline if isinstance(segment, Gap)),
            words=timed_words(worded, timeline, evidence.clock),
            phones=tuple(phone for word in worded.words for phone in phones_of(word, evidence.clock)),
            nbest=worded.nbest,
            rejected=worded.rejected,
            warnings=tuple(warnings),
            exports=self.model.inventory.exports,
            evidence=self.model.medium,
            model=self.model.name,
        )

    def search(self, blocks: Iterable[Frames], recording: Recording) -> tuple[BestPath, Worded, Evidence]:
        """Run the free search and the one among words side by side."""
        model, parts = self.model, []
        free, among_words = self._loop.search(), self._words() if self._words else None
        for block in blocks:
            scores = model.score_block(block)
            free.push(scores)
            if among_words:
                among_words.push(scores, block)
            parts.append(Evidence.of(model, scores, block))
        clarity = np.concatenate([[], *(part.clarity for part in parts)])
        if not (clarity > 0).any():
            raise InputError(recording.path, why_unread(clarity, model.gap_reason) + model.advice(recording))
        evidence, path = Evidence.joined(parts), free.best() or free.leading() or BestPath(-np.inf, [])
        try:
            return path, among_words.result(path, evidence.clock) if among_words else Worded(None), evidence
        except Unfit as error:
            raise InputError(recording.path, str(error)) from None

    def follow(self, recording: Recording) -> Iterator[Viseme | Gap]:
        """Free visemes and gaps as they settle, in bounded memory."""
        model, search = self.model, self._loop.search()
        lag = round(LIVE_LAG_SECONDS * model.frame_rate_hz)
        piece = round(LIVE_PIECE_SECONDS * model.frame_rate_hz)
        waiting = None
        for block in model.observe(recording, Cache()):
            scores = model.score_block(block)
            search.push(scores)
            waiting = Evidence.joined(filter(None, [waiting, Evidence.of(model, scores, block)]))
            labels = frame_labels(search.leading(), search.settled_frames, search.frames)
            labels = labels[: max(len(labels) - lag, 0)]
            changes = np.flatnonzero(np.diff(labels)) + 1
            ready = int(changes[-1]) if len(changes) else 0
            ready = len(labels) if len(labels) - ready >= piece else ready
            if ready:
                yield from timeline_of(model, labels[:ready], waiting)
                waiting = waiting.after(ready)
                search.settled_frames += ready
        if waiting and len(waiting.clarity):
            labels = frame_labels(search.best() or search.leading(), search.settled_frames, search.frames)
            yield from timeline_of(model, labels, waiting)
