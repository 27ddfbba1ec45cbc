"""Running one function over many clips: here, in local processes, or on a Dask cluster."""

import logging
import math
import os
import shutil
import signal
import time
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor, CancelledError, Executor, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass
from functools import cache, partial
from itertools import chain
from multiprocessing import active_children, parent_process
from pathlib import Path
from tempfile import TemporaryDirectory, gettempdir
from typing import Any, NamedTuple

from threadpoolctl import ThreadpoolController
from tqdm import tqdm

from visemic.data.errors import InputError, UsageError, VisemicError

ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "OPENCV_FOR_THREADS_NUM"), "1")
CPU_QUOTA = Path("/sys/fs/cgroup/cpu.max")
_SCRATCH_PREFIX = "visemic-scratch-"
_ABANDONED_SCRATCH_SECONDS = 7 * 24 * 3600
"""Longer than any training."""
_FEW_ITEMS = 8
"""Unless asked, so few are not worth the start-up of more processes."""

log = logging.getLogger("visemic")


@dataclass(frozen=True)
class Workers:
    """Where work on many clips is run."""

    jobs: int | None = 1
    """How many local processes. None means one for each core, as does -1; -2 leaves one core free."""
    scheduler: str | None = None
    """The address of a Dask scheduler, whose workers must see the same files at the same paths."""

    @property
    def cores(self) -> int:
        """How many local processes to use."""
        return self.jobs if self.jobs and self.jobs > 0 else max(_usable_cores() + 1 + (self.jobs or -1), 1)

    def map[Task, Result](
        self, function: Callable[[Task], Result], items: Iterable[Task], label: str | None = None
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

    def results[Task, Result](
        self, function: Callable[[Task], Result], items: Iterable[Task], label: str | None = None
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
            _sweep_scratch(parent or Path(gettempdir()))
            return TemporaryDirectory(prefix=_SCRATCH_PREFIX, dir=parent)
        except OSError as error:
            raise VisemicError(f"no scratch folder could be made for training: {error}") from error

    def _spread[Task, Result](
        self, function: Callable[[Task], Result], items: list[Task]
    ) -> Iterator[Result | VisemicError]:
        with _dask_pool(self.scheduler) if self.scheduler else nullcontext(_local_pool(self.cores)) as pool:
            waiting, running = deque(items), deque[tuple[Task, Future[Any]]]()

            def start(item: Task) -> Future[Any]:
                try:
                    return pool.executor().submit(_attempt, function, item, os.getcwd())  # noqa: PTH109
                except BrokenExecutor:
                    return start(item)

            try:
                while waiting or running:
                    while waiting and len(running) < 4 * pool.width:
                        item = waiting.popleft()
                        running.append((item, start(item)))
                    item, future = running.popleft()
                    if not pool.crashed(future):
                        yield future.result()
                        continue
                    # A crash takes down all that was running, so each is tried alone to find the culprit.
                    suspects = [item, *(other for other, _ in running)]
                    running.clear()
                    for suspect in suspects:
                        future = start(suspect)
                        crashed = pool.crashed(future)
                        yield _blame(suspect, "the worker reading it crashed") if crashed else future.result()
            except KeyboardInterrupt, SystemExit:
                if not self.scheduler:
                    stop_workers()
                raise
            finally:
                for _, future in running:
                    future.cancel()


def _sweep_scratch(parent: Path) -> None:
    """A run that was killed outright leaves its pictures of mouths behind."""
    for folder in parent.glob(f"{_SCRATCH_PREFIX}*"):
        with suppress(OSError):
            if time.time() - folder.stat().st_mtime > _ABANDONED_SCRATCH_SECONDS:
                shutil.rmtree(folder)


def _usable_cores() -> int:
    """Those that this process may run on, within its container's quota."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    with suppress(OSError, ValueError):
        quota, period = CPU_QUOTA.read_text().split()
        cores = min(cores, math.ceil(int(quota) / int(period)))
    return cores


class _Pool(NamedTuple):
    executor: Callable[[], Executor]
    """Gives one that is alive."""
    width: int
    """How many tasks it runs at once."""
    crashed: Callable[[Future[Any]], bool]
    """Waits for a task, and says whether its worker died."""


def _local_pool(cores: int) -> _Pool:
    from joblib.externals.loky import get_reusable_executor

    # An idle worker retires after a minute, which loky takes for a sign of trouble if others are still busy.
    warnings.filterwarnings("ignore", "A worker stopped while some jobs", UserWarning)
    executor = partial(
        get_reusable_executor, cores, timeout=60, env=ONE_THREAD, initializer=_ignore_interrupts
    )
    return _Pool(executor, cores, lambda future: isinstance(future.exception(), BrokenExecutor))


@contextmanager
def _dask_pool(scheduler: str) -> Iterator[_Pool]:
    try:
        from distributed import Client, KilledWorker
        from distributed.client import ClosedClientError
    except ImportError:
        raise UsageError('--scheduler needs Dask; in the checkout, run: pip install ".[dask]"') from None
    try:
        client = Client(scheduler, timeout="10s", set_as_default=False)
    except (OSError, ValueError) as error:
        raise VisemicError(f"{scheduler}: no Dask scheduler answers there") from error

    def crashed(future: Future[Any]) -> bool:
        # A task that is submitted after the scheduler has gone never ends.
        while not wait([future], timeout=1).done:
            if client.status != "running":
                raise CancelledError
        return isinstance(future.exception(), KilledWorker)

    with client:
        executor = client.get_executor(pure=False)
        if not client.nthreads():
            log.warning("%s: waiting for a Dask worker to join", scheduler)
            client.wait_for_workers(1)
        try:
            yield _Pool(lambda: executor, max(sum(client.nthreads().values()), 1), crashed)
        except (CancelledError, ClosedClientError) as error:
            # Closing a client that is trying to reconnect logs tracebacks which add nothing.
            logging.getLogger("distributed.client").setLevel(logging.CRITICAL)
            cause = "the Dask scheduler went away; run the command again to carry on"
            raise VisemicError(f"{scheduler}: {cause}") from error


def stop_workers() -> None:
    """Kill the local workers, which would otherwise finish their clips or wait for more."""
    workers = [child for child in active_children() if child.name.startswith("LokyProcess")]
    if workers:
        from joblib.externals.loky import get_reusable_executor

        # loky's own `kill_workers` raises if tasks are queued or cancelled. When one worker dies,
        # though, it kills the rest and clears up in good order.
        executor = get_reusable_executor(reuse=True)
        workers[0].terminate()
        executor.shutdown()


def _ignore_interrupts() -> None:
    """Ctrl-C reaches every process, but it is for the one that stops the workers."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)


def read_ahead[Task](batches: Iterator[list[Task]]) -> Iterator[Task]:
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


def _attempt[Task, Result](
    function: Callable[[Task], Result], item: Task, folder: str | None = None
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
