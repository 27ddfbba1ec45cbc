"""From any model's features to a track, offline or live."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

import numpy as np

from visemic.data.arrays import Floats, Ints
from visemic.data.errors import InputError, VisemicError
from visemic.data.frames import Frames
from visemic.data.language.grammar import Grammar
from visemic.data.language.inventory import SILENCE
from visemic.data.language.lexicon import Lexicon
from visemic.data.segments import Gap, Reading, Viseme, Word
from visemic.data.track import Track
from visemic.decoding.words import Symbols, WordGraph
from visemic.models.graph import free_loop
from visemic.models.search import BestPath, Pruning, Search, compose
from visemic.recognisers.model import Model
from visemic.runtime.cache import Cache
from visemic.runtime.recording import Recording

LIVE_LAG_SECONDS = 0.12
"""Live, a frame's viseme is fixed once the search has seen this much more."""
LIVE_PIECE_SECONDS = 0.08
"""Live, a longer viseme comes in pieces, so that none of its frames waits for its end."""
_GAP = -1
_WORD_BEAM = 5
"""A sentence can fall far behind on one misread word and still win, so grammars get a wider beam."""
_INSISTENT_BEAM = 25
"""For a transcript or a runner-up, which is wanted however badly it fits."""


class Decoder:
    """A model with its search graphs ready. With `forced`, the grammar is a transcript: never rejected."""

    def __init__(
        self,
        model: Model,
        grammar: Grammar | None = None,
        lexicon: Lexicon | None = None,
        *,
        forced: bool = False,
        nbest: int = 1,
    ) -> None:
        self.model, self._forced, self._nbest = model, forced, nbest
        self._lexicon = lexicon or Lexicon(inventory=model.inventory)
        self._warnings: list[str] = []
        self._loop = FreeLoop(model)
        self._sentences = None
        if grammar:
            pronunciations = {word: self._pronounce(word) for word in grammar.words}
            self._sentences = WordGraph(model.hmms, grammar, pronunciations.__getitem__)

    def _widened(self, times: float) -> Pruning:
        return Pruning(times * self.model.pruning.beam, 2 * self.model.pruning.most)

    def track(self, recording: Recording, cache: Cache) -> Track:
        """Decode a whole recording."""
        return self.read(self.model.observe(recording, cache), recording)

    def read(self, blocks: Iterable[Frames], recording: Recording) -> Track:
        """Decode features that `model.observe` has given."""
        model, free = self.model, self._loop.search()
        beam = _INSISTENT_BEAM if self._forced else _WORD_BEAM
        worded = self._sentences and self._sentences.search(self._widened(beam))
        kept, posteriors, clarities, duration = [], [], [], 0.0
        for block in blocks:
            scores = model.score_block(block)
            free.push(scores)
            if worded:
                worded.push(scores)
            if self._nbest > 1:
                kept.append(block)
            posteriors.append(self._posteriors(scores))
            clarities.append(block.clarity)
            duration = float(block.ends[-1])
        if not any(clarity.any() for clarity in clarities):
            raise InputError(recording.path, f"{model.gap_reason} found")
        posterior, clarity = np.concatenate(posteriors), np.concatenate(clarities)
        path = free.best() or free.leading()
        sentence = worded.best() if worded else None
        fits = False
        if sentence and path:
            fits = likelihood_ratio(sentence, path, model.frame_rate_hz) <= model.rejection_per_second
        warnings = [*recording.warnings, *self._warnings]
        if self._forced and not sentence:
            raise InputError(recording.path, "the transcript cannot be made to fit it")
        if self._forced and not fits:
            warnings.append("the transcript fits poorly; check that it is this recording's")
        sentence = sentence if fits or self._forced else None
        labels = _frame_labels(sentence or path, 0, len(clarity))
        timeline = self._timeline(labels, posterior, clarity, 0, duration)
        return Track(
            source=str(recording.path),
            duration=round(duration, 6),
            visemes=tuple(segment for segment in timeline if isinstance(segment, Viseme)),
            gaps=tuple(segment for segment in timeline if isinstance(segment, Gap)),
            words=self._words(sentence, timeline, duration) if sentence else (),
            nbest=self._readings(sentence, kept) if sentence and self._nbest > 1 else (),
            rejected=self._sentences is not None and not sentence,
            warnings=tuple(warnings),
            exports=model.inventory.exports,
        )

    def follow(self, recording: Recording) -> Iterator[Viseme | Gap]:
        """Free visemes and gaps as they settle, in bounded memory."""
        model, rate = self.model, self.model.frame_rate_hz
        search = self._loop.search()
        lag, piece = round(LIVE_LAG_SECONDS * rate), round(LIVE_PIECE_SECONDS * rate)
        posterior, clarity = np.zeros((0, len(model.inventory))), np.zeros(0)
        first, duration = 0, 0.0
        for block in model.observe(recording, Cache()):
            scores = model.score_block(block)
            search.push(scores)
            posterior = np.concatenate([posterior, self._posteriors(scores)])
            clarity, duration = np.concatenate([clarity, block.clarity]), float(block.ends[-1])
            labels = _frame_labels(search.leading(), first, search.frames)[: max(len(clarity) - lag, 0)]
            changes = np.flatnonzero(np.diff(labels)) + 1
            ready = int(changes[-1]) if len(changes) else 0
            ready = len(labels) if len(labels) - ready >= piece else ready
            if ready:
                yield from self._timeline(labels[:ready], posterior[:ready], clarity[:ready], first, duration)
                posterior, clarity, first = posterior[ready:], clarity[ready:], first + ready
                search.settled_frames = first
        if len(clarity):
            labels = _frame_labels(search.best() or search.leading(), first, search.frames)
            yield from self._timeline(labels, posterior, clarity, first, duration)

    def _pronounce(self, word: str) -> list[Symbols]:
        pronunciations = self._lexicon.pronunciations(word)
        if not pronunciations and self._lexicon.can_guess(word):
            from visemic.data.language.pronounce import guess_pronunciation

            pronunciations = [guess_pronunciation(word)]
            self._warnings.append(f'"{word}" is not in the dictionary; read as {" ".join(pronunciations[0])}')
        if not pronunciations or not all(pronunciations):
            raise VisemicError(f'"{word}" is not in the dictionary; add it to a lexicon and pass --lexicon')
        try:
            return list(dict.fromkeys(map(self.model.inventory.ids_of, pronunciations)))
        except KeyError as error:
            raise VisemicError(f'"{word}" has the phoneme {error}, which the model does not know') from None

    def _posteriors(self, scores: Floats) -> Floats:
        """(frames, visemes) from each frame alone, all tied states being equally likely beforehand."""
        weights = self.model.hmms.weights[self.model.state_visemes].astype(np.float32)
        states = np.einsum("fsm,sm->fs", scores, weights) * self.model.calibration.sharpness
        shares = np.exp(np.maximum(states - states.max(axis=1, keepdims=True), -50))
        visemes = shares @ np.eye(len(self.model.inventory), dtype=np.float32)[self.model.state_visemes]
        return visemes / visemes.sum(axis=1, keepdims=True)

    def _timeline(
        self, labels: Ints, posteriors: Floats, clarity: Floats, first: int, duration: float
    ) -> list[Viseme | Gap]:
        """Merge the runs of equal frames. `first` numbers the first frame."""
        model, labels = self.model, np.where(clarity > 0, labels, _GAP)
        starts = np.flatnonzero(np.diff(labels, prepend=-2))
        lengths = np.diff(starts, append=len(labels))
        edges = (first + np.append(starts, len(labels))) / model.frame_rate_hz
        if duration - edges[-1] < 0.99 / model.frame_rate_hz:
            edges[-1] = duration
        mean = np.add.reduceat(posteriors[np.arange(len(labels)), labels], starts) / lengths
        confidence = np.where(labels[starts] == SILENCE, mean, model.calibration.apply(mean, np.diff(edges)))
        confidence *= np.add.reduceat(clarity, starts, dtype=float) / lengths
        times = [round(edge, 6) for edge in edges.tolist()]
        rows = zip(times, times[1:], labels[starts].tolist(), confidence.round(3).tolist(), strict=False)
        return [
            Gap(start, end, model.gap_reason)
            if k == _GAP
            else Viseme(start, end, k, model.inventory.names[k], sure)
            for start, end, k, sure in rows
        ]

    def _words(self, sentence: BestPath, timeline: list[Viseme | Gap], duration: float) -> tuple[Word, ...]:
        assert self._sentences
        aligned, rate = self._sentences.words_on(sentence), self.model.frame_rate_hz
        ends = np.array([segment.end for segment in timeline])
        confidences = np.array([getattr(segment, "confidence", 0.0) for segment in timeline])
        words = []
        for word, others in zip(aligned, self._sentences.lookalikes(aligned), strict=True):
            middles = (np.arange(word.start, word.end) + 0.5) / rate
            places = np.minimum(np.searchsorted(ends, middles), len(ends) - 1)
            confidence = round(float(confidences[places].mean()) / (1 + len(others)), 3)
            end = min(word.end / rate, round(duration, 6))
            words.append(Word(word.start / rate, end, word.word, confidence, others))
        return tuple(words)

    def _readings(self, best: BestPath, blocks: list[Frames]) -> tuple[Reading, ...]:
        """Each next-best sentence is the best in the grammar less those already found."""
        assert self._sentences
        found = {tuple(word.word for word in self._sentences.words_on(best)): best.score}
        while len(found) < self._nbest:
            rest = self._sentences.without(found)
            search = rest.search(self._widened(_INSISTENT_BEAM))
            for block in blocks:
                search.push(self.model.score_block(block))
            if not (path := search.best()):
                break
            found[tuple(word.word for word in rest.words_on(path))] = path.score
        shares = np.exp((np.array(list(found.values())) - best.score) * self.model.calibration.sharpness)
        return tuple(map(Reading, map(" ".join, found), (shares / shares.sum()).round(4).tolist()))


class FreeLoop:
    """A model's loop over all visemes. It serves any number of searches."""

    def __init__(self, model: Model) -> None:
        self._model, self._graph = model, free_loop(len(model.inventory))
        self._composed = compose(model.hmms, self._graph)

    def search(self) -> Search:
        """Start a search, which then takes scores."""
        return Search(self._model.hmms, self._graph, self._model.pruning, self._composed)

    def best(self, scores: Iterable[Floats]) -> BestPath:
        """Search blocks of scores. Unlike a track, the path keeps a symbol that follows itself."""
        search = self.search()
        for block in scores:
            search.push(block)
        return search.best() or search.leading() or BestPath(-np.inf, [])


def likelihood_ratio(sentence: BestPath, free: BestPath, frame_rate_hz: int) -> float:
    """The log of how much likelier the free visemes are than the sentence, for each second of speech."""
    speech = sum(segment.end - segment.start for segment in free.segments if segment.symbol != SILENCE)
    if not speech:
        return np.inf if any(sentence.symbols) else 0.0
    return (free.score - sentence.score) / max(speech / frame_rate_hz, 0.3)


def _frame_labels(path: BestPath | None, first: int, stop: int) -> Ints:
    labels = np.full(stop - first, SILENCE)
    for segment in path.segments if path else ():
        labels[max(segment.start - first, 0) : max(segment.end - first, 0)] = segment.symbol
    return labels
