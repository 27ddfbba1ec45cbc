"""Choosing among a grammar's sentences: the best one, whether to accept it, and the runners-up."""

import numpy as np

from visemic.data.arrays import Floats
from visemic.data.errors import UsageError
from visemic.data.frames import Frames
from visemic.data.language.grammar import Grammar
from visemic.data.segments import Reading
from visemic.decoding.free import HOPELESS_RATIO, FreeLoop, trial_of
from visemic.decoding.worded import POOR_FIT, FoundWord, Pronouncer, Unfit, Worded, frame_labels
from visemic.decoding.words import WordGraph
from visemic.models.search import BestPath, Pruning
from visemic.recognisers.model import Model

_SAME_SCORE = 1e-3
"""Sentences that score this close to the best look the same, and share its probability."""
_WORD_BEAM = 5
"""A sentence can fall far behind on one misread word and still win, so grammars get a wider beam."""
_INSISTENT_BEAM = 25
"""For a transcript or a runner-up, which is wanted however badly it fits."""
_HYPOTHESES_A_WORD = 10
"""At least so many are kept for each word that may come next, or a large loop would fill the beam."""
_RUNNER_UP_ATTEMPTS = ((10, 0.0), (100, 0.0), (10, 20.0), (10, 200.0))
"""The hypotheses for each word, and the bonus that each viseme earns."""


class Sentences:
    """A model with a grammar's graph. Calling it starts a search.

    With `forced`, the grammar is one sentence that is known to be said, and it is never rejected.
    A `threshold` is the least probability that is accepted, in place of the model's own rule.
    """

    def __init__(
        self,
        model: Model,
        grammar: Grammar,
        pronounce: Pronouncer,
        *,
        forced: bool = False,
        nbest: int = 1,
        threshold: float | None = None,
    ) -> None:
        if threshold is not None and not model.calibration.sentences:
            raise UsageError("this model gives a sentence no probability, so it takes no --threshold")
        self.model, self.forced, self.nbest, self.threshold = model, forced, nbest, threshold
        pronunciations = {word: pronounce(word) for word in grammar.words}
        self.graph = WordGraph(model.word_hmms, grammar, pronunciations.__getitem__)
        self.rival = FreeLoop(model, model.rival_hmms) if model.rival_hmms else None
        self.pronounce = pronounce

    def __call__(self) -> SentenceSearch:
        """Start a search."""
        return SentenceSearch(self)


class SentenceSearch:
    """One recording's search through a grammar."""

    def __init__(self, sentences: Sentences) -> None:
        self._sentences, self._model, self._graph = sentences, sentences.model, sentences.graph
        self._search = self._graph.search(self._widened(_INSISTENT_BEAM if sentences.forced else _WORD_BEAM))
        self._rival = sentences.rival.search() if sentences.rival else None
        self._blocks: list[Frames] = []

    def _widened(self, times: float, share: int = _HYPOTHESES_A_WORD) -> Pruning:
        most = max(self._model.most_word_hypotheses, share * self._graph.branching)
        return Pruning(times * self._model.pruning.beam, most)

    def push(self, scores: Floats, block: Frames) -> None:
        """Take in a block, with what `Model.score_block` gave for it."""
        scores = self._model.for_words(scores, block)
        self._search.push(scores)
        if self._rival:
            self._rival.push(scores)
        if self._sentences.nbest > 1:
            self._blocks.append(block)

    def result(self, free: BestPath, clock: Floats) -> Worded:
        """The best sentence, unless it is rejected."""
        forced, warnings = self._sentences.forced, self._sentences.pronounce.warnings
        sentence = self._search.best()
        if not sentence:
            if forced:
                raise Unfit("the transcript cannot be made to fit it")
            return Worded(None, nbest=self._lost_readings(free), rejected=True, warnings=warnings)
        fits, probability = self._weigh(sentence, free)
        nbest = self._readings(sentence, probability) if self._sentences.nbest > 1 else ()
        if not (fits or forced):
            return Worded(None, nbest=nbest, rejected=True, warnings=warnings)
        aligned = self._graph.words_on(sentence)
        words = [
            FoundWord(
                word.word,
                self._sentences.pronounce(word.word)[word.pronunciation],
                (*word.starts, word.end),
                others,
            )
            for word, others in zip(aligned, self._graph.lookalikes(aligned), strict=True)
        ]
        labels = self._model.word_visemes[frame_labels(sentence, 0, len(clock) - 1)]
        return Worded(labels, words, probability, nbest, warnings=warnings if fits else [*warnings, POOR_FIT])

    def _weigh(self, sentence: BestPath, free: BestPath) -> tuple[bool, float | None]:
        """Whether the sentence is accepted, and the chance that it is right if the model can tell."""
        rival = (self._rival and (self._rival.best() or self._rival.leading())) or free
        calibration, log_choices = self._model.calibration.sentences, 0.0
        if calibration and not self._sentences.forced:
            log_choices = self._graph.log_choices(len(self._graph.words_on(sentence)))
        trial = trial_of(sentence, rival, free, self._model.frame_rate_hz, log_choices)
        probability = calibration.probability(trial) if calibration else None
        threshold = self._sentences.threshold
        if threshold is None or probability is None:
            return trial.ratio <= self._model.rejection_level(trial.seconds), probability
        return probability >= threshold and trial.ratio < HOPELESS_RATIO, probability

    def _lost_readings(self, free: BestPath) -> tuple[Reading, ...]:
        """The n best where the beam dropped every sentence, from a search that insists on one."""
        sentence = self._runner_up(self._graph) if self._sentences.nbest > 1 else None
        return self._readings(sentence, self._weigh(sentence, free)[1]) if sentence else ()

    def _readings(self, best: BestPath, probability: float | None) -> tuple[Reading, ...]:
        """Each next-best sentence is the best in the grammar less those already found."""
        found = dict.fromkeys(self._graph.alike(best, self._sentences.nbest), best.score)
        while len(found) < self._sentences.nbest:
            rest = self._graph.without(found)
            if not (path := self._runner_up(rest)):
                break
            found |= dict.fromkeys(rest.alike(path, self._sentences.nbest - len(found)), path.score)
        first, *others = found.items()
        found = dict([first, *sorted(others, key=lambda reading: -reading[1])])
        behind, calibration = best.score - np.array(list(found.values())), self._model.calibration
        if calibration.sentences and probability is not None:
            alike = behind < _SAME_SCORE
            shares = probability / alike.sum() * np.exp(min(calibration.sentences.ratio_slope, 0) * behind)
            shares[~alike] *= min((1 - probability) / max(shares[~alike].sum(), 1e-12), 1)
        else:
            odds = np.exp(-calibration.sharpness * behind)
            shares = odds / odds.sum()
        return tuple(map(Reading, map(" ".join, found), shares.round(4).tolist(), strict=False))

    def _runner_up(self, sentences: WordGraph) -> BestPath | None:
        """It may be crowded out by what could follow a better sentence, or fall behind paths that lag."""
        for share, bonus in _RUNNER_UP_ATTEMPTS:
            search = sentences.search(self._widened(_INSISTENT_BEAM, share), bonus)
            for block in self._blocks:
                search.push(self._model.for_words(self._model.score_block(block), block))
            if path := search.best():
                return path._replace(score=path.score - bonus * np.count_nonzero(path.symbols))
        return None
