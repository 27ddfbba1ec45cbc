"""Compiling inner loops with numba, and keeping the machine code wherever that is safe.

In a kernel, `@` and NumPy's mean, clip, cumsum and the like make numba import SciPy. That would delay the
first track by a fifth, so the kernels that decoding needs spell such steps out.
"""

from __future__ import annotations

import os
import stat
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

import numba
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys

Function = TypeVar("Function", bound=Callable[..., Any])


class _QuickCache(FunctionCache):
    """numba's own cache imports its whole compiler, and SciPy, where only its allocator is needed."""

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        rtsys.initialize(target_context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(sig, target_context)


def kernel(**options: Any) -> Callable[[Function], Function]:
    """Decorate as `numba.njit` with a cache does, but go on where neither package nor home is writable."""

    def compile_lazily(function: Function) -> Function:
        compiled: Any = numba.njit(nogil=True, **options)(function)
        with suppress(RuntimeError, OSError):
            compiled._cache = _cache_of(function)
        return compiled

    return compile_lazily


def _cache_of(function: Callable[..., Any]) -> _QuickCache:
    with suppress(RuntimeError):
        return _QuickCache(function)
    vars(numba.config)["CACHE_DIR"] = str(_private_folder())
    return _QuickCache(function)


def _private_folder() -> Path:
    """numba runs what it finds in its cache, so nobody else may be able to write there."""
    user = os.getuid() if hasattr(os, "getuid") else None
    folder = Path(tempfile.gettempdir(), f"visemic-kernels-{user}")
    folder.mkdir(mode=0o700, exist_ok=True)
    status = folder.lstat()
    if status.st_uid != user or status.st_mode != stat.S_IFDIR | 0o700:
        raise PermissionError(folder)
    return folder
