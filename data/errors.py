"""The errors that a user can act on. Each message is one line that names the file and the cause."""

from __future__ import annotations

import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")
"""Shown escaped, so that a name or a damaged file can neither break the line nor steer the terminal."""


class VisemicError(Exception):
    """The root of every error that visemic raises on purpose."""


class UsageError(VisemicError):
    """The request itself is wrong, whatever the files hold."""


class InputError(VisemicError):
    """A file cannot be used."""

    def __init__(self, path: str | PathLike[str], cause: str, line: int | None = None) -> None:
        super().__init__(path, cause, line)
        self.path, self.cause, self.line = path, cause, line

    def __str__(self) -> str:
        place = f"{self.path}, line {self.line}" if self.line else self.path
        return _CONTROL.sub(lambda found: repr(found[0])[1:-1], f"{place}: {' '.join(self.cause.split())}")


@contextmanager
def logging_failure() -> Iterator[None]:
    """Log a file's fault and go on. A command then finishes the rest, and exits with 1."""
    try:
        yield
    except InputError as error:
        logging.getLogger("visemic").error("%s", error)
