"""From any model's features to a track, offline or live."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

import numpy as np

from visemic.data.arrays import Floats, Ints
from visemic.data.errors import InputError, VisemicError
from visemic.data.frames import GAP_REASONS, Frames, why_unread
from visemic.data.language.grammar import Grammar
from visemic.data.language.inventory import SILENCE
from visemic.data.language.lexicon import Lexicon
from visemic.data.segments import Gap, Reading, Viseme, Word
from visemic.data.track import Track
from visemic.decoding.free import FreeLoop, trial_of
from visemic.decoding.words import Symbols, WordGraph
from visemic.models.search import BestPath, Pruning
from visemic.recognisers.model import Model
from visemic.runtime.cache import Cache
from visemic.runtime.recording import Recording

LIVE_LAG_SECONDS = 0.12
"""Live, a frame's viseme is fixed once the search has seen this much more."""
LIVE_PIECE_SECONDS = 0.08
"""Live, a longer viseme comes in pieces, so that none of its frames waits for its end."""
_SAME_SCORE = 1e-3
"""Sentences that score this close to the best look the same, and share its probability."""
_WORD_BEAM = 5
"""A sentence can fall far behind on one misread word and still win, so grammars get a wider beam."""
_INSISTENT_BEAM = 25
"""For a transcript or a runner-up, which is wanted however badly it fits."""
_RUNNER_UP_ATTEMPTS = ((10, 0.0), (100, 0.0), (10, 20.0), (10, 200.0))
"""The hypotheses kept for each word that may come next, and the bonus that each viseme earns."""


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
            self._sentences = WordGraph(model.word_hmms, grammar, pronunciations.__getitem__)

    def _widened(self, times: float) -> Pruning:
        return Pruning(times * self.model.pruning.beam, self.model.most_word_hypotheses)

    def track(self, recording: Recording, cache: Cache) -> Track:
        """Decode a whole recording."""
        return self.read(self.model.observe(recording, cache), recording)

    def read(self, blocks: Iterable[Frames], recording: Recording) -> Track:
        """Decode features that `model.observe` has given."""
        model, free = self.model, self._loop.search()
        beam = _INSISTENT_BEAM if self._forced else _WORD_BEAM
        worded = self._sentences.search(self._widened(beam)) if self._sentences else None
        rival = self._loop.search() if worded and model.word_bias is not None else None
        kept, posteriors, clarities, ends = [], [], [], [np.zeros(1)]
        for block in blocks:
            scores = model.score_block(block)
            free.push(scores)
            for search in filter(None, (worded, rival)):
                search.push(model.for_words(scores, block))
            if self._nbest > 1:
                kept.append(block)
            posteriors.append(self._posteriors(scores))
            clarities.append(block.clarity)
            ends.append(block.ends)
        clock = np.concatenate(ends)
        clarity = np.concatenate(clarities or [np.zeros(0)])
        if not (clarity > 0).any():
            raise InputError(recording.path, why_unread(clarity, model.gap_reason) + model.advice(recording))
        posterior = np.concatenate(posteriors)
        path = free.best() or free.leading()
        sentence = worded.best() if worded else None
        best_rival = (rival.best() or rival.leading()) if rival else path
        fits, probability = False, None
        if sentence and best_rival and path:
            fits, probability = self._weigh(sentence, best_rival, path)
        warnings = [*recording.warnings, *self._warnings]
        if self._forced and not sentence:
            raise InputError(recording.path, "the transcript cannot be made to fit it")
        if self._forced and not fits:
            warnings.append("the transcript fits poorly; check that it is this recording's")
        sentence = sentence if fits or self._forced else None
        labels = _frame_labels(sentence or path, 0, len(clarity))
        timeline = self._timeline(labels, posterior, clarity, clock)
        if not self._sentences and not labels.any() and (advice := model.advice(recording)):
            warnings.append(f"no speech was seen{advice}")
        return Track(
            source=str(recording.path),
            duration=round(float(clock[-1]), 6),
            visemes=tuple(segment for segment in timeline if isinstance(segment, Viseme)),
            gaps=tuple(segment for segment in timeline if isinstance(segment, Gap)),
            words=self._words(sentence, probability, timeline, clock) if sentence else (),
            nbest=self._readings(sentence, probability, kept) if sentence and self._nbest > 1 else (),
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
        first, clock = 0, np.zeros(1)
        for block in model.observe(recording, Cache()):
            scores = model.score_block(block)
            search.push(scores)
            posterior = np.concatenate([posterior, self._posteriors(scores)])
            clarity, clock = np.concatenate([clarity, block.clarity]), np.concatenate([clock, block.ends])
            labels = _frame_labels(search.leading(), first, search.frames)[: max(len(clarity) - lag, 0)]
            changes = np.flatnonzero(np.diff(labels)) + 1
            ready = int(changes[-1]) if len(changes) else 0
            ready = len(labels) if len(labels) - ready >= piece else ready
            if ready:
                yield from self._timeline(labels[:ready], posterior[:ready], clarity[:ready], clock)
                posterior, clarity, first = posterior[ready:], clarity[ready:], first + ready
                search.settled_frames, clock = first, clock[ready:]
        if len(clarity):
            labels = _frame_labels(search.best() or search.leading(), first, search.frames)
            yield from self._timeline(labels, posterior, clarity, clock)

    def _weigh(self, sentence: BestPath, rival: BestPath, free: BestPath) -> tuple[bool, float | None]:
        """Whether the sentence is accepted, and the chance that it is right if the model can tell."""
        assert self._sentences
        calibration = self.model.calibration.sentences
        words = len(self._sentences.words_on(sentence))
        log_choices = self._sentences.log_choices(words) if calibration and not self._forced else 0.0
        trial = trial_of(sentence, rival, free, self.model.frame_rate_hz, log_choices)
        accepted = trial.ratio <= self.model.rejection_per_second
        return accepted, calibration.probability(trial) if calibration else None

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
        self, labels: Ints, posteriors: Floats, clarity: Floats, clock: Floats
    ) -> list[Viseme | Gap]:
        """Merge the runs of equal frames. Frame i lasts from `clock[i]` to `clock[i + 1]`."""
        model = self.model
        labels = np.where(clarity > 0, labels, clarity.astype(int) - 1)  # each kind of gap is its own below 0
        starts = np.flatnonzero(np.diff(labels, prepend=labels[0] + 1))
        lengths = np.diff(starts, append=len(labels))
        edges = clock[np.append(starts, len(labels))]
        mean = np.add.reduceat(posteriors[np.arange(len(labels)), labels], starts) / lengths
        calibrated = model.calibration.apply(labels[starts], mean, np.diff(edges))
        confidence = np.where(labels[starts] == SILENCE, mean, calibrated)
        mean_clarity = np.add.reduceat(clarity.clip(0), starts, dtype=float) / lengths
        confidence *= mean_clarity**model.calibration.clarity_power
        times = [round(edge, 6) for edge in edges.tolist()]
        rows = zip(times, times[1:], labels[starts].tolist(), confidence.round(3).tolist(), strict=False)
        return [
            Gap(start, end, GAP_REASONS.get(k + 1, model.gap_reason))
            if k < 0
            else Viseme(start, end, k, model.inventory.names[k], sure)
            for start, end, k, sure in rows
        ]

    def _words(
        self, sentence: BestPath, probability: float | None, timeline: list[Viseme | Gap], clock: Floats
    ) -> tuple[Word, ...]:
        assert self._sentences
        aligned = self._sentences.words_on(sentence)
        ends = np.array([segment.end for segment in timeline])
        confidences = np.array([getattr(segment, "confidence", 0.0) for segment in timeline])
        words = []
        for word, others in zip(aligned, self._sentences.lookalikes(aligned), strict=True):
            middles = (clock[word.start : word.end] + clock[word.start + 1 : word.end + 1]) / 2
            places = np.minimum(np.searchsorted(ends, middles), len(ends) - 1)
            if probability is None:
                chance = confidences[places].mean()
            else:
                # It is right if the sentence is, or else if all of its own visemes are.
                chance = probability + (1 - probability) * confidences[np.unique(places)].prod()
            confidence = round(float(chance) / (1 + len(others)), 3)
            start, end = (round(float(clock[frame]), 6) for frame in (word.start, word.end))
            words.append(Word(start, end, word.word, confidence, others))
        return tuple(words)

    def _readings(
        self, best: BestPath, probability: float | None, blocks: list[Frames]
    ) -> tuple[Reading, ...]:
        """Each next-best sentence is the best in the grammar less those already found."""
        assert self._sentences
        found = dict.fromkeys(self._sentences.alike(best, self._nbest), best.score)
        while len(found) < self._nbest:
            rest = self._sentences.without(found)
            if not (path := self._runner_up(rest, blocks)):
                break
            found |= dict.fromkeys(rest.alike(path, self._nbest - len(found)), path.score)
        first, *others = found.items()
        found = dict([first, *sorted(others, key=lambda reading: -reading[1])])
        behind, calibration = best.score - np.array(list(found.values())), self.model.calibration
        if calibration.sentences and probability is not None:
            alike = behind < _SAME_SCORE
            shares = probability / alike.sum() * np.exp(min(calibration.sentences.ratio_slope, 0) * behind)
            shares[~alike] *= min((1 - probability) / max(shares[~alike].sum(), 1e-12), 1)
        else:
            odds = np.exp(-calibration.sharpness * behind)
            shares = odds / odds.sum()
        return tuple(map(Reading, map(" ".join, found), shares.round(4).tolist()))

    def _runner_up(self, sentences: WordGraph, blocks: list[Frames]) -> BestPath | None:
        """It may be crowded out by what could follow a better sentence, or fall behind paths that lag."""
        usual = self._widened(_INSISTENT_BEAM)
        for share, bonus in _RUNNER_UP_ATTEMPTS:
            search = sentences.search(
                Pruning(usual.beam, max(usual.most, share * sentences.branching)), bonus
            )
            for block in blocks:
                search.push(self.model.for_words(self.model.score_block(block), block))
            if path := search.best():
                return path._replace(score=path.score - bonus * np.count_nonzero(path.symbols))
        return None


def _frame_labels(path: BestPath | None, first: int, stop: int) -> Ints:
    labels = np.full(stop - first, SILENCE)
    for segment in path.segments if path else ():
        labels[max(segment.start - first, 0) : max(segment.end - first, 0)] = segment.symbol
    return labels
