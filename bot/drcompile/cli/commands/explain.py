"""`drcompile explain`."""

from dataclasses import replace
from typing import Annotated

import typer

from drcompile.cli.commands.compare import (
    Base,
    BasePython,
    Head,
    HeadPython,
    HtmlFile,
    JsonFile,
    measure_and_judge,
    request_for,
    show_report,
)
from drcompile.cli.debug import Debug, KeepWorkspace
from drcompile.cli.options import ConfigFile, open_project
from drcompile.cli.output import EXIT_ERROR, clear_outputs, print_error, print_out, write
from drcompile.errors import UserError
from drcompile.explain.expensive_lines import expensive_lines
from drcompile.explain.traced_diff import diff_traced
from drcompile.models.measurements import Measurements
from drcompile.models.report import Report
from drcompile.render.context import RenderContext
from drcompile.render.html.report import page
from drcompile.render.terminal.explain import breakdown, most_expensive, why_unexplained
from drcompile.render.totals import totals_of

Names = Annotated[
    list[str] | None,
    typer.Option("-k", metavar="NAME", help="The benchmark, or a glob. Required, and repeatable."),
]


def explain(
    base: Base = None,
    head: Head = None,
    names: Names = None,
    json: JsonFile = None,
    html: HtmlFile = None,
    config: ConfigFile = None,
    base_python: BasePython = None,
    head_python: HeadPython = None,
    debug: Debug = False,
    keep_workspace: KeepWorkspace = False,
) -> None:
    """Say which functions changed a benchmark's count, whatever its verdict.

    If the count does not change, list the lines of the model that cost the most to compile.

    Exit status: 0 explained, 2 error.
    """
    clear_outputs(json, html)
    shards: list[Measurements] = []
    try:
        if not names:
            raise UserError("Say which benchmark to explain: `-k NAME`. `drcompile list` has them.")
        request = request_for(open_project(config), base, head, names, base_python, head_python)
    except UserError as error:
        report = Report(base=None, head=None, outcome="error", error=str(error))
    else:
        report, shards = measure_and_judge(replace(request, profile_all=True))
    no_change = totals_of(report).same_commit and base_python == head_python and not report.error
    if not no_change or any(row.error for row in report.rows):
        show_report(report)
    runs = {run.name: run for shard in shards for run in shard.runs}
    failed = report.outcome == "error"
    for row in report.rows:
        if problem := why_unexplained(row, runs[row.name]) if row.name in runs else row.error:
            print_error(f"Cannot explain {row.name}. {problem}")
            failed = True
            continue
        traced = diff_traced(row, runs[row.name], {})
        lines = expensive_lines(traced) if traced else []
        if not no_change:
            print_out(breakdown(row))
        if no_change or (lines and row.verdict == "unchanged"):
            print_out(most_expensive(row, lines))
    if json:
        write(json, report.model_dump_json(indent=2) + "\n")
    if html:
        write(html, page(report, shards, RenderContext()))
    raise typer.Exit(EXIT_ERROR if failed else 0)
