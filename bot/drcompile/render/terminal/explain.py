"""The output of `drcompile explain`."""

from collections.abc import Sequence

from rich.console import Group, RenderableType
from rich.padding import Padding
from rich.text import Text

from drcompile.explain.expensive_lines import ExpensiveLine
from drcompile.models.measurements import BenchmarkSamples
from drcompile.models.report import Row
from drcompile.render.context import location
from drcompile.render.markdown.causes import calls_of
from drcompile.render.markdown.traced_lines import what_it_does
from drcompile.render.numbers import count, signed
from drcompile.render.terminal.compare import plain_table, prose
from drcompile.text import one_line

MOST_LINES = 15


def why_unexplained(row: Row, benchmark: BenchmarkSamples) -> str | None:
    """Say why a benchmark cannot be explained, or return None if it can."""
    if row.change_percent is None:
        verdict = row.verdict.replace("_", " ")
        return (
            f"That needs a count on both sides, but its verdict is {verdict}. "
            "Choose commits where it runs."
        )
    if unprofiled := [side for side in ("base", "head") if not getattr(benchmark, side).profile]:
        return (
            f"Its profile failed on {' and '.join(unprofiled)}. Profiling is slower than counting, "
            "and uses SIGALRM and the profile hook. Raise `timeout`, or stop using those two."
        )
    return None


def breakdown(row: Row) -> RenderableType:
    """Show all of a row's causes and phases."""
    parts: list[RenderableType] = [Text(f"\n{one_line(row.name)}", style="bold")]
    if row.causes and row.causes[0].lines:
        table = plain_table(["Cause"], ["Instructions", "% of base"])
        for cause in row.causes:
            for line in cause.lines:
                where = f"{location(cause.file, line.line)} in {cause.function}"
                cell = Group(Text(one_line(where)), Padding(prose([what_it_does(line)]), (0, 2)))
                table.add_row(cell, *_amount(line.instructions, row))
        parts.append(table)
    elif row.causes:
        table = plain_table(["Cause", "Where", "Calls"], ["Instructions", "% of base"])
        for cause in row.causes:
            where = location(cause.file, cause.line) + (" (changed)" if cause.changed else "")
            cells = [cause.function, where, calls_of(cause), *_amount(cause.instructions, row)]
            table.add_row(*(Text(one_line(cell)) for cell in cells))
        parts.append(table)
    else:
        parts.append(Text("No function's cost differs by more than a profile's noise."))
    if row.phases:
        table = plain_table(["Phase"], ["Instructions", "% of base"])
        for phase, change in row.phases.items():
            table.add_row(phase, *_amount(change, row))
        parts += [Text(), table]
    return Group(*parts)


def most_expensive(row: Row, lines: Sequence[ExpensiveLine]) -> RenderableType:
    """Show the lines of a model that cost the most to compile."""
    total = row.head_count or 1
    title = Text(f"\n{one_line(row.name)}: {count(total)} instructions", style="bold")
    if not lines:
        why = (
            "No line of this project was found in what Dynamo traced. To see the functions that "
            "ran, add `--html FILE`."
        )
        return Group(title, Text(why))
    table = plain_table(["Line"], ["Nodes", "Guards", "Instructions", "Share"])
    for line in lines[:MOST_LINES]:
        statement, inside = line.statement, line.inside
        cell = Text(
            one_line(f"{location(statement.file, statement.first)} in {statement.function}")
        )
        cell.append(f"\n  {one_line(statement.text, 60)}", style="dim")
        if inside:
            package = f" ({inside.dependency})" if inside.dependency else ""
            cell.append(f"\n  {one_line(f'calls {inside.function}{package}')}", style="dim")
        share = f"{line.instructions / total:.1%}"
        table.add_row(cell, f"{line.nodes:,}", f"{line.guards:,}", count(line.instructions), share)
    rest = sum(line.instructions for line in lines[MOST_LINES:]) / total
    notes = [f"{len(lines) - MOST_LINES:,} more lines take {rest:.0%}."] if rest else []
    notes.append(
        "Each line includes the dependencies that it calls, and its share of the work on whole "
        "graphs. It leaves out the project's other functions."
    )
    return Group(title, table, Text(" ".join(notes)))


def _amount(change: int, row: Row) -> tuple[str, str]:
    return signed(change), f"{change / (row.base_count or 1):+z.2%}"
