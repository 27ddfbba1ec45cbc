"""A corpus: a folder of media, one subfolder a talker, with labels beside the clips."""

from __future__ import annotations

from dataclasses import dataclass
from os import PathLike
from pathlib import Path

from visemic.data.errors import InputError
from visemic.data.files import read_lines
from visemic.data.inventory import Inventory, bundled_inventory
from visemic.data.labels import Labels, read_labels
from visemic.data.lexicon import Lexicon, split_words

VIDEO_SUFFIXES = frozenset(".mp4 .m4v .mov .mpg .mpeg .avi .mkv .webm .ts .mts .m2ts .wmv .flv .3gp".split())
SOUND_SUFFIXES = frozenset(".wav .flac .mp3 .opus .ogg .m4a .aac .aif .aiff .wma .sph .au .caf".split())
LABEL_SUFFIXES = (".TextGrid", ".align", ".lab", ".txt")


@dataclass(frozen=True)
class Clip:
    path: Path
    name: str
    """The path inside the corpus, less its extension unless another clip would share the name."""
    talker: str
    lexicon: Lexicon
    row: Labels | None = None
    """The clip's row of `transcripts.tsv`."""

    def labels(self) -> Labels | None:
        for suffix in LABEL_SUFFIXES:
            path = self.path.with_suffix(suffix)
            if path.is_file() and (labels := read_labels(path, self.lexicon.inventory)):
                return labels
        return self.row


@dataclass(frozen=True)
class Corpus:
    root: Path
    clips: tuple[Clip, ...]
    lexicon: Lexicon

    @staticmethod
    def open(root: str | PathLike[str], *, clips: str | PathLike[str] | None = None) -> Corpus:
        """Every clip under `root`, or those named in the list `clips`."""
        root = Path(root)
        lexicon = nearest_lexicon(root)
        rows = {}
        if (table := root / "transcripts.tsv").is_file():
            for _, line in read_lines(table):
                name, _, text = line.partition("\t")
                rows[name] = Labels(table, split_words(text))
        found = [
            Clip(path, name, name.partition("/")[0] if "/" in name else "", lexicon, rows.get(name))
            for name, path in find_media(root).items()
        ]
        if clips:
            wanted = {line for _, line in read_lines(Path(clips))}
            found = [clip for clip in found if clip.name in wanted]
        if not found:
            raise InputError(root, "holds no video or sound files")
        return Corpus(root, tuple(found), lexicon)


def find_media(root: Path) -> dict[str, Path]:
    """The media files under `root` by clip name, in a fixed order."""
    paths = sorted(path for path in root.rglob("*") if path.suffix.lower() in VIDEO_SUFFIXES | SOUND_SUFFIXES)
    return {path.relative_to(root).with_suffix("").as_posix(): path for path in paths}


def nearest_lexicon(folder: Path, lexicon: Path | None = None) -> Lexicon:
    """`lexicon`, or the `lexicon.dict` in the folder or its parent, under the `visemes.tsv` there."""

    def nearest(name: str) -> Path | None:
        return next((p for p in (folder / name, folder.resolve().parent / name) if p.is_file()), None)

    table, lexicon = nearest("visemes.tsv"), lexicon or nearest("lexicon.dict")
    inventory = Inventory.read(table) if table else bundled_inventory()
    return Lexicon.read(lexicon, inventory) if lexicon else Lexicon(inventory=inventory)
