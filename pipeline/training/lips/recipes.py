"""The ways to train a lip model. A recipe is data."""

import math
from dataclasses import dataclass, field, replace

from visemic.data.errors import UsageError
from visemic.models.boosting import Boosting


@dataclass(frozen=True)
class Schedule:
    """How long a network trains, and how fast."""

    steps_per_second: float
    """Of speech in the corpus."""
    least_steps: int
    most_steps: int
    """Beyond this many, steps grow as the square root of the speech."""
    rate: float

    def steps(self, speech_seconds: float) -> int:
        """How many steps so much speech gets."""
        steps = max(self.steps_per_second * speech_seconds, self.least_steps)
        return int(min(steps, math.sqrt(steps * self.most_steps)))


@dataclass(frozen=True)
class EncoderRecipe:
    """Training an encoder with PyTorch. One that goes on from another needs that one's sizes."""

    schedule: Schedule = Schedule(1.5, 200, 20_000, 1e-3)
    channels: int = 24
    """Of the first convolution. The later ones have two and four times as many."""
    features: int = 128
    width: int = 192
    spacings: tuple[int, ...] = (1, 2, 2, 3)
    """Of the head's layers, in pairs of frames."""
    delay: int = 2
    dropout: float = 0.15
    talker_power: float = 0.7
    silent_share: float = 0.03
    """Of the cuts, so many are made silent heads. More costs accuracy; the projection meets many more."""


@dataclass(frozen=True)
class ProjectionRecipe:
    """The learned projection. Over an encoder it starts as that one's head, whose sizes it keeps."""

    schedule: Schedule = Schedule(2.5, 200, 3000, 4e-3)
    width: int = 160
    spacings: tuple[int, ...] = (1, 2, 2, 3)
    """Of its layers, in pairs of frames."""
    delay: int = 1
    short_context_share: float = 0.1
    power: float = 0.65
    least_speech: float = 0.98
    """The speech gate's threshold; see `Projection`."""
    posterior_weight: float = 3.0
    """Of its posteriors against the labels, when the HMMs count each state's symbols."""
    scrambling: float = 0.1
    """Each chunk's components are mixed at random by this much, as another face would mix them."""


@dataclass(frozen=True)
class SearchWeights:
    """How the scores of frames, durations and states are weighed against each other."""

    penalty: float = 0.0
    """Paid by each viseme. Held-out clips tune it, when there are enough."""
    duration_weight: float = 0.7
    prior_weight: float = 0.7
    """Of each viseme's log prior, at every frame."""
    context_prior_weight: float = 0.1
    """Of each tied state's log prior, given its viseme."""
    viseme_share: float = 0.6
    """So much of a state's score is its whole viseme's, so that a doubtful context cannot outvote that."""
    one_path: bool = True
    """The members share a state path. Otherwise each sums over its own, as in equations 4 and 5."""
    paper_durations: bool = False
    """The video paper's Table 2 instead of durations from the data."""
    beam: float = 12.0


@dataclass(frozen=True)
class LipRecipe:
    """Everything that `train_lips` can vary."""

    name: str = "default"
    encoded: bool = True
    """It reads an encoder's output. Otherwise it reads the fixed descriptors."""
    encoder: EncoderRecipe | None = None
    """If set, the encoder is trained too."""
    components: tuple[int, ...] = (112,)
    """Of the encoder's output, or of the descriptors' pixels, edges, motion and shape."""
    augmentation: float = 0.5
    """How hard the training clips are augmented. 0 leaves them as they are. The encoder has met the rest."""
    talker_power: float = 0.5
    """A talker is drawn as often as their amount of speech to this power. 0 draws all alike."""
    most_states: int = 800
    """Of tied context-dependent states. With 0, each viseme has three whatever its neighbours."""
    network: ProjectionRecipe | None = field(default_factory=ProjectionRecipe)
    codebooks: int = 20
    codebook_share: float = 0.3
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
    encoded=False,
    components=(10, 10, 10, 2),
    augmentation=0,
    talker_power=1,
    most_states=0,
    network=None,
    codebooks=1,
    codebook_share=1,
    samples_per_viseme=100,
    boosting=Boosting(smoothing_frames=80),
    search=SearchWeights(
        penalty=3,
        duration_weight=0,
        prior_weight=0,
        context_prior_weight=0,
        viseme_share=0,
        one_path=False,
        beam=20,
    ),
)
ALIGNING = LipRecipe(
    name="aligning",
    encoded=False,
    components=(6, 6, 6, 4),
    augmentation=0,
    most_states=0,
    network=None,
    codebooks=8,
    codebook_share=0.2,
    boosting=Boosting(members=8, step=0, exits=(0.03, 0.2, 1)),
    search=SearchWeights(prior_weight=0, context_prior_weight=0, viseme_share=0),
    held_out_share=0,
)
"""Too small to learn a flat start's mistakes by heart."""
ENCODER = replace(LipRecipe(), name="encoder", encoder=EncoderRecipe())
RECIPES = {recipe.name: recipe for recipe in (LipRecipe(), ENCODER, PAPER)}


def named_recipe(recipe: str | LipRecipe) -> LipRecipe:
    """The recipe that --recipe names."""
    if isinstance(recipe, str) and recipe not in RECIPES:
        raise UsageError(f'there is no recipe "{recipe}"; choose from {", ".join(RECIPES)}')
    return RECIPES[recipe] if isinstance(recipe, str) else recipe
