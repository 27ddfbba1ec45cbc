"""Fetching the GRID corpus from Zenodo, laid out as a corpus of ours."""

import hashlib
import json
import logging
import math
import re
import time
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from email.utils import mktime_tz, parsedate_tz
from http import HTTPStatus
from http.client import HTTPException, HTTPResponse
from pathlib import Path
from urllib.error import HTTPError
from urllib.request import Request, urlopen

from tqdm import tqdm

from visemic.data.corpus import TRANSCRIPTS
from visemic.data.errors import InputError, UsageError, VisemicError, logging_failure
from visemic.data.files.archive import DAMAGE
from visemic.data.files.disk import file_errors, write_text
from visemic.data.files.protection import Outputs

GRID_RECORD = "https://zenodo.org/api/records/3625687"
GRID_TALKERS = tuple(number for number in range(1, 35) if number != 21)
"""Talker 21 has no video."""
GRID_CREDIT = "GRID audiovisual corpus: Cooke, Barker, Cunningham and Shao, 2006. CC BY 4.0."
_BRITISH_LETTERS = "a\tEY\nz\tZ EH D\n"
_DIGITS = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")
_SLOTS = (
    {word[0]: word for word in ("bin", "lay", "place", "set")},
    {word[0]: word for word in ("blue", "green", "red", "white")},
    {word[0]: word for word in ("at", "by", "in", "with")},
    {letter: letter for letter in "abcdefghijklmnopqrstuvxyz"},
    dict(zip("z123456789", _DIGITS, strict=True)),
    {word[0]: word for word in ("again", "now", "please", "soon")},
)
_MAX_CLIP_BYTES = 20_000_000
"""A clip is about 0.4 MB."""
_ATTEMPTS = 5
_FIRST_WAIT_SECONDS, _LONGEST_WAIT_SECONDS = 1, 900
_TIMEOUT_SECONDS = 60

log = logging.getLogger("visemic")


def grid_sentence(name: str) -> str | None:
    """The sentence that a clip's name spells: "bbaf2n" is "bin blue at f two now"."""
    words = [slot[letter] for slot, letter in zip(_SLOTS, name, strict=False) if letter in slot]
    return " ".join(words) if len(words) == len(name) == len(_SLOTS) else None


def parse_talkers(text: str) -> list[int]:
    """From "1", "1,4,10-12" or "all"."""
    numbers: set[int] = set()
    for part in ("1-34" if text == "all" else text).split(","):
        span = re.fullmatch(r"s?(\d\d?)(?:-s?(\d\d?))?", part.strip())
        ends = (int(span[1]), int(span[2] or span[1])) if span else (0, 0)
        if not set(ends) <= set(GRID_TALKERS) or ends[0] > ends[1]:
            raise UsageError(f'"{part}" is no GRID talker; choose from 1-20 and 22-34, as in 1,4,10-12')
        numbers.update(range(ends[0], ends[1] + 1))
    return [number for number in GRID_TALKERS if number in numbers]


def download_grid(
    folder: Path, talkers: Iterable[int], *, record: str = GRID_RECORD, force: bool = False
) -> Path:
    """Fetch each talker's video into `folder/sN`. A rerun carries on where the last one stopped."""
    # A talker's transcripts are written last, and so mark it as complete.
    missing = [f"s{number}" for number in talkers if not (folder / f"s{number}" / TRANSCRIPTS[0]).exists()]
    published = _published_files(record) if missing else {}
    for talker in missing:
        if f"{talker}.zip" not in published:
            raise VisemicError(f"{record}: lists no {talker}.zip")
        archive = folder / f".{talker}.zip.part"
        _fetch(f"{record}/files/{talker}.zip/content", archive, *published[f"{talker}.zip"])
        if _unpack(archive, folder / talker, Outputs(force=force)):
            archive.unlink()
    if not (folder / "lexicon.dict").exists():
        write_text(folder / "lexicon.dict", _BRITISH_LETTERS)
    log.info("%s", GRID_CREDIT)
    return folder


@contextmanager
def _get(url: str, offset: int = 0) -> Iterator[HTTPResponse]:
    headers = {"User-Agent": "visemic"} | ({"Range": f"bytes={offset}-"} if offset else {})
    try:
        with urlopen(Request(url, headers=headers), timeout=_TIMEOUT_SECONDS) as response:
            yield response
    except (OSError, HTTPException) as error:
        cause = error if isinstance(error, HTTPError) else getattr(error, "reason", error)
        fault = ConnectionFault(f"{url}: {cause}; run the command again to carry on")
        if isinstance(error, HTTPError):
            fault.wait_seconds = _wanted_wait(error)
        raise fault from error


class ConnectionFault(VisemicError):
    """Trying again may help."""

    wait_seconds = 0.0
    """How long the server wants to be left alone."""


def _wanted_wait(error: HTTPError) -> float:
    """Retry-After is a number of seconds or a date. A refusal that waiting cannot mend is for ever."""
    if error.code not in (HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.TOO_MANY_REQUESTS) and error.code < 500:
        return math.inf
    asked = error.headers.get("Retry-After", "").strip()
    if asked.isdecimal():
        return float(asked)
    date = parsedate_tz(asked)
    return mktime_tz(date) - time.time() if date else 0.0


def _wait(fault: ConnectionFault, failures: int) -> None:
    """Wait twice as long after each failure in a row, or as long as the server asks. At last, give up."""
    seconds = max(fault.wait_seconds, _FIRST_WAIT_SECONDS * 2 ** (failures - 1) if failures else 0)
    if failures == _ATTEMPTS or seconds > _LONGEST_WAIT_SECONDS:
        raise fault
    if seconds:
        log.info("The server is busy or out of reach; trying again in %.0f s", seconds)
        time.sleep(seconds)


def _listing(record: str, failures: int = 0) -> bytes:
    try:
        with _get(record) as response:
            return response.read(10_000_000)
    except ConnectionFault as fault:
        _wait(fault, failures + 1)
    return _listing(record, failures + 1)


def _published_files(record: str) -> dict[str, tuple[int, str]]:
    """Each file's size and MD5."""
    listing = _listing(record)
    try:
        files = json.loads(listing)["files"]
        return {file["key"]: (int(file["size"]), file["checksum"].removeprefix("md5:")) for file in files}
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise VisemicError(f"{record}: the answer is no list of files; is a proxy in the way?") from error


def _fetch(url: str, path: Path, size: int, md5: str) -> None:
    with file_errors(path, "cannot be written: "):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
    failures = 0
    while (before := path.stat().st_size) < size:
        try:
            _append(url, path, before, size)
        except ConnectionFault as fault:
            failures = 0 if path.stat().st_size > before else failures + 1
            _wait(fault, failures)
    with path.open("rb") as file:
        checksum = hashlib.file_digest(file, lambda: hashlib.md5(usedforsecurity=False)).hexdigest()
    if checksum != md5:
        path.unlink()
        raise VisemicError(f"{url}: does not match its published checksum; run the command again")


def _append(url: str, path: Path, offset: int, size: int) -> None:
    with _get(url, offset) as response, path.open("r+b", buffering=0) as file:
        # A server that ignores the range sends the file from its start.
        reached = file.seek(offset if response.status == 206 else 0)
        name = url.split("/")[-2]
        with tqdm(desc=name, total=size, initial=reached, unit="B", unit_scale=True, disable=None) as bar:
            while reached < size:
                if not (chunk := response.read1(min(1 << 20, size - reached))):
                    raise ConnectionError("the connection closed early")
                with file_errors(path, "cannot be written: "):
                    reached += file.write(chunk)
                bar.update(len(chunk))


def _unpack(archive: Path, folder: Path, outputs: Outputs) -> bool:
    """Unpack the members whose names spell a sentence, under those names alone. Says if all were written."""
    rows, unwritten = {}, set()
    try:
        with zipfile.ZipFile(archive) as members:
            for member in members.infolist():
                name, _, suffix = member.filename.rpartition("/")[2].partition(".")
                sentence = grid_sentence(name)
                if sentence and suffix == "mpg" and member.file_size <= _MAX_CLIP_BYTES:
                    rows[name] = f"{name}\t{sentence}\n"
                    unwritten.add(name)
                    with logging_failure():
                        outputs.write(folder / f"{name}.mpg", members.read(member))
                        unwritten.remove(name)
    except DAMAGE as error:
        raise InputError(archive, f"cannot be unpacked: {error}") from error
    if not rows:
        raise InputError(archive, "holds no GRID clips")
    if not unwritten:
        write_text(folder / TRANSCRIPTS[0], "clip\ttext\n" + "".join(rows[name] for name in sorted(rows)))
    return not unwritten
