"""The commands that decode, train and score."""

import json
import logging
import sys
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from visemic.cli.options import (
    Clips,
    CorpusFolder,
    From,
    GrammarFile,
    Jobs,
    LexiconFile,
    ModelFile,
    NoCache,
    Scheduler,
    Seed,
)
from visemic.data.errors import UsageError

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
    format: Annotated[
        str | None,
        Option("--format", "-f", metavar="FORMAT", help="Default: by the output's extension, or json."),
    ] = None,
    model: ModelFile = None,
    medium: From = None,
    grammar: GrammarFile = None,
    transcript: Annotated[
        Path | None, Option(metavar="FILE", help="Align these words; do not guess.")
    ] = None,
    lexicon: LexiconFile = None,
    nbest: Annotated[int, Option(min=1, max=100, metavar="N", help="List this many sentences.")] = 1,
    face: Annotated[
        int | None, Option(min=1, metavar="N", help="From the left. Default: the speaker.")
    ] = None,
    fps: Annotated[float | None, Option(help="The frame rate of moho, opentoonz and curves.")] = None,
    hold: Annotated[float | None, Option(metavar="SECONDS", help="The shortest Rhubarb shape.")] = None,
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
    """
    from visemic import api
    from visemic.batch import decode_files
    from visemic.data.formats import check_output, format_of, render_track, suffix_of
    from visemic.data.outputs import output_file
    from visemic.data.track import Track
    from visemic.inputs import logged, name_inputs, save_outcome
    from visemic.workers import Workers

    first, alone = inputs[0], len(inputs) == 1 and not inputs[0].is_dir()
    if alone and (str(first) == "-" or first.is_fifo()) and not (output or format or grammar or transcript):
        for segment in api.stream(first, model=model, medium=medium, face=face):
            fields = {"viseme" if key == "name" else key: value for key, value in asdict(segment).items()}
            print(json.dumps(fields), flush=True)
        return
    if transcript and not alone:
        raise UsageError("--transcript is the words of one recording, so give one input")
    to_file = output_file(output, alone=alone, known=bool(output and format_of(output)))
    target = Path(output or "out")
    if to_file and not (format := format or format_of(target)):
        raise UsageError(f"{target}: its extension names no format; choose one with -f")
    format, options = format or "json", {"fps": fps, "hold_seconds": hold}
    render_track(Track("", 0, ()), format, **options)  # a wrong option is refused before the work
    others = [model, grammar, transcript, lexicon]
    if to_file:
        check_output(target, [first, *others])
    request = api.make_request(
        api.home_of(first), model, medium, grammar, transcript, lexicon, nbest, face, not no_cache
    )
    outcomes = decode_files(request, name_inputs(inputs, target), Workers(jobs, scheduler))
    if output or not alone:
        outcomes = (
            save_outcome(
                each,
                target if to_file else target / (each.name + suffix_of(format)),
                format,
                others,
                **options,
            )
            for each in outcomes
        )
    done = 0
    for outcome in logged(outcomes):
        done += outcome.track is not None
        if outcome.track is not None and alone and not output:
            sys.stdout.buffer.write(
                render_track(outcome.track, format, **options).encode(errors="backslashreplace")
            )
    if not alone:
        log.info("Wrote %d tracks to %s", done, target)


def train(
    corpus: CorpusFolder,
    output: ModelOutput,
    clips: Clips = None,
    medium: From = None,
    recipe: Annotated[
        str, Option(metavar="default|paper", help="paper follows the paper literally.")
    ] = "default",
    lexicon: LexiconFile = None,
    seed: Seed = 0,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    no_cache: NoCache = False,
) -> None:
    """Train a model on a corpus of video or sound.

    Video needs TextGrids, transcripts or just its own sound. A clip that cannot be used is skipped.

    Example: visemic train corpus -o mine.npz
    """
    from visemic import api
    from visemic.data.formats import check_output

    check_output(output, [clips, lexicon])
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
    model.save(output)
    log.info("Wrote %s", output)


def adapt(
    corpus: CorpusFolder,
    output: ModelOutput,
    model: ModelFile = None,
    clips: Clips = None,
    lexicon: LexiconFile = None,
    transcripts: Annotated[bool, Option(help="Without them, every clip is labelled from its sound.")] = True,
    seed: Seed = 0,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    no_cache: NoCache = False,
) -> None:
    """Fit a model to one person, from a minute or two of their video with sound.

    Given a speech model as --model, it takes their sound and transcripts.

    Example: visemic adapt my-videos -o me.npz
    """
    from visemic import api
    from visemic.data.formats import check_output

    check_output(output, [model, clips, lexicon])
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
    adapted.save(output)
    log.info("Wrote %s", output)


def align(
    corpus: CorpusFolder,
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="DIR", help="Default: beside each clip.")
    ] = None,
    clips: Clips = None,
    lexicon: LexiconFile = None,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    no_cache: NoCache = False,
) -> None:
    """Turn each clip's sound and transcript into a TextGrid of timed words and visemes.

    Example: visemic align corpus -o labels
    """
    from visemic import api

    written = api.align(
        corpus, output, clips=clips, lexicon=lexicon, jobs=jobs, scheduler=scheduler, cache=not no_cache
    )
    log.info("Wrote %d TextGrids", len(written))


def evaluate(
    corpus: CorpusFolder,
    model: ModelFile = None,
    clips: Clips = None,
    medium: From = None,
    grammar: GrammarFile = None,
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
    grammar: GrammarFile = None,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    no_cache: NoCache = False,
) -> None:
    """Decode a folder, score the clips that have labels, and write an HTML report.

    Example: visemic pipeline videos -o out
    """
    from visemic.folder_run import run_folder
    from visemic.workers import Workers

    workers = Workers(jobs, scheduler)
    print(
        run_folder(
            videos, output, train=train, model=model, grammar=grammar, workers=workers, cache=not no_cache
        ).summary
    )


COMMANDS = (decode, pipeline, train, adapt, align, evaluate)
