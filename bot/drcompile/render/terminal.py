"""A report for the terminal."""

from collections.abc import Iterable

from rich import box
from rich.console import Group, RenderableType
from rich.markdown import Markdown
from rich.table import Table
from rich.text import Text

from drcompile.formats.report import Report, Row
from drcompile.render import evidence, figures
from drcompile.render.comment import headline
from drcompile.render.context import Context
from drcompile.render.markdown import one_line

_COLOURS = {"improvement": "green", "fixed": "green", "unchanged": "", "skipped": "dim"}


def plain_table(left: Iterable[str], right: Iterable[str] = ()) -> Table:
    """Names wrap rather than lose their ends, which is where they differ."""
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for title in left:
        table.add_column(title, overflow="fold")
    for title in right:
        table.add_column(title, justify="right", no_wrap=True)
    return table


def prose(paragraphs: Iterable[str | None]) -> Markdown:
    joined = "\n\n".join(paragraph for paragraph in paragraphs if paragraph)
    return Markdown(joined, inline_code_theme="ansi_dark", code_theme="ansi_dark")


def for_terminal(report: Report) -> RenderableType:
    context = Context()
    head = (
        f"the working tree on {evidence.short(report.head)}"
        if report.dirty
        else evidence.short(report.head)
    )
    parts: list[RenderableType] = [
        Text(headline(report, context), style="bold"),
        Text(f"Head is {head}, and the merge base is {evidence.short(report.base)}.\n"),
    ]
    if packages := evidence.moved_packages(report):
        parts += [prose([packages]), Text()]
    if report.rows:
        columns = "Verdict", "Base (instr.)", "Head (instr.)", "Change", "Samples"
        table = plain_table(["Benchmark"], columns)
        for row in report.rows:
            table.add_row(*_cells(row))
        parts += [table, Text()]
    said = [*evidence.about_rows(report.rows, report.head, context), *evidence.remarks(report)]
    return Group(*parts, *([prose(said)] if said else []))


def _cells(row: Row) -> list[Text]:
    style = "bold red" if row.blocks else _COLOURS.get(row.verdict, "yellow")
    return [
        Text(one_line(row.name)),
        Text(row.verdict.replace("_", " "), style=style),
        *map(Text, figures.costs(row)),
        Text(" ".join(figures.change(row)).strip(), style=style),
        Text(figures.samples(row)),
    ]
