"""The gate's one decision: given how a pull request stands, which writes are still missing?

It looks at state and never at which event woke the job. So a lost event is made good by the next,
a repeated one changes nothing, and a job is done when this returns no steps.
"""

from drcompile.gate.reconcile import merges, overrides, report_comment, runs
from drcompile.gate.reconcile.draft import PendingWrites
from drcompile.gate.reconcile.inputs import JobContext
from drcompile.gate.reconcile.writes import (
    AppendLog,
    DeleteComment,
    Merge,
    SetLabel,
    SetStatus,
    StopAutoMerge,
    UpsertComment,
    Write,
)
from drcompile.gate.state import comment_data
from drcompile.gate.state.snapshot import Snapshot
from drcompile.gate.state.status_data import StatusData, status_data_of, status_with_data


def reconcile(snapshot: Snapshot, job: JobContext) -> tuple[list[Write], Merge | None]:
    """The missing writes, and a merge that is due once a fresh read finds none missing."""
    draft, merge = PendingWrites(snapshot, job), None
    active = snapshot.pull.open and job.policy.mode != "off"
    if active:
        runs.log_head(draft)
    runs.log_finished_runs(draft)
    if active:
        standing = overrides.reconcile(draft)
        runs.start(draft, runs.reconcile_label(draft), standing[1] if standing else None)
        merges.log_request(draft)
    else:
        standing = overrides.active_override(draft)
    if job.policy.mode == "off":
        _switch_off(draft)
    else:
        merge = merges.reconcile(draft)
        _publish(draft)
    if active or job.delivery:
        report_comment.update(draft, standing)
    for key, text in job.replies.items():
        draft.write(key, f"{comment_data.marker(key)}\n{text}")
    _drop_duplicates(draft)
    return sorted(draft.steps, key=_place), merge


def _publish(draft: PendingWrites) -> None:
    for commit in draft.commits:
        status = draft.required(commit)
        if status and status != draft.snapshot.logs[commit].required:
            draft.steps.append(SetStatus(commit, status))


def _switch_off(draft: PendingWrites) -> None:
    status = status_with_data(StatusData(), "", draft.job.url, draft.job.policy)
    for commit in draft.commits:
        current = draft.snapshot.logs[commit].required
        if current is None or status_data_of(current).mode != "off":
            draft.steps.append(SetStatus(commit, status))


def _drop_duplicates(draft: PendingWrites) -> None:
    """Two jobs can each find a comment missing. Both then agree to keep the older."""
    keys = set()
    for comment in draft.snapshot.comments:
        key = comment_data.key_of(comment.body)
        if key in keys:
            draft.steps.append(DeleteComment(comment.id))
        keys.add(key)


def _place(step: Write) -> int:
    """The verdict goes first, so that no trouble with a comment can lose it.

    A label goes on after the fact and the comment that explain it, or another job would take it
    for a stray one. Auto-merge goes off before a green status can set it going.
    """
    match step:
        case AppendLog(late=False) | StopAutoMerge():
            return 0
        case SetStatus():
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
