"""Fitting what comes after the projection: codebooks, boosted HMMs and durations."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import islice, pairwise
from typing import NamedTuple

import numpy as np

from visemic.data.arrays import Floats, Ints
from visemic.data.frames import Frames, join
from visemic.data.language.inventory import SILENCE, Inventory
from visemic.models.boosting import (
    Boosting,
    Ensemble,
    Reestimator,
    Segments,
    boost,
    log_durations,
    member_shares,
)
from visemic.models.hmm import baum_welch, normalised
from visemic.models.search import HmmSet, Pruning
from visemic.models.tying import STATES
from visemic.recognisers.confidence import Calibration
from visemic.recognisers.encoder import Encoder
from visemic.recognisers.front_end import KEY_FRAME_SECONDS
from visemic.recognisers.lips import LipModel
from visemic.recognisers.members import Members
from visemic.recognisers.model import Card
from visemic.recognisers.projection import Projection
from visemic.stages.quantise import SYMBOLS, Codebooks
from visemic.stages.resample import FRAME_RATE_HZ
from visemic.training.lips.augmentation import NO_SEGMENT, Augmented
from visemic.training.lips.network import Front
from visemic.training.lips.priors import Priors
from visemic.training.lips.recipes import LipRecipe, ProjectionRecipe, SearchWeights

TABLE_2_SECONDS = (
    np.array([[1, 1, 2, 1, 1, 3, 2, 1, 1, 2, 1, 1, 2, 2], [6, 7, 8, 7, 7, 8, 8, 6, 6, 8, 6, 8, 8, 8]]) / 10
)
"""The video paper's shortest and longest durations of visemes 1 to 14."""
_LONGEST_FRAMES = round(TABLE_2_SECONDS.max() * FRAME_RATE_HZ)
_SILENCE_FRAMES = 10
_CODEBOOK_FRAMES = 16_000
_MOST_HYPOTHESES, _MOST_WORD_HYPOTHESES = 1500, 24_000
_USUAL_REJECTION = 45.0


class HmmTrainingSet(NamedTuple):
    """Training samples. Projected frames are large, so they are made afresh whenever they are read."""

    cuts: list[tuple[Floats, Ints]]
    """The principal components of each cut, and which of its frames lie in samples."""
    projection: Projection | None
    segments: Segments
    """Where each sample lies in the `blocks`, end to end."""

    @staticmethod
    def of(
        draws: Iterable[Augmented], front: Front, recipe: LipRecipe, rng: np.random.Generator
    ) -> HmmTrainingSet:
        """Take one sample for each viseme that is said."""
        components, rows = [], []
        for cut, augmented in enumerate(draws):
            components.append(augmented.values.astype(np.float16))
            rows += [
                (cut, start, end, *augmented.contexts[start, :3]) for start, end in _samples_in(augmented)
            ]
        table, order = np.array(rows), rng.permutation(len(rows))
        visemes = table[order, 3]
        kept = np.concatenate([order[visemes == k][: recipe.samples_per_viseme] for k in np.unique(visemes)])
        table = table[np.sort(kept)]
        frames = defaultdict[int, list[int]](list)
        for cut, start, end in table[:, :3].tolist():
            frames[cut] += range(start, end)
        edges = np.append(0, np.cumsum(table[:, 2] - table[:, 1]))
        return HmmTrainingSet(
            [(components[cut], np.array(wanted)) for cut, wanted in frames.items()],
            front.projection,
            Segments(edges[:-1], edges[1:], np.ascontiguousarray(table[:, 3:])),
        )

    def blocks(self) -> Iterator[Floats]:
        """The samples' frames as the quantiser sees them, a cut at a time. The cuts are in no order."""
        for components, wanted in self.cuts:
            values, unused = components.astype(np.float32), np.ones(len(components))
            if self.projection:
                values = join(self.projection.project([Frames(unused, unused, unused, values)])).values
            yield values[wanted]

    def first_frames(self, count: int) -> Floats:
        """The first blocks, until they hold so many frames."""
        ends = np.cumsum([len(wanted) for _, wanted in self.cuts])
        return np.vstack(list(islice(self.blocks(), int(np.searchsorted(ends, count)) + 1)))


def _samples_in(augmented: Augmented) -> Iterator[tuple[int, int]]:
    """The first and end frame of each viseme. A long silence is several samples."""
    starts = np.flatnonzero(np.diff(augmented.segments, prepend=NO_SEGMENT - 1)).tolist()
    for start, end in pairwise([*starts, len(augmented.segments)]):
        if augmented.segments[start] != NO_SEGMENT:
            silent = augmented.contexts[start, 0] == SILENCE
            pieces = -(-(end - start) // _SILENCE_FRAMES) if silent else 1
            yield from pairwise(np.linspace(start, end, pieces + 1).astype(int).tolist())


class Back(NamedTuple):
    """The codebooks, and the training set in their symbols."""

    codebooks: Codebooks
    symbols: Ints
    """Of the training_set."""
    segments: Segments

    expected: Floats | None
    """(codebooks, tied states, symbols) how often the projection expects each state with each symbol."""

    @staticmethod
    def quantising(training_set: HmmTrainingSet, recipe: LipRecipe, rng: np.random.Generator) -> Back:
        """Fit the codebooks, and quantise the training set."""
        some = training_set.first_frames(_CODEBOOK_FRAMES)
        codebooks = Codebooks.fit(some, recipe.codebooks, recipe.codebook_share, rng)
        symbols, expected = [], np.zeros((recipe.codebooks, SYMBOLS, some.shape[1]))
        for values in training_set.blocks():
            symbols.append(codebooks.symbols(values))
            if recipe.network:
                _add_expected(expected, symbols[-1], _weighted_posteriors(values, recipe.network))
        by_state = np.ascontiguousarray(expected.swapaxes(1, 2)) if recipe.network else None
        return Back(codebooks, np.vstack(symbols), training_set.segments, by_state)

    def boosted(self, tying: Ints, boosting: Boosting, train: Reestimator = baum_welch) -> Ensemble:
        """Train the HMMs on its symbols."""
        return boost(self.symbols, SYMBOLS, self.segments, tying, boosting, train, self.expected)


def _weighted_posteriors(powered: Floats, recipe: ProjectionRecipe) -> Floats:
    """Labels alone leave most of a table empty. The posteriors fill it, so that quantising loses little."""
    posteriors = normalised(powered ** np.float32(1 / recipe.power))
    posteriors[:, :STATES] = posteriors[:, :1] / STATES  # the projection learns silence as one class
    return recipe.posterior_weight * posteriors


def _add_expected(expected: Floats, symbols: Ints, posteriors: Floats) -> None:
    codebooks = np.arange(len(expected))
    for own, posterior in zip(symbols, posteriors, strict=True):
        expected[codebooks, own] += posterior


def assemble(
    front: Front, back: Back, ensemble: Ensemble, search: SearchWeights, inventory: Inventory, card: Card
) -> LipModel:
    """Put the trained parts together as a model with the usual settings."""
    encoder = front.front_end if isinstance(front.front_end, Encoder) else None
    count, shares, segments = len(ensemble.emissions), member_shares(ensemble.alphas), back.segments
    frequencies = [normalised(np.bincount(seen, minlength=SYMBOLS) + 1.0) for seen in back.symbols.T[:count]]
    priors = Priors.of(segments, front.tying)
    log_emissions = priors.backed_off(ensemble.emissions.swapaxes(1, 2), search).astype(np.float16)
    # A viseme that had no samples scores as the background does, and only a word can call for it.
    shares[~shares.any(axis=1), 0] = 1
    members = Members(ensemble.transitions, log_emissions, np.resize(frequencies, (count, SYMBOLS)), shares)
    transitions = (
        np.einsum("vmij,vm->vij", members.transitions, shares)[:, None]
        if search.one_path
        else members.transitions
    )
    with np.errstate(divide="ignore"):
        hmms = HmmSet(
            tying=front.tying,
            log_transitions=np.log(transitions),
            log_exits=np.tile(np.log(ensemble.exits), (len(inventory), 1)),
            weights=np.ones((len(inventory), 1)) if search.one_path else shares,
            log_durations=_durations(segments, inventory, search),
            summed=not search.one_path,
        )
    return LipModel(
        front_end=front.front_end.name,
        card=card,
        inventory=inventory,
        hmms=hmms,
        pruning=Pruning(search.beam + max(search.penalty, 0), _MOST_HYPOTHESES),
        most_word_hypotheses=_MOST_WORD_HYPOTHESES,
        calibration=Calibration(clarity_power=0 if encoder else 1),
        rejection_per_second=_USUAL_REJECTION,
        key_frame_seconds=KEY_FRAME_SECONDS,
        encoder=encoder,
        pca=front.pca,
        projection=front.projection,
        codebooks=back.codebooks,
        members=members,
        state_scores=priors.state_scores(search),
        word_state_scores=np.zeros(len(priors.visemes)) if search.prior_weight else None,
    )


def _durations(segments: Segments, inventory: Inventory, search: SearchWeights) -> Floats:
    fitted = log_durations(segments, len(inventory), _LONGEST_FRAMES)
    unseen, frames = ~np.isfinite(fitted).any(axis=1), np.arange(_LONGEST_FRAMES + 1)
    table = np.where(frames > 0, search.duration_weight * np.nan_to_num(fitted, neginf=0), -np.inf)
    table[unseen] -= search.beam + 1
    table[1:] -= search.penalty
    if search.paper_durations:
        shortest, longest = np.round(TABLE_2_SECONDS[..., None] * FRAME_RATE_HZ)
        table[1 : 1 + len(shortest)][(frames < shortest) | (frames > longest)] = -np.inf
    return table
