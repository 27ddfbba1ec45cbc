"""The commands that concern sound alone."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, echo

from visemic.cli.checkout import from_checkout
from visemic.cli.options import (
    Clips,
    CorpusFolder,
    Force,
    Jobs,
    NoCache,
    Scheduler,
    Seed,
    Transcribe,
    Whisper,
)

Output = Annotated[Path, Option("--output", "-o", metavar="FILE")]
Development = Annotated[
    Path | None, Option(metavar="CORPUS", help="Tune the phone loop on this, and run it too.")
]
DevelopmentClips = Annotated[Path | None, Option(metavar="LIST", help="Tune on these of its clips only.")]


def htk_import(
    file: Annotated[Path, Argument(help="An HTK text file of 3-state phoneme models over 39 MFCCs.")],
    corpus: CorpusFolder,
    output: Output,
    clips: Clips = None,
    force: Force = False,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    no_cache: NoCache = False,
) -> None:
    """Transform HTK phoneme models into a viseme model, and train it on in CORPUS's contexts.

    Example: visemic htk-import hmmdefs corpus -o speech.npz
    """
    from visemic.data.corpus import Corpus
    from visemic.data.files.protection import Outputs
    from visemic.runtime.cache import Cache
    from visemic.runtime.workers import Workers
    from visemic.training.speech.training import train_speech

    outputs = Outputs((file, clips), force)
    outputs.check(output, corpus)
    speech = Corpus.open(corpus, clips=clips)
    workers, cache = Workers(jobs, scheduler), Cache.open(not no_cache)
    model = train_speech(speech, workers=workers, cache=cache, recipe="paper", phoneme_models=file)
    with outputs.draft(output, corpus) as draft:
        model.save(draft)


def htk_export(
    source: Annotated[Path, Argument(help="A speech model of the paper's recipe, or a corpus.")],
    output: Output,
    clips: Clips = None,
    force: Force = False,
    jobs: Jobs = None,
    no_cache: NoCache = False,
) -> None:
    """Write a model's visemes, or phoneme models trained on a corpus, as an HTK text file.

    Example: visemic htk-export speech.npz -o hmmdefs
    """
    from visemic.data.corpus import Corpus
    from visemic.data.files.protection import Outputs
    from visemic.recognisers.store import load_model
    from visemic.runtime.cache import Cache
    from visemic.runtime.workers import Workers
    from visemic.training.speech.reuse import export_phonemes, export_visemes

    outputs = Outputs([clips], force)
    outputs.check(output, source)
    with outputs.draft(output, source) as draft:
        if source.is_dir():
            export_phonemes(Corpus.open(source, clips=clips), draft, Workers(jobs), Cache.open(not no_cache))
        else:
            export_visemes(load_model(source), draft)


def acoustic_tables(
    output: Annotated[Path, Option("--output", "-o", metavar="DIR")],
    audio: Annotated[Path | None, Argument(help="A corpus. Default: a small synthetic one.")] = None,
    test: Annotated[
        Path | None, Option(metavar="LIST", help="The clips to test on. Default: a fifth of the talkers.")
    ] = None,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    no_cache: NoCache = False,
    seed: Seed = 0,
    force: Force = False,
) -> None:
    """The audio paper's Tables II and III: baseline against transformed viseme models.

    Example: visemic reproduce acoustic-tables an4 --test an4-test.txt -o out
    """
    from visemic.experiments.acoustic import run_tables
    from visemic.runtime.cache import Cache
    from visemic.runtime.workers import Workers

    workers, cache = Workers(jobs, scheduler), Cache.open(not no_cache)
    echo(run_tables(audio, output, test, workers=workers, cache=cache, seed=seed, force=force), nl=False)


def speech_peer(
    corpora: Annotated[list[Path], Argument(help="Transcribed English speech to test on.")],
    development: Development = None,
    development_clips: DevelopmentClips = None,
    clips: Annotated[Path | None, Option(metavar="LIST", help="Of the first corpus, only these.")] = None,
    model: Annotated[
        list[Path] | None, Option(metavar="FILE", help="Instead of the bundled one. May be repeated.")
    ] = None,
    transcribe: Transcribe = False,
    whisper: Whisper = None,
) -> None:
    """Accuracy, timing and speed beside pocketsphinx with its word model.

    Example: visemic reproduce speech-peer voices --clips test.txt
    """
    from visemic.bundled import whisper_named

    peer = from_checkout("benchmarks.speech_peer")
    echo(
        peer.run_comparison(
            corpora, clips, development, development_clips, model or [], whisper_named(whisper or transcribe)
        ),
        nl=False,
    )


def speech_model(
    data: Annotated[
        Path, Argument(help="The folder that holds voices/, an4/, grid/, talks/, noise/ and splits/.")
    ],
    music: Annotated[Path, Argument(help="A folder of music with no singing.")],
    output: Annotated[Path, Option("--output", "-o", metavar="DIR")],
    jobs: Jobs = None,
    seed: Seed = 0,
) -> None:
    """Train the bundled English speech model. It needs PyTorch.

    Example: visemic reproduce speech-model recordings music -o out
    """
    from visemic.runtime.cache import Cache
    from visemic.runtime.workers import Workers

    from_checkout("visemic.recipes.speech.training").train_english(
        data, music, output, workers=Workers(jobs), cache=Cache.open(), seed=seed
    )


COMMANDS = (htk_import, htk_export)
EXPERIMENTS = (acoustic_tables, speech_peer, speech_model)
