"""The tree of commands. Each command imports what it needs when it runs, so that --help is quick."""

from typing import Annotated

from typer import Exit, Option, Typer

from visemic.cli import core, lips, phrases, speech, tools

app = Typer(
    help="Time-stamped MPEG-4 visemes from talking-face video or from speech sound.",
    epilog="Example: visemic decode talk.mp4 -o talk.TextGrid",
    add_completion=False,
    pretty_exceptions_enable=False,
    no_args_is_help=True,
    rich_markup_mode=None,
)
reproduce = Typer(
    help="Run a paper's experiment.",
    epilog="Example: visemic reproduce table3 grid -o out",
    no_args_is_help=True,
    rich_markup_mode=None,
)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"visemic {version('visemic')}")
        raise Exit


@app.callback()
def _options(
    _: Annotated[
        bool, Option("--version", callback=_print_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    pass


for command in (*core.COMMANDS, *phrases.COMMANDS, *tools.COMMANDS, *speech.COMMANDS):
    app.command()(command)
for experiment in (*lips.EXPERIMENTS, *phrases.EXPERIMENTS, *speech.EXPERIMENTS):
    reproduce.command()(experiment)
app.add_typer(reproduce, name="reproduce")
