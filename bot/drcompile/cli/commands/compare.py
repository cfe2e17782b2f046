"""`drcompile compare`."""

import os
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from drcompile.cli.debug import Debug, KeepWorkspace
from drcompile.cli.options import ConfigFile, Patterns, Project, open_project
from drcompile.cli.output import STATUS, clear_outputs, print_err, print_error, print_out, write
from drcompile.cli.progress import live_progress
from drcompile.config import Settings
from drcompile.errors import UserError
from drcompile.git import run
from drcompile.git.checkout import deepen, empty_repository
from drcompile.git.settings_files import settings_at
from drcompile.judge.report import judge
from drcompile.measure.compare import WORKING_TREE, Request, measure_environments
from drcompile.models.measurements import Measurements
from drcompile.models.report import Report
from drcompile.render.context import RenderContext
from drcompile.render.html.report import page
from drcompile.render.markdown.comment import comment
from drcompile.render.terminal.compare import for_terminal

Base = Annotated[
    str | None, typer.Argument(help="The branch to merge into. Default: the default branch.")
]
Head = Annotated[str | None, typer.Argument(help="The change. Default: the working tree.")]
JsonFile = Annotated[
    Path | None, typer.Option("--json", metavar="FILE", help="Write the report as JSON.")
]
MarkdownFile = Annotated[
    Path | None, typer.Option("--markdown", metavar="FILE", help="Write the bot's comment.")
]
HtmlFile = Annotated[
    Path | None, typer.Option("--html", metavar="FILE", help="Write the report with its graphs.")
]
BasePython = Annotated[
    str | None, typer.Option(metavar="PYTHON", help="Run the merge base in this environment.")
]
HeadPython = Annotated[
    str | None, typer.Option(metavar="PYTHON", help="Run head in this environment.")
]
CountAll = Annotated[
    bool, typer.Option("--all", help="Count the benchmarks that the change cannot reach too.")
]
NoCount = Annotated[
    bool,
    typer.Option("--no-count", help="Only compare graphs, breaks, recompiles and the other costs."),
]


def compare(
    base: Base = None,
    head: Head = None,
    patterns: Patterns = None,
    json: JsonFile = None,
    markdown: MarkdownFile = None,
    html: HtmlFile = None,
    config: ConfigFile = None,
    base_python: BasePython = None,
    head_python: HeadPython = None,
    debug: Debug = False,
    keep_workspace: KeepWorkspace = False,
    count_all: CountAll = False,
    no_count: NoCount = False,
) -> None:
    """Measure HEAD against its merge base with BASE."""
    clear_outputs(json, markdown, html)
    shards: list[Measurements] = []
    settings = Settings()
    try:
        if count_all and no_count:
            raise UserError("--all counts every benchmark, and --no-count counts none. Choose one.")
        if no_count and not hasattr(os, "fork"):
            raise UserError("`compare` needs Linux or macOS. On Windows, run it under WSL.")
        with _repository(bool(base_python and head_python and not base)) as repo:
            project = open_project(config, repo)
            settings = project.settings
            request = request_for(project, base, head, patterns or [], base_python, head_python)
            request = replace(request, skippable=() if count_all else None, probe_only=no_count)
            report, shards = measure_and_judge(request)
    except UserError as error:
        # The files are still written, or an older result would be mistaken for this one.
        report = Report(base=None, head=None, outcome="error", error=str(error))
    show_report(report)
    if json:
        write(json, report.model_dump_json(indent=2) + "\n")
    context = RenderContext(mention=settings.mention, report_only=settings.mode == "report")
    if markdown:
        write(markdown, comment(report, context))
    if html:
        write(html, page(report, shards, context))
    raise typer.Exit(STATUS[report.outcome])


def _repository(optional: bool) -> AbstractContextManager[Path | None]:
    """An empty repository if none is needed and there is none, as when comparing environments."""
    outside = optional and run.git_or_none(Path.cwd(), "rev-parse", "--git-dir") is None
    return empty_repository() if outside else nullcontext()


def request_for(
    project: Project,
    base: str | None,
    head: str | None,
    patterns: list[str],
    base_python: str | None = None,
    head_python: str | None = None,
) -> Request:
    """Turn the command's arguments into the two commits to measure."""
    repo = project.repo
    run.resolve(repo, head or "HEAD")
    # Two environments are compared on one tree, unless commits are named too.
    base = base or ("HEAD" if base_python or head_python else run.default_branch(repo))
    target = run.resolve(repo, base)
    _note_other_settings(project)
    deepen(repo, base, head or "HEAD", print_err)
    return Request(
        repo=repo,
        base=run.merge_base(repo, base, head or "HEAD"),
        head=head,
        settings=project.settings,
        target=target,
        patterns=tuple(patterns),
        settings_from=WORKING_TREE if head else None,
        own_settings=head is None,
        base_python=base_python,
        head_python=head_python,
    )


def measure_and_judge(request: Request) -> tuple[Report, list[Measurements]]:
    """Measure with live progress, and return the report with its raw samples."""
    with live_progress() as progress:
        measurements = measure_environments(request, progress)
    return judge(measurements, request.settings), measurements


def show_report(report: Report) -> None:
    """Print a report's table and its error, if it has them."""
    if report.rows:
        print_out(for_terminal(report))
    if report.error:
        print_error(report.error)


def _note_other_settings(project: Project) -> None:
    try:
        branch = run.default_branch(project.repo)
        directory = project.settings.directory
        in_ci = settings_at(project.repo, branch, directory) or Settings(directory=directory)
    except UserError:
        return
    if names := project.settings.differences(in_ci):
        print_err(
            f"note: CI takes its settings from {branch}, where these differ: {', '.join(names)}."
        )
