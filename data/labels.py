"""What is known of a clip's speech: its words, and perhaps its timed visemes."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path

from visemic.data.errors import InputError
from visemic.data.files.disk import write_text
from visemic.data.files.protection import check_output
from visemic.data.files.text import read_lines, read_text
from visemic.data.files.textgrid import MARK_TIER, Interval, Tiers, fill_holes, read_tiers, render_tiers
from visemic.data.language.inventory import SILENCE_NAME, Inventory
from visemic.data.language.lexicon import Entries, Lexicon
from visemic.data.language.script import Token, plain_tokens, script_tokens
from visemic.data.segments import Viseme, Word

GRID_TICKS_PER_SECOND = 25_000
_PAUSES = ("", SILENCE_NAME, "sp", "<eps>", "<sil>", "<p:>", "{sl}", "pau", "h#", "_", "#")
_UNALIGNED = "spn"
"""The Montreal Forced Aligner's phone for a word that its dictionary lacks."""
_TIER_NAMES = {
    "visemes": r"\bvisemes?\b",
    "phones": r"\b(phones?|phonemes?|phon|segments?|mau)\b",
    "words": r"\b(words?|ort)\b",
    "text": r"\b(text|transcript(ion)?s?|utterances?|sentences?)\b",
}
_HTK_LABEL = re.compile(r"\d+\s+\d{4,}\s+\S+(\s+-?[\d.]+)?")


@dataclass(frozen=True)
class Labels:
    """What one label file says of one clip."""

    path: Path
    words: tuple[str, ...]
    visemes: tuple[Viseme, ...] = ()
    """From a TextGrid: one segment for each viseme or phone, silences included, with no holes."""
    timed_words: tuple[Word, ...] = ()
    """From a TextGrid or a GRID alignment."""
    lines: tuple[int | None, ...] = field(default=(), compare=False)
    """Where in the file each word stands."""
    clip: Path | None = field(default=None, compare=False)
    lexicon_path: Path = field(default=Path("lexicon.dict"), compare=False)
    """Where new words belong."""
    script: tuple[Token, ...] = field(default=(), compare=False)
    """From a transcript: all that is written. `words` has the usual reading of what is surely speech."""

    @property
    def tokens(self) -> tuple[Token, ...]:
        """What an aligner is given."""
        return self.script or plain_tokens(self.words)

    @property
    def timed_by_sound(self) -> bool:
        """Whether its visemes were timed by us, from the sound. A TextGrid is taken as it is."""
        return bool(self.visemes) and self.path.suffix.lower() != ".textgrid"

    def check_words(self, lexicon: Lexicon) -> None:
        """Raise InputError at the first word that has no pronunciation."""
        for place, word in enumerate(self.words):
            if not lexicon.pronunciations(word):
                line = self.lines[place] if place < len(self.lines) else None
                where = f"{self.path.name}, line {line}" if line else self.path.name
                fix = "write it as it is said, or add it" if re.search(r"\d", word) else "add it"
                cause = f'"{word}" ({where}) is not in the dictionary; {fix} to {self.lexicon_path}'
                raise InputError(self.clip or self.path, cause)


def read_labels(path: Path, inventory: Inventory, entries: Entries | None = None) -> Labels | None:
    """Read a TextGrid, a GRID `.align` or a plain transcript. None if it is a prediction, or blank.

    Words among the lexicon's `entries` are kept as they are written, hyphens and digits included.
    """
    lexicon = Lexicon(entries or {}, inventory)
    if path.suffix.lower() == ".textgrid":
        return _read_textgrid(path, lexicon)
    lines = read_lines(path)
    if path.suffix.lower() == ".align":
        return _of_intervals(path, _grid_intervals(path, lines), lexicon) if lines else None
    if lines and all(_HTK_LABEL.fullmatch(line) for _, line in lines):
        raise InputError(path, "holds timed labels, not a transcript; give a TextGrid, or the words alone", 1)
    return transcript_labels(path, lines, lexicon)


def transcript_labels(path: Path, lines: Iterable[tuple[int, str]], lexicon: Lexicon) -> Labels | None:
    """The words on some numbered lines, or None if there are none."""
    placed = [(token, number) for number, line in lines for token in script_tokens(line, lexicon)]
    said = [(word, number) for token, number in placed if not token.optional for word in token.readings[0]]
    if not said:
        return None
    words, numbers = zip(*said, strict=True)
    return Labels(path, words, lines=numbers, script=tuple(token for token, _ in placed))


def render_labels(labels: Labels, duration: float) -> str:
    """Write the timed words and visemes as a TextGrid."""
    tiers = {
        "words": [Interval(word.start, word.end, word.word) for word in labels.timed_words],
        "visemes": [Interval(viseme.start, viseme.end, viseme.name) for viseme in labels.visemes],
    }
    return render_tiers(tiers, duration)


def save_labels(labels: Labels, duration: float, path: str | PathLike[str]) -> None:
    """Write a TextGrid that is read back as labels. It never replaces other labels."""
    text = render_labels(labels, duration)
    with suppress(InputError):
        if Path(path).is_file() and read_text(Path(path)) == text:
            return
    check_output(path, [labels.path, labels.clip])
    write_text(Path(path), text)


def _grid_intervals(path: Path, lines: list[tuple[int, str]]) -> list[Interval]:
    intervals: list[Interval] = []
    for number, line in lines:
        if not (row := re.fullmatch(r"(\d{1,12})(?:\.0+)?\s+(\d{1,12})(?:\.0+)?\s+(\S+)", line)):
            raise InputError(path, f'expected "start end word" in 1/25000 s, got "{line[:60]}"', number)
        start, end = int(row[1]) / GRID_TICKS_PER_SECOND, int(row[2]) / GRID_TICKS_PER_SECOND
        if end < start or (intervals and start < intervals[-1].end):
            raise InputError(path, f'"{line}" is out of order', number)
        intervals.append(Interval(start, end, row[3], number))
    return intervals


def _of_intervals(
    path: Path, intervals: Sequence[Interval], lexicon: Lexicon, visemes: tuple[Viseme, ...] = ()
) -> Labels:
    """Words keep their times only if every interval holds a single one."""
    spoken = [interval for interval in intervals if interval.text.lower() not in _PAUSES]
    placed = [(interval, word) for interval in spoken for word in lexicon.words_in(interval.text)]
    single = len({interval for interval, _ in placed}) == len(placed)
    return Labels(
        path,
        words=tuple(word for _, word in placed),
        visemes=visemes,
        timed_words=tuple(Word(interval.start, interval.end, word) for interval, word in placed if single),
        lines=tuple(interval.line for interval, _ in placed),
    )


def _read_textgrid(path: Path, lexicon: Lexicon) -> Labels | None:
    tiers = read_tiers(path)
    if MARK_TIER in tiers:
        return None
    tiers = {name: tier for name, tier in tiers.items() if any(interval.text for interval in tier)}
    if not tiers:
        return None
    visemes, phones = _tier(path, tiers, "visemes"), _tier(path, tiers, "phones")
    words = _tier(path, tiers, "words") or _tier(path, tiers, "text")
    if not (visemes or phones or words):
        names = ", ".join(f'"{name}"' for name in tiers)
        raise InputError(path, f'has the tiers {names}; name one of them "visemes", "phones" or "words"')
    segments = _visemes(path, visemes or phones, lexicon.inventory, phones=not visemes)
    return _of_intervals(path, words, lexicon, segments)


def _tier(path: Path, tiers: Tiers, kind: str) -> list[Interval]:
    """The Montreal Forced Aligner puts a speaker's name before the kind, as in "ana - phones"."""
    names = [name for name in tiers if re.search(_TIER_NAMES[kind], name.lower().replace("_", " "))]
    if len(names) > 1:
        raise InputError(
            path, f'has {kind} in both "{names[0]}" and "{names[1]}"; keep the talker\'s tier alone'
        )
    return tiers[names[0]] if names else []


def _visemes(path: Path, tier: list[Interval], inventory: Inventory, *, phones: bool) -> tuple[Viseme, ...]:
    segments = []
    for start, end, text, line in fill_holes(tier, tier[-1].end) if tier else ():
        name = inventory.phonemes.get(inventory.phoneme(text) or "") if phones else inventory.viseme(text)
        if not name and text.lower() in _PAUSES:
            name = SILENCE_NAME
        elif not name and text == _UNALIGNED:
            raise InputError(path, f'"{text}" marks a word that the aligner did not know; label it', line)
        elif not name and phones:
            raise InputError(path, f'phone "{text}" has no viseme; correct it or add it to visemes.tsv', line)
        elif not name:
            raise InputError(path, f'"{text}" is no viseme; choose from {" ".join(inventory.names)}', line)
        segments.append(Viseme(start, end, inventory.names.index(name), name))
    return tuple(segments)
