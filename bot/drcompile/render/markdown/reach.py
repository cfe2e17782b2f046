"""The sentences about which benchmarks a change reaches, and what no benchmark runs."""

from drcompile.models.report import Report
from drcompile.render.context import RenderContext
from drcompile.render.markdown.syntax import code
from drcompile.text import counted

MAX_FUNCTIONS = 50
_UNKNOWN = [
    "Some changed functions may be run by no benchmark",
    "They cannot be listed, because a benchmark starts another process or could not be probed.",
]


def how_many(report: Report) -> str | None:
    """Say how many benchmarks the change reaches, if that was looked into."""
    if not report.reach or not report.rows:
        return None
    total = counted(len(report.rows), "benchmark")
    return f"This change reaches {report.reach.benchmarks:,} of {total}."


def not_run(report: Report, context: RenderContext, most: int = MAX_FUNCTIONS) -> list[str]:
    """Write a title and a list of the changed functions that no benchmark runs, if any."""
    functions = report.reach.not_run if report.reach else []
    if functions is None:
        return _UNKNOWN
    if not functions:
        return []
    lines = [
        f"- {code(each.function, 100)} in "
        + context.location_link(report.head, each.file, each.line)
        for each in functions[:most]
    ]
    if len(functions) > most:
        lines.append(f"- and {len(functions) - most:,} more")
    which = "selected benchmark" if len(report.rows) < report.suite_size else "benchmark"
    title = f"{counted(len(functions), 'changed function')} that no {which} runs"
    return [title, "\n".join(lines)]
