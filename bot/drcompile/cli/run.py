"""`drcompile run`."""

from typing import Annotated

import typer

from drcompile.cli.output import COULD_NOT_TELL, STATUS, complain, show
from drcompile.cli.progress import live_progress
from drcompile.cli.project import ConfigFile, Patterns, open_project
from drcompile.measure.single import count_tree, open_tree
from drcompile.render.counts import Counted, counts_for_terminal

Samples = Annotated[int, typer.Option(min=1, max=1000, help="Samples of each benchmark.")]


def run(patterns: Patterns = None, samples: Samples = 2, config: ConfigFile = None) -> None:
    """Count the benchmarks of the working tree."""
    project = open_project(config)
    with (
        live_progress() as progress,
        open_tree(project.repo, None, project.settings, patterns or [], progress) as tree,
    ):
        results = count_tree(tree, project.settings, samples, progress)
    rows = [Counted(e.name, e.metric, results.get(e.name), e.skipped) for e in tree.entries]
    show(counts_for_terminal(rows))
    if not results:
        complain("Nothing was counted: every benchmark was skipped.")
        raise typer.Exit(COULD_NOT_TELL)
    if any(series.errors for series in results.values()):
        raise typer.Exit(STATUS["blocked"])
