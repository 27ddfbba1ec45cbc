"""Measuring any reader of sound against references: accuracy, timing, lip closures and speed."""

import logging
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from visemic.data.arrays import Floats
from visemic.data.corpus import Corpus
from visemic.data.errors import InputError
from visemic.data.labels import Labels
from visemic.data.language.inventory import MPEG4
from visemic.data.segments import Viseme
from visemic.data.track import Track
from visemic.decoding.files import decode_recording
from visemic.decoding.request import Request
from visemic.experiments.acoustic import required_reference
from visemic.labelling.alignment import sound_of
from visemic.labelling.evaluation import ClipScore, Evaluation
from visemic.recognisers.model import Model
from visemic.runtime.cache import Cache
from visemic.runtime.recording import Recording
from visemic.stages import sphinx

Reader = Callable[[Floats], Sequence[Viseme]]
"""From samples at 16 kHz."""

log = logging.getLogger("visemic")


class Heard(NamedTuple):
    """A clip's sound at 16 kHz, and its reference."""

    samples: Floats
    reference: Labels


def model_reader(model: Model, *, free: bool = False, whisper: str | None = None) -> Reader:
    """A reader that decodes as `visemic.decode` does."""
    request = Request(model, "audio", whisper=whisper, free=free)
    return lambda samples: decode_recording(request, Recording(Path(), [samples], sphinx.RATE_HZ)).visemes


def hear_corpus(corpus: Corpus, cache: Cache) -> list[Heard]:
    """Load each clip's sound and reference. One that cannot be used is left out and logged."""
    heard = []
    for clip in corpus.clips:
        try:
            heard.append(Heard(sound_of(Recording(clip.path)), required_reference(clip, cache)))
        except InputError as error:
            log.warning("Left out for every system: %s", error)
    if not heard:
        raise InputError(corpus.root, "holds no clip with both sound and a usable transcript")
    return heard


def evaluate_reader(read: Reader, heard: Sequence[Heard]) -> Evaluation:
    """Read every clip, and score it."""
    tracks = (Track("", 0.0, tuple(read(clip.samples))) for clip in heard)
    return Evaluation(
        MPEG4, tuple(ClipScore("", t, h.reference, False) for t, h in zip(tracks, heard, strict=True))
    )


def figures_of(read: Reader, heard: Sequence[Heard]) -> dict[str, Any]:
    """Accuracy, timing, calibration, closures and speed, as JSON values."""
    read(heard[0].samples)  # loads the compiled search
    started = time.process_time()
    evaluation = evaluate_reader(read, heard)
    speed = sum(len(clip.samples) for clip in heard) / sphinx.RATE_HZ / (time.process_time() - started)
    kept: tuple[str, ...] = ("clips", "accuracy", "interval", "boundary_error_seconds", "calibration_error")
    kept += ("closure_precision", "closure_recall")
    figures = {key: value for key, value in evaluation.figures().items() if key in kept}
    return figures | {"times_real_time": speed}
