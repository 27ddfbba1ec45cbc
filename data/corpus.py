"""A corpus: a folder of media, one subfolder a talker, with labels beside the clips."""

from __future__ import annotations

import logging
import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from visemic.data.errors import InputError
from visemic.data.files.disk import File
from visemic.data.files.folders import find_media
from visemic.data.files.subtitles import SUBTITLE_SUFFIXES, Line
from visemic.data.files.text import read_rows
from visemic.data.label_files import read_labels, transcript_labels
from visemic.data.labels import Labels
from visemic.data.language.inventory import Inventory, bundled_inventory
from visemic.data.language.lexicon import Lexicon
from visemic.data.manifest import MANIFEST, PreparedCut, read_manifest

LABEL_SUFFIXES = (".TextGrid", ".align", ".lab", ".txt", *SUBTITLE_SUFFIXES)
TRANSCRIPTS = ("transcripts.tsv", "transcripts.csv")
_CLIP_COLUMNS = ("clip", "path", "file", "filename", "audio", "video", "name", "id")
_TEXT_COLUMNS = ("text", "transcript", "transcription", "sentence", "words")

log = logging.getLogger("visemic")


class Row(NamedTuple):
    """Of a table of transcripts."""

    table: Path
    line: int
    text: str


@dataclass(frozen=True)
class Clip:
    """One recording of a corpus, with what is needed to find its labels."""

    path: Path
    name: str
    """The path inside the corpus, less its extension unless another clip would share the name."""
    talker: str
    lexicon: Lexicon
    rows: tuple[Row, ...] = ()
    lexicon_path: Path = Path("lexicon.dict")
    cut: PreparedCut | None = None
    """In a prepared corpus, the stretch of the file that it is."""

    @property
    def source(self) -> Path:
        """Names it in a message: its file, and for a cut where in that it starts."""
        return Path(f"{self.path} at {self.cut.span[0]:.1f} s") if self.cut else self.path

    def labels(self, *, afresh: bool = False) -> Labels | None:
        """The first labels found. A fault in them raises InputError, and concerns this clip alone.

        If we aligned them to a transcript that has changed since, `afresh` takes that transcript.
        """
        if self.cut:
            return replace(self.cut.labels(self.lexicon.inventory), clip=self.path)
        candidates = filter(None, self._candidates())
        labels = next(candidates, None)
        if (
            labels
            and labels.origin
            and (script := next(candidates, None))
            and script.fingerprint != labels.origin
        ):
            if not afresh:
                cause = f"does not match the present {script.path.name}; run `visemic align` again"
                raise InputError(labels.path, cause)
            labels = script
        return labels and replace(labels, clip=self.path, lexicon_path=self.lexicon_path)

    def _candidates(self) -> Iterator[Labels | None]:
        stems = dict.fromkeys((self.name.rpartition("/")[2], self.path.stem))
        for suffix in LABEL_SUFFIXES:
            spellings = dict.fromkeys((suffix, suffix.lower(), suffix.upper()))
            for path in (self.path.with_name(stem + spelled) for stem in stems for spelled in spellings):
                if _is_file(path):
                    yield read_labels(path, self.lexicon.inventory, self.lexicon.entries)
        for row in self.rows[1:]:
            if self.lexicon.words_in(row.text) != self.lexicon.words_in(self.rows[0].text):
                cause = f"{self.name} has another transcript on line {self.rows[0].line}; keep one"
                raise InputError(row.table, cause, row.line)
        for table, line, text in self.rows[:1]:
            yield transcript_labels(table, [Line(line, text)], self.lexicon)


@dataclass(frozen=True)
class Corpus:
    """The clips under one folder, and the lexicon that they share."""

    root: Path
    clips: tuple[Clip, ...]
    lexicon: Lexicon

    @staticmethod
    def open(
        root: File,
        *,
        clips: File | None = None,
        lexicon: File | None = None,
        exclude: Path | None = None,
    ) -> Corpus:
        """Every clip under `root`, or those named in the list `clips`. No label file is read yet."""
        root, lexicon = Path(root), Path(lexicon) if lexicon else None
        if _is_file(root / MANIFEST):
            return _prepared(root, Path(clips) if clips else None, nearest_lexicon(root, lexicon))
        media = find_media(root, exclude)
        if not media:
            raise InputError(root, "holds no video or sound files")
        words = nearest_lexicon(root, lexicon)
        wanted = _read_list(Path(clips), _Index(root, media)) if clips else media
        found = clips_of(root, media, words, lexicon)
        return Corpus(root, tuple(clip for clip in found if clip.name in wanted), words)


def _prepared(root: Path, listed: Path | None, words: Lexicon) -> Corpus:
    cuts = {cut.id: cut for cut in read_manifest(root / MANIFEST)}
    if not cuts:
        raise InputError(root / MANIFEST, "lists no cuts")
    wanted = _read_list(listed, _Index(root, {name: Path(name) for name in cuts})) if listed else cuts
    clips = (
        Clip(cut.recording, cut.id, cut.talker, words, cut=cut) for cut in cuts.values() if cut.id in wanted
    )
    return Corpus(root, tuple(clips), words)


def clips_of(
    root: Path, media: dict[str, Path], words: Lexicon, lexicon: Path | None = None, *, whole: bool = True
) -> list[Clip]:
    """Give recordings under `root` their rows of transcripts. `whole` says that `root` holds no others."""
    rows = _read_transcripts(root, _Index(root, media), whole)
    home = lexicon or nearest_file(root, "lexicon.dict") or root / "lexicon.dict"
    return [
        Clip(path, name, name.partition("/")[0] if "/" in name else "", words, rows.get(name, ()), home)
        for name, path in media.items()
    ]


def nearest_lexicon(folder: Path, lexicon: Path | None = None) -> Lexicon:
    """`lexicon`, or the `lexicon.dict` in the folder or its parent, under the `visemes.tsv` there."""
    table, lexicon = nearest_file(folder, "visemes.tsv"), lexicon or nearest_file(folder, "lexicon.dict")
    inventory = Inventory.read(table) if table else bundled_inventory()
    return Lexicon.read(lexicon, inventory) if lexicon else Lexicon(inventory=inventory)


def nearest_file(folder: Path, name: str) -> Path | None:
    """The file of this name in the folder or its parent."""
    return next(filter(_is_file, (folder / name, folder.resolve().parent / name)), None)


def _is_file(path: Path) -> bool:
    try:
        return path.is_file()
    except OSError:  # the name is too long, or the folder is closed to us
        return False


class _Index:
    """Finds clips by the names that people write: with or without extension, folder or backslashes."""

    def __init__(self, root: Path, media: dict[str, Path]) -> None:
        self.root, self.media = root, media
        self._prefixes = [self._key(f"{folder}/") for folder in (root.resolve(), root, root.resolve().name)]
        self._paths: dict[str, list[str]] = defaultdict(list)
        self._files: dict[str, list[str]] = defaultdict(list)

    @staticmethod
    def _key(written: str) -> str:
        return unicodedata.normalize("NFC", written).replace("\\", "/").removeprefix("./").casefold()

    def find(self, written: str) -> list[str]:
        if written in self.media:
            return [written]
        if not self._paths:
            self._build()
        key = self._key(written)
        for prefix in ("", *self._prefixes):
            if key.startswith(prefix) and key[len(prefix) :] in self._paths:
                return self._paths[key[len(prefix) :]]
        names = self._files.get(key, [])
        return names if len({name.rpartition("/")[0] for name in names}) == 1 else []

    def _build(self) -> None:
        for name, path in self.media.items():
            folder = self._key(name[: name.rfind("/") + 1])
            for file in map(self._key, (path.name, path.stem)):
                self._paths[folder + file].append(name)
                self._files[file].append(name)


def _read_list(path: Path, index: _Index) -> set[str]:
    """A name that fits no clip is an error: a split that shrank in silence would change every figure."""
    wanted: set[str] = set()
    for place, (line, cells) in enumerate(read_rows(path)):
        written = next(filter(None, cells))
        names = index.find(written)
        if not names and not (place == 0 and written.lower() in _CLIP_COLUMNS):
            raise InputError(path, f'"{written}" is not a clip in {index.root}', line)
        wanted.update(names)
    if not wanted:
        raise InputError(path, "names no clips")
    return wanted


def _read_transcripts(root: Path, index: _Index, whole: bool) -> dict[str, tuple[Row, ...]]:
    """Each clip's rows in the table nearest to it: its talker's, the corpus's, or the one above that."""
    talkers = sorted({name.partition("/")[0] for name in index.media if "/" in name})
    above = _table_in(root.resolve().parent)
    tables = [(_table_in(root / talker), f"{talker}/") for talker in talkers] + [(_table_in(root), "")]
    found: dict[str, tuple[Row, ...]] = {}
    for table, prefix in [*tables, (above, "")]:
        if not _is_file(table) or (table == above and found):
            continue
        rows: dict[str, tuple[Row, ...]] = defaultdict(tuple)
        strays = []
        for written, row in _table_rows(table):
            if table == above and not written.replace("\\", "/").startswith(f"{root.resolve().name}/"):
                continue
            names = index.find(prefix + written) or (
                index.find(written) if written.startswith(prefix) else []
            )
            if not names:
                strays.append((row.line, written))
            for name in names if row.text else ():
                rows[name] += (row,)
        if strays and whole:
            more = f", nor do {len(strays) - 1} more rows" if strays[1:] else ""
            log.warning('%s, line %d: "%s" names no clip%s', table, *strays[0], more)
        found = rows | found
    return dict(found)


def _table_in(folder: Path) -> Path:
    tables = [folder / name for name in TRANSCRIPTS]
    return next(filter(_is_file, tables), tables[0])


def _table_rows(table: Path) -> Iterator[tuple[str, Row]]:
    """Under a header the columns go by name, and whatever stands above it is a title."""
    rows, clip, text, headed = read_rows(table), 0, 1, False
    if rows and not any(cells[1:] for _, cells in rows):
        mark = "commas" if table.suffix == ".csv" else "tabs"
        raise InputError(table, f"has no {mark}; put one between each clip's name and its text", rows[0][0])
    for place, (_, cells) in enumerate(rows[:10]):
        titles = [cell.lower() for cell in cells]
        clips, texts = (
            [titles.index(n) for n in names if n in titles] for names in (_CLIP_COLUMNS, _TEXT_COLUMNS)
        )
        if clips and texts:
            rows, clip, text, headed = rows[place + 1 :], clips[0], texts[0], True
            break
    for line, cells in rows:
        if not headed and any(cells[2:]):
            raise InputError(table, 'has more than two columns; head two of them "clip" and "text"', line)
        cells = cells + [""] * max(clip, text)
        yield cells[clip], Row(table, line, cells[text])
