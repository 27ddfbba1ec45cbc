"""The command line. Commands parse, call one function and print."""

import atexit
import gc
import logging
import os
import signal
import sys

_OBJECTS_BETWEEN_COLLECTIONS = 100_000
_SIGNALLED = 128
"""A shell adds this to the number of the signal that stopped a program."""


class _Console(logging.Handler):
    """Writes around any progress bar, and remembers whether some input failed."""

    failed = False

    def emit(self, record: logging.LogRecord) -> None:
        from tqdm import tqdm

        self.failed |= record.levelno >= logging.ERROR
        tqdm.write(self.format(record), sys.stderr)


def main() -> None:
    """Run the command line, and turn each deliberate error into one line and an exit status."""
    # The work is spread by clip, so thread pools inside the libraries would only compete.
    for name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "OPENCV_FOR_THREADS_NUM"):
        os.environ.setdefault(name, "1")
    # The libraries make very many lasting objects, which would be searched for garbage again and again.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)
    from visemic.cli.app import app
    from visemic.data.errors import UsageError, VisemicError

    log = logging.getLogger("visemic")
    log.addHandler(console := _Console())
    log.setLevel(logging.INFO)
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(_SIGNALLED + number))
    try:
        app(prog_name="visemic")
    except SystemExit as ending:
        if isinstance(ending.code, int) and ending.code > _SIGNALLED:
            from visemic.runtime.workers import stop_workers

            stop_workers()
        sys.exit(ending.code or int(console.failed))
    except VisemicError as error:
        log.error("%s", error)
        sys.exit(2 if isinstance(error, UsageError) else 1)
    except OSError as error:
        log.error("%s", f"{error.filename}: {error.strerror}" if error.filename else error)
        sys.exit(1)
