"""Running one function over many clips: here, in local processes, or on a Dask cluster."""

from __future__ import annotations

import logging
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor, CancelledError, Executor, Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from itertools import chain
from multiprocessing import parent_process
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeVar

from threadpoolctl import ThreadpoolController
from tqdm import tqdm

from visemic.data.errors import InputError, UsageError, VisemicError

Item = TypeVar("Item")
Result = TypeVar("Result")

ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "OPENCV_FOR_THREADS_NUM"), "1")
_FEW_ITEMS = 8
"""Unless asked, so few are not worth the start-up of more processes."""

log = logging.getLogger("visemic")


@dataclass(frozen=True)
class Workers:
    jobs: int | None = 1
    """How many local processes. None means one for each core."""
    scheduler: str | None = None
    """The address of a Dask scheduler, whose workers must see the same files at the same paths."""

    @property
    def cores(self) -> int:
        usable = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
        return self.jobs or usable or 1

    def map(
        self, function: Callable[[Item], Result], items: Iterable[Item], label: str | None = None
    ) -> Iterator[Result | VisemicError]:
        """Each item's result, or the error that it met, in order. `label` names a progress bar.

        Results do not depend on where the work runs. An item that kills its worker costs only itself.
        """
        items = list(items)
        alone = self.cores == 1 or len(items) < (2 if self.jobs else _FEW_ITEMS)
        results: Iterable[Result | VisemicError]
        if alone and not self.scheduler:
            results = (_attempt(function, item) for item in items)
        else:
            results = self._spread(function, items)
        quiet = label is None or len(items) < 2
        yield from tqdm(results, label, len(items), leave=False, disable=quiet or None, unit="clip")

    def results(
        self, function: Callable[[Item], Result], items: Iterable[Item], label: str | None = None
    ) -> Iterator[Result]:
        """As `map`, for work that cannot do without any item."""
        for result in self.map(function, items, label):
            if isinstance(result, VisemicError):
                raise result
            yield result

    def scratch(self, cache_folder: Path | None) -> TemporaryDirectory[str]:
        """A folder that all workers see. A cluster's share the cache's, but seldom the temporary one."""
        parent = cache_folder if self.scheduler else None
        try:
            if parent:
                parent.mkdir(parents=True, exist_ok=True)
            return TemporaryDirectory(prefix="visemic-", dir=parent)
        except OSError as error:
            raise VisemicError(f"no scratch folder could be made for training: {error}") from error

    def _spread(
        self, function: Callable[[Item], Result], items: list[Item]
    ) -> Iterator[Result | VisemicError]:
        with self._pool() as (pool, width, crash):
            waiting, running = deque(items), deque[tuple[Item, Future[Any]]]()

            def start(item: Item) -> Future[Any]:
                try:
                    return pool().submit(_attempt, function, item, os.getcwd())  # noqa: PTH109
                except BrokenExecutor:
                    return start(item)

            try:
                while waiting or running:
                    while waiting and len(running) < 4 * width:
                        running.append((waiting[0], start(waiting.popleft())))
                    item, future = running.popleft()
                    if not isinstance(future.exception(), crash):
                        yield future.result()
                        continue
                    # A crash takes down all that was running, so each is tried alone to find the culprit.
                    suspects = [item, *(other for other, _ in running)]
                    running.clear()
                    for suspect in suspects:
                        future = start(suspect)
                        crashed = isinstance(future.exception(), crash)
                        yield _blame(suspect, "the worker reading it crashed") if crashed else future.result()
            finally:
                for _, future in running:
                    future.cancel()

    @contextmanager
    def _pool(self) -> Iterator[tuple[Callable[[], Executor], int, type[BaseException]]]:
        """A way to get a live executor, how many tasks it runs at once, and how it reports a crash."""
        if not self.scheduler:
            from joblib.externals.loky import get_reusable_executor

            yield (
                lambda: get_reusable_executor(self.cores, timeout=60, env=ONE_THREAD),
                self.cores,
                BrokenExecutor,
            )
            return
        try:
            from distributed import Client, KilledWorker
            from distributed.client import ClosedClientError
        except ImportError:
            raise UsageError('--scheduler needs Dask; in the checkout, run: pip install ".[dask]"') from None
        try:
            client = Client(self.scheduler, timeout="10s", set_as_default=False)
        except (OSError, ValueError) as error:
            raise VisemicError(f"{self.scheduler}: no Dask scheduler answers there") from error
        with client:
            executor = client.get_executor(pure=False)
            if not client.nthreads():
                log.warning("%s: waiting for a Dask worker to join", self.scheduler)
                client.wait_for_workers(1)
            try:
                yield lambda: executor, max(sum(client.nthreads().values()), 1), KilledWorker
            except (CancelledError, ClosedClientError) as error:
                # Closing a client that is trying to reconnect logs tracebacks which add nothing.
                logging.getLogger("distributed.client").setLevel(logging.CRITICAL)
                cause = "the Dask scheduler went away; run the command again to carry on"
                raise VisemicError(f"{self.scheduler}: {cause}") from error


def read_ahead(batches: Iterator[list[Item]]) -> Iterator[Item]:
    """The batches' items. If there is a core to spare, the next batch is made while the last is used."""
    if parent_process() or Workers(None).cores == 1:
        yield from chain.from_iterable(batches)
        return
    with ThreadPoolExecutor(1) as thread:
        coming = thread.submit(lambda: next(batches, None))
        while batch := coming.result():
            coming = thread.submit(lambda: next(batches, None))
            yield from batch


@cache
def _thread_pools() -> ThreadpoolController:
    import numpy  # noqa: F401  (its BLAS must be loaded to be found)

    return ThreadpoolController()


def one_thread() -> Any:
    """A context in which BLAS adds up in the same order on any number of cores."""
    return _thread_pools().limit(limits=1)


def _attempt(
    function: Callable[[Item], Result], item: Item, folder: str | None = None
) -> Result | VisemicError:
    try:
        if folder and os.path.isdir(folder):  # noqa: PTH112
            os.chdir(folder)  # relative paths mean what they meant to the caller
        with one_thread():
            return function(item)
    except VisemicError as error:
        return error
    except MemoryError:
        return _blame(item, "there is not enough memory to read it")


def _blame(item: object, cause: str) -> VisemicError:
    path = item if isinstance(item, os.PathLike) else getattr(item, "path", None)
    return InputError(path, cause) if path else VisemicError(cause)
