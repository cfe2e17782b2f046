"""The gate's one decision: given how a pull request stands, which writes are still missing?

It looks at state and never at which event woke the job. So a lost event is made good by the next,
a repeated one changes nothing, and a job is done when this returns no steps.
"""

from drcompile.gate import fold, merges, overrides, runs, sticky, view
from drcompile.gate.facts import REQUIRED, Status
from drcompile.gate.snapshot import Snapshot
from drcompile.gate.steps import Append, Delete, Draft, Job, Label, Merge, Post, Publish, Step

# The verdict goes first, so that no trouble with a comment can lose it. A label goes after the
# fact and the comment that explain it, or another job would take it for a stray one.
_SEQUENCE = (Append, Publish, Post, Delete, Label)


def reconcile(snapshot: Snapshot, job: Job) -> tuple[list[Step], Merge | None]:
    """The missing writes, and a merge that is due once a fresh read finds none missing."""
    draft = Draft(snapshot, job)
    if job.policy.mode == "off":
        runs.note_ends(draft)
        _switch_off(draft)
        return draft.steps, None
    standing = None
    if snapshot.pull.open:
        runs.note_head(draft)
    runs.note_ends(draft)
    if snapshot.pull.open:
        standing = overrides.review(draft)
        runs.start(draft, runs.review_label(draft), standing[1] if standing else None)
        merges.note_request(draft)
    merge = merges.review(draft)
    for commit in draft.commits:
        log = snapshot.logs[commit]
        pulls = {snapshot.pull.number, *log.shared_with}
        if log.shared_with and (commit != draft.head or not snapshot.pull.open):
            pulls.remove(snapshot.pull.number)
        status = fold.required(draft.log(commit), pulls, job.policy.mode)
        if status and status != log.required:
            draft.steps.append(Publish(commit, status))
    view.update(draft, standing)
    _drop_duplicates(draft)
    return sorted(draft.steps, key=_place), merge


def _switch_off(draft: Draft) -> None:
    status = fold.in_mode(Status(REQUIRED, "success", "", draft.job.url), "off")
    for commit in draft.commits:
        current = draft.snapshot.logs[commit].required
        if current is None or current.description != status.description:
            draft.steps.append(Publish(commit, status))


def _drop_duplicates(draft: Draft) -> None:
    """Two jobs can each find a comment missing. Both then agree to keep the older."""
    keys = set()
    for comment in draft.snapshot.comments:
        key = sticky.key_of(comment.body)
        if key in keys:
            draft.steps.append(Delete(comment.id))
        keys.add(key)


def _place(step: Step) -> int:
    return _SEQUENCE.index(type(step)) if type(step) in _SEQUENCE else len(_SEQUENCE)
