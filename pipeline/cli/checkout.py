"""Reaching the benchmarks and the bundled models' recipes, which are in the repository and not the wheel."""

import sys
from importlib import import_module
from pathlib import Path
from types import ModuleType

from visemic.data.errors import UsageError


def from_checkout(name: str) -> ModuleType:
    """Import a module of `pipeline/recipes` or `tests/benchmarks`."""
    root = Path(__file__).resolve().parents[2]
    if not (root / "pipeline" / "recipes").is_dir():
        raise UsageError(
            "this needs visemic's repository; clone it, run `make setup`, and use .venv/bin/visemic"
        )
    if name.startswith("benchmarks.") and str(root / "tests") not in sys.path:
        sys.path.append(str(root / "tests"))
    return import_module(name)
