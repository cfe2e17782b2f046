"""`drcompile list`."""

from rich.text import Text

from drcompile.cli.debug import Debug, KeepWorkspace
from drcompile.cli.options import ConfigFile, Patterns, Python, open_project
from drcompile.cli.output import print_out
from drcompile.cli.progress import live_progress
from drcompile.measure.single_tree import for_each_tree
from drcompile.render.terminal.compare import plain_table
from drcompile.text import one_line
from drcompile.worker.collect.decorator import COMPILE_TIME, GUARDS, WHOLE_CALL

_COUNTS = {COMPILE_TIME: "compiling", WHOLE_CALL: "the call", GUARDS: "guards"}


def list_benchmarks(
    patterns: Patterns = None,
    config: ConfigFile = None,
    python: Python = None,
    debug: Debug = False,
    keep_workspace: KeepWorkspace = False,
) -> None:
    """List the benchmarks in the working tree's suite."""
    project = open_project(config)
    with live_progress() as progress:
        trees = for_each_tree(
            project.repo, None, project.settings, patterns or [], progress, lambda x: x, python
        )
    settings = project.settings.for_names({name for tree in trees for name in tree.names})
    table = plain_table(["Benchmark", "Counts", "Where"], ["Threshold"])
    table.columns[0].no_wrap = True
    for benchmark in (benchmark for tree in trees for benchmark in tree.benchmarks):
        rules = settings.rules(benchmark.name)
        threshold = (
            "skipped"
            if benchmark.skipped
            else "unstable"
            if rules.unstable
            else f"{rules.threshold:g}%"
        )
        cells = benchmark.name, _COUNTS[benchmark.metric], benchmark.location, threshold
        table.add_row(*(Text(one_line(cell)) for cell in cells))
    print_out(table)
