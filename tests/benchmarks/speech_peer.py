"""A speech model beside pocketsphinx's phone loop mapped to visemes: accuracy, timing and speed."""

from __future__ import annotations

import logging
import time
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from visemic.cache import Cache
from visemic.data.arrays import Floats
from visemic.data.corpus import Corpus
from visemic.data.errors import InputError
from visemic.data.inventory import MPEG4, SILENCE, bundled_inventory
from visemic.data.labels import Labels
from visemic.data.track import Track, Viseme
from visemic.decoding import Decoder
from visemic.evaluation import ClipScore, Evaluation
from visemic.experiments.acoustic import examples_of, required_reference
from visemic.experiments.tables import Table, render_tables
from visemic.recording import Recording
from visemic.speech.model import SpeechModel
from visemic.speech.tuning import with_best_penalty
from visemic.stages import sphinx
from visemic.stages.sound import read_sound
from visemic.tuning import climb
from visemic.workers import Workers, one_thread

CLOSURE_SECONDS = 0.04
CLOSED = MPEG4.index("PP")
_DEVELOPMENT_CLIPS = 30

Reader = Callable[[Floats], Sequence[Viseme]]
"""From samples at 16 kHz."""

log = logging.getLogger("visemic")


class Heard(NamedTuple):
    samples: Floats
    reference: Labels


class PeerSettings(NamedTuple):
    language_weight: float
    """Of its phone trigram."""
    penalty: float
    """For each phone, in nats."""


def phone_loop(settings: PeerSettings) -> Reader:
    from pocketsphinx import Decoder, get_model_path

    decoder = Decoder(
        lm=None,
        dict=None,
        allphone=get_model_path("en-us/en-us-phone.lm.bin"),
        allphone_ci=True,
        lw=settings.language_weight,
        wip=float(np.exp(-settings.penalty)),
        loglevel="FATAL",
    )
    names, rate = bundled_inventory().phonemes, sphinx.FRAMES_PER_SECOND

    def read(samples: Floats) -> list[Viseme]:
        sphinx.hear(decoder, sphinx.pcm(samples))
        phones = [(each, names.get(each.word, MPEG4[SILENCE])) for each in decoder.seg() or ()]
        return [Viseme(p.start_frame / rate, (p.end_frame + 1) / rate, MPEG4.index(n), n) for p, n in phones]

    return read


def model_reader(model: SpeechModel) -> Reader:
    decoder = Decoder(model)
    return lambda samples: decoder.track(Recording(Path(), [samples], sphinx.RATE_HZ), Cache()).visemes


def compare_with_pocketsphinx(
    models: Mapping[str, SpeechModel], tests: Mapping[str, Corpus], development: Corpus, cache: Cache
) -> dict[str, Any]:
    """All are tuned on the same development clips, then run on one core from samples in memory."""
    clips = development.clips[:: max(len(development.clips) // _DEVELOPMENT_CLIPS, 1)][:_DEVELOPMENT_CLIPS]
    readers = {}
    for name, model in models.items():
        examples = examples_of(clips, model.rate_hz, Workers(), cache)
        readers[name] = model_reader(with_best_penalty(model, examples, np.arange(len(model.inventory))))
    log.info("Tuning pocketsphinx on %d clips", len(clips))
    settings = _tuned_peer(hear_corpus(Corpus(development.root, clips, development.lexicon), cache))
    readers["pocketsphinx"] = phone_loop(settings)
    # A penalty that suits the development clips can hurt it on other speech.
    readers["pocketsphinx, no penalty"] = phone_loop(settings._replace(penalty=0.0))
    rows = []
    with one_thread():
        for corpus, heard in ((name, hear_corpus(each, cache)) for name, each in tests.items()):
            rows += [
                {"corpus": corpus, "system": name, **figures_of(read, heard)}
                for name, read in readers.items()
            ]
    return {"settings": settings._asdict(), "rows": rows}


def render_comparison(figures: dict[str, Any]) -> str:
    heads = ["Corpus", "System", "Clips", "Accuracy", "95% interval", "Boundary error (ms)"]
    heads += ["Lips closed in time", "Calibration error", "× real time"]
    rows = [
        [
            row["corpus"],
            row["system"],
            str(row["clips"]),
            f"{row['accuracy']:.1%}",
            "{:.1%} to {:.1%}".format(*row["interval"]),
            f"{1000 * (row['boundary_error_seconds'] or 0):.0f}",
            f"{row['closures_met']} of {row['closures']}",
            "" if row["system"].startswith("pocketsphinx") else f"{row['calibration_error'] or 0:.3f}",
            f"{row['times_real_time']:.0f}",
        ]
        for row in figures["rows"]
    ]
    note = "pocketsphinx: language weight {language_weight:g}, insertion penalty {penalty:g}"
    table = Table("Free visemes from sound", heads, rows, note.format(**figures["settings"]))
    return render_tables("", [table], markdown=False)


def closures_met(reference: Sequence[Viseme], read: Sequence[Viseme]) -> list[bool]:
    """For each p, b and m, whether the lips are shown closed during it or within CLOSURE_SECONDS of it."""
    shown = [each for each in read if each.id == CLOSED]
    return [
        any(round(max(each.start - said.end, said.start - each.end), 6) <= CLOSURE_SECONDS for each in shown)
        for said in reference
        if said.id == CLOSED
    ]


def hear_corpus(corpus: Corpus, cache: Cache) -> list[Heard]:
    heard = []
    for clip in corpus.clips:
        try:
            heard.append(
                Heard(np.concatenate(list(read_sound(clip.path, []))), required_reference(clip, cache))
            )
        except InputError as error:
            log.warning("Left out for both systems: %s", error)
    if not heard:
        raise InputError(corpus.root, "holds no clip with both sound and a usable transcript")
    return heard


def _evaluate(read: Reader, heard: Sequence[Heard]) -> Evaluation:
    tracks = (Track("", 0.0, tuple(read(each.samples))) for each in heard)
    return Evaluation(
        MPEG4, tuple(ClipScore("", t, h.reference, False) for t, h in zip(tracks, heard, strict=True))
    )


def _tuned_peer(heard: Sequence[Heard]) -> PeerSettings:
    @cache
    def edits(weight: float, penalty: float) -> int:
        return _evaluate(phone_loop(PeerSettings(weight, penalty)), heard).errors.edits

    weight = climb(lambda value: edits(value, 0.0), 3.0, 1.0, lowest=1.0)
    return PeerSettings(weight, climb(lambda value: edits(weight, value), 0.0, 2.0))


def figures_of(read: Reader, heard: Sequence[Heard]) -> dict[str, Any]:
    read(heard[0].samples)  # loads the compiled search
    started = time.process_time()
    evaluation = _evaluate(read, heard)
    speed = sum(len(each.samples) for each in heard) / sphinx.RATE_HZ / (time.process_time() - started)
    met = [
        each for clip in evaluation.clips for each in closures_met(clip.reference.visemes, clip.track.visemes)
    ]
    kept = ("clips", "accuracy", "interval", "boundary_error_seconds", "calibration_error")
    figures = {key: value for key, value in evaluation.figures().items() if key in kept}
    return figures | {"closures": len(met), "closures_met": sum(met), "times_real_time": speed}
