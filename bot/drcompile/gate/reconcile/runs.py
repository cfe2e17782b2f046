"""Noting a new head, ending runs, and deciding when to start one."""

from drcompile import watched_paths
from drcompile.gate.commands.command_types import (
    BenchmarkCommand,
    MergeCommand,
    SelectionCommand,
)
from drcompile.gate.reconcile.pending_writes import PendingWrites
from drcompile.gate.reconcile.writes import AppendLog, SetLabel
from drcompile.gate.state import gate_state
from drcompile.gate.state.log import (
    HeadSeen,
    OverrideGranted,
    RunFinished,
    RunStarted,
    branch_digest,
    log_description,
)
from drcompile.gate.state.snapshot import RUN_LABEL, IssueEvent
from drcompile.render.markdown import messages


def log_head(pending: PendingWrites) -> None:
    pull, comparison, policy = (
        pending.snapshot.pull,
        pending.snapshot.comparison,
        pending.job.policy,
    )
    file_check = pending.snapshot.file_check
    if watched_paths.skips(policy.settings, pull.base_branch):
        need, text = "nothing", messages.skipped_branch(pull.base_branch)
    elif policy.problem:
        need, text = "impossible", policy.problem
    elif comparison.merge_base is None:
        need, text = "impossible", messages.NO_MERGE_BASE
    elif file_check.unmatched_pattern:
        need, text = "impossible", messages.unmatched_pattern(file_check.unmatched_pattern)
    elif not (watched_paths.is_watched(policy.settings, comparison.files) or file_check.watched):
        need, text = "nothing", messages.UNWATCHED
    else:
        commit = pull.head if pull.fork else None
        describe = messages.outdated if is_outdated(pending) else messages.waiting
        need, text = "run", describe(policy.settings.mention, commit)
    base_key, settings, rules = (
        pending.snapshot.base_key,
        pending.snapshot.settings,
        policy.fingerprint,
    )
    seen = gate_state.last_seen(pending.log(pull.head), pull.number)
    if not seen or (seen.base_key, seen.policy, seen.text) != (
        base_key,
        rules,
        log_description(text),
    ):
        on = branch_digest(pull.base_branch)
        pending.append(
            pull.head, HeadSeen, text, need=need, settings=settings, policy=rules, branch=on
        )


def is_outdated(pending: PendingWrites) -> bool:
    """Whether head has had a run under other settings."""
    runs = gate_state.runs_of(pending.log(pending.head), pending.snapshot.base_key)
    return any(run.settings != pending.snapshot.settings for run in runs)


def log_finished_runs(pending: PendingWrites) -> None:
    run_result = pending.job.run_result
    if run_result and run_result.entry not in pending.log(run_result.head):
        pending.writes.append(AppendLog(run_result.head, run_result.entry))
    state = pending.state()
    run = state and state.entry
    if isinstance(run, RunStarted) and run.run in pending.snapshot.dead_runs:
        fields = run.model_dump(exclude={"text"})
        pending.append(pending.head, RunFinished, messages.RUN_DIED, **fields, outcome="error")


def reconcile_label(pending: PendingWrites) -> IssueEvent | None:
    """The event that put on the label `benchmark`, if it counts. If not, the label comes off."""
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
    job = pending.job
    if not job.may_start or job.policy.problem or pending.snapshot.comparison.merge_base is None:
        return
    if _should_start(pending, label, override):
        pending.append(
            pending.head,
            RunStarted,
            messages.RUNNING,
            run=job.run,
            attempt=job.attempt,
            settings=job.policy.digest,
        )


def _should_start(
    pending: PendingWrites, label: IssueEvent | None, override: OverrideGranted | None
) -> bool:
    job, authorized, state = pending.job, pending.authorized, pending.state()
    assert state is not None
    run = None if isinstance(state.entry, HeadSeen) else state.entry
    rerun = run is not None and run.run == job.run and run.attempt < job.attempt
    if run:
        concluded = state.phase in ("pass", "blocked")
        if concluded or (state.phase == "running" and not rerun):
            return False
    match authorized.command if authorized else None:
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
