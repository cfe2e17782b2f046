"""Decides which writes a pull request still needs, from its current state.

It never looks at which event started the job. So the next event makes up for a lost one, a repeated
event changes nothing, and a job is done when this returns no writes.
"""

from drcompile.gate.commands.command_types import BenchmarkCommand
from drcompile.gate.merge_bot import landings, merges
from drcompile.gate.reconcile import cancel, overrides, report_comment, reuse, runs
from drcompile.gate.reconcile.inputs import JobContext
from drcompile.gate.reconcile.pending_writes import PendingWrites
from drcompile.gate.reconcile.writes import (
    AppendLog,
    CancelRun,
    DeleteComment,
    LeaveQueue,
    Merge,
    SetLabel,
    SetOpen,
    SetStatus,
    StopAutoMerge,
    UpsertComment,
    Write,
)
from drcompile.gate.state import comment_data
from drcompile.gate.state.snapshot import Snapshot
from drcompile.gate.state.status_data import StatusData, status_data_of, status_with_data


def reconcile(snapshot: Snapshot, job: JobContext) -> tuple[list[Write], Merge | None]:
    """Return the missing writes, and any merge to make once a fresh read finds none missing."""
    pending, merge = PendingWrites(snapshot, job), None
    active = snapshot.pull.open and job.policy.mode != "off"
    command = pending.authorized and pending.authorized.command
    measures_merged = snapshot.merged and isinstance(command, BenchmarkCommand)
    if active or measures_merged:
        runs.log_head(pending)
    runs.log_result(pending)
    if job.policy.mode != "off":
        reuse.reconcile(pending)
    runs.log_dead_run(pending)
    cancel.reconcile(pending)
    if active:
        override = overrides.reconcile(pending)
        runs.start(pending, runs.reconcile_label(pending), override[1] if override else None)
    else:
        override = overrides.active_override(pending)
        if measures_merged:
            runs.start(pending, None, None)
    if job.policy.mode == "off":
        _switch_off(pending)
    else:
        merge = _reconcile_merges(pending)
        _set_statuses(pending)
    if active or measures_merged or job.run_result:
        report_comment.update(pending, override)
    for key, text in job.replies.items():
        pending.upsert_comment(key, f"{comment_data.marker(key)}\n{text}")
    _drop_duplicates(pending)
    return sorted(pending.writes, key=_priority), merge


def _reconcile_merges(pending: PendingWrites) -> Merge | None:
    merges.log_request(pending)
    landings.log_landing(pending)
    merge = merges.reconcile(pending)
    landings.log_revert(pending)
    landings.set_labels(pending)
    landings.announce_landing(pending)
    landings.report_late_regression(pending)
    return merge


def _set_statuses(pending: PendingWrites) -> None:
    for commit in pending.commits:
        status = pending.required_status(commit)
        if status and status != pending.snapshot.logs[commit].required:
            pending.writes.append(SetStatus(commit, status))


def _switch_off(pending: PendingWrites) -> None:
    status = status_with_data(StatusData(), "", pending.job.url, pending.job.policy)
    for commit in pending.commits:
        current = pending.snapshot.logs[commit].required
        if current is None or status_data_of(current).mode != "off":
            pending.writes.append(SetStatus(commit, status))


def _drop_duplicates(pending: PendingWrites) -> None:
    """Delete all but the oldest comment with each key, since two jobs can post one at once."""
    keys = set()
    for comment in pending.snapshot.comments:
        key = comment_data.key_of(comment.body)
        if key in keys:
            pending.writes.append(DeleteComment(comment.id))
        keys.add(key)


def _priority(write: Write) -> int:
    """Return a write's place in the order.

    The status goes early, so that a failure to comment cannot lose it. A label is added after the
    entry and the comment that explain it, or another job would remove it. Auto-merge is turned off
    before a green status can trigger it. A run is cancelled before it is logged as superseded, as
    no later read would ask for that again.
    """
    match write:
        case CancelRun():
            return -1
        case AppendLog(late=False) | StopAutoMerge() | LeaveQueue():
            return 0
        case SetStatus() | SetOpen():
            return 1
        case UpsertComment(key=key) if key != comment_data.KEY:
            return 2
        case SetLabel(on=False):
            return 3
        case AppendLog():
            return 4
        case UpsertComment():
            return 5
    return 6
