"""`drcompile github ...`: the action's own commands. Private, and for one version only."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TypeVar

import typer

from drcompile.cli.output import EXIT_ERROR
from drcompile.cli.progress import live_progress
from drcompile.errors import UserError
from drcompile.github.actions import artifacts
from drcompile.github.actions.runner import Runner, commands_stopped, log
from drcompile.github.jobs.measure import fetch as fetch_commits
from drcompile.github.jobs.measure import (
    is_quarantined,
    job_number,
    measure_history,
    measure_job,
    python_to_install,
)
from drcompile.models.job_plan import HistoryPlan, Plan, read_plan

if TYPE_CHECKING:
    from drcompile.github.session import Session

app = typer.Typer(no_args_is_help=True, help="The jobs of the GitHub action. Private.")

Kind = TypeVar("Kind", bound=Plan | HistoryPlan)
PlanText = Annotated[str, typer.Option("--plan", envvar="DRCOMPILE_PLAN")]
Shard = Annotated[str, typer.Option(envvar="DRCOMPILE_SHARD")]
Repo = Annotated[Path, typer.Option(envvar="GITHUB_WORKSPACE")]


@app.command()
def plan() -> None:
    """Act on the event, and say what is to be measured."""
    from drcompile.github.jobs.plan import plan_job

    with _annotated(), _session() as session:
        plan_job(session)


@app.command()
def fetch(
    repo: Repo,
    measurements: Annotated[Path | None, typer.Argument()] = None,
    plan: PlanText = "",
    shard: Shard = "",
) -> None:
    """Fetch the planned commits. If that fails, say why in the folder of measurements."""
    with _annotated():
        runner, planned = Runner(), read_plan(plan)
        try:
            fetch_commits(runner, planned, repo)
        except UserError as error:
            message = f"The commits could not be fetched. Fix this, and re-run the job.\n{error}"
            if measurements:
                number = job_number(shard, planned)
                artifacts.write_failure(measurements, planned, number, message, runner.attempt)
            raise UserError(message) from None
        if python := python_to_install(planned, shard, repo):
            runner.output("python", python)


@app.command()
def measure(measurements: Path, repo: Repo, plan: PlanText = "", shard: Shard = "") -> None:
    """Measure one shard of the plan, into a folder."""
    with _annotated():
        with commands_stopped(), live_progress() as progress:
            planned, where = read_plan(plan), (shard, repo, measurements, progress)
            if isinstance(planned, HistoryPlan):
                error = measure_history(Runner(), planned, *where).error
            else:
                error = measure_job(Runner(), planned, *where).error
        if error and is_quarantined(planned, shard, repo):
            log(error, "warning")
        elif error:  # So that "Re-run failed jobs" takes this one.
            raise UserError(error)


@app.command()
def report(measurements: Path, out: Path, plan: PlanText = "") -> None:
    """Judge a folder of measurements, publish the verdict, and write the full report."""
    from drcompile.github.jobs.report import report_job

    with _annotated(), _session() as session:
        report = report_job(session, _planned(plan, Plan), measurements, out)
        if report and report.error:
            raise UserError(report.error)


@app.command()
def plan_trunk() -> None:
    """Say what of the default branch is to be measured."""
    from drcompile.github.jobs.history import plan_history_job

    with _annotated(), _session() as session:
        plan_history_job(session)


@app.command()
def record(measurements: Path, plan: PlanText = "") -> None:
    """Add to the history, or move its anchor, and bring the creep issue up to date."""
    from drcompile.github.jobs.history import record_job

    with _annotated(), _session() as session:
        record_job(session, _planned(plan, HistoryPlan), measurements)


def _planned(text: str, kind: type[Kind]) -> Kind | None:
    plan = read_plan(text) if text.strip() else None
    if plan is not None and not isinstance(plan, kind):
        raise UserError(
            "`job: report` takes the plan of `plan`, and `record` that of `plan-trunk`."
        )
    return plan


@contextlib.contextmanager
def _session() -> Iterator["Session"]:
    # The clients take a third of a second to import, which no other command should pay.
    from drcompile.github.api.client import GitHubClient
    from drcompile.github.session import open_session

    runner = Runner()
    with contextlib.closing(GitHubClient(runner)) as client:
        yield open_session(runner, client)


@contextlib.contextmanager
def _annotated() -> Iterator[None]:
    """Print an error as one escaped annotation, since it may quote a pull request."""
    try:
        yield
    except UserError as error:
        log(str(error), "error")
        raise typer.Exit(EXIT_ERROR) from None
