"""The tree of commands. Each command imports what it needs when it runs, so that --help is quick."""

from typer import Typer

from visemic.cli import core, lips, speech, tools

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

for command in (*core.COMMANDS, *tools.COMMANDS, *speech.COMMANDS):
    app.command()(command)
for experiment in (*lips.EXPERIMENTS, *speech.EXPERIMENTS):
    reproduce.command()(experiment)
app.add_typer(reproduce, name="reproduce")
