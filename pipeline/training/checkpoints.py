"""Keeping a long training's state in the cache, so that the same command resumes after a kill."""

import logging
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from visemic.data.arrays import Floats
from visemic.data.errors import InputError
from visemic.data.files.archive import read_archive, write_archive
from visemic.runtime.cache import Cache, stage_key

ROUND_STEPS = 1500

log = logging.getLogger("visemic")


@dataclass(frozen=True)
class Checkpoints:
    """Where one training keeps its state. The default keeps none."""

    cache: Cache = field(default_factory=Cache)
    key: str | None = None
    """A hash of all that has a say in the training."""

    def steps(
        self, name: str, total: int, state: Sequence[Floats], rng: np.random.Generator
    ) -> Iterator[range]:
        """The steps that are left, in rounds. The arrays of `state` are restored first, and saved after each.

        A round must draw all its data afresh from `rng`. Then a resumed training gives the same model.
        """
        path, done = self.cache.path("checkpoints", stage_key(self.key, "checkpoints", name)), 0
        with suppress(InputError, KeyError):
            if path:
                header, arrays = read_archive(path)
                saved = [arrays[str(number)] for number in range(len(state))]
                done, rng.bit_generator.state = header["done"], header["rng"]
                for array, values in zip(state, saved, strict=True):
                    array[...] = values
                log.info("Resuming the %s at step %d of %d", name, done, total)
        started = time.monotonic()
        for first in range(done, total, ROUND_STEPS):
            stop = min(first + ROUND_STEPS, total)
            yield range(first, stop)
            if total > ROUND_STEPS:
                minutes = (time.monotonic() - started) / 60 * (total - stop) / (stop - done)
                log.info(
                    "Trained the %s for %d of %d steps; about %.0f minutes left", name, stop, total, minutes
                )
                self._save(path, {"done": stop, "rng": rng.bit_generator.state}, state)

    @staticmethod
    def _save(path: Path | None, header: dict[str, Any], state: Sequence[Floats]) -> None:
        """As with any entry of the cache, the work goes on if the disk refuses it."""
        with suppress(InputError):
            if path:
                write_archive(path, header, {str(number): array for number, array in enumerate(state)})
