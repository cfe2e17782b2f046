"""`@bot merge`. The request waits in the log for whichever job sees the verdict, so none polls."""

from drcompile.gate.reconcile.draft import PendingWrites
from drcompile.gate.reconcile.inputs import MergeResult
from drcompile.gate.reconcile.writes import Merge, StopAutoMerge
from drcompile.gate.state import comment_data, released
from drcompile.gate.state.log import LogEntry, MergeRequested, MergeResolved
from drcompile.render.markdown import messages

_AUTO_MERGE_TAG = "auto"


def log_request(draft: PendingWrites) -> None:
    order = draft.order
    if not order or not order.merge:
        return
    if not any(
        isinstance(f, MergeRequested) and f.source == order.source for f in draft.log(order.head)
    ):
        draft.append(
            order.head, MergeRequested, messages.merge_asked(order.by), source=order.source
        )


def reconcile(draft: PendingWrites) -> Merge | None:
    """Answer the requests that cannot succeed, and return one that is due."""
    pull, due = draft.snapshot.pull, None
    # GitHub keeps auto-merge on when a writer pushes or retargets, which nobody asked to merge.
    asked_here = any(
        isinstance(fact, MergeRequested) and fact.subject == draft.snapshot.subject
        for fact in draft.log(draft.head)
    )
    if pull.open and not asked_here:
        _stop_auto_merge(draft)
    for commit in draft.commits:
        for asked in _unanswered(draft.log(commit), pull.number):
            if pull.merged and commit == pull.head:
                _conclude(draft, commit, asked, MergeResult(True, messages.MERGED))
            elif attempt := draft.job.merges.get(asked.source):
                _conclude(draft, commit, asked, attempt)
            elif obstacle := _obstacle(draft, commit, asked):
                _conclude(draft, commit, asked, MergeResult(False, obstacle))
            elif _state(draft) == "success":
                due = due or Merge(commit, asked.source)
            else:
                text = messages.merge_started(commit, messages.MERGE_WAITS)
                draft.reply(f"merge-{asked.source}", text)
    return due


def _conclude(
    draft: PendingWrites, commit: str, asked: MergeRequested, attempt: MergeResult
) -> None:
    if attempt.accepted:
        key = f"merge-{asked.source}"
        marker = comment_data.marker(key, _AUTO_MERGE_TAG if attempt.auto_merge else "")
        draft.write(key, f"{marker}\n{messages.merge_started(commit, attempt.text)}")
    else:
        # A new comment, since an edit notifies nobody.
        draft.reply(f"merge-failed-{asked.source}", messages.merge_failed(attempt.text))
    text = attempt.text if attempt.accepted else messages.MERGE_FAILED
    draft.append(commit, MergeResolved, text, late=True, source=asked.source)


def _stop_auto_merge(draft: PendingWrites) -> None:
    handed_over = [
        comment_data.data_of(comment.body) == _AUTO_MERGE_TAG
        or released.enabled_auto_merge(comment.body)
        for comment in draft.snapshot.comments
        if (comment_data.key_of(comment.body) or "").startswith("merge-")
    ]
    # Other workflows turn auto-merge on under the same name, Dependabot's for one.
    armed = draft.snapshot.pull.auto_merge_by == draft.snapshot.bot and any(handed_over)
    if armed:
        draft.steps.append(StopAutoMerge())
    # The reply is owed for as long as the last word is that auto-merge has it, on or not.
    if armed or (handed_over and handed_over[-1]):
        draft.reply(f"merge-moved-{draft.head[:12]}", messages.merge_failed(messages.MOVED))


def _unanswered(log: list[LogEntry], pull: int) -> list[MergeRequested]:
    answered = {fact.source for fact in log if isinstance(fact, MergeResolved)}
    asked = {fact.source: fact for fact in log if isinstance(fact, MergeRequested)}
    return [fact for source, fact in asked.items() if source not in answered and fact.pull == pull]


def _state(draft: PendingWrites) -> str | None:
    status = draft.required(draft.head)
    return status.state if status else None


def _obstacle(draft: PendingWrites, commit: str, asked: MergeRequested) -> str | None:
    settings, verdict = draft.job.policy.settings, draft.verdict()
    if not draft.snapshot.pull.open:
        return messages.CLOSED
    if commit != draft.head or asked.subject != draft.snapshot.subject:
        return messages.MOVED
    if settings.merge == "off":
        problem = draft.job.policy.problem
        return messages.bad_settings(problem) if problem else messages.MERGE_IS_OFF
    if verdict and verdict.stage != "running" and _state(draft) != "success":
        return messages.not_green(settings.mention, verdict.shown.text)
    return None
