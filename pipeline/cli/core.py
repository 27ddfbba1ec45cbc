"""The commands that decode, train and score."""

import json
import logging
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from visemic.cli.options import (
    Avatar,
    Clips,
    CorpusFolder,
    Force,
    Free,
    From,
    GrammarFile,
    Hold,
    Jobs,
    LanguageModel,
    LexiconFile,
    ModelFile,
    NoCache,
    Rig,
    Scheduler,
    Seed,
    Shapes,
    Transcribe,
    Whisper,
)

ModelOutput = Annotated[Path, Option("--output", "-o", metavar="MODEL", help="The model file to write.")]

log = logging.getLogger("visemic")


def decode(
    inputs: Annotated[
        list[Path], Argument(metavar="INPUT...", help="Files or folders. - is standard input.")
    ],
    output: Annotated[
        str | None,
        Option("--output", "-o", metavar="FILE|DIR", help="Default: print one track; put many in out/."),
    ] = None,
    formats: Annotated[
        list[str] | None,
        Option("--format", "-f", metavar="FORMAT", help="May be repeated. Default: by extension, or json."),
    ] = None,
    model: ModelFile = None,
    medium: From = None,
    grammar: GrammarFile = None,
    transcript: Annotated[
        Path | None, Option(metavar="FILE", help="Align these words; do not guess.")
    ] = None,
    transcripts: Annotated[
        bool, Option("--transcripts", help="Align the script of each file that has one.")
    ] = False,
    transcribe: Transcribe = False,
    whisper: Whisper = None,
    language_model: LanguageModel = None,
    free: Free = False,
    lexicon: LexiconFile = None,
    nbest: Annotated[int, Option(min=1, max=100, metavar="N", help="List this many sentences.")] = 1,
    threshold: Annotated[
        float | None, Option(min=0, max=1, metavar="P", help="Reject a phrase that is less likely than this.")
    ] = None,
    face: Annotated[
        int | None, Option(min=1, metavar="N", help="From the left. Default: the speaker.")
    ] = None,
    stream: Annotated[
        int | None, Option(min=1, metavar="N", help="Read the Nth picture or sound track, not the default.")
    ] = None,
    fps: Annotated[float | None, Option(help="The frame rate of switches, curves and rigs.")] = None,
    hold: Hold = None,
    shapes: Shapes = None,
    rig: Rig = None,
    avatar: Avatar = None,
    force: Force = False,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    no_cache: NoCache = False,
) -> None:
    """Turn video or sound into time-stamped visemes.

    From a pipe it prints JSON lines as they settle, unless given -o, -f or words.

    \b
    Examples:
      visemic decode videos -o tracks -f textgrid
      visemic decode speech.wav -o speech.dat --transcript speech.txt
      visemic decode lines --transcripts -o tracks -f json -f moho
    """
    from visemic.tools.tracks import decode_tracks

    decode_tracks(
        inputs,
        output,
        formats or [],
        {"fps": fps, "hold_seconds": hold, "shapes": shapes, "rig": rig, "avatar": avatar},
        force=force,
        model=model,
        medium=medium,
        grammar=grammar,
        transcript=transcript,
        transcripts=transcripts,
        transcribe=whisper or transcribe,
        language_model=language_model,
        free=free,
        lexicon=lexicon,
        nbest=nbest,
        threshold=threshold,
        face=face,
        stream=stream,
        jobs=jobs,
        scheduler=scheduler,
        cache=not no_cache,
    )


def train(
    corpus: CorpusFolder,
    output: ModelOutput,
    clips: Clips = None,
    medium: From = None,
    recipe: Annotated[
        str, Option(metavar="default|encoder|paper", help="encoder trains that too; paper is literal.")
    ] = "default",
    lexicon: LexiconFile = None,
    seed: Seed = 0,
    force: Force = False,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    no_cache: NoCache = False,
) -> None:
    """Train a model on a corpus of video or sound.

    Video needs TextGrids, transcripts or just its own sound. A clip that cannot be used is skipped.

    Example: visemic train corpus -o mine.npz
    """
    from visemic import api
    from visemic.data.files.protection import Outputs

    outputs = Outputs((clips, lexicon), force)
    outputs.check(output, corpus)
    model = api.train(
        corpus,
        clips=clips,
        medium=medium,
        recipe=recipe,
        lexicon=lexicon,
        seed=seed,
        jobs=jobs,
        scheduler=scheduler,
        cache=not no_cache,
    )
    with outputs.draft(output, corpus) as draft:
        model.save(draft)
    log.info("Wrote %s", output)


def adapt(
    corpus: CorpusFolder,
    output: ModelOutput,
    model: ModelFile = None,
    clips: Clips = None,
    lexicon: LexiconFile = None,
    transcripts: Annotated[bool, Option(help="Without them, every clip is labelled from its sound.")] = True,
    seed: Seed = 0,
    force: Force = False,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    no_cache: NoCache = False,
) -> None:
    """Fit a model to one person, from a minute or two of their video with sound.

    Given a speech model as --model, it takes their sound and transcripts.

    Example: visemic adapt my-videos -o me.npz
    """
    from visemic import api
    from visemic.data.files.protection import Outputs

    outputs = Outputs((model, clips, lexicon), force)
    outputs.check(output, corpus)
    adapted = api.adapt(
        corpus,
        model=model,
        clips=clips,
        lexicon=lexicon,
        transcripts=transcripts,
        seed=seed,
        jobs=jobs,
        scheduler=scheduler,
        cache=not no_cache,
    )
    with outputs.draft(output, corpus) as draft:
        adapted.save(draft)
    log.info("Wrote %s", output)


def prepare(
    footage: Annotated[Path, Argument(help="A folder of long or short recordings, with or without scripts.")],
    output: Annotated[Path, Option("--output", "-o", metavar="CORPUS", help="The folder to write.")],
    transcribe: Transcribe = False,
    whisper: Whisper = None,
    lexicon: LexiconFile = None,
    force: Force = False,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    no_cache: NoCache = False,
) -> None:
    """Cut raw footage into a corpus for train, adapt and evaluate. No video is copied.

    Example: visemic prepare footage -o corpus
    """
    from visemic import api

    prepared = api.prepare(
        footage,
        output,
        transcribe=whisper or transcribe,
        lexicon=lexicon,
        force=force,
        jobs=jobs,
        scheduler=scheduler,
        cache=not no_cache,
    )
    print(prepared.summary())


def align(
    corpus: CorpusFolder,
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="DIR", help="Default: beside each clip.")
    ] = None,
    clips: Clips = None,
    lexicon: LexiconFile = None,
    force: Force = False,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    no_cache: NoCache = False,
) -> None:
    """Turn each clip's sound and transcript into a TextGrid of timed words and visemes.

    Example: visemic align corpus -o labels
    """
    from visemic import api

    written = api.align(
        corpus,
        output,
        clips=clips,
        lexicon=lexicon,
        force=force,
        jobs=jobs,
        scheduler=scheduler,
        cache=not no_cache,
    )
    log.info("Wrote %d TextGrids", len(written))


def evaluate(
    corpus: CorpusFolder,
    model: ModelFile = None,
    clips: Clips = None,
    medium: From = None,
    grammar: GrammarFile = None,
    transcribe: Transcribe = False,
    whisper: Whisper = None,
    language_model: LanguageModel = None,
    free: Free = False,
    lexicon: LexiconFile = None,
    as_json: Annotated[bool, Option("--json", help="Print the figures as JSON.")] = False,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    no_cache: NoCache = False,
) -> None:
    """Score a model against a corpus's labels.

    Example: visemic evaluate corpus --model mine.npz --clips test.txt
    """
    from visemic import api

    result = api.evaluate(
        corpus,
        model=model,
        clips=clips,
        medium=medium,
        grammar=grammar,
        transcribe=whisper or transcribe,
        language_model=language_model,
        free=free,
        lexicon=lexicon,
        jobs=jobs,
        scheduler=scheduler,
        cache=not no_cache,
    )
    for line in result.skipped:
        log.error("Not scored: %s", line)
    if not (result.clips or result.seen):
        log.error("%s: no clip has labels to score against", corpus)
    elif as_json:
        print(json.dumps(result.figures()))
    else:
        print(result.summary(), *(["", result.confusion_table()] if result.clips else []), sep="\n")


def pipeline(
    videos: Annotated[Path | None, Argument(help="A folder. Default: draw a synthetic demo corpus.")] = None,
    output: Annotated[Path, Option("--output", "-o", metavar="DIR")] = Path("out"),
    train: Annotated[Path | None, Option(metavar="CORPUS", help="Train a model on this first.")] = None,
    model: ModelFile = None,
    medium: From = None,
    grammar: GrammarFile = None,
    force: Force = False,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    no_cache: NoCache = False,
) -> None:
    """Decode a folder, score the clips that have labels, and write an HTML report.

    Example: visemic pipeline videos -o out
    """
    from visemic.runtime.workers import Workers
    from visemic.tools.folder_run import run_folder

    workers = Workers(jobs, scheduler)
    run = run_folder(
        videos,
        output,
        train=train,
        model=model,
        medium=medium,
        grammar=grammar,
        workers=workers,
        cache=not no_cache,
        force=force,
    )
    print(run.summary)


COMMANDS = (decode, pipeline, prepare, train, adapt, align, evaluate)
