"""Table 3's items, where they are said in a corpus, and the folds that they are tested in."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from visemic.data.corpus import Corpus
from visemic.data.errors import InputError
from visemic.data.files.text import read_lines
from visemic.data.labels import Labels
from visemic.data.language.lexicon import Lexicon
from visemic.data.scoring import spoken
from visemic.training.lips.corpus import LabelledClip

PAPER_ROWS = {
    "zoo": (63, 35, 67, 57),
    "right": (39, 28, 43, 40),
    "deck": (27, 17, 31, 17),
    "transit": (25, 15, 33, 26),
    "banana": (34, 24, 42, 25),
    "we are": (59, 40, 58, 51),
    "use up": (32, 26, 41, 30),
}
"""The single HMMs' μ1 and μ2, then the boosted ones', in percent."""
STAND_INS = dict(
    zip(("two", "white", "red", "set green", "bin blue", "again", "seven"), PAPER_ROWS, strict=True)
)
"""GRID's words with as many visemes as the paper's."""
MOST_SAMPLES = 100
FOLDS = 4


class Item(NamedTuple):
    """A word or phrase to be read."""

    text: str
    reference: tuple[int, ...]
    """The visemes of its words' first pronunciations."""


class Sample(NamedTuple):
    """One place where an item is said."""

    clip: str
    start: float
    end: float
    item: Item
    said_otherwise: bool = False
    """Its alignment chose another pronunciation. It is still scored against the reference."""


class Fold(NamedTuple):
    """The clips to train on, and those to test on."""

    train: list[LabelledClip]
    test: list[LabelledClip]


def choose_items(corpus: Corpus, listed: Path | None) -> tuple[list[Item], Corpus]:
    """The listed items, else the paper's, else GRID's stand-ins in the talker with the most clips."""
    lexicon = corpus.lexicon
    if listed:
        lines = [(number, lexicon.words_in(line)) for number, line in read_lines(listed) if line[0] != "#"]
        for number, words in lines:
            Labels(listed, words, lines=(number,) * len(words)).check_words(lexicon)
        if not (texts := dict.fromkeys(" ".join(words) for _, words in lines if words)):
            raise InputError(listed, "lists no words")
        return [_item(text, lexicon) for text in texts], corpus
    said = set()
    for clip in corpus.clips:
        with suppress(InputError):
            said.add(f" {' '.join(labels.words)} " if (labels := clip.labels()) else "")
    paper, grid = (
        sum(any(f" {text} " in line for line in said) for text in texts) for texts in (PAPER_ROWS, STAND_INS)
    )
    if not (paper or grid):
        raise InputError(
            corpus.root, "no transcript holds the paper's items or GRID's; list your own with ITEMS="
        )
    if grid > paper:
        talker = Counter(clip.talker for clip in corpus.clips).most_common(1)[0][0]
        corpus = replace(corpus, clips=tuple(clip for clip in corpus.clips if clip.talker == talker))
    return [_item(text, lexicon) for text in (STAND_INS if grid > paper else PAPER_ROWS)], corpus


def _item(text: str, lexicon: Lexicon) -> Item:
    return Item(
        text, tuple(spoken(id for word in text.split() for id in lexicon.viseme_pronunciations(word)[0]))
    )


def samples_in(clips: LabelledClip, items: Sequence[Item]) -> Iterator[Sample]:
    """Cut at the word boundaries. A clip of one item whose words have no times is taken whole."""
    labels, timed = clips.labels, clips.labels.timed_words
    for item in items:
        words = tuple(item.text.split())
        spans = [(0.0, clips.duration)] if not timed and labels.words == words else []
        for first in range(len(timed)):
            if tuple(word.word for word in timed[first : first + len(words)]) == words:
                spans.append((timed[first].start, timed[first + len(words) - 1].end))
        for start, end in spans:
            said = tuple(spoken(v.id for v in labels.visemes if start < (v.start + v.end) / 2 < end))
            yield Sample(clips.clip.name, start, end, item, said not in ((), item.reference))


def at_most(samples: Sequence[Sample], most: int, seed: int) -> list[Sample]:
    """So many of each item, drawn at random."""
    counts, kept = Counter[Item](), []
    for place in np.random.default_rng(seed).permutation(len(samples)):
        counts[samples[place].item] += 1
        if counts[samples[place].item] <= most:
            kept.append(samples[place])
    return sorted(kept)


def cross_validation(clips: Sequence[LabelledClip], first: Collection[str], seed: int) -> list[Fold]:
    """Folds of whole clips. The clips named in `first`, if any, are the first fold's test."""
    shuffled = [clips[place] for place in np.random.default_rng(seed).permutation(len(clips))]
    rest, count = [labelled for labelled in shuffled if labelled.clip.name not in first], FOLDS - bool(first)
    tests = [
        [labelled for labelled in clips if labelled.clip.name in first],
        *(rest[n::count] for n in range(count)),
    ]
    folds = []
    for test in filter(None, tests):
        keys = {labelled.key for labelled in test}
        folds.append(Fold([labelled for labelled in clips if labelled.key not in keys], test))
    return folds
