"""The ways to train a speech model. A recipe is data."""

from dataclasses import dataclass
from pathlib import Path

from visemic.training.speech.hmms import FIRST_PART_GAUSSIANS


@dataclass(frozen=True)
class NetworkRecipe:
    """The network that scores the tied states."""

    width: int = 160
    spacings: tuple[int, ...] = (1, 2, 2, 3)
    """Of the layers, in steps of STRIDE frames."""
    epochs: int = 10
    """Each hears the corpus augmented afresh."""
    least_frames: int = 600_000
    """A small corpus gets more epochs, until this many frames have been heard."""
    rate: float = 6e-3
    music: tuple[Path, ...] = ()
    """Files with no speech, heard alone and behind the speech."""


@dataclass(frozen=True)
class SpeechRecipe:
    """Everything that `train_speech` can vary."""

    name: str
    phoneme_gaussians: int = FIRST_PART_GAUSSIANS
    tying_threshold: float = 350.0
    """The least gain in log-likelihood for which a tied state is split."""
    most_states: int | None = None
    gaussians: int = 16
    network: NetworkRecipe | None = None
    """If set, the Gaussians only align the training speech, and a network scores the states."""
    held_out_share: float = 0.09
    """Of the talkers, for tuning. Of the utterances, if that is less than one talker."""


RECIPES = {
    "paper": SpeechRecipe("paper"),
    "default": SpeechRecipe(
        "default", phoneme_gaussians=8, most_states=250, gaussians=4, network=NetworkRecipe()
    ),
}
