"""Bringing what an earlier release stored up to today's format."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from visemic.data.errors import InputError

Tree = dict[str, Any]
Migration = Callable[[Tree], Tree]
"""Rewrites a file's JSON from one format version to the next."""


def current_version(migrations: Sequence[Migration]) -> int:
    """Formats count from 1, and each migration leads to the next."""
    return len(migrations) + 1


def migrate(tree: Tree, version: object, migrations: Sequence[Migration], path: Path, kind: str) -> Tree:
    """Apply the migrations that a file of `version` has missed. `path` and `kind` are for messages."""
    if type(version) is not int or version < 1:
        raise InputError(path, f"is a damaged {kind}: {version!r} is no format version")
    if version > current_version(migrations):
        raise InputError(path, f"is in {kind} format {version}, from a later release; upgrade visemic")
    for migration in migrations[version - 1 :]:
        tree = migration(tree)
    return tree
