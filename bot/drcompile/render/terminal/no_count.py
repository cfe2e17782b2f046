"""What ran with no counter, for the terminal."""

from collections.abc import Iterator, Sequence
from textwrap import indent

from rich.console import RenderableType
from rich.text import Text

from drcompile.models.measurements import CompileStat
from drcompile.models.no_count_result import NoCountResult
from drcompile.render import numbers
from drcompile.render.terminal.compare import plain_table
from drcompile.text import one_line, printable

_WORK: dict[CompileStat, str] = {
    "graphs": "Graphs",
    "graph_nodes": "Nodes",
    "graph_breaks": "Breaks",
    "recompiles": "Recompiles",
}


def no_count_for_terminal(trials: Sequence[NoCountResult]) -> list[RenderableType]:
    """Places are plain lines, never wrapped, so that an editor can follow them."""
    table = plain_table(["Benchmark"], ["Result", *_WORK.values()])
    parts: list[RenderableType] = [table]
    for trial in trials:
        result = "failed" if trial.error else "skipped" if trial.skipped else "ran"
        work = (str(trial.work.get(kind, numbers.NOTHING)) for kind in _WORK)
        table.add_row(*map(Text, (one_line(trial.name), result, *work)))
        if lines := list(_details(trial)):
            parts += ["", f"{one_line(trial.name)}:", *(indent(line, "  ") for line in lines)]
    return parts


def _details(trial: NoCountResult) -> Iterator[str]:
    if said := trial.error or trial.skipped:
        yield printable(said)
    for site in sorted(trial.sites, key=lambda site: site.kind):
        what = "Graph break" if site.kind == "graph_breaks" else "Recompile"
        yield one_line(f"{what} at {site.file}:{site.line}: {site.reason}", 600)
        if site.source:
            yield f"    {one_line(site.source)}"
