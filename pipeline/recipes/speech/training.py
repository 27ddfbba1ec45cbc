"""The recipe of the bundled English speech model."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.signal import resample_poly

from visemic.bundled import BUNDLED
from visemic.data.arrays import Floats
from visemic.data.corpus import Clip, Corpus
from visemic.data.errors import InputError
from visemic.data.files.disk import content_hash
from visemic.data.files.folders import find_media
from visemic.data.files.protection import Outputs
from visemic.experiments.references import lenient_phones, with_guesses
from visemic.labelling.alignment import sound_of
from visemic.models.delay_network import DelayNetwork
from visemic.models.sound_network import SoundNetwork
from visemic.models.tying import STATES
from visemic.recipes.speech.measures import hear_corpus
from visemic.recipes.speech.tuning import tuned, untuned
from visemic.recognisers.phonemes import PhonemeModel
from visemic.runtime.cache import Cache
from visemic.runtime.recording import Recording
from visemic.runtime.workers import Workers, one_thread
from visemic.stages.bands import RATE_HZ
from visemic.stages.sphinx import Phone
from visemic.training.cards import TrainingClip, card_of
from visemic.training.held_out import HeldOut

TRAINING_NOISES = 7
"""Of each kind. The others are for testing, as is the last piece of music."""
_HELD_OUT_SHARE = 0.06
_MUSIC = (((1, 1), 50), ((2, 3), 40), ((1, 2), 30))
"""Each third of a piece is resampled so, which fills the higher bands, and cut to so many seconds."""
_DESCRIPTION = (
    "For English, any speaker and any words; docs/speech-figures.md gives its accuracy. Trained on parts of "
    "LibriSpeech (Panayotov and others, 2015), speechocean762 (Zhang and others, 2021) and GRID (Cooke, "
    "Barker, Cunningham and Shao, 2006), all CC BY 4.0; Common Voice, CC0; and CMU AN4 (Carnegie Mellon "
    "University, 1991-2005). Their phones were model-labelled, by pocketsphinx. The backgrounds were ESC-10 "
    "(Piczak, 2015; CC BY 3.0) and music by Macroform and Manolo Camp (opsound.org; CC BY-SA 3.0)."
)


class Sources(NamedTuple):
    """The clips to train on, each with its phones, and those to tune on."""

    aligned: list[tuple[Clip, list[Phone]]]
    development: Corpus


def train_english(data: Path, music: Path, out: Path, *, workers: Workers, cache: Cache, seed: int) -> None:
    """Write `speech.npz` in `out`. No test list is read."""
    import torch

    from visemic.recipes.speech.material import PHONEMES, joined
    from visemic.recipes.speech.network import Recipe, train_network

    path, outputs = out / BUNDLED["audio"].name, Outputs()
    outputs.check(path, data)
    sources = choose_sources(data, workers, cache)
    clips = ((sound_of(Recording(clip.path)), phones) for clip, phones in sources.aligned)
    speech, states = joined(clips, _backgrounds(data / "noise", music)), STATES * len(PHONEMES)
    torch.manual_seed(seed)
    network, head = train_network(speech, states, Recipe()).exported()
    priors = np.bincount(speech.states.cpu().numpy(), minlength=states) / len(speech.states)
    with outputs.draft(path, data) as draft:
        finished(network, head, priors, sources, cache).save(draft)


def choose_sources(data: Path, workers: Workers, cache: Cache) -> Sources:
    """AN4 and GRID say few words, and are there for their microphones. Ordinary video only tunes."""
    voices, an4, grid, talks = (
        with_guesses(
            Corpus.open(data / split.partition("-")[0], clips=data / "splits" / f"{split}-train.txt")
        )
        for split in ("voices", "an4", "grid-s1", "talks")
    )
    held = HeldOut.choose([clip.talker for clip in voices.clips], _HELD_OUT_SHARE, np.random.default_rng(0))
    clips = [
        *(clip for clip in voices.clips if clip.talker not in held.talkers),
        *an4.clips[::2],
        *grid.clips[::4],
    ]
    aligned = zip(
        clips, workers.results(partial(lenient_phones, cache=cache), clips, "Aligning"), strict=True
    )
    development = (*(clip for clip in voices.clips if clip.talker in held.talkers), *talks.clips[::2])
    transcribed = tuple(clip for clip in development if clip.labels())
    return Sources([pair for pair in aligned if pair[1]], replace(voices, clips=transcribed))


def finished(
    network: SoundNetwork, head: DelayNetwork, priors: Floats, sources: Sources, cache: Cache
) -> PhonemeModel:
    """Give the trained networks their card, and tune the model."""
    clips = [TrainingClip(clip.talker, content_hash(clip.path)) for clip, _ in sources.aligned]
    card = card_of("english", _DESCRIPTION, clips, sum(phones[-1].end for _, phones in sources.aligned))
    with one_thread():
        return tuned(untuned(card, network, head, priors), hear_corpus(sources.development, cache))


def _backgrounds(noise: Path, music: Path) -> Iterator[Floats]:
    for kind in sorted(filter(Path.is_dir, noise.iterdir())):
        yield from _sounds(sorted(find_media(kind).values())[:TRAINING_NOISES])
    if len(pieces := sorted(find_media(music).values())) < 2:
        raise InputError(music, "needs two pieces of music or more")
    for samples in _sounds(pieces[:-1]):
        for third, (ratio, seconds) in zip(np.array_split(samples, 3), _MUSIC, strict=True):
            yield resample_poly(third, *ratio)[: seconds * RATE_HZ]


def _sounds(paths: Sequence[Path]) -> Iterator[Floats]:
    return (sound_of(Recording(path)) for path in paths)
