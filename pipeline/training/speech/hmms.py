"""The audio paper's training procedure (its section IV), as passes over a sharded corpus.

Each pass gathers statistics shard by shard and adds them up in the shards' order, so the models do
not depend on how many workers there are.
"""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from operator import add

import numpy as np

from visemic.data.arrays import Floats, Ints
from visemic.data.errors import VisemicError
from visemic.data.language.inventory import SILENCE, SILENCE_NAME, Inventory
from visemic.models.embedded import GaussianHmms, Statistics, contexts_of, expect
from visemic.models.mixtures import moments_of
from visemic.models.search import HmmSet
from visemic.models.transformation import transform
from visemic.models.tying import STATES, ContextStatistics, roots_of, tie_states
from visemic.runtime.workers import Workers
from visemic.stages.mfcc import FEATURES
from visemic.training.speech.corpus import Shard
from visemic.training.speech.realignment import Scorer, first_transcriptions, outliers, realign

FLAT_START_ROUNDS = 6
FIRST_PART_GAUSSIANS = 32
ROUNDS = 2
"""After every other change to the models."""
_VARIANCE_FLOOR = 0.02
"""As a share of each feature's variance over the corpus."""
_LEAST_TIED_FRAMES = 100.0

log = logging.getLogger("visemic")


@dataclass(frozen=True)
class Units:
    """What the models are models of: phonemes, or visemes."""

    names: tuple[str, ...]
    symbol_of: dict[str, int]
    """For each phoneme."""
    viseme_of: Ints
    """For each symbol."""

    @staticmethod
    def phonemes(inventory: Inventory) -> Units:
        """One model for each phoneme."""
        spoken = [phoneme for phoneme in inventory.phonemes if inventory.id_of(phoneme) != SILENCE]
        names = (SILENCE_NAME, *spoken)
        symbol_of = dict.fromkeys(inventory.phonemes, SILENCE) | {name: k for k, name in enumerate(names)}
        return Units(names, symbol_of, np.array(inventory.ids_of(names)))

    @staticmethod
    def visemes(inventory: Inventory) -> Units:
        """One model for each viseme."""
        symbol_of = {phoneme: inventory.id_of(phoneme) for phoneme in inventory.phonemes}
        return Units(inventory.names, symbol_of, np.arange(len(inventory)))


class Trainer:
    """Holds the corpus's present transcriptions, which realignment improves and thins."""

    def __init__(self, shards: Sequence[Shard], units: Units, workers: Workers) -> None:
        self.units, self.workers, self.dropped = units, workers, 0
        self.shards = [first_transcriptions(shard, units.symbol_of) for shard in shards]
        count, *totals = reduce(add, self.over(_total_moments))
        self.mean, squares = np.split(np.array(totals) / count, 2)
        self.variance = np.maximum(squares - self.mean**2, 1e-4)
        self._floor = _VARIANCE_FLOOR * self.variance

    def over[Result](self, work: Callable[[Shard], Result], *, held_out: bool = False) -> Iterator[Result]:
        """The result for each training shard, and for the held-out ones too if asked."""
        return self.workers.results(work, (shard for shard in self.shards if held_out or not shard.held_out))

    def gather(self, hmms: GaussianHmms) -> Statistics:
        """The expectation step of Baum-Welch, over all training shards."""
        return reduce(add, self.over(partial(_gather, hmms)))

    def reestimate(self, hmms: GaussianHmms, rounds: int = ROUNDS) -> tuple[GaussianHmms, Floats]:
        """Rounds of embedded Baum-Welch. Also gives each state's share of the frames, as a count."""
        for _ in range(rounds):
            statistics = self.gather(hmms)
            hmms = hmms.updated(statistics, self._floor)
        return hmms, statistics.state_frames

    def grow(self, hmms: GaussianHmms, most: int) -> dict[int, GaussianHmms]:
        """The models at 1, 2, 4 and so on up to `most` Gaussians a state, as far as the data allows."""
        hmms, frames = self.reestimate(hmms)
        steps, gaussians = {1: hmms}, 1
        while gaussians < most:
            gaussians = min(2 * gaussians, most)
            mixtures = hmms.mixtures.grown(gaussians, frames)
            if mixtures.gaussians > hmms.mixtures.gaussians:
                hmms, frames = self.reestimate(replace(hmms, mixtures=mixtures))
            steps[gaussians] = hmms
        return steps

    def realign(self, hmms: GaussianHmms) -> None:
        """Realign the transcripts with Gaussian models."""
        self.realign_by(hmms.for_search(), hmms.mixtures.score)

    def realign_by(self, hmms: HmmSet, score: Scorer, worst_misfit: float = np.inf) -> None:
        """Choose each word's pronunciation and the pauses afresh. Outliers are dropped, with a warning."""
        results = list(self.over(partial(realign, hmms, score, self.units.symbol_of), held_out=True))
        self.shards, dropped = outliers(results, worst_misfit)
        self.dropped += len(dropped)
        for utterance in dropped:
            place = "" if utterance.start_seconds is None else f" near {utterance.start_seconds:.0f} s"
            log.warning("Dropped %s: its transcript does not match its sound%s", utterance.clip, place)
        if all(shard.held_out for shard in self.shards):
            raise VisemicError("no transcript matches its sound, so there is nothing to train on")

    def context_independent(self, gaussians: int = FIRST_PART_GAUSSIANS) -> GaussianHmms:
        """The first part of training. The mixtures serve the second realignment; single Gaussians go on."""
        flat = GaussianHmms.flat(len(self.units.names), self.mean, self.variance)
        self.realign(self.reestimate(flat, FLAT_START_ROUNDS)[0])
        second = flat.updated(reduce(add, self.over(partial(_segment_statistics, flat))), self._floor)
        steps = self.grow(second, gaussians)
        self.realign(steps[gaussians])
        return self.reestimate(steps[1])[0]

    def symbol_frames(self) -> Floats:
        """How many training frames each symbol had in the last realignment."""
        frames = np.zeros(len(self.units.names))
        for utterance in (
            utterance for shard in self.shards if not shard.held_out for utterance in shard.utterances
        ):
            np.add.at(frames, utterance.symbols, utterance.lengths)
        return frames

    def to_visemes(self, phonemes: GaussianHmms, inventory: Inventory) -> GaussianHmms:
        """Transform the models, and rewrite the transcriptions to suit."""
        viseme_of = self.units.viseme_of
        visemes = transform(phonemes, self.symbol_frames(), viseme_of, len(inventory))
        self.units = Units.visemes(inventory)
        self.shards = [
            replace(s, utterances=tuple(replace(u, symbols=viseme_of[u.symbols]) for u in s.utterances))
            for s in self.shards
        ]
        return visemes

    def tie(self, hmms: GaussianHmms, threshold: float, max_states: int | None = None) -> GaussianHmms:
        """Clone the models for every context, re-estimate the clones once, and tie their states."""
        seen = reduce(lambda *parts: _pooled(parts), self.over(partial(_context_statistics, hmms)))
        tying = tie_states(
            seen, len(hmms.stays), threshold=threshold, max_states=max_states, min_frames=_LEAST_TIED_FRAMES
        )
        clones = hmms.mixtures.take(roots_of(tying))
        moments = np.zeros((len(clones), 1, 1 + 2 * FEATURES))
        np.add.at(moments[:, 0], tying[tuple(seen.contexts.T)], np.column_stack(seen[1:]))
        return GaussianHmms(clones.updated(moments, self._floor), hmms.stays, tying)


def _total_moments(shard: Shard) -> Floats:
    return reduce(add, (moments_of(features).sum(axis=0, dtype=float) for _, features in shard.read()))


def _gather(hmms: GaussianHmms, shard: Shard) -> Statistics:
    statistics = Statistics.empty(hmms)
    for utterance, features in shard.read():
        expect(hmms, utterance.symbols, features, statistics)
    return statistics


def _segment_statistics(hmms: GaussianHmms, shard: Shard) -> Statistics:
    """For starting each model from its own aligned segments, cut into equal thirds."""
    statistics = Statistics.empty(hmms)
    for utterance, features in shard.read():
        states = hmms.states_of(utterance.symbols)
        lengths = np.diff(np.outer(utterance.lengths, range(STATES + 1)) // STATES).ravel()
        np.add.at(
            statistics.moments[:, 0],
            states,
            np.add.reduceat(moments_of(features), lengths.cumsum() - lengths),
        )
        for total, counts in zip(statistics.visits, (lengths, lengths - 1), strict=True):
            np.add.at(total.reshape(-1), states, counts)
    return statistics


def _context_statistics(hmms: GaussianHmms, shard: Shard) -> ContextStatistics:
    parts = []
    for utterance, features in shard.read():
        occupancy = expect(hmms, utterance.symbols, features)
        assert occupancy, "a realigned utterance fits its transcription"
        moments = occupancy.frames.T @ moments_of(features)
        parts.append(
            ContextStatistics(contexts_of(utterance.symbols), moments[:, 0], *np.hsplit(moments[:, 1:], 2))
        )
    return _pooled(parts)


def _pooled(parts: Iterable[ContextStatistics]) -> ContextStatistics:
    return ContextStatistics(*map(np.concatenate, zip(*parts, strict=True))).merged()
