"""The commands for a person's own phrases."""

import logging
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from visemic.cli.core import ModelOutput
from visemic.cli.options import Force, Jobs, ModelFile, NoCache, Seed

Pause = Annotated[
    float | None, Option(metavar="SECONDS", help="A rest this long ends a phrase. Default: half a second.")
]

log = logging.getLogger("visemic")


def enrol(
    folder: Annotated[
        Path, Argument(help="A subfolder of silent takes for each phrase, named as the phrase.")
    ],
    output: ModelOutput,
    model: ModelFile = None,
    pause: Pause = None,
    force: Force = False,
    jobs: Jobs = None,
    no_cache: NoCache = False,
) -> None:
    """Learn one person's mouthed phrases, in any language, from one take up.

    An empty subfolder is a phrase that is only typed, in English.

    Example: visemic enrol my-phrases -o me.npz
    """
    from visemic import api
    from visemic.data.files.protection import Outputs
    from visemic.runtime.outputs import print_text
    from visemic.training.phrases.review import review_phrasebook

    outputs = Outputs((model,), force)
    outputs.check(output, folder)
    enrolled = api.enrol(folder, model=model, pause_seconds=pause, jobs=jobs, cache=not no_cache)
    with outputs.draft(output, folder) as draft:
        enrolled.save(draft)
    print_text(review_phrasebook(enrolled.phrasebook).summary() + "\n")
    log.info("Wrote %s", output)


def serve(
    folder: Annotated[
        Path | None, Argument(help="Where the takes are kept. Default: among your own application data.")
    ] = None,
    model: ModelFile = None,
    pause: Pause = None,
    port: Annotated[int, Option(min=0, max=65535, metavar="N", help="Default: any free one.")] = 0,
    browser: Annotated[bool, Option(help="Open the page.")] = True,
) -> None:
    """Open a page on this computer that learns your phrases from the camera, and speaks them.

    Example: visemic serve
    """
    from visemic.tools.serve.server import serve_page

    serve_page(folder, model=model, pause_seconds=pause, port=port, browser=browser)


def phrases(
    data: Annotated[Path, Argument(help="The folder that holds grid/, talks/ and splits/.")],
    output: Annotated[Path, Option("--output", "-o", metavar="DIR")] = Path("out"),
    seed: Seed = 0,
    force: Force = False,
    jobs: Jobs = None,
    no_cache: NoCache = False,
) -> None:
    """Enrolled phrases: accuracy, rejection and calibration on GRID's commands and colours.

    Example: visemic reproduce phrases recordings -o out
    """
    from visemic.experiments.phrases import run_phrases
    from visemic.runtime.cache import Cache
    from visemic.runtime.workers import Workers

    print(run_phrases(data, output, Workers(jobs), Cache.open(not no_cache), seed=seed, force=force), end="")


COMMANDS = (enrol, serve)
EXPERIMENTS = (phrases,)
