"""A speech model beside pocketsphinx mapped to visemes: accuracy, timing and speed."""

from collections.abc import Sequence
from dataclasses import replace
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
from visemic.experiments.tables import Table, render_tables
from visemic.recipes.speech.measures import (
    Heard,
    Reader,
    evaluate_reader,
    figures_of,
    hear_corpus,
    model_reader,
)
from visemic.recognisers.store import load_model
from visemic.runtime.cache import Cache
from visemic.runtime.workers import one_thread
from visemic.stages import sphinx
from visemic.training.tuning import climb

PEER = "pocketsphinx"
_DEVELOPMENT_CLIPS = 30
_HEADS = ["Corpus", "System", "Clips", "Accuracy", "95% interval", "× real time", "Boundary error (ms)"]
_HEADS += ["Closure precision", "Closure recall", "Calibration error"]


class PeerSettings(NamedTuple):
    language_weight: float
    """Of its phone trigram."""
    penalty: float
    """For each phone, in nats."""


def word_recogniser() -> Reader:
    """pocketsphinx as Rhubarb runs it, with its word model and its own settings.

    Rhubarb then aligns the words' phones. That would only slow it, so here they share each word's time.
    """
    from pocketsphinx import Decoder

    decoder, names = Decoder(loglevel="FATAL"), bundled_inventory().phonemes

    def read(samples: Floats) -> list[Viseme]:
        sphinx.hear(decoder, sphinx.pcm(samples))
        visemes = []
        for word in decoder.seg() or ():
            said = [
                names.get(phone, MPEG4[SILENCE])
                for phone in (decoder.lookup_word(word.word) or "SIL").split()
            ]
            edges = (
                np.linspace(word.start_frame, word.end_frame + 1, len(said) + 1) / sphinx.FRAMES_PER_SECOND
            )
            visemes += map(Viseme, edges, edges[1:], map(MPEG4.index, said), said, strict=False)
        return visemes

    return read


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
    development: Path | None,
    development_clips: Path | None,
    paths: Sequence[Path],
    whisper: str | None,
) -> str:
    """Run the models at `paths`, or the bundled one, and the peer on one core, from samples in memory.

    `clips` lists those of the first corpus. With a `development` corpus, the phone loop is tuned and run too.
    """
    readers, cache = {}, Cache.open()
    for path in paths or [BUNDLED["audio"]]:
        model, name = load_model(path), str(path) if paths else "visemic"
        if model.medium != "audio":
            raise UsageError(f"{path}: the model reads video, not audio")
        readers[name] = model_reader(model)
        if model.knows_english:
            readers[f"{name} --free"] = model_reader(model, free=True)
        if whisper:
            readers[f"{name} --transcribe"] = model_reader(model, whisper=whisper)
    readers[f"{PEER}, words"] = word_recogniser()
    if development:
        tuning = Corpus.open(development, clips=development_clips)
        some = tuning.clips[:: max(len(tuning.clips) // _DEVELOPMENT_CLIPS, 1)][:_DEVELOPMENT_CLIPS]
        readers[f"{PEER}, phone loop"] = phone_loop(
            _tuned_peer(hear_corpus(replace(tuning, clips=some), cache))
        )
    rows = []
    with one_thread():
        for place, folder in enumerate(corpora):
            heard = hear_corpus(Corpus.open(folder, clips=None if place else clips), cache)
            rows += [_row(str(folder), name, figures_of(read, heard)) for name, read in readers.items()]
    return render_tables("", [Table("Visemes from sound", _HEADS, rows, "")], markdown=False)


def _row(corpus: str, system: str, figures: dict[str, Any]) -> list[str]:
    ours = [
        f"{1000 * (figures['boundary_error_seconds'] or 0):.0f}",
        f"{figures['closure_precision'] or 0:.1%}",
        f"{figures['closure_recall'] or 0:.1%}",
        f"{figures['calibration_error'] or 0:.3f}",
    ]
    return [
        corpus,
        system,
        str(figures["clips"]),
        f"{figures['accuracy']:.1%}",
        "{:.1%} to {:.1%}".format(*figures["interval"]),
        f"{figures['times_real_time']:.1f}",
        *([""] * len(ours) if system.startswith(PEER) else ours),
    ]


def _tuned_peer(heard: Sequence[Heard]) -> PeerSettings:
    @cache
    def edits(weight: float, penalty: float) -> int:
        return evaluate_reader(phone_loop(PeerSettings(weight, penalty)), heard).errors.edits

    weight = climb(lambda value: edits(value, 0.0), 3.0, 1.0, lowest=1.0)
    return PeerSettings(weight, climb(lambda value: edits(weight, value), 0.0, 2.0))
