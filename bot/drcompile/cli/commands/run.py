"""`drcompile run`."""

from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

import typer

from drcompile.cli.debug import Debug, KeepWorkspace
from drcompile.cli.options import ConfigFile, Patterns, Project, Python, open_project
from drcompile.cli.output import (
    EXIT_ERROR,
    STATUS,
    clear_outputs,
    print_err,
    print_error,
    print_out,
    write,
)
from drcompile.cli.progress import live_progress
from drcompile.config import Settings
from drcompile.errors import UserError
from drcompile.measure.no_count import open_target, run_without_counting
from drcompile.measure.single_tree import Tree, count_tree, for_each_environment, for_each_tree
from drcompile.models.no_count_result import NoCountResult
from drcompile.pytorch_compat import log_lines
from drcompile.pytorch_compat.csv_files import write_results
from drcompile.render.terminal.no_count import no_count_for_terminal
from drcompile.render.terminal.run import CountedBenchmark, counts_for_terminal

Samples = Annotated[int, typer.Option(min=1, max=1000, help="Samples of each benchmark.")]
CsvFile = Annotated[
    Path | None, typer.Option("--csv", metavar="FILE", help="Write PyTorch's result CSV here.")
]
Verbose = Annotated[bool, typer.Option("--verbose", help="Log each sample, as PyTorch does.")]
NoCount = Annotated[
    bool,
    typer.Option(
        "--no-count",
        help="Run each once, in one process that a debugger can enter, and show graph breaks "
        "and recompiles. It needs no counter, and does not run `setup`.",
    ),
]


def run(
    patterns: Patterns = None,
    samples: Samples = 2,
    config: ConfigFile = None,
    csv: CsvFile = None,
    verbose: Verbose = False,
    no_count: NoCount = False,
    python: Python = None,
    debug: Debug = False,
    keep_workspace: KeepWorkspace = False,
) -> None:
    """Count the benchmarks of the working tree."""
    project = open_project(config)
    if no_count:
        if csv or verbose:
            raise UserError("--csv and --verbose give counts. Leave out either them or --no-count.")
        _run_no_count(project, patterns or [], python)
        return
    clear_outputs(csv)
    rows: list[CountedBenchmark] = []
    missing_hooks: set[str] = set()

    def count(tree: Tree) -> None:
        results, hooks = count_tree(tree, samples, progress)
        missing_hooks.update(hooks)
        rows.extend(
            CountedBenchmark(info.name, info.metric, results.get(info.name), info.skipped)
            for info in tree.benchmarks
        )

    with live_progress() as progress:
        for_each_tree(project.repo, None, project.settings, patterns or [], progress, count, python)
    counts = {
        (row.name, row.metric): [sample.count for sample in row.series.samples]
        for row in rows
        if row.series and not row.series.errors
    }
    if verbose:
        print_out(*(line for key in counts for line in log_lines.iterations(*key, counts[key])), "")
    print_out(counts_for_terminal(rows))
    _print_missing_hooks(missing_hooks)
    if csv:
        # PyTorch records the minimum.
        write(csv, write_results({key: min(taken) for key, taken in counts.items()}))
    if all(row.skipped for row in rows):
        print_error("Nothing was counted: every benchmark was skipped.")
        raise typer.Exit(EXIT_ERROR)
    if any(row.series and row.series.errors for row in rows):
        raise typer.Exit(STATUS["blocked"])


def _run_no_count(project: Project, patterns: list[str], python: str | None) -> None:
    def run(settings: Settings) -> tuple[list[NoCountResult], list[str]]:
        with open_target(project.repo, settings, python) as target:
            print_err(f"Using {target.python}")
            if target.tree != project.repo:
                print_err(f"note: `overlay` runs a copy of the working tree, in {target.tree}.")
            return run_without_counting(target, settings, patterns)

    by_environment = for_each_environment(project.settings, patterns, print_err, run)
    results = [result for each in by_environment for result in each]
    print_out(*no_count_for_terminal(results))
    _print_missing_hooks(
        {hook.replace(":", ".") for result in results for hook in result.missing_hooks}
    )
    if all(result.skipped for result in results):
        print_error("Nothing ran: every benchmark was skipped.")
        raise typer.Exit(EXIT_ERROR)
    if any(result.error for result in results):
        raise typer.Exit(STATUS["blocked"])


def _print_missing_hooks(hooks: Iterable[str]) -> None:
    print_out(
        *(f"This torch lacks {hook}, so what it reports is missing here." for hook in sorted(hooks))
    )
