"""The ways to train a lip model. A recipe is data."""

from __future__ import annotations

from dataclasses import dataclass, field

from visemic.data.errors import UsageError
from visemic.models.boosting import Boosting


@dataclass(frozen=True)
class ProjectionRecipe:
    """The learned projection. Its spacings and its delay count subsampled frames of 40 ms."""

    width: int = 160
    spacings: tuple[int, ...] = (1, 2, 2, 3)
    delay: int = 1
    short_context_share: float = 0.35
    power: float = 0.35
    steps_per_second: float = 1.5
    """Of speech in the corpus, up to `most_steps`."""
    least_steps: int = 200
    most_steps: int = 1400
    rate: float = 6e-3
    scrambling: float = 0.4
    """Each chunk's components are mixed at random by this much, as another face would mix them."""


@dataclass(frozen=True)
class SearchWeights:
    """How the scores of frames, durations and states are weighed against each other."""

    penalty: float = 0.0
    """Paid by each viseme. Held-out clips tune it, when there are enough."""
    duration_weight: float = 0.7
    prior_weight: float = 0.35
    one_path: bool = True
    """The members share a state path. Otherwise each sums over its own, as in equations 4 and 5."""
    paper_durations: bool = False
    """The video paper's Table 2 instead of durations from the data."""
    beam: float = 12.0


@dataclass(frozen=True)
class LipRecipe:
    """Everything that `train_lips` can vary."""

    name: str = "default"
    components: tuple[int, int, int, int] = (40, 40, 24, 10)
    """Of the pixels, edges, motion and shape."""
    augmentation: float = 1.0
    """How hard the training clips are augmented. 0 leaves them as they are."""
    talker_power: float = 0.5
    """A talker is drawn as often as their amount of speech to this power. 0 draws all alike."""
    most_states: int = 450
    """Of tied context-dependent states. With 0, each viseme has three whatever its neighbours."""
    network: ProjectionRecipe | None = field(default_factory=ProjectionRecipe)
    codebooks: int = 20
    codebook_share: float = 0.2
    """Of the features, chosen at random for each codebook."""
    hmm_cuts: int = 800
    """The HMMs train on this many cuts, augmented afresh, so on outputs that the network never fitted."""
    samples_per_viseme: int | None = None
    boosting: Boosting = field(
        default_factory=lambda: Boosting(
            step=0.05, iterations=1, smoothing_frames=3, backoff_frames=5, exits=(0.03, 0.2, 1)
        )
    )
    search: SearchWeights = field(default_factory=SearchWeights)
    held_out_share: float = 0.06


PAPER = LipRecipe(
    name="paper",
    components=(10, 10, 10, 2),
    augmentation=0,
    talker_power=1,
    most_states=0,
    network=None,
    codebooks=1,
    codebook_share=1,
    samples_per_viseme=100,
    boosting=Boosting(smoothing_frames=80),
    search=SearchWeights(penalty=3, duration_weight=0, prior_weight=0, one_path=False, beam=20),
)
ALIGNING = LipRecipe(
    name="aligning",
    components=(6, 6, 6, 4),
    augmentation=0,
    most_states=0,
    network=None,
    codebooks=8,
    boosting=Boosting(members=8, step=0, exits=(0.03, 0.2, 1)),
    search=SearchWeights(prior_weight=0),
    held_out_share=0,
)
"""Too small to learn a flat start's mistakes by heart."""
BUNDLED_RECIPE = LipRecipe(network=ProjectionRecipe(steps_per_second=3, most_steps=2000), held_out_share=0)
"""No talker can be spared, so confidence and rejection are set by cross-validation afterwards."""
RECIPES = {recipe.name: recipe for recipe in (LipRecipe(), PAPER)}


def named_recipe(recipe: str | LipRecipe) -> LipRecipe:
    """The recipe that --recipe names."""
    if isinstance(recipe, str) and recipe not in RECIPES:
        raise UsageError(f'there is no recipe "{recipe}"; choose {" or ".join(RECIPES)}')
    return RECIPES[recipe] if isinstance(recipe, str) else recipe
