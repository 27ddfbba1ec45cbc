"""What is known of a clip's speech: its words, and perhaps its timed visemes."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from visemic.data.errors import InputError
from visemic.data.files import read_lines, read_text
from visemic.data.inventory import Inventory
from visemic.data.lexicon import Lexicon, split_words
from visemic.data.track import Viseme, Word

GRID_TICKS_PER_SECOND = 25_000


@dataclass(frozen=True)
class Labels:
    path: Path
    words: tuple[str, ...]
    visemes: tuple[Viseme, ...] = ()
    """From a TextGrid: one segment for each viseme or phone, silences included, with no holes."""
    timed_words: tuple[Word, ...] = ()
    """From a TextGrid or a GRID alignment."""

    def check_words(self, lexicon: Lexicon) -> None:
        for word in self.words:
            if not lexicon.pronunciations(word):
                raise InputError(self.path, f'"{word}" is not in the dictionary; add it to lexicon.dict')


def read_labels(path: Path, inventory: Inventory) -> Labels | None:
    """Read a TextGrid, a GRID `.align` or a plain transcript. None if the file is a prediction."""
    if path.suffix.lower() == ".align":
        return _read_grid_alignment(path)
    return Labels(path, split_words(read_text(path)))


def _read_grid_alignment(path: Path) -> Labels:
    words = []
    for number, line in read_lines(path):
        try:
            start, end, word = line.split()
            times = float(start) / GRID_TICKS_PER_SECOND, float(end) / GRID_TICKS_PER_SECOND
        except ValueError:
            raise InputError(path, f'expected "start end word", got "{line}"', number) from None
        if word not in ("sil", "sp"):
            words.append(Word(*times, word))
    return Labels(path, tuple(word.word for word in words), timed_words=tuple(words))
