"""Fitting what comes after the projection: codebooks, boosted HMMs and durations."""

from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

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
_MOST_HYPOTHESES, _MOST_WORD_HYPOTHESES = 1500, 24_000
_USUAL_REJECTION = 45.0


class HmmTrainingSet(NamedTuple):
    """Training samples, end to end, as the quantiser sees them."""

    values: Floats
    segments: Segments

    @staticmethod
    def of(
        draws: Iterable[Augmented], front: Front, recipe: LipRecipe, rng: np.random.Generator
    ) -> HmmTrainingSet:
        """Cut the projected features into one sample for each viseme that is said."""
        pieces, contexts = [], []
        for augmented in draws:
            values, unused = augmented.values, np.ones(len(augmented.values))
            if front.projection:
                values = join(front.projection.project([Frames(unused, unused, unused, values)])).values
            for start, end in _samples_in(augmented):
                pieces.append(values[start:end].astype(np.float16))
                contexts.append(augmented.contexts[start, :3])
        table, order = np.array(contexts), rng.permutation(len(pieces))
        kept = np.concatenate(
            [order[table[order, 0] == k][: recipe.samples_per_viseme] for k in np.unique(table[:, 0])]
        )
        edges = np.cumsum([0, *(len(pieces[i]) for i in kept)])
        return HmmTrainingSet(
            np.vstack([pieces[i] for i in kept], dtype=np.float32),
            Segments(edges[:-1], edges[1:], table[kept]),
        )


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
        codebooks = Codebooks.fit(training_set.values, recipe.codebooks, recipe.codebook_share, rng)
        blocks = np.array_split(training_set.values, len(training_set.values) // 2000 + 1)
        symbols = np.vstack([codebooks.symbols(block) for block in blocks])
        expected = _expected_counts(training_set.values, symbols, recipe.network) if recipe.network else None
        return Back(codebooks, symbols, training_set.segments, expected)

    def boosted(self, tying: Ints, boosting: Boosting, train: Reestimator = baum_welch) -> Ensemble:
        """Train the HMMs on its symbols."""
        return boost(self.symbols, SYMBOLS, self.segments, tying, boosting, train, self.expected)


def _expected_counts(powered: Floats, symbols: Ints, recipe: ProjectionRecipe) -> Floats:
    """Labels alone leave most of a table empty. The posteriors fill it, so that quantising loses little."""
    posteriors = normalised(powered ** np.float32(1 / recipe.power))
    posteriors[:, :STATES] = posteriors[:, :1] / STATES  # the projection learns silence as one class
    frames, ones = np.arange(len(symbols)), np.ones(len(symbols), np.float32)
    indicators = (csr_array((ones, (column, frames)), (SYMBOLS, len(frames))) for column in symbols.T)
    return recipe.posterior_weight * np.array([(indicator @ posteriors).T for indicator in indicators])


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
