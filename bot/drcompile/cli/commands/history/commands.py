"""`drcompile history`."""

from datetime import UTC, datetime
from typing import Annotated

import typer

from drcompile.cli.commands.history.options import Remote, open_history, recorded_trend
from drcompile.cli.commands.history.site import site
from drcompile.cli.debug import Debug, KeepWorkspace
from drcompile.cli.options import ConfigFile, Patterns, Project
from drcompile.cli.output import EXIT_ERROR, print_err, print_error, print_out
from drcompile.cli.progress import live_progress
from drcompile.git import run
from drcompile.history.commits import in_range
from drcompile.history.record import measure_record
from drcompile.history.store import Store
from drcompile.models.history import BRANCH
from drcompile.name_patterns import check_patterns, matching
from drcompile.render.terminal.history import alarms, overview, record_lines, replay
from drcompile.text import counted, one_line, some
from drcompile.trend.creep import checks_due
from drcompile.trend.records import combined

app = typer.Typer(no_args_is_help=True, help="Record, show and plot the default branch's counts.")


@app.command()
def record(
    commit_range: Annotated[
        str | None,
        typer.Argument(
            metavar="[RANGE]", help="A commit, or OLD..NEW. Default: the default branch's tip."
        ),
    ] = None,
    remote: Remote = None,
    config: ConfigFile = None,
    debug: Debug = False,
    keep_workspace: KeepWorkspace = False,
) -> None:
    """Record each commit against the one before, and say how many the gate would have blocked."""
    project, store = open_history(config, remote)
    commits = in_range(project.repo, commit_range)
    written = 0
    for number, commit in enumerate(commits, 1):
        print_err(f"Commit {number} of {len(commits)}: {commit[:7]}")
        written += _record(project, store, commit, commits[-1])
    # Records of earlier commits can take the tip over its budget.
    summary = store.summary()
    tip = summary.tip.commit if summary.tip else commits[-1]
    due = tip != commits[-1] and checks_due(summary, project.settings)
    if due and run.try_resolve(project.repo, tip):
        _record(project, store, tip, tip)

    contents = store.contents()
    records = list(contents.read(commits))
    skipped = f" {len(commits) - written} had a record already." if written < len(commits) else ""
    print_out(
        *(line for recorded in records for line in record_lines(recorded)),
        f"\nRecorded {counted(written, 'commit')} on {BRANCH}.{skipped}",
        *replay(records, project.settings),
        *alarms(contents.summary, project.settings, datetime.now(UTC)),
    )
    if failed := [recorded.at.commit[:7] for recorded in records if recorded.error]:
        print_error(f"Could not measure {some(failed)}. Running this again tries once more.")
        raise typer.Exit(EXIT_ERROR)


def _record(project: Project, store: Store, commit: str, target: str) -> bool:
    settings = project.settings
    with live_progress() as progress:
        measured = [
            measure_record(store, commit, settings, progress, target=target, environment=name)
            for name in settings.environment_names
        ]
    if new := [each for each in measured if each]:
        store.append(combined(new))
    return bool(new)


@app.command("show")
def show_trend(patterns: Patterns = None, remote: Remote = None, config: ConfigFile = None) -> None:
    """Show each benchmark's trend and creep. With -k, also the commits that added most."""
    project, store = open_history(config, remote)
    trend = recorded_trend(store, remote)
    benchmarks = trend.summary.benchmarks
    check_patterns(patterns or (), benchmarks, "-k", project.settings.environments)
    names = matching(benchmarks, patterns or ["*"], project.settings.environments)
    print_out(
        *overview(
            trend,
            names,
            project.settings.for_names(benchmarks),
            datetime.now(UTC),
            detailed=bool(patterns),
        )
    )


@app.command()
def anchor(
    commit: Annotated[
        str | None, typer.Argument(help="A recorded commit. Default: the newest.")
    ] = None,
    patterns: Patterns = None,
    reason: Annotated[str, typer.Option(metavar="TEXT", help="Why the creep is accepted.")] = "",
    remote: Remote = None,
) -> None:
    """Accept the creep so far, and count it again from this commit."""
    project, store = open_history(None, remote)
    summary = store.move_anchor(
        None if commit is None else run.resolve(project.repo, commit),
        patterns or (),
        by=run.git_or_none(project.repo, "config", "user.name") or "unbenchmarks",
        reason=reason,
    )
    for name in matching(summary.benchmarks, patterns or ["*"]):
        benchmark_trend = summary.benchmarks[name]
        print_out(
            f"{one_line(name)}: anchored at {benchmark_trend.anchor.commit[:7]}, and "
            f"{benchmark_trend.creep_percent:+z.2f}% since."
        )
    if remote is None and run.git_or_none(project.repo, "remote"):
        print_err(f"note: This moved the local {BRANCH}. Add `--remote NAME` to move a remote's.")


app.command()(site)
