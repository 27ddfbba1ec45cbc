"""The commands that export, show, check and fetch."""

import json
import logging
from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from visemic.cli.options import (
    Avatar,
    Clips,
    Force,
    Free,
    From,
    GrammarFile,
    Hold,
    Jobs,
    LexiconFile,
    ModelFile,
    NoCache,
    Rig,
    Scheduler,
    Shapes,
)
from visemic.data.errors import UsageError

Inputs = Annotated[list[Path], Argument(metavar="INPUT...", help="Files or folders.")]
Face = Annotated[int | None, Option(min=1, metavar="N", help="From the left. Default: the speaker.")]

log = logging.getLogger("visemic")


class Download(StrEnum):
    """The corpora that can be fetched."""

    grid = "grid"


def export(
    inputs: Inputs,
    output: Annotated[
        str | None, Option("--output", "-o", metavar="FILE|DIR", help="Default: print one track; else out/.")
    ] = None,
    formats: Annotated[
        list[str] | None,
        Option(
            "--format", "-f", metavar="FORMAT", help="As for decode; for features: npz, csv, kaldi, htk, mp4."
        ),
    ] = None,
    stage: Annotated[
        str | None,
        Option(metavar="NAME", help="crops, contours, measures, normalised, encoder, pca, symbols or mfcc."),
    ] = None,
    size: Annotated[
        int | None, Option(metavar="PIXELS", help="Make the crops square, with this side.")
    ] = None,
    fps: Annotated[float | None, Option(help="The frame rate of crops, switches, curves and rigs.")] = None,
    hold: Hold = None,
    shapes: Shapes = None,
    rig: Rig = None,
    avatar: Avatar = None,
    model: ModelFile = None,
    face: Face = None,
    force: Force = False,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    no_cache: NoCache = False,
) -> None:
    """Convert saved or corrected tracks, or write a stage's features for recordings.

    \b
    Examples:
      visemic export talk.json -o talk.dat --fps 25
      visemic export videos --stage contours -f csv -o features
      visemic export videos --stage crops --size 96 --fps 25 -f mp4 -o crops
    """
    settings = {"fps": fps, "hold_seconds": hold, "shapes": shapes, "rig": rig, "avatar": avatar}
    if not stage:
        if model or face or size:
            raise UsageError("--model, --face and --size choose features, so they need --stage")
        from visemic.tools.tracks import convert_tracks

        convert_tracks(inputs, output, formats or [], settings, force=force)
        return
    if (hold, shapes, rig, avatar) != (None, None, None, None):
        raise UsageError("--hold, --shapes, --rig and --avatar are for tracks, not for --stage")
    if formats and formats[1:]:
        raise UsageError("features are written in one format at a time")
    from visemic.runtime.cache import Cache
    from visemic.runtime.workers import Workers
    from visemic.tools.export import export_features
    from visemic.tools.features import Stage

    workers, kept = Workers(jobs, scheduler), Cache.open(not no_cache)
    manifest = export_features(
        inputs,
        output or "out/",
        Stage(stage, model, size, fps),
        format=formats[0] if formats else None,
        face=face,
        force=force,
        workers=workers,
        cache=kept,
    )
    log.info("Wrote the features listed in %s", manifest)


def preview(
    inputs: Inputs,
    output: Annotated[str, Option("--output", "-o", metavar="FILE|DIR")] = "out/",
    model: ModelFile = None,
    medium: From = None,
    grammar: GrammarFile = None,
    transcript: Annotated[Path | None, Option(metavar="FILE", help="Align these words.")] = None,
    lexicon: LexiconFile = None,
    free: Free = False,
    track: Annotated[Path | None, Option(metavar="FILE|DIR", help="Show this track; do not decode.")] = None,
    mouths: Annotated[Path | None, Option(metavar="DIR", help="Show it with these drawings.")] = None,
    shapes: Shapes = None,
    fps: Annotated[float | None, Option(help="The frame rate of the drawings.")] = None,
    hold: Hold = None,
    face: Face = None,
    force: Force = False,
    jobs: Jobs = None,
    no_cache: NoCache = False,
) -> None:
    """Write an MP4 that shows the tracked lips and the visemes. Sound gets a drawn face.

    Example: visemic preview talk.mp4 -o talk.preview.mp4
    """
    from visemic.tools.preview import write_previews

    write_previews(
        inputs,
        output,
        jobs,
        force=force,
        track=track,
        mouths=mouths,
        shapes=shapes,
        fps=fps,
        hold_seconds=hold,
        free=free,
        model=model,
        medium=medium,
        grammar=grammar,
        transcript=transcript,
        lexicon=lexicon,
        face=face,
        cache=not no_cache,
    )


def blender(
    output: Annotated[Path, Option("--output", "-o", metavar="FILE")] = Path("visemic-blender.zip"),
    force: Force = False,
) -> None:
    """Write the add-on that imports tracks into Blender.

    Example: visemic blender -o visemic-blender.zip
    """
    from visemic.tools.blender import write_add_on

    write_add_on(output, force=force)
    log.info("Wrote %s; in Blender, install it from Preferences, Add-ons", output)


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
    from visemic.tools.info import describe_model, model_facts, survey_corpus

    if path and path.is_dir():
        survey = survey_corpus(Corpus.open(path, clips=clips, lexicon=lexicon))
        _show(json.dumps(asdict(survey)) if as_json else survey.describe())
        raise Exit(0 if survey.faultless else 1)
    if clips or lexicon:
        raise UsageError("--clips and --lexicon are for a corpus, which is a folder")
    facts = map(model_facts, [path] if path else BUNDLED.values())
    _show("\n".join(map(json.dumps, facts)) if as_json else "\n\n".join(map(describe_model, facts)))


def _show(text: str) -> None:
    from visemic.runtime.outputs import print_text

    print_text(f"{text}\n")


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

    from visemic.runtime.cache import Cache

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
    force: Force = False,
) -> None:
    """Fetch a public corpus, ready to train on. A rerun carries on where the last one stopped.

    Example: visemic download grid --talkers 1
    """
    from visemic.tools.download import GRID_RECORD, download_grid, parse_talkers

    if mirror and not mirror.startswith(("http://", "https://")):
        raise UsageError(f'--mirror is "{mirror}"; wanted an address that begins with https://')
    record = (mirror or GRID_RECORD).rstrip("/")
    _show(str(download_grid(output, parse_talkers(talkers), record=record, force=force)))


COMMANDS = (export, preview, blender, info, cache, download)
