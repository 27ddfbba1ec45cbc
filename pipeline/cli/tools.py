"""The commands that export, show, check and fetch."""

import json
import logging
import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from visemic.cli.options import Clips, From, GrammarFile, Jobs, LexiconFile, ModelFile, NoCache, Scheduler
from visemic.data.errors import UsageError, VisemicError

Inputs = Annotated[list[Path], Argument(metavar="INPUT...", help="Files or folders.")]
Face = Annotated[int | None, Option(min=1, metavar="N", help="From the left. Default: the speaker.")]

log = logging.getLogger("visemic")


class Download(StrEnum):
    grid = "grid"


def export(
    inputs: Inputs,
    output: Annotated[
        str | None, Option("--output", "-o", metavar="FILE|DIR", help="Default: print one track; else out/.")
    ] = None,
    format: Annotated[
        str | None,
        Option("--format", "-f", metavar="FORMAT", help="As for decode; for features: npz, csv, kaldi, htk."),
    ] = None,
    stage: Annotated[
        str | None, Option(metavar="NAME", help="crops, contours, normalised, pca, symbols or mfcc.")
    ] = None,
    fps: Annotated[float | None, Option(help="The frame rate of moho, opentoonz and curves.")] = None,
    hold: Annotated[float | None, Option(metavar="SECONDS", help="The shortest Rhubarb shape.")] = None,
    model: ModelFile = None,
    face: Face = None,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    no_cache: NoCache = False,
) -> None:
    """Convert saved JSON tracks, or write a stage's features for recordings.

    \b
    Examples:
      visemic export talk.json -o talk.dat --fps 25
      visemic export videos --stage contours -f csv -o features
    """
    if not stage:
        if model or face:
            raise UsageError("--model and --face choose features, so they need --stage")
        _export_tracks(inputs, output, format, fps=fps, hold_seconds=hold)
        return
    if fps is not None or hold is not None:
        raise UsageError("--fps and --hold are for tracks, not for --stage")
    from visemic.cache import Cache
    from visemic.export import export_features
    from visemic.workers import Workers

    workers, kept = Workers(jobs, scheduler), Cache.open(not no_cache)
    manifest = export_features(
        inputs, output or "out/", stage, format=format, model=model, face=face, workers=workers, cache=kept
    )
    log.info("Wrote the features listed in %s", manifest)


def _export_tracks(
    inputs: list[Path], output: str | None, format: str | None, **options: float | None
) -> None:
    from visemic.data.formats import FORMATS, format_of, render_track, suffix_of
    from visemic.data.outputs import output_file
    from visemic.data.track import Track
    from visemic.export import saved_tracks
    from visemic.inputs import save_outcome

    alone, folder = len(inputs) == 1 and not inputs[0].is_dir(), Path(output or "out")
    file = output_file(output, alone=alone, known=bool(format_of(folder)))
    if not (format := format or (format_of(file) if file else None)):
        raise UsageError(f"choose a format with -f, from {', '.join(FORMATS)}; or features with --stage")
    render_track(Track("", 0, ()), format, **options)  # a wrong option is refused before the work
    for outcome in saved_tracks(inputs, folder):
        if output or not alone:
            target = file or folder / (outcome.name + suffix_of(format))
            outcome = save_outcome(outcome, target, format, [outcome.path], **options)
        elif outcome.track is not None:
            text = render_track(outcome.track, format, **options)
            sys.stdout.buffer.write(text.encode(errors="backslashreplace"))
        if outcome.error:
            log.error("%s", outcome.error)


def preview(
    inputs: Inputs,
    output: Annotated[str, Option("--output", "-o", metavar="FILE|DIR")] = "out/",
    model: ModelFile = None,
    medium: From = None,
    grammar: GrammarFile = None,
    transcript: Annotated[Path | None, Option(metavar="FILE", help="Align these words.")] = None,
    lexicon: LexiconFile = None,
    face: Face = None,
    jobs: Jobs = None,
    no_cache: NoCache = False,
) -> None:
    """Write an MP4 that shows the tracked lips and the visemes. Sound gets a drawn face.

    Example: visemic preview talk.mp4 -o talk.preview.mp4
    """
    from functools import partial

    from visemic import api
    from visemic.data.folders import PREVIEW_SUFFIX
    from visemic.data.outputs import output_file
    from visemic.inputs import name_inputs
    from visemic.preview import Job, write_preview
    from visemic.workers import Workers

    alone, mp4 = len(inputs) == 1 and not inputs[0].is_dir(), output.lower().endswith(".mp4")
    if (file := output_file(output, alone=alone, known=mp4)) and not mp4:
        raise UsageError(f"{file}: a preview is an MP4, so its name must end in .mp4")
    if transcript and not alone:
        raise UsageError("--transcript is the words of one recording, so give one input")
    home = api.home_of(inputs[0])
    request = api.make_request(home, model, medium, grammar, transcript, lexicon, 1, face, not no_cache)
    named = name_inputs(inputs, Path(output)).items()
    work = [Job(path, file or Path(output, name + PREVIEW_SUFFIX)) for name, path in named]
    for job, track in zip(
        work, Workers(jobs).map(partial(write_preview, request), work, "Drawing"), strict=True
    ):
        if isinstance(track, UsageError):
            raise track
        if isinstance(track, VisemicError):
            log.error("%s", track)
            continue
        for warning in track.warnings:
            log.warning("%s: %s", job.path, warning)
        log.info("Wrote %s", job.target)


def info(
    path: Annotated[
        Path | None, Argument(metavar="[MODEL|CORPUS]", help="Default: the bundled models.")
    ] = None,
    clips: Clips = None,
    lexicon: LexiconFile = None,
    as_json: Annotated[bool, Option("--json", help="Print everything, as JSON.")] = False,
) -> None:
    """Describe a model, or check a corpus before a long run.

    It exits with 1 if a clip or its labels cannot be used.

    Example: visemic info corpus
    """
    from dataclasses import asdict

    from visemic.bundled import BUNDLED
    from visemic.data.corpus import Corpus
    from visemic.info import describe_model, model_facts, survey_corpus

    if path and path.is_dir():
        survey = survey_corpus(Corpus.open(path, clips=clips, lexicon=lexicon))
        _show(json.dumps(asdict(survey)) if as_json else survey.describe())
        raise Exit(0 if survey.faultless else 1)
    if clips or lexicon:
        raise UsageError("--clips and --lexicon are for a corpus, which is a folder")
    facts = map(model_facts, [path] if path else BUNDLED.values())
    _show("\n".join(map(json.dumps, facts)) if as_json else "\n\n".join(map(describe_model, facts)))


def _show(text: str) -> None:
    sys.stdout.buffer.write(f"{text}\n".encode(errors="backslashreplace"))


def cache(
    prune: Annotated[
        float | None,
        Option(min=0, max=1e9, metavar="GB", help="Keep only this much, the most recently used."),
    ] = None,
    clear: Annotated[bool, Option("--clear", help="Delete every entry.")] = False,
) -> None:
    """Show where the cache is and how large, or prune it.

    VISEMIC_CACHE moves it, and VISEMIC_CACHE_GB sets its cap.

    Example: visemic cache --prune 2
    """
    from collections import defaultdict

    from visemic.cache import Cache

    opened, sizes = Cache.open(), defaultdict(list)
    if clear or prune is not None:
        log.info("Freed %.1f MB", opened.prune(0 if clear else round(1e9 * (prune or 0))) / 1e6)
    for entry, stat in opened.entries():
        sizes[entry.parent.name].append(stat.st_size)
    total = sum(map(sum, sizes.values()))
    _show(f"{opened.folder}: {total / 1e6:.1f} MB, capped at {opened.cap_bytes / 1e9:g} GB")
    for name, stage in sorted(sizes.items()):
        _show(f"  {name:12}{len(stage):7} entries{sum(stage) / 1e6:10.1f} MB")


def download(
    corpus: Annotated[Download, Argument(metavar="grid", help="The GRID audiovisual corpus, CC BY 4.0.")],
    talkers: Annotated[str, Option(metavar="LIST", help="Such as 1,4,10-12 or all. Each is 0.4 GB.")] = "1",
    output: Annotated[Path, Option("--output", "-o", metavar="DIR")] = Path("grid"),
    mirror: Annotated[str | None, Option(metavar="URL", help="Another copy of the Zenodo record.")] = None,
) -> None:
    """Fetch a public corpus, ready to train on. A rerun carries on where the last one stopped.

    Example: visemic download grid --talkers 1
    """
    from visemic.download import GRID_RECORD, download_grid, parse_talkers

    if mirror and not mirror.startswith(("http://", "https://")):
        raise UsageError(f'--mirror is "{mirror}"; wanted an address that begins with https://')
    _show(str(download_grid(output, parse_talkers(talkers), record=(mirror or GRID_RECORD).rstrip("/"))))


COMMANDS = (export, preview, info, cache, download)
