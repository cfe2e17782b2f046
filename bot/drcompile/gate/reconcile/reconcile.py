"""The gate's one decision: given how a pull request stands, which writes are still missing?

It looks at state and never at which event woke the job. So a lost event is made good by the next,
a repeated one changes nothing, and a job is done when this returns no steps.
"""

from drcompile.gate.reconcile import merges, overrides, report_comment, runs
from drcompile.gate.reconcile.draft import Draft
from drcompile.gate.reconcile.inputs import Job
from drcompile.gate.reconcile.writes import (
    Append,
    Delete,
    Label,
    Merge,
    Post,
    Publish,
    Step,
    StopAutoMerge,
)
from drcompile.gate.state import comment_data
from drcompile.gate.state.snapshot import Snapshot
from drcompile.gate.state.status_data import Stamp, stamp_of, stamped


def reconcile(snapshot: Snapshot, job: Job) -> tuple[list[Step], Merge | None]:
    """The missing writes, and a merge that is due once a fresh read finds none missing."""
    draft, merge = Draft(snapshot, job), None
    active = snapshot.pull.open and job.policy.mode != "off"
    if active:
        runs.note_head(draft)
    runs.note_ends(draft)
    if active:
        standing = overrides.review(draft)
        runs.start(draft, runs.review_label(draft), standing[1] if standing else None)
        merges.note_request(draft)
    else:
        standing = overrides.standing(draft)
    if job.policy.mode == "off":
        _switch_off(draft)
    else:
        merge = merges.review(draft)
        _publish(draft)
    if active or job.delivery:
        report_comment.update(draft, standing)
    for key, text in job.replies.items():
        draft.write(key, f"{comment_data.marker(key)}\n{text}")
    _drop_duplicates(draft)
    return sorted(draft.steps, key=_place), merge


def _publish(draft: Draft) -> None:
    for commit in draft.commits:
        status = draft.required(commit)
        if status and status != draft.snapshot.logs[commit].required:
            draft.steps.append(Publish(commit, status))


def _switch_off(draft: Draft) -> None:
    status = stamped(Stamp(), "", draft.job.url, draft.job.policy)
    for commit in draft.commits:
        current = draft.snapshot.logs[commit].required
        if current is None or stamp_of(current).mode != "off":
            draft.steps.append(Publish(commit, status))


def _drop_duplicates(draft: Draft) -> None:
    """Two jobs can each find a comment missing. Both then agree to keep the older."""
    keys = set()
    for comment in draft.snapshot.comments:
        key = comment_data.key_of(comment.body)
        if key in keys:
            draft.steps.append(Delete(comment.id))
        keys.add(key)


def _place(step: Step) -> int:
    """The verdict goes first, so that no trouble with a comment can lose it.

    A label goes on after the fact and the comment that explain it, or another job would take it
    for a stray one. Auto-merge goes off before a green status can set it going.
    """
    match step:
        case Append(late=False) | StopAutoMerge():
            return 0
        case Publish():
            return 1
        case Post(key=key) if key != comment_data.KEY:
            return 2
        case Label(on=False):
            return 3
        case Append():
            return 4
        case Post():
            return 5
    return 6
