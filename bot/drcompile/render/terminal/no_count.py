"""The output of `drcompile run --no-count`."""

from collections.abc import Iterator, Sequence
from textwrap import indent

from rich.console import RenderableType
from rich.text import Text

from drcompile.models.measurements import CompileStat
from drcompile.models.no_count_result import NoCountResult
from drcompile.render import numbers
from drcompile.render.terminal.compare import plain_table
from drcompile.text import one_line, printable

_STAT_COLUMNS: dict[CompileStat, str] = {
    "graphs": "Graphs",
    "graph_nodes": "Nodes",
    "graph_breaks": "Breaks",
    "recompiles": "Recompiles",
}


def no_count_for_terminal(results: Sequence[NoCountResult]) -> list[RenderableType]:
    """Show each benchmark's compile statistics, graph breaks and recompiles.

    Source locations are plain lines that never wrap, so that an editor can follow them.
    """
    table = plain_table(["Benchmark"], ["Result", *_STAT_COLUMNS.values()])
    parts: list[RenderableType] = [table]
    for result in results:
        state = "failed" if result.error else "skipped" if result.skipped else "ran"
        work = (str(result.work.get(kind, numbers.NOTHING)) for kind in _STAT_COLUMNS)
        table.add_row(*map(Text, (one_line(result.name), state, *work)))
        if lines := list(_details(result)):
            parts += ["", f"{one_line(result.name)}:", *(indent(line, "  ") for line in lines)]
    return parts


def _details(result: NoCountResult) -> Iterator[str]:
    if message := result.error or result.skipped:
        yield printable(message)
    for site in sorted(result.sites, key=lambda site: site.kind):
        what = "Graph break" if site.kind == "graph_breaks" else "Recompile"
        inside = f", inside {site.inside}" if site.inside else ""
        yield one_line(f"{what} at {site.file}:{site.line}{inside}: {site.reason}", 600)
        if site.source:
            yield f"    {one_line(site.source)}"
