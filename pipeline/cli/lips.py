"""The experiments on video."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from visemic.cli.checkout import from_checkout
from visemic.cli.options import Clips, Force, Jobs, ModelFile, NoCache, Seed

Folder = Annotated[Path, Option("--output", "-o", metavar="DIR")]


def table3(
    videos: Annotated[Path | None, Argument(help="A corpus. Default: draw a synthetic one.")] = None,
    output: Folder = Path("out"),
    train: Annotated[Path | None, Option(metavar="CORPUS", help="Default: cross-validate.")] = None,
    items: Annotated[Path | None, Option(metavar="FILE", help="One word or phrase a line.")] = None,
    test_clips: Annotated[Path | None, Option(metavar="LIST", help="Also give rows for these alone.")] = None,
    paper_durations: Annotated[
        bool, Option("--paper-durations", help="Table 2's, in the paper recipe.")
    ] = False,
    ablation: Annotated[bool, Option(help="Also try each departure, and unseen words.")] = True,
    seed: Seed = 0,
    force: Force = False,
    jobs: Jobs = None,
    no_cache: NoCache = False,
) -> None:
    """The video paper's Table 3: single against boosted HMMs.

    Example: visemic reproduce table3 grid -o out
    """
    from visemic.experiments.table3 import run_table3
    from visemic.runtime.cache import Cache
    from visemic.runtime.workers import Workers

    text = run_table3(
        videos,
        output,
        workers=Workers(jobs),
        cache=Cache.open(not no_cache),
        train=train,
        items=items,
        test_clips=test_clips,
        paper_durations=paper_durations,
        ablation=ablation,
        seed=seed,
        force=force,
    )
    print(text, end="")


def lip_reading(
    videos: Annotated[Path, Argument(help="A corpus with sound and English transcripts.")],
    output: Folder = Path("out"),
    clips: Clips = None,
    model: ModelFile = None,
    force: Force = False,
    jobs: Jobs = None,
    no_cache: NoCache = False,
) -> None:
    """Free accuracy beside chance, one sentence in twenty and its control, and alignment.

    Example: visemic reproduce lip-reading talks --clips talks-test.txt
    """
    from visemic.bundled import BUNDLED
    from visemic.experiments.lip_reading import run_lip_reading
    from visemic.runtime.cache import Cache
    from visemic.runtime.workers import Workers

    chosen, cache = model or BUNDLED["video"], Cache.open(not no_cache)
    print(run_lip_reading(videos, clips, chosen, output, Workers(jobs), cache, force=force), end="")


def lip_model(
    data: Annotated[Path, Argument(help="The folder that holds talks/, mouths/, grid/ and splits/.")],
    output: Folder = Path("out"),
    seed: Seed = 0,
    jobs: Jobs = None,
) -> None:
    """Train the bundled lip model, and measure its recipe on talkers that it leaves out.

    Example: visemic reproduce lip-model recordings -o out
    """
    from visemic.runtime.cache import Cache
    from visemic.runtime.workers import Workers
    from visemic.training.lips.training import require_pytorch

    require_pytorch()
    print(
        from_checkout("visemic.recipes.lips").train_bundled(data, output, Workers(jobs), Cache.open(), seed),
        end="",
    )


def bench(
    videos: Annotated[
        Path | None, Argument(help="Clips with sound and transcripts. Default: drawn ones.")
    ] = None,
    output: Folder = Path("out"),
    clips: Clips = None,
    parts: Annotated[
        list[str] | None, Option("--only", metavar="PART", help="As docs/speed.md names them.")
    ] = None,
    force: Force = False,
) -> None:
    """Time each job beside its peer.

    Example: visemic reproduce bench grid/s1 --only video
    """
    print(from_checkout("benchmarks.bench").run_bench(videos, output, parts, clips, force=force), end="")


EXPERIMENTS = (table3, lip_reading, lip_model, bench)
