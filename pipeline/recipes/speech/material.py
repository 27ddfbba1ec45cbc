"""From clips and their alignments to the tensors that the bundled speech model is trained on."""

from collections.abc import Iterable, Sequence

import numpy as np
import torch

from visemic.data.arrays import Floats, Ints
from visemic.data.language.inventory import MPEG4, SILENCE_NAME, bundled_inventory
from visemic.models.tying import STATES
from visemic.recipes.speech.batches import PAUSE_FRAMES, STEP, Speech
from visemic.stages.spectra import FRAME_RATE_HZ
from visemic.stages.sphinx import Phone
from visemic.training.torch_networks import DEVICE

PHONEMES = (SILENCE_NAME, *bundled_inventory().phonemes)
_VOWELS = [
    place
    for place, phoneme in enumerate(PHONEMES)
    if phoneme == "ER"
    or (bundled_inventory().id_of(phoneme) >= MPEG4.index("aa") and phoneme not in ("W", "Y"))
]


def joined(clips: Iterable[tuple[Floats, Sequence[Phone]]], noises: Iterable[Floats]) -> Speech:
    """Put the clips end to end, and the noises too."""
    sounds, labels = [np.zeros((PAUSE_FRAMES, STEP), np.float16)], [np.zeros(PAUSE_FRAMES, int)]
    for samples, phones in clips:
        sounds.append(_levelled(samples))
        labels.append(_states(phones, len(sounds[-1])))
    noise = [_levelled(samples).ravel() for samples in noises]
    sound, states, background = (
        torch.from_numpy(np.concatenate(parts)).to(DEVICE) for parts in (sounds, labels, noise)
    )
    phonemes = states // STATES
    begins = (phonemes != phonemes.roll(1)) & (phonemes == phonemes.roll(-1))
    vowels = torch.isin(phonemes, torch.tensor(_VOWELS, device=DEVICE)) & (states % STATES == 1)
    return Speech(sound, states, begins.nonzero()[:, 0], vowels, background)


def _levelled(samples: Floats) -> Floats:
    """(frames, STEP) with the louder frames at unit power."""
    frames = samples[: len(samples) // STEP * STEP].reshape(-1, STEP)
    powers = np.square(frames).mean(axis=1)
    return (frames / np.sqrt(powers[powers >= 0.1 * powers.mean()].mean() + 1e-12)).astype(np.float16)


def _states(phones: Sequence[Phone], frames: int) -> Ints:
    """Each phoneme is cut into equal thirds. Silence is one state."""
    states = np.zeros(frames, int)
    for phone in phones:
        if phone.phoneme != SILENCE_NAME:
            own = states[round(phone.start * FRAME_RATE_HZ) : round(phone.end * FRAME_RATE_HZ)]
            own[:] = STATES * PHONEMES.index(phone.phoneme) + STATES * (np.arange(len(own)) + 0.5) // len(own)
    return states
