"""Compiling inner loops with numba, and keeping the machine code wherever that is safe."""

from __future__ import annotations

import os
import stat
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(**options: Any) -> Callable[[Function], Function]:
    """Decorate as `numba.njit` with a cache does, but go on where neither package nor home is writable."""

    def compile_lazily(function: Function) -> Function:
        with suppress(RuntimeError):
            return numba.njit(cache=True, nogil=True, **options)(function)
        with suppress(RuntimeError, OSError):
            vars(numba.config)["CACHE_DIR"] = str(_private_folder())
            return numba.njit(cache=True, nogil=True, **options)(function)
        return numba.njit(nogil=True, **options)(function)

    return compile_lazily


def _private_folder() -> Path:
    """numba runs what it finds in its cache, so nobody else may be able to write there."""
    user = os.getuid() if hasattr(os, "getuid") else None
    folder = Path(tempfile.gettempdir(), f"visemic-kernels-{user}")
    folder.mkdir(mode=0o700, exist_ok=True)
    status = folder.lstat()
    if status.st_uid != user or status.st_mode != stat.S_IFDIR | 0o700:
        raise PermissionError(folder)
    return folder
