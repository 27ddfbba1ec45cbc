"""Reading labels from transcripts, subtitles, GRID's alignments and TextGrids, and writing TextGrids."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from visemic.data.errors import InputError
from visemic.data.files.subtitles import SUBTITLE_SUFFIXES, Line, read_subtitles
from visemic.data.files.text import read_lines
from visemic.data.files.textgrid import MARK_TIER, Interval, Tiers, fill_holes, read_tiers, render_tiers
from visemic.data.labels import Labels
from visemic.data.language.alphabets import from_sampa
from visemic.data.language.inventory import MPEG4, SILENCE_NAME, Inventory
from visemic.data.language.lexicon import Entries, Lexicon
from visemic.data.language.script import script_tokens
from visemic.data.segments import Phoneme, Viseme, Word

GRID_TICKS_PER_SECOND = 25_000
_PAUSES = ("", SILENCE_NAME, "sp", "<eps>", "<sil>", "<p:>", "<p>", "{sl}", "pau", "h#", "_", "#")
_UNALIGNED = ("spn", "<usb>", "<nib>")
"""What the Montreal Forced Aligner and WebMAUS write for speech that they could not make out."""
_DOUBTS, _ORIGIN = "doubts", "origin"
_TIER_NAMES = {
    "visemes": r"\bvisemes?\b",
    "phones": r"\b(phones?|phonemes?|phon|segments?)\b|^mau$",
    "words": r"\b(words?|ort)\b",
    "text": r"\b(text|transcript(ion)?s?|utterances?|sentences?)\b",
}
_HTK_LABEL = re.compile(r"\d+\s+\d{4,}\s+\S+(\s+-?[\d.]+)?")
_LRS_TEXT = re.compile(r"Text:\s+(.*)")
_LRS_OTHER = re.compile(r"(Conf|Identity|Reference)\s*:")
"""LRS3's files give the words on a line that starts so. VoxCeleb2's give none."""


def read_labels(path: Path, inventory: Inventory, entries: Entries | None = None) -> Labels | None:
    """Read a TextGrid, a GRID `.align`, subtitles or a transcript. None if it is a prediction, or blank.

    Words among the lexicon's `entries` are kept as they are written, hyphens and digits included.
    """
    lexicon, suffix = Lexicon(entries or {}, inventory), path.suffix.lower()
    if suffix == ".textgrid":
        return _read_textgrid(path, lexicon)
    if suffix in SUBTITLE_SUFFIXES:
        cues = read_subtitles(path)
        is_track = all(line.text in (*MPEG4, *inventory.names) for line in cues)
        return None if is_track else transcript_labels(path, cues, lexicon)
    lines = read_lines(path)
    if suffix == ".align":
        return _of_intervals(path, _grid_intervals(path, lines), lexicon) if lines else None
    if lines and all(_HTK_LABEL.fullmatch(line) for _, line in lines):
        raise InputError(path, "holds timed labels, not a transcript; give a TextGrid, or the words alone", 1)
    if lines[1:] and _LRS_OTHER.match(lines[1][1]):
        lines = [(number, said[1]) for number, line in lines[:1] if (said := _LRS_TEXT.fullmatch(line))]
    return transcript_labels(path, [Line(*line) for line in lines], lexicon)


def transcript_labels(path: Path, lines: Sequence[Line], lexicon: Lexicon) -> Labels | None:
    """The words on some lines, or None if there are none.

    In a script that has small letters, a short line of capitals names a speaker or a scene.
    """
    mixed = not all(line.text == line.text.upper() for line in lines)
    placed = []
    for number, text, cue in lines:
        is_heading = mixed and text.isupper() and len(text.split()) <= 6 and text[-1] not in ".!?,"
        placed += [(token, number) for token in script_tokens(text, lexicon, cue, optional=is_heading)]
    said = [(word, number) for token, number in placed if not token.optional for word in token.readings[0]]
    if not said:
        return None
    words, numbers = zip(*said, strict=True)
    return Labels(path, words, lines=numbers, script=tuple(token for token, _ in placed))


def render_labels(labels: Labels, duration: float) -> str:
    """Write the timed words, phones and visemes as a TextGrid, with the doubts and the origin."""
    tiers = {
        "words": [Interval(word.start, word.end, word.word) for word in labels.timed_words],
        "visemes": [Interval(viseme.start, viseme.end, viseme.name) for viseme in labels.visemes],
    }
    others = {
        "phones": [Interval(phone.start, phone.end, phone.phoneme) for phone in labels.phones],
        _DOUBTS: [Interval(*span, "doubted") for span in labels.doubts],
        _ORIGIN: [Interval(0, duration, labels.origin)] if labels.origin else [],
    }
    return render_tiers(tiers | {name: tier for name, tier in others.items() if tier}, duration)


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
    spoken = [interval for interval in intervals if not _is_pause(interval.text)]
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
    words, text = _tier(path, tiers, "words"), _tier(path, tiers, "text")
    if not (visemes or phones or words or text):
        if len(tiers) > 1:
            names = ", ".join(f'"{name}"' for name in tiers)
            raise InputError(path, f'has the tiers {names}; name one of them "visemes", "phones" or "words"')
        (text,) = tiers.values()  # the Montreal Forced Aligner takes one tier that is named for the speaker
    if not (visemes or phones or words):
        lines = [
            Line(line or 1, said, (start, end)) for start, end, said, line in text if not _is_pause(said)
        ]
        return transcript_labels(path, lines, lexicon)
    unknown = [interval for interval in visemes or phones if interval.text in _UNALIGNED]
    doubts = [interval for interval in tiers.get(_DOUBTS, []) if interval.text] + unknown
    if "MAU" in tiers and lexicon.english:
        phones = [interval._replace(text=from_sampa(interval.text) or interval.text) for interval in phones]
    segments = _visemes(path, visemes or phones, lexicon.inventory, phones=not visemes)
    return replace(
        _of_intervals(path, words or text, lexicon, segments),
        phones=tuple(Phoneme(*interval[:3]) for interval in phones if not _is_pause(interval.text)),
        doubts=tuple(sorted((interval.start, interval.end) for interval in doubts)),
        origin="".join(interval.text for interval in tiers.get(_ORIGIN, [])),
    )


def _is_pause(text: str) -> bool:
    return text.lower() in _PAUSES or text in _UNALIGNED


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
        if not name and _is_pause(text):
            name = SILENCE_NAME
        elif not name and phones:
            raise InputError(path, f'phone "{text}" has no viseme; correct it or add it to visemes.tsv', line)
        elif not name:
            raise InputError(path, f'"{text}" is no viseme; choose from {" ".join(inventory.names)}', line)
        segments.append(Viseme(start, end, inventory.names.index(name), name))
    return tuple(segments)
