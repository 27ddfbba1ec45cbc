"""The private folder that holds the page's phrases, takes and settings. `enrol` can read it too."""

import json
import shutil
import unicodedata
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from visemic.data.errors import InputError, UsageError
from visemic.data.files.disk import atomic, file_errors, write_text
from visemic.data.files.text import read_text
from visemic.recognisers.encoder import Encoder
from visemic.recognisers.phrasebook import THRESHOLD, Phrasebook, Take
from visemic.runtime.cache import Cache
from visemic.training.phrases.enrolment import entry_of, read_take
from visemic.training.phrases.folder import folder_name, phrase_folders, takes_in
from visemic.training.phrases.review import review_phrasebook

MAX_PHRASES = 100
MAX_TAKES = 20
"""For each phrase."""
MAX_NAME_BYTES = 240

_SETTINGS = ".settings.json"
"""It also marks the folder as the page's own, which the page may erase."""
_OWNER_ONLY = 0o700


class Library:
    """A request that cannot be met raises an error whose message is for the person at the page."""

    def __init__(self, folder: Path, encoder: Encoder, pause_seconds: float) -> None:
        self.folder, self.encoder, self.pause_seconds = folder.absolute(), encoder, pause_seconds
        self._takes: dict[Path, Take | InputError] = {}
        self.settings: dict[str, Any] = {"threshold": THRESHOLD, "voice": ""}
        self._claim()
        self._refresh()

    def _claim(self) -> None:
        with file_errors(self.folder):
            self.folder.mkdir(_OWNER_ONLY, parents=True, exist_ok=True)
            ours = (self.folder / _SETTINGS).is_file()
            if not ours and any(self.folder.iterdir()):
                raise InputError(
                    self.folder, "holds other files, which the page could erase; give a new folder"
                )
            self.folder.chmod(_OWNER_ONLY)
        if ours:
            with suppress(ValueError, TypeError, UsageError):
                return self.change_settings(**json.loads(read_text(self.folder / _SETTINGS)))
        return self.change_settings(**self.settings)

    def change_settings(self, threshold: float, voice: str) -> None:
        """Keep the least probability at which a phrase is spoken, and the name of the voice."""
        if not (isinstance(threshold, int | float) and 0 <= threshold <= 1 and isinstance(voice, str)):
            raise UsageError("Those settings are out of range.")
        self.settings = {"threshold": threshold, "voice": voice}
        write_text(self.folder / _SETTINGS, json.dumps(self.settings))

    def add_phrase(self, typed: str) -> str:
        """Make the phrase's subfolder, and give its text as it is kept."""
        text = unicodedata.normalize("NFC", " ".join(typed.split()))
        if not text or any(unicodedata.category(letter) in ("Cc", "Cs") for letter in text):
            raise UsageError("Type the words of the phrase first.")
        if len(folder_name(text).encode()) > MAX_NAME_BYTES:
            raise UsageError("That phrase is too long. Please shorten it.")
        if text.casefold() in map(str.casefold, self._files):
            raise UsageError("You already have that phrase.")
        if len(self._files) >= MAX_PHRASES:
            raise UsageError(f"You have {MAX_PHRASES} phrases, which is the limit. Remove one first.")
        (self.folder / folder_name(text)).mkdir()
        self._refresh()
        return text

    def remove_phrase(self, text: str) -> None:
        """Delete a phrase with its takes."""
        _delete(self._subfolder(text))
        self._refresh()

    def add_take(self, text: str, write: Callable[[Path], None], replacing: str | None = None) -> str:
        """Keep the video that `write` fills, and give its name. An old take goes only if this one is good."""
        subfolder = self._subfolder(text)
        replaced = [path for path in self._files[text] if path.name == replacing]
        if len(self._files[text]) - len(replaced) >= MAX_TAKES:
            raise UsageError(f"That phrase has {MAX_TAKES} takes, which is the limit. Delete one first.")
        path = subfolder / f"take-{datetime.now(UTC):%Y%m%d-%H%M%S-%f}.mkv"
        with atomic(path) as draft:
            write(draft)
        if isinstance(self._read(path), InputError):
            self._forget(path)
            raise UsageError("That take was not clear enough to keep. Please try again.")
        for old in replaced:
            self._forget(old)
        self._refresh()
        return path.name

    def delete_take(self, text: str, take: str) -> None:
        """Delete one take of a phrase, by its name."""
        for path in self._files.get(text, ()):
            if path.name == take:
                self._forget(path)
        self._refresh()

    def erase(self) -> None:
        """Delete every phrase and take."""
        for subfolder in phrase_folders(self.folder).values():
            _delete(subfolder)
        self._refresh()

    def describe(self) -> dict[str, Any]:
        """All that the page shows of it, as JSON values."""
        review = review_phrasebook(self.phrasebook)
        odd = {(take.text, take.name): f"It looks {take.describe()}." for take in review.odd}
        phrases = []
        for text, paths in self._files.items():
            takes = []
            for path in paths:
                unusable = isinstance(self._takes[path], InputError)
                doubt = "It cannot be used." if unusable else odd.get((text, path.name))
                takes.append({"name": path.name, "doubt": doubt})
            alike = [other for pair in review.alike if text in pair for other in pair if other != text]
            phrases.append({"text": text, "takes": takes, "typed": text in review.typed, "alike": alike})
        return {
            "folder": str(self.folder),
            "phrases": phrases,
            "heldOut": review.held_out,
            "right": review.right,
            **self.settings,
        }

    def _subfolder(self, text: str) -> Path:
        if text not in self._subfolders:
            raise UsageError("That phrase is no longer there.")
        return self._subfolders[text]

    def _read(self, path: Path) -> Take | InputError:
        if path not in self._takes:
            try:
                self._takes[path] = read_take(self.encoder, self.pause_seconds, Cache(_cache_of(path)), path)
            except InputError as error:
                self._takes[path] = error
        return self._takes[path]

    def _forget(self, path: Path) -> None:
        _delete(_cache_of(path))
        _delete(path)

    def _refresh(self) -> None:
        self._subfolders = phrase_folders(self.folder)
        self._files = {text: takes_in(subfolder) for text, subfolder in self._subfolders.items()}
        self._takes = {path: self._read(path) for paths in self._files.values() for path in paths}
        entries = []
        for text, paths in self._files.items():
            takes = [take for take in map(self._read, paths) if isinstance(take, Take)]
            entries.append(entry_of(text, takes))
        self.phrasebook = Phrasebook(tuple(filter(None, entries)), self.pause_seconds)


def _cache_of(take: Path) -> Path:
    """The tracked mouth is a picture of the person too, so it lies beside its take and goes with it."""
    return take.parent / ".cache" / take.name


def _delete(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)
