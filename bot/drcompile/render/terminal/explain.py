"""The output of `drcompile explain`."""

from rich.console import Group, RenderableType
from rich.text import Text

from drcompile.models.measurements import BenchmarkSamples
from drcompile.models.report import Row
from drcompile.render.context import location
from drcompile.render.markdown.causes import calls_of, signed
from drcompile.render.terminal.compare import plain_table
from drcompile.text import one_line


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
    if row.causes:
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


def _amount(change: int, row: Row) -> tuple[str, str]:
    return signed(change), f"{change / (row.base_count or 1):+z.2%}"
