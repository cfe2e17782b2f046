"""`drcompile run`."""

from pathlib import Path
from typing import Annotated

import typer

from drcompile.cli.output import COULD_NOT_TELL, STATUS, check_writable, complain, show, write
from drcompile.cli.progress import live_progress
from drcompile.cli.project import ConfigFile, Patterns, open_project
from drcompile.formats.pytorch import write_results
from drcompile.measure.single import count_tree, open_tree
from drcompile.render import pytorch_log
from drcompile.render.counts import Counted, counts_for_terminal

Samples = Annotated[int, typer.Option(min=1, max=1000, help="Samples of each benchmark.")]
CsvFile = Annotated[
    Path | None, typer.Option("--csv", metavar="FILE", help="Write PyTorch's result CSV here.")
]
Verbose = Annotated[bool, typer.Option("--verbose", help="Log each sample, as PyTorch does.")]


def run(
    patterns: Patterns = None,
    samples: Samples = 2,
    config: ConfigFile = None,
    csv: CsvFile = None,
    verbose: Verbose = False,
) -> None:
    """Count the benchmarks of the working tree."""
    project = open_project(config)
    check_writable(csv)
    with (
        live_progress() as progress,
        open_tree(project.repo, None, project.settings, patterns or [], progress) as tree,
    ):
        results, missing_hooks = count_tree(tree, project.settings, samples, progress)
    rows = [Counted(e.name, e.metric, results.get(e.name), e.skipped) for e in tree.entries]
    counts = {
        (row.name, row.metric): [sample.count for sample in row.series.samples]
        for row in rows
        if row.series and not row.series.errors
    }
    if verbose:
        show(*(line for key in counts for line in pytorch_log.iterations(*key, counts[key])), "")
    show(counts_for_terminal(rows))
    show(*(f"This torch lacks {hook}, so what uses it is not seen." for hook in missing_hooks))
    if csv:
        # The least, as PyTorch records it.
        write(csv, write_results({key: min(each) for key, each in counts.items()}))
    if not results:
        complain("Nothing was counted: every benchmark was skipped.")
        raise typer.Exit(COULD_NOT_TELL)
    if any(series.errors for series in results.values()):
        raise typer.Exit(STATUS["blocked"])
