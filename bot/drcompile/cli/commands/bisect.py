"""`drcompile bisect`."""

from typing import Annotated

import typer

from drcompile.cli.debug import Debug, KeepWorkspace
from drcompile.cli.options import ConfigFile, open_project
from drcompile.cli.output import EXIT_ERROR, print_out
from drcompile.cli.progress import live_progress
from drcompile.errors import UserError
from drcompile.history.bisect import bisect as search
from drcompile.render.terminal.bisect import findings

FOUND, NO_STEP = 0, 1


def bisect(
    good: Annotated[str, typer.Argument(help="A commit from before the rise.")],
    bad: Annotated[str, typer.Argument(help="A later commit that has it.")],
    names: Annotated[list[str], typer.Option("-k", metavar="NAME", help="The benchmark.")],
    config: ConfigFile = None,
    debug: Debug = False,
    keep_workspace: KeepWorkspace = False,
) -> None:
    """Find the commit that made a benchmark slower, and the cause.

    Exit status: 0 found, 1 no rise or a gradual one, 2 error.
    """
    if len(names) > 1:
        raise UserError("bisect follows one benchmark. Give -k once.")
    project = open_project(config)
    with live_progress() as progress:
        result = search(project.repo, good, bad, names[0], project.settings, progress)
    print_out(*findings(result))
    raise typer.Exit({0: NO_STEP, 1: FOUND}.get(len(result.suspects), EXIT_ERROR))
