"""Logs a new head and finished runs, and decides when to start a run."""

from drcompile import watched_paths
from drcompile.gate.commands.command_types import (
    BenchmarkCommand,
    MergeCommand,
    SelectionCommand,
)
from drcompile.gate.reconcile.pending_writes import PendingWrites
from drcompile.gate.reconcile.writes import SetLabel
from drcompile.gate.state import gate_state
from drcompile.gate.state.log import (
    HeadSeen,
    Need,
    OverrideGranted,
    RunFinished,
    RunStarted,
    branch_digest,
    log_description,
)
from drcompile.gate.state.snapshot import RUN_LABEL, IssueEvent
from drcompile.render.markdown import messages


def log_head(pending: PendingWrites) -> None:
    """Log the head commit and what it needs, unless the log already says the same."""
    pull, (need, text) = pending.snapshot.pull, _need(pending)
    new = HeadSeen(
        **pending.entry_fields(text),
        need=need,
        settings=pending.snapshot.settings,
        policy=pending.job.policy.fingerprint,
        branch=branch_digest(pull.base_branch),
    )
    old = gate_state.last_seen(pending.log(pull.head), pull.number)
    if not old or (old.base_key, old.policy, old.text) != (new.base_key, new.policy, new.text):
        pending.append(pull.head, new)


def _need(pending: PendingWrites) -> tuple[Need, str]:
    """Return what head needs, and the description of its status until it has a run."""
    pull, comparison = pending.snapshot.pull, pending.snapshot.comparison
    policy, file_check = pending.job.policy, pending.snapshot.file_check
    if watched_paths.skips(policy.settings, pull.base_branch):
        return "nothing", messages.skipped_branch(pull.base_branch)
    if policy.problem:
        return "impossible", policy.problem
    if comparison.merge_base is None:
        return "impossible", messages.no_merge_base(comparison.squashed_parent)
    if file_check.unmatched_pattern:
        return "impossible", messages.unmatched_pattern(file_check.unmatched_pattern)
    if not (watched_paths.any_watches(policy.settings, comparison.files) or file_check.watched):
        return "nothing", messages.UNWATCHED
    describe = messages.outdated if is_outdated(pending) else messages.waiting
    return "run", describe(policy.settings.mention, pull.head if pull.fork else None)


def is_outdated(pending: PendingWrites) -> bool:
    """Whether head has had a run under other settings."""
    runs = gate_state.runs_of(pending.log(pending.head), pending.snapshot.base_key)
    return any(run.settings != pending.snapshot.settings for run in runs)


def log_result(pending: PendingWrites) -> None:
    """Log the job's own result."""
    run_result = pending.job.run_result
    if run_result and run_result.entry not in pending.log(run_result.head):
        pending.append(run_result.head, run_result.entry)


def log_dead_run(pending: PendingWrites) -> None:
    """Log an error for a run that ended without reporting, on each commit that waits for it."""
    for commit in sorted(pending.snapshot.logs):
        run = pending.run_under_way(commit)
        if run is None or run.run not in pending.snapshot.dead_runs:
            continue
        died = RunFinished(
            text=log_description(messages.RUN_DIED),
            url=run.url,
            pull=run.pull,
            base_key=run.base_key,
            run=run.run,
            attempt=run.attempt,
            settings=run.settings,
            outcome="error",
            reused_from=run.reused_from,
        )
        pending.append(commit, died)


def reconcile_label(pending: PendingWrites) -> IssueEvent | None:
    """Return the event that added the label `benchmark`, or remove it if that was not allowed."""
    snapshot, job = pending.snapshot, pending.job
    event = snapshot.label_event(RUN_LABEL)
    # The bot never adds this label, so under its name it is the repository's own automation.
    if event is None or event.actor == snapshot.bot:
        return event
    if job.policy.may_ask(snapshot.roles[event.actor], event.actor == snapshot.pull.author):
        return event
    if job.policy.problem:  # Who may ask is not known, and nothing can be measured anyway.
        return None
    why = messages.lacks_role(event.actor, "Starting a run", "write")
    pending.reply(f"label-{event.id}", messages.label_removed(RUN_LABEL, why))
    pending.writes.append(SetLabel(RUN_LABEL, on=False))
    return None


def start(
    pending: PendingWrites, label: IssueEvent | None, override: OverrideGranted | None
) -> None:
    """Log the start of a run, if this job may start one and head needs it."""
    job = pending.job
    if not job.may_start or job.policy.problem or pending.snapshot.comparison.merge_base is None:
        return
    # The report job repeats a plan job that was cancelled, and must not take on the newer commit.
    if pending.snapshot.report_comment.metadata.superseded == (job.run, job.attempt):
        return
    if _should_start(pending, label, override):
        started = RunStarted(
            **pending.entry_fields(messages.RUNNING),
            run=job.run,
            attempt=job.attempt,
            settings=job.policy.digest,
            trees=pending.snapshot.trees,
        )
        pending.append(pending.head, started)


def _should_start(
    pending: PendingWrites, label: IssueEvent | None, override: OverrideGranted | None
) -> bool:
    job, authorized, state = pending.job, pending.authorized, pending.state()
    assert state is not None
    run = None if isinstance(state.entry, HeadSeen) else state.entry
    rerun = run is not None and run.run == job.run and run.attempt < job.attempt
    command = authorized.command if authorized else None
    if run and gate_state.is_conclusive(run):
        return bool(run.reused_from) and isinstance(command, BenchmarkCommand)
    if state.phase == "running" and not rerun:
        return False
    match command:
        case BenchmarkCommand():
            return True
        case MergeCommand():
            return state.status_state != "success" and job.policy.mode == "block"
        case SelectionCommand():
            return False  # This workflow run measures the selection, and can measure nothing else.
    if run:
        # An error is tried again only when somebody asks: otherwise every event would.
        log = pending.snapshot.logs[pending.head]
        last = max(
            (at for entry, at in log.timed_entries if isinstance(entry, RunStarted)), default=0
        )
        return rerun or (label is not None and label.at > last)
    if label:
        return True
    automatic = job.policy.settings.auto and not pending.snapshot.pull.fork
    carrying = override is not None and state.override is None
    return state.phase == "waiting" and (automatic or carrying)
