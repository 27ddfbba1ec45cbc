"""A small synthetic corpus with true labels, for the demo and the tests."""

from collections.abc import Iterable
from os import PathLike
from pathlib import Path
from typing import NamedTuple

import numpy as np

from visemic.data.arrays import Pixels
from visemic.data.files.disk import atomic, write_text
from visemic.data.files.movie import write_movie
from visemic.data.label_files import render_labels
from visemic.synthetic.motion import draw_utterance

PAPER_ITEMS = ("zoo", "right", "deck", "transit", "banana", "we are", "use up")
OTHER_WORDS = (
    *("thief", "show", "mouth", "fish", "choice", "both", "voice", "chair", "father", "joke"),
    *("five", "shoe", "thumb", "roof", "page", "go", "leaf", "teeth", "match", "cook", "yes"),
)
_WORDS_A_CLIP = 4


class DrawnCorpus(NamedTuple):
    """The two folders that `draw_corpus` fills."""

    train: Path
    test: Path


def draw_corpus(
    folder: str | PathLike[str], seed: int = 0, *, repeats: int = 10, test_repeats: int = 4, talkers: int = 3
) -> DrawnCorpus:
    """Write silent clips with true TextGrids under `train/` and `test/`, one subfolder a talker.

    In training, each item of the video paper and each other word is said `repeats` times, in shuffled
    sentences. Each test clip holds one item alone, `test_repeats` of each, and some sentences follow.
    """
    corpus = DrawnCorpus(Path(folder) / "train", Path(folder) / "test")
    rng = np.random.default_rng([seed, 4])
    parts = {
        corpus.train: _sentences((*PAPER_ITEMS, *OTHER_WORDS), repeats, rng),
        corpus.test: [*PAPER_ITEMS * test_repeats, *_sentences(OTHER_WORDS, 1, rng)],
    }
    for part, texts in parts.items():
        for number, text in enumerate(texts):
            talker = number % talkers
            said = draw_utterance(text, int(rng.integers(2**31)), talker=talker)
            path = part / f"talker{talker + 1}" / f"drawn{number:03}.mp4"
            write_video(path, said.frames, said.fps)
            write_text(path.with_suffix(".TextGrid"), render_labels(said.labels, said.duration))
    return corpus


def _sentences(words: tuple[str, ...], repeats: int, rng: np.random.Generator) -> list[str]:
    said = [words[place] for _ in range(repeats) for place in rng.permutation(len(words))]
    return [" ".join(said[first : first + _WORDS_A_CLIP]) for first in range(0, len(said), _WORDS_A_CLIP)]


def write_video(
    path: str | PathLike[str], frames: Iterable[Pixels], fps: float = 25, *, preset: str = "ultrafast"
) -> None:
    """Write (height, width, RGB) frames of even size as silent H.264, in the container that `path` names."""
    path = Path(path)
    container = {".mkv": "matroska", ".ts": "mpegts"}.get(path.suffix.lower(), path.suffix.lower()[1:])
    with atomic(path) as draft, draft.open("wb") as file:
        write_movie(file, container, frames, fps, {"preset": preset, "crf": "23"})
