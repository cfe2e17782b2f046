"""The plan and record jobs of drcompile-trunk.yml. Neither runs the project's code."""

import tempfile
from collections.abc import Collection, Sequence
from pathlib import Path

from drcompile.errors import UserError
from drcompile.git.run import git
from drcompile.github.actions import artifacts
from drcompile.github.actions.events import read_issue_comment
from drcompile.github.actions.runner import log
from drcompile.github.api import git_remote
from drcompile.github.jobs import commit_origins
from drcompile.github.jobs.history_summary import summary_at
from drcompile.github.jobs.plan import write_job_outputs
from drcompile.github.session import Session
from drcompile.github.sync import creep_issue
from drcompile.history import commits
from drcompile.history.store import Store, remote_store
from drcompile.models.base import NewerFormatError
from drcompile.models.history import BRANCH, Record
from drcompile.models.job_plan import HistoryPlan, HistoryShardResult
from drcompile.render.context import RenderContext
from drcompile.render.markdown import messages
from drcompile.render.markdown.history import recorded_costs
from drcompile.text import some
from drcompile.trend.creep import checks_due
from drcompile.trend.records import clipped, combined, with_unmeasured

_EVENTS = ("schedule", "push", "workflow_dispatch", "issue_comment")


def plan_history_job(session: Session) -> None:
    """Plan to measure the default branch's current tip, so that a dropped run leaves no gap."""
    _refuse_other_branches(session)
    if session.policy.mode == "off":
        log(messages.SWITCHED_OFF)
        return
    if session.policy.problem:
        raise UserError(session.policy.problem)
    history = session.reader.tip(BRANCH)
    if history and _up_to_date(session, history):
        log(f"{session.default_branch_sha[:7]} is recorded already.")
        return
    log(f"Measuring {session.default_branch_sha[:7]}.")
    settings = session.policy.settings
    plan = HistoryPlan(
        commit=session.default_branch_sha,
        history=history,
        directory=settings.directory,
        environments=tuple(settings.environment_names),
        shards=settings.shards,
        attempt=session.runner.attempt,
    )
    write_job_outputs(session, plan)


def _up_to_date(session: Session, history: str) -> bool:
    try:
        summary = session.client.retry(lambda: summary_at(session.client, history))
    except NewerFormatError:
        raise
    except UserError:  # The summary can be rebuilt from the records.
        return False
    # A record that gave no count at all is worth another try.
    counted = any(
        trend.last.commit == session.default_branch_sha for trend in summary.benchmarks.values()
    )
    return counted and not checks_due(summary, session.policy.settings)


def record_job(session: Session, plan: HistoryPlan | None, measured: Path) -> None:
    """Add the measured commit to the history, and update the creep issue.

    With no plan there may still be a command to act on, or an alert that has come due.
    """
    _refuse_other_branches(session)
    runner = session.runner
    with remote_store(git_remote.url(runner), git_remote.credential(runner)) as store:
        if runner.need("GITHUB_EVENT_NAME") == "issue_comment":
            if comment := read_issue_comment(runner):
                creep_issue.on_comment(session, comment, store)
            return
        if session.policy.mode == "off":
            return
        try:
            if plan:
                _append(session, plan, artifacts.read_history_shard_results(measured, plan), store)
        finally:
            creep_issue.sync_creep_issue(session, store.summary)


def _append(
    session: Session, plan: HistoryPlan, results: Sequence[HistoryShardResult], store: Store
) -> None:
    settings = session.at(plan.commit).policy.settings
    worked = {(each.environment, each.shard) for each in results if each.record or not each.error}
    failed = {job.environment for job in plan.jobs.values() if job not in worked}
    excused = set(filter(settings.is_quarantined, failed))
    results = [each for each in results if each.environment not in excused]
    if (record := _combine(plan, results, excused)) is None:
        return
    if excused and not record.error:
        known = store.summary().benchmarks
        record = with_unmeasured(
            record, [x for x in known if settings.environment_of(x) in excused]
        )
    record = _as_git_has_it(session, record, store)
    changes = commit_origins.add_pull_request_info(session, record.changes, list(record.steps))
    summary = store.append(record.model_copy(update={"changes": changes}))
    log(f"Recorded {plan.commit[:7]} against {record.previous.commit[:7]}.")
    context = RenderContext(session.runner.repository_url)
    if costs := recorded_costs(record, summary, session.policy.settings, context):
        session.runner.summarise(f"{costs}\n")
    if record.error:
        raise UserError(f"{plan.commit[:7]} is recorded as not measurable. {record.error}")


def _combine(
    plan: HistoryPlan, results: Sequence[HistoryShardResult], excused: Collection[str]
) -> Record | None:
    """Join the shards' records. All are needed, or missing benchmarks would read as removed."""
    later = "Re-run the failed jobs, or let the next run cover these commits."
    arrived = {(result.environment, result.shard) for result in results}
    jobs = {number: job for number, job in plan.jobs.items() if job.environment not in excused}
    if lost := [str(number) for number, job in jobs.items() if job not in arrived]:
        raise UserError(f"Shard {some(lost)} of {len(plan.jobs)} is missing. {later}")
    for result in results:
        if result.error and not result.record:
            raise UserError(f"Nothing was recorded. {result.error[:2000]} {later}")
    records = [result.record for result in results if result.record]
    for environment in () if any(record.error for record in records) else plan.environments:
        own = [result for result in results if result.environment == environment]
        measured = sorted(name for each in own if each.record for name in each.record.steps)
        selections = [sorted(map(clipped, result.selected)) for result in own]
        if any(selections) and any(selected != measured for selected in selections):
            raise UserError("The shards disagree on the list of benchmarks. Re-run all jobs.")
    return combined(records) if records else None


def _as_git_has_it(session: Session, record: Record, store: Store) -> Record:
    """Check the record's commits against git. Only its counts come from the measure job."""
    contents, commit, claimed = store.contents(), record.at.commit, record.previous.commit
    recorded = {c: at for c, at in contents.positions.items() if c in (claimed, commit)}
    with tempfile.TemporaryDirectory(prefix="drcompile-") as folder:
        repo = Path(folder)
        git(repo, "init", "-q", "--bare", "--template=")
        git_remote.fetch(
            session.runner, repo, ["--filter=tree:0"], [commit, session.default_branch_sha]
        )
        # Or git would go back, with no credential, for each commit that it finds it lacks.
        git(repo, "config", "--remove-section", "remote.origin")
        previous, at, changes = commits.locate(repo, commit, recorded, contents.summary.tip)
    if previous.commit != claimed:
        raise UserError(
            f"{commit[:7]} was compared with {claimed[:7]}, which is neither its parent nor "
            "an earlier commit in the history. Re-run all jobs."
        )
    fields = {"at": at, "previous": previous, "changes": changes, "subject": changes[-1].subject}
    return record.model_copy(update=fields)


def _refuse_other_branches(session: Session) -> None:
    event, ref = session.runner.need("GITHUB_EVENT_NAME"), session.runner.need("GITHUB_REF")
    branch = session.reader.default_branch
    if event not in _EVENTS or ref != f"refs/heads/{branch}":
        raise UserError(
            f"Only runs of {branch} write the history, and this is a {event} run of {ref}. "
            f"Start it on {branch}, with the triggers that `drcompile init` writes."
        )
