"""`drcompile list`."""

from rich.text import Text

from drcompile.cli.output import show
from drcompile.cli.progress import live_progress
from drcompile.cli.project import ConfigFile, Patterns, open_project
from drcompile.measure.single import open_tree
from drcompile.render.markdown import one_line
from drcompile.render.terminal import plain_table


def list_benchmarks(patterns: Patterns = None, config: ConfigFile = None) -> None:
    """Name the benchmarks in the working tree's suite."""
    project = open_project(config)
    with (
        live_progress() as progress,
        open_tree(project.repo, None, project.settings, patterns or [], progress) as tree,
    ):
        entries = tree.entries
    table = plain_table(["Benchmark", "Metric", "Where"], ["Limit"])
    table.columns[0].no_wrap = True
    for entry in entries:
        rules = project.settings.rules(entry.name)
        limit = (
            "skipped"
            if entry.skipped
            else "unstable"
            if rules.unstable
            else f"{rules.threshold:g}%"
        )
        table.add_row(*(Text(one_line(c)) for c in (entry.name, entry.metric, entry.place, limit)))
    show(table)
