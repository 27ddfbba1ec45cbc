"""The cache of every stage's output.

An entry's key covers the key of the stage before it and its own version, settings and fitted
parameters, so a change redoes only what follows it. Entries are zip files, written block by block and
renamed into place: runs can share a cache, and the checksums reveal a damaged entry, which is rebuilt.
"""

import hashlib
import json
import os
import time
import uuid
import zipfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from platformdirs import user_cache_path

from visemic.data.errors import UsageError
from visemic.data.files.archive import DAMAGE, Arrays, flatten, read_member
from visemic.data.files.disk import ABANDONED_SECONDS
from visemic.data.frames import Frames
from visemic.runtime.recording import Recording
from visemic.stages.versions import VERSIONS

_LAYOUT = 1
"""Of an entry's zip file."""
DEFAULT_CAP_GB = 10.0
_OWNER_ONLY = 0o700
"""Entries hold pictures of mouths."""
_HELD_BYTES = 1 << 23


def digest(*parts: Any) -> str:
    """A key for any mix of JSON values, dataclasses and arrays."""
    arrays: Arrays = {}
    hasher = hashlib.sha256(json.dumps(flatten((_LAYOUT, *parts), arrays)).encode())
    for array in arrays.values():
        hasher.update(f"{array.dtype}{array.shape}".encode())
        hasher.update(np.ascontiguousarray(array).data)
    return hasher.hexdigest()[:32]


def stage_key(before: str | None, stage: str, settings: Any) -> str | None:
    """The key of a stage's output, given that of its input. What has no key is not cached."""
    return before and digest(before, stage, VERSIONS[stage], settings)


@dataclass(frozen=True)
class Cache:
    """A folder of entries, one subfolder a stage."""

    folder: Path | None = None
    """None keeps nothing."""
    cap_bytes: int = int(DEFAULT_CAP_GB * 1e9)

    @staticmethod
    def open(enabled: bool = True) -> Cache:
        """The user's cache, which VISEMIC_CACHE moves and VISEMIC_CACHE_GB resizes."""
        folder = Path(os.environ.get("VISEMIC_CACHE") or user_cache_path("visemic")).absolute()
        cap = os.environ.get("VISEMIC_CACHE_GB", DEFAULT_CAP_GB)
        try:
            return Cache(folder if enabled else None, int(float(cap) * 1e9))
        except ValueError, OverflowError:
            raise UsageError(f'VISEMIC_CACHE_GB is "{cap}"; wanted a number of gigabytes') from None

    def feed(
        self, recording: Recording, stage: str, settings: Any, read: Callable[[], Iterable[Frames]]
    ) -> Feed:
        """The first stage of a chain."""
        return Feed(self, recording, stage, stage_key(recording.key, stage, settings), read)

    def remember(self, stage: str, key: str | None, compute: Callable[[], str]) -> str:
        """The text stored under `key`, computed and stored first if need be."""
        path = self.path(stage, key)
        with suppress(*DAMAGE), _open_entry(path) as archive:
            return archive.read("text").decode()
        text = compute()
        with _Draft(self, path) as draft:
            draft.add("text", text.encode())
        return text

    def path(self, stage: str, key: str | None) -> Path | None:
        """Where an entry belongs, or None if it cannot be kept."""
        return self.folder / stage / f"{key}.entry" if self.folder and key else None

    def entries(self) -> list[tuple[Path, os.stat_result]]:
        """Least recently used first. Only files named as we name them count, whatever else is there."""
        found = []
        for path in self.folder.glob(f"*/{'[0-9a-f]' * 32}.*") if self.folder else ():
            if path.suffix in (".entry", ".draft"):
                with suppress(OSError):
                    found.append((path, path.stat()))
        return sorted(found, key=lambda entry: entry[1].st_mtime)

    def prune(self, keep_bytes: int | None = None) -> int:
        """Delete the least recently used entries down to `keep_bytes` or the cap. Returns bytes freed."""
        entries, freed = self.entries(), 0
        excess = sum(stat.st_size for _, stat in entries) - (
            self.cap_bytes if keep_bytes is None else keep_bytes
        )
        for path, stat in entries:
            abandoned = time.time() - stat.st_mtime > ABANDONED_SECONDS
            if abandoned if path.suffix == ".draft" else freed < excess:
                with suppress(OSError):
                    path.unlink()
                    freed += stat.st_size
        return freed


@dataclass(frozen=True)
class Feed:
    """One stage's blocks for one recording. Earlier stages run only if this one is not in the cache."""

    cache: Cache
    recording: Recording
    stage: str
    key: str | None
    compute: Callable[[], Iterable[Frames]]

    def then(self, stage: str, settings: Any, step: Callable[[Iterable[Frames]], Iterable[Frames]]) -> Feed:
        """`settings` is hashed for every recording, so pass the `digest` of large fitted parameters."""
        key = stage_key(self.key, stage, settings)
        return Feed(self.cache, self.recording, stage, key, lambda: step(self))

    def __iter__(self) -> Iterator[Frames]:
        path, warnings = self.cache.path(self.stage, self.key), self.recording.warnings
        with ExitStack() as stack:
            try:
                blocks, lines = _checked_blocks(stack.enter_context(_open_entry(path)))
            except DAMAGE:
                pass
            else:
                yield from blocks
                warnings += [line for line in lines if line not in warnings]
                return
        with _Draft(self.cache, path) as draft:
            for number, block in enumerate(self.compute()):
                draft.add(f"{number}.timing", np.array(block[:3], float).tobytes())
                draft.add(f"{number}.npy", block.values)
                yield block
            draft.add("warnings", json.dumps(warnings).encode())


@contextmanager
def _open_entry(path: Path | None) -> Iterator[zipfile.ZipFile]:
    """Raises one of DAMAGE if the entry is missing or has lost members. Reading a member checks its sum."""
    if path is None:
        raise FileNotFoundError
    with zipfile.ZipFile(path) as archive:
        members, size = archive.infolist(), path.stat().st_size
        if (
            archive.comment != str(len(members)).encode()
            or sum(member.file_size for member in members) > size
        ):
            raise zipfile.BadZipFile
        with suppress(OSError):
            os.utime(path)
        yield archive


def _checked_blocks(archive: zipfile.ZipFile) -> tuple[Iterable[Frames], list[str]]:
    """The blocks and the warnings. All is checked before any is used, so a long entry is read twice."""

    def read() -> Iterator[Frames]:
        for number in range(len(archive.namelist()) // 2):
            values = read_member(archive, f"{number}.npy")
            timing = np.frombuffer(archive.read(f"{number}.timing")).reshape(3, len(values)).copy()
            yield Frames(timing[0], timing[1], timing[2].astype(np.float32), values)

    held = list(read()) if sum(member.file_size for member in archive.infolist()) < _HELD_BYTES else None
    if len({(block.values.dtype, block.values.shape[1:]) for block in held or read()}) != 1:
        raise ValueError("the blocks differ in shape")
    return held or read(), json.loads(archive.read("warnings"))


class _Draft:
    """An entry being written. If the disk refuses it, the work goes on and is merely not kept."""

    def __init__(self, cache: Cache, path: Path | None) -> None:
        self._cache, self._path, self._archive = cache, path, None
        if path:
            self._draft = path.with_name(f"{uuid.uuid4().hex}.draft")
            with suppress(OSError):
                path.parent.mkdir(_OWNER_ONLY, parents=True, exist_ok=True)
                path.parent.chmod(_OWNER_ONLY)
                self._archive = zipfile.ZipFile(self._draft, "w")

    def __enter__(self) -> _Draft:
        return self

    def add(self, name: str, content: bytes | np.ndarray) -> None:
        if self._archive:
            try:
                with self._archive.open(name, "w") as member:
                    if isinstance(content, bytes):
                        member.write(content)
                    else:
                        np.save(member, content, allow_pickle=False)
            except OSError:
                self._close(keep=False)

    def __exit__(self, error: object, *_: object) -> None:
        self._close(keep=error is None)

    def _close(self, *, keep: bool) -> None:
        archive, self._archive = self._archive, None
        if archive and self._path:
            with suppress(OSError, ValueError):
                archive.comment = str(len(archive.namelist())).encode()
                archive.close()
                if keep:
                    size = self._draft.replace(self._path).stat().st_size
                    # Listing the cache is slow, so it happens about once for each 2% of the cap written.
                    if int(self._draft.stem[:8], 16) / 16**8 * 0.02 * self._cache.cap_bytes < size:
                        self._cache.prune()
            with suppress(OSError):
                self._draft.unlink()
