"""The output of `drcompile run`."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass

from rich.console import Group, RenderableType
from rich.text import Text

from drcompile.models.measurements import CompileStat, SideSamples
from drcompile.render import numbers
from drcompile.render.markdown.details import why_skipped
from drcompile.render.markdown.syntax import block, code
from drcompile.render.terminal.compare import plain_table, prose
from drcompile.text import one_line

_STAT_COLUMNS: dict[CompileStat, str] = {
    "graphs": "Graphs",
    "graph_breaks": "Breaks",
    "recompiles": "Recompiles",
}


@dataclass(frozen=True)
class CountedBenchmark:
    """One benchmark's samples from a single tree. `series` is None if it was skipped."""

    name: str
    metric: str
    series: SideSamples | None
    skipped: str | None = None


def counts_for_terminal(rows: Sequence[CountedBenchmark]) -> RenderableType:
    """Show each benchmark's mean count, standard deviation and compile statistics."""
    table = plain_table(["Benchmark"], ["Instructions", "Std. dev.", *_STAT_COLUMNS.values()])
    paragraphs = why_skipped((row.name, row.skipped) for row in rows)
    for row in rows:
        table.add_row(*map(Text, (one_line(row.name), *_cells(row))))
        if row.series and row.series.errors:
            paragraphs += [f"{code(row.name)} failed:", block(row.series.errors[-1], 25)]
    return Group(table, Text(), prose(paragraphs)) if paragraphs else table


def _cells(row: CountedBenchmark) -> list[str]:
    if row.series is None or row.series.errors:
        return ["skipped" if row.series is None else "failed"]
    counts = [sample.count for sample in row.series.samples]
    mean, work = statistics.fmean(counts), row.series.samples[0].work
    return [
        numbers.cost(round(mean), row.metric, row.series.guard_latency_us),
        f"{statistics.stdev(counts) / mean:.2%}" if len(counts) > 1 else numbers.NOTHING,
        *(str(work.get(kind, numbers.NOTHING)) for kind in _STAT_COLUMNS),
    ]
