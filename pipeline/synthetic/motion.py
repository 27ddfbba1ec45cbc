"""The drawn talker saying something: timing, coarticulation, head movement and camera noise."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from visemic.data.arrays import Pixels
from visemic.data.curves import weight_curves
from visemic.data.errors import InputError
from visemic.data.labels import Labels
from visemic.data.language.inventory import MPEG4, SILENCE
from visemic.data.language.lexicon import Lexicon
from visemic.data.segments import Viseme, Word
from visemic.data.track import Track
from visemic.synthetic.face import MOUTHS, Looks, Mouth, Pose, draw_face

_VOWELS = ("aa", "E", "ih", "oh", "ou")
_VOWEL_SECONDS, _CONSONANT_SECONDS = 0.19, 0.13
_NOISE_LEVELS = 2.0


@dataclass(frozen=True)
class DrawnUtterance:
    """The frames of the drawn talker saying something, and their true labels."""

    frames: Pixels
    """(frames, height, width, RGB)"""
    labels: Labels
    """The truth: its visemes cover the whole duration."""
    fps: float

    @property
    def duration(self) -> float:
        """Its length in seconds."""
        return len(self.frames) / self.fps


def draw_utterance(
    text: str, seed: int = 0, *, talker: int = 0, fps: float = 25, size: tuple[int, int] = (192, 192)
) -> DrawnUtterance:
    """`seed` sets the timing and movement, whatever the frame rate, and `talker` the looks."""
    track = plan_speech(text, seed)
    frames = np.stack(list(animate(track, seed, looks=Looks.of(talker), fps=fps, size=size)))
    closing = Viseme(track.visemes[-1].start, len(frames) / fps, SILENCE, MPEG4[SILENCE])
    words = tuple(word.word for word in track.words)
    return DrawnUtterance(
        frames, Labels(Path("drawn"), words, (*track.visemes[:-1], closing), track.words), fps
    )


def plan_speech(text: str, seed: int = 0) -> Track:
    """Times for each word's first pronunciation, with silence at both ends. No words give a still mouth."""
    rng, lexicon = np.random.default_rng([seed, 2]), Lexicon()
    said = Labels(Path("drawn"), lexicon.words_in(text))
    if unknown := [word for word in said.words if not lexicon.pronunciations(word)]:
        raise InputError(said.path, f'"{unknown[0]}" is not in the dictionary')
    visemes: list[Viseme] = []
    words = []

    def add(id: int, seconds: float) -> None:
        start = visemes[-1].end if visemes else 0.0
        visemes.append(Viseme(start, round(start + seconds, 2), id, MPEG4[id]))

    pace = rng.uniform(0.85, 1.2)
    add(SILENCE, rng.uniform(0.24, 0.44))
    for place, word in enumerate(said.words):
        # A short phrase is said in one breath.
        if place and len(said.words) > 2 and rng.random() < 0.2:
            add(SILENCE, rng.uniform(0.14, 0.26))
        start = visemes[-1].end
        for id in lexicon.viseme_pronunciations(word)[0]:
            usual = _VOWEL_SECONDS if MPEG4[id] in _VOWELS else _CONSONANT_SECONDS
            add(id, usual * pace * rng.uniform(0.75, 1.3))
        words.append(Word(start, visemes[-1].end, word))
    add(SILENCE, rng.uniform(0.24, 0.44))
    return Track("drawn", visemes[-1].end, tuple(visemes), words=tuple(words))


def animate(
    track: Track,
    seed: int = 0,
    *,
    looks: Looks = Looks(),  # noqa: B008
    fps: float = 25,
    size: tuple[int, int] = (192, 192),
    noisy: bool = True,
) -> Iterator[Pixels]:
    """The face speaking any track. Frame i shows the middle of its own stretch of time."""
    rng = np.random.default_rng([seed, 3])
    times = (np.arange(max(int(np.ceil(track.duration * fps - 1e-6)), 1)) + 0.5) / fps
    shapes = np.array([MOUTHS[name] for name in MPEG4])
    effort = rng.uniform(0.88, 1.08)
    mouths = shapes[SILENCE] + effort * (weight_curves(track, times) @ shapes - shapes[SILENCE])
    poses, light = _poses(times.tolist(), rng), rng.uniform(0.88, 1.08)
    grain = rng.normal(0, _NOISE_LEVELS, (size[1] + 32, size[0], 1)).repeat(3, axis=2).astype(np.int8)
    for mouth, pose in zip(mouths, poses, strict=True):
        frame = draw_face(Mouth(*mouth.tolist()), looks, pose, size)
        if noisy:
            noise = grain[rng.integers(32) :][: size[1]]
            frame = cv2.add(cv2.convertScaleAbs(frame, alpha=light), noise, dtype=cv2.CV_8U)
        yield frame


def _poses(times: Sequence[float], rng: np.random.Generator) -> Iterator[Pose]:
    reach = np.array([0.04, 0.025, 0.07, 6, 9])
    resting = np.array([0, -0.02, 1, 0, 0]) + reach * rng.uniform(-1, 1, 5)
    sway_hz, phases = rng.uniform(0.15, 0.5, 5), rng.uniform(0, 2 * np.pi, 5)
    first_blink, blink_period = rng.uniform(0, 3), rng.uniform(2.5, 4)
    for time in times:
        sway = 0.35 * reach * np.sin(2 * np.pi * sway_hz * time + phases)
        blink = max(1 - abs((time + first_blink) % blink_period - 0.1) / 0.1, 0)
        yield Pose(*(resting + sway).tolist())._replace(blink=blink)
