"""`drcompile bisect`."""

from typing import Annotated, get_args

import typer

from drcompile.cli.debug import Debug, KeepWorkspace
from drcompile.cli.options import ConfigFile, open_project
from drcompile.cli.output import EXIT_ERROR, print_out
from drcompile.cli.progress import live_progress
from drcompile.errors import UserError, suggestion
from drcompile.history.bisect import bisect as search
from drcompile.models.costs import Cost
from drcompile.render.terminal.bisect import findings
from drcompile.text import one_line
from drcompile.trend.measures import followed

FOUND, NO_STEP = 0, 1


def bisect(
    good: Annotated[str, typer.Argument(help="A commit from before the rise.")],
    bad: Annotated[str, typer.Argument(help="A later commit that has it.")],
    names: Annotated[list[str], typer.Option("-k", metavar="NAME", help="The benchmark.")],
    cost: Annotated[
        str | None,
        typer.Option(
            "--cost", metavar="NAME", help="Follow only this cost, such as memory or kernels."
        ),
    ] = None,
    config: ConfigFile = None,
    debug: Debug = False,
    keep_workspace: KeepWorkspace = False,
) -> None:
    """Find the commit that made a benchmark slower, and the cause.

    It follows the instruction count, and each cost in block-on.
    Exit status: 0 found, 1 no rise or a gradual one, 2 error.
    """
    if len(names) > 1:
        raise UserError("bisect follows one benchmark. Give -k once.")
    cost = None if cost is None else _known_cost(cost)
    project = open_project(config)
    with live_progress() as progress:
        results = search(project.repo, good, bad, names[0], project.settings, progress, cost)
    print_out(*findings(results))
    if any(len(result.suspects) == 1 for result in results):
        raise typer.Exit(FOUND)
    unknown = any(result.suspects or result.unmeasured for result in results)
    raise typer.Exit(EXIT_ERROR if unknown else NO_STEP)


def _known_cost(given: str) -> str:
    name, costs = given.strip().lower().replace("-", "_"), get_args(Cost)
    if name in costs:
        return name
    if measure := followed().get(name):
        raise UserError(f'"{name}" is one measure of a cost. Give --cost {measure.cost}.')
    hint = suggestion(name, costs) or f" Choose from {', '.join(costs)}."
    raise UserError(f'There is no cost "{one_line(given, 80)}".{hint}')
