"""The report job: judge what was measured, and publish it. It runs no pull request's code."""

from dataclasses import replace
from pathlib import Path

from drcompile.config import Settings
from drcompile.errors import UserError
from drcompile.gate.merge_bot.comment_parts import largest_changes
from drcompile.gate.merge_bot.conventions import reverted_commits
from drcompile.gate.policy import settings_digest
from drcompile.gate.reconcile.inputs import JobContext, RunResult
from drcompile.gate.state import blocking_rows, comment_data, gate_state
from drcompile.gate.state.log import RunFinished, log_description
from drcompile.gate.state.snapshot import Pull, Snapshot
from drcompile.gate.state.status_data import status_data_of
from drcompile.github.actions import artifacts
from drcompile.github.actions.events import read_event
from drcompile.github.actions.runner import log
from drcompile.github.jobs import report_files
from drcompile.github.jobs.history_summary import for_report
from drcompile.github.jobs.plan import handle_event
from drcompile.github.merge_bot.exact_revert import exactly_reverted
from drcompile.github.session import Session
from drcompile.github.sync.open_pull_requests import sync_open_pull_requests
from drcompile.github.sync.pull_request import sync_pull_request
from drcompile.judge.report import judge
from drcompile.models.job_plan import Plan
from drcompile.models.measurements import Measurements
from drcompile.models.report import Report
from drcompile.render.context import RenderContext
from drcompile.render.markdown import messages
from drcompile.render.markdown.comment import body
from drcompile.render.markdown.merge_bot import reverts
from drcompile.render.totals import totals_of


def report_job(session: Session, plan: Plan | None, measured: Path, out: Path) -> Report | None:
    """Judge the shard results and publish the report.

    No plan means that the plan job died. This job then ends any run that it left open.
    """
    plan = plan or handle_event(session, read_event(session.runner))
    if plan is None:
        return None
    policy = session.policy  # First, as this mostly brings the planned settings with it.
    settings = session.at(plan.settings_commit).policy.settings
    report, shard_results = _judge(plan, settings, measured)
    context = RenderContext(
        repo_url=session.runner.repository_url,
        pull=plan.pull,
        run_url=session.runner.run_url,
        mention=policy.settings.mention,
        report_only=policy.mode != "block",
        directory=settings.directory,
        selection=bool(plan.patterns),
        history=for_report(session, plan.base, report),
    )
    preface = ""
    try:
        if plan.patterns:
            preface = _reply(session, plan, report, context)
        else:
            run_result = _run_result(session, plan, settings, report, context)
            preface = _publish(session, plan, run_result)
    finally:
        report_files.write(session.runner, out, report, shard_results, context, preface)
    return report


def _judge(plan: Plan, settings: Settings, folder: Path) -> tuple[Report, list[Measurements]]:
    try:
        shard_results = artifacts.read_shard_results(folder, plan)
        if shard_results:
            report = judge(shard_results, settings)
            return report.model_copy(update={"base": plan.base, "head": plan.head}), shard_results
        error = messages.RUN_DIED
    except UserError as problem:
        error = str(problem)
    except Exception as problem:  # Hostile numbers must end in a status too.
        log(f"Judging failed: {problem!r}", "warning")
        error = f"The measurements cannot be judged ({type(problem).__name__}). Measure again."
    return Report(base=plan.base, head=plan.head, outcome="error", error=error), []


def _render(report: Report, context: RenderContext, limit: int) -> str:
    try:
        return body(report, context, limit)
    except Exception as problem:  # A rendering bug must not prevent the status.
        log(f"Rendering the comment failed: {problem!r}", "warning")
        return ""


def _run_result(
    session: Session, plan: Plan, settings: Settings, report: Report, context: RenderContext
) -> RunResult:
    rows = blocking_rows.blocking_rows_of(report)
    entry = RunFinished(
        text=log_description(messages.result(report)),
        url=session.runner.run_url,
        pull=plan.pull,
        base_key=plan.base_key,
        run=session.runner.run,
        attempt=session.runner.attempt,
        settings=settings_digest(settings),
        outcome=report.outcome,
        rows_digest=blocking_rows.digest(rows),
    )
    renders = bool(_render(report, context, comment_data.MAX_CHARACTERS))
    shown, changes = report if renders else None, largest_changes(report)
    return RunResult(plan.head, entry, rows, totals_of(report), shown, context, changes)


def _unless_exact_revert(session: Session, plan: Plan, result: RunResult, pull: Pull) -> RunResult:
    """Pass a result that is only slower, if head does nothing but revert recent commits."""
    only_slower = {row.verdict for row in result.blocking_rows.values()} == {"regression"}
    if not (only_slower and reverted_commits(pull.first_message)):
        return result
    if (commit := exactly_reverted(session.runner, plan.base, plan.head)) is None:
        return result
    text = log_description(reverts.exact_status(commit, result.entry.text))
    update = {"outcome": "pass", "reverts": commit, "text": text}
    return replace(result, entry=result.entry.model_copy(update=update))


def _publish(session: Session, plan: Plan, run_result: RunResult) -> str:
    """Publish the result. Return a preface for the full report if it did not decide the status."""
    commits = frozenset({plan.head})
    first = session.reader.snapshot(plan.pull, commits)
    run_result = _unless_exact_revert(session, plan, run_result, first.pull)
    job = replace(session.job, run_result=run_result, commits=commits)
    job, last = _sync(session, plan, job, first)
    measured = last.logs[plan.head]
    for other in sorted(measured.shared_with | gate_state.awaited_by(measured.entries)):
        sync_pull_request(session.client, session.reader, other, job)
    if last.merged:
        _sweep_after_merge(replace(session, variable=job.policy.variable))
        return ""
    if last.settings != run_result.entry.settings:
        return messages.OUTDATED_RUN
    deciding = gate_state.deciding_run(measured.entries, plan.base_key, last.settings)
    return (
        messages.second_opinion(deciding.url)
        if deciding and not run_result.matches(deciding)
        else ""
    )


def _sweep_after_merge(session: Session) -> None:
    """Sweep for any new settings that were merged, since this token's merge starts no workflow."""
    try:
        sync_open_pull_requests(session, thorough=False)
    except UserError as error:
        log(f"The other pull requests were left as they are. {error}", "warning")


def _reply(session: Session, plan: Plan, report: Report, context: RenderContext) -> str:
    top = messages.selection(plan.patterns, messages.result(report))
    room = comment_data.MAX_CHARACTERS - len(top) - 100
    text = f"{top}\n\n{_render(report, context, room)}"
    job = replace(session.job, replies={f"selection-{session.runner.run}": text})
    _sync(session, plan, job, session.reader.snapshot(plan.pull))
    return messages.ONLY_INFORMS


def _sync(
    session: Session, plan: Plan, job: JobContext, first: Snapshot
) -> tuple[JobContext, Snapshot]:
    """Sync the pull request, under the newest known value of DRCOMPILE_MODE.

    A workflow run keeps the variable as it was at its start, and must not undo a change to it. The
    plan job set the status under this run's value, so a status under another is newer. That does
    not hold for a re-run of this job alone.
    """
    if status := first.logs[first.pull.head].required:
        data = status_data_of(status)
        newer = (plan.attempt == job.attempt and not data.inferred) or data.mode == "off"
        if newer and data.variable != job.policy.forced_mode:
            policy = session.reader.contents.policy(first.default_branch_sha, data.variable or "")
            job = replace(job, policy=policy)
    return job, sync_pull_request(session.client, session.reader, plan.pull, job, first).last
