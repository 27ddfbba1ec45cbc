"""A speech model beside pocketsphinx's phone loop mapped to visemes: accuracy, timing and speed."""

from __future__ import annotations

import logging
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from visemic.bundled import BUNDLED
from visemic.data.arrays import Floats
from visemic.data.corpus import Corpus
from visemic.data.errors import UsageError
from visemic.data.language.inventory import MPEG4, SILENCE, bundled_inventory
from visemic.data.segments import Viseme
from visemic.experiments.acoustic import examples_of
from visemic.experiments.tables import Table, render_tables
from visemic.recipes.speech.measures import (
    Heard,
    Reader,
    evaluate_reader,
    figures_of,
    hear_corpus,
    model_reader,
)
from visemic.recognisers.speech import SpeechModel
from visemic.recognisers.store import load_model
from visemic.runtime.cache import Cache
from visemic.runtime.workers import Workers, one_thread
from visemic.stages import sphinx
from visemic.training.speech.tuning import with_best_penalty
from visemic.training.tuning import climb

_DEVELOPMENT_CLIPS = 30

log = logging.getLogger("visemic")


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
        phones = [(phone, names.get(phone.word, MPEG4[SILENCE])) for phone in decoder.seg() or ()]
        return [Viseme(p.start_frame / rate, (p.end_frame + 1) / rate, MPEG4.index(n), n) for p, n in phones]

    return read


def run_comparison(
    corpora: Sequence[Path],
    clips: Path | None,
    development: Path,
    development_clips: Path | None,
    paths: Sequence[Path],
) -> str:
    """Compare the models at `paths`, or the bundled one. `clips` lists those of the first corpus."""
    models = {}
    for path in paths or [BUNDLED["audio"]]:
        if not isinstance(model := load_model(path), SpeechModel):
            raise UsageError(f"{path}: the model reads video, not audio")
        models[str(path) if paths else "visemic"] = model
    tests = {
        str(folder): Corpus.open(folder, clips=None if place else clips)
        for place, folder in enumerate(corpora)
    }
    tuning = Corpus.open(development, clips=development_clips)
    return render_comparison(compare_with_pocketsphinx(models, tests, tuning, Cache.open()))


def compare_with_pocketsphinx(
    models: Mapping[str, SpeechModel], tests: Mapping[str, Corpus], development: Corpus, cache: Cache
) -> dict[str, Any]:
    """All are tuned on the same development clips, then run on one core from samples in memory."""
    clips = development.clips[:: max(len(development.clips) // _DEVELOPMENT_CLIPS, 1)][:_DEVELOPMENT_CLIPS]
    readers = {}
    for name, model in models.items():
        examples = examples_of(clips, model.rate_hz, Workers(), cache)
        readers[name] = model_reader(with_best_penalty(model, examples))
    log.info("Tuning pocketsphinx on %d clips", len(clips))
    settings = _tuned_peer(hear_corpus(Corpus(development.root, clips, development.lexicon), cache))
    readers["pocketsphinx"] = phone_loop(settings)
    # A penalty that suits the development clips can hurt it on other speech.
    readers["pocketsphinx, no penalty"] = phone_loop(settings._replace(penalty=0.0))
    rows = []
    with one_thread():
        for corpus, heard in ((name, hear_corpus(folder, cache)) for name, folder in tests.items()):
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


def _tuned_peer(heard: Sequence[Heard]) -> PeerSettings:
    @cache
    def edits(weight: float, penalty: float) -> int:
        return evaluate_reader(phone_loop(PeerSettings(weight, penalty)), heard).errors.edits

    weight = climb(lambda value: edits(value, 0.0), 3.0, 1.0, lowest=1.0)
    return PeerSettings(weight, climb(lambda value: edits(weight, value), 0.0, 2.0))
