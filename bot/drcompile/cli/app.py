"""The `drcompile` program."""

import sys
import traceback
from importlib.metadata import version
from typing import Annotated

import typer

from drcompile.cli.commands import github
from drcompile.cli.commands.bisect import bisect
from drcompile.cli.commands.check import check
from drcompile.cli.commands.compare import compare
from drcompile.cli.commands.demo import demo
from drcompile.cli.commands.doctor import doctor
from drcompile.cli.commands.explain import explain
from drcompile.cli.commands.history import commands
from drcompile.cli.commands.init import init
from drcompile.cli.commands.list_benchmarks import list_benchmarks
from drcompile.cli.commands.run import run
from drcompile.cli.debug import start_logging
from drcompile.cli.output import EXIT_ERROR, print_error
from drcompile.errors import UserError
from drcompile.measure.signals import treat_signals_as_interrupts

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command()(demo)
app.command()(doctor)
app.command("list")(list_benchmarks)
app.command()(run)
app.command()(compare)
app.command()(explain)
app.add_typer(commands.app, name="history")
app.command()(bisect)
app.command()(init)
app.add_typer(github.app, name="github", hidden=True)
app.command()(check)


def _show_version(requested: bool) -> None:
    if requested:
        print(f"drcompile {version('drcompile')}")
        raise typer.Exit


@app.callback()
def _options(
    _: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """A merge gate for torch.compile time, by instruction counts.

    Exit status: 0 can merge, 1 blocked, 2 error.
    """


def main() -> None:
    """Run the command line, and turn errors into a message and exit status 2."""
    treat_signals_as_interrupts()
    start_logging()
    try:
        app(prog_name="drcompile")
    except UserError as error:
        print_error(str(error))
        sys.exit(EXIT_ERROR)
    except Exception:
        # A bug in Dr. Compile. Python's own exit status would be 1, which means "blocked".
        traceback.print_exc()
        sys.exit(EXIT_ERROR)
