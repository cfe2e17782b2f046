"""The output of `drcompile compare`, and the table and text styles that other commands share."""

from collections.abc import Iterable

from rich import box
from rich.console import Group, RenderableType
from rich.markdown import Markdown
from rich.table import Table
from rich.text import Text

from drcompile.models.report import Report, Row
from drcompile.render import numbers
from drcompile.render.context import RenderContext
from drcompile.render.markdown import details, reach
from drcompile.render.markdown.headline import headline
from drcompile.text import one_line

_MAX_FUNCTIONS = 10
_COLOURS = {"improvement": "green", "fixed": "green", "unchanged": "", "not_counted": ""}
_COLOURS |= {"unaffected": "dim", "skipped": "dim"}


def plain_table(left: Iterable[str], right: Iterable[str] = ()) -> Table:
    """Make a table with these left-aligned and right-aligned columns.

    Names wrap instead of being cut, because they often differ only at the end.
    """
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for title in left:
        table.add_column(title, overflow="fold")
    for title in right:
        table.add_column(title, justify="right", no_wrap=True)
    return table


def prose(paragraphs: Iterable[str | None]) -> Markdown:
    """Render Markdown paragraphs for the terminal."""
    joined = "\n\n".join(paragraph for paragraph in paragraphs if paragraph)
    return Markdown(joined, inline_code_theme="ansi_dark", code_theme="ansi_dark")


def for_terminal(report: Report) -> RenderableType:
    """Show a report's headline, table and notes."""
    context = RenderContext()
    head = (
        f"the working tree on {details.short(report.head)}"
        if report.dirty
        else details.short(report.head)
    )
    parts: list[RenderableType] = [
        Text(headline(report, context), style="bold"),
        Text(f"Head is {head}, and the merge base is {details.short(report.base)}."),
        *map(Text, filter(None, [reach.how_many(report)])),
        Text(),
    ]
    if packages := details.moved_packages(report):
        parts += [prose([packages]), Text()]
    if report.rows:
        columns = ["Verdict", "Base (instr.)", "Head (instr.)", "Change", "Samples"]
        columns = columns[: 1 if report.probe_only else None]
        table = plain_table(["Benchmark"], columns)
        for row in report.rows:
            table.add_row(*_cells(row)[: 1 + len(columns)])
        parts += [table, Text()]
    paragraphs = [*details.about_rows(report.rows, report.head, context), *details.remarks(report)]
    paragraphs += reach.not_run(report, context, _MAX_FUNCTIONS)
    return Group(*parts, *([prose(paragraphs)] if paragraphs else []))


def _cells(row: Row) -> list[Text]:
    style = "bold red" if row.blocks else _COLOURS.get(row.verdict, "yellow")
    return [
        Text(one_line(row.name)),
        Text(row.verdict.replace("_", " "), style=style),
        *map(Text, numbers.costs(row)),
        Text(" ".join(numbers.change(row)).strip(), style=style),
        Text(numbers.samples(row)),
    ]
