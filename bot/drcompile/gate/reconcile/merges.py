"""Carries out `merge`. The request waits in the log until a job sees the result, so none polls."""

from drcompile.gate.commands.command_types import ForceMergeCommand, MergeCommand
from drcompile.gate.reconcile.inputs import MergeResult
from drcompile.gate.reconcile.pending_writes import PendingWrites
from drcompile.gate.reconcile.writes import Merge, StopAutoMerge
from drcompile.gate.state import comment_data, released
from drcompile.gate.state.log import LogEntry, MergeRequested, MergeResolved
from drcompile.render.markdown import messages

_AUTO_MERGE_TAG = "auto"


def log_request(pending: PendingWrites) -> None:
    """Log the job's merge command, if it has one that is not logged yet."""
    authorized = pending.authorized
    if not authorized or not isinstance(authorized.command, MergeCommand | ForceMergeCommand):
        return
    log, source = pending.log(authorized.head), authorized.source
    if not any(isinstance(entry, MergeRequested) and entry.source == source for entry in log):
        fields = pending.entry_fields(messages.merge_asked(authorized.by))
        pending.append(authorized.head, MergeRequested(**fields, source=source))


def reconcile(pending: PendingWrites) -> Merge | None:
    """Reply to the open merge requests, and return one that is ready to merge."""
    pull, due = pending.snapshot.pull, None
    # GitHub keeps auto-merge on when a writer pushes or retargets, which nobody asked to merge.
    requested_here = any(
        isinstance(entry, MergeRequested) and entry.base_key == pending.snapshot.base_key
        for entry in pending.log(pending.head)
    )
    if pull.open and not requested_here:
        _stop_auto_merge(pending)
    for commit in pending.commits:
        for request in _unresolved(pending.log(commit), pull.number):
            if pull.merged and commit == pull.head:
                _resolve(pending, commit, request, MergeResult(True, messages.MERGED))
            elif result := pending.job.merges.get(request.source):
                _resolve(pending, commit, request, result)
            elif obstacle := _obstacle(pending, commit, request):
                _resolve(pending, commit, request, MergeResult(False, obstacle))
            elif _required_state(pending) == "success":
                due = due or Merge(commit, request.source)
            else:
                text = messages.merge_started(commit, messages.MERGE_WAITS)
                pending.reply(f"merge-{request.source}", text)
    return due


def _resolve(
    pending: PendingWrites, commit: str, request: MergeRequested, result: MergeResult
) -> None:
    if result.accepted:
        key = f"merge-{request.source}"
        marker = comment_data.marker(key, _AUTO_MERGE_TAG if result.auto_merge else "")
        pending.upsert_comment(key, f"{marker}\n{messages.merge_started(commit, result.text)}")
    else:
        # A new comment, since an edit notifies nobody.
        pending.reply(f"merge-failed-{request.source}", messages.merge_failed(result.text))
    fields = pending.entry_fields(result.text if result.accepted else messages.MERGE_FAILED)
    pending.append(commit, MergeResolved(**fields, source=request.source), late=True)


def _stop_auto_merge(pending: PendingWrites) -> None:
    enabled_auto_merge = [
        comment_data.data_of(comment.body) == _AUTO_MERGE_TAG
        or released.enabled_auto_merge(comment.body)
        for comment in pending.snapshot.comments
        if (comment_data.key_of(comment.body) or "").startswith("merge-")
    ]
    # Other workflows turn auto-merge on under the same name, Dependabot's for one.
    enabled_by_gate = pending.snapshot.pull.auto_merge_by == pending.snapshot.bot and any(
        enabled_auto_merge
    )
    if enabled_by_gate:
        pending.writes.append(StopAutoMerge())
    # If our latest merge comment says that auto-merge is on, post a correction, even if auto-merge
    # has already been turned off.
    if enabled_by_gate or (enabled_auto_merge and enabled_auto_merge[-1]):
        pending.reply(f"merge-moved-{pending.head[:12]}", messages.merge_failed(messages.MOVED))


def _unresolved(log: list[LogEntry], pull: int) -> list[MergeRequested]:
    resolved = {entry.source for entry in log if isinstance(entry, MergeResolved)}
    requests = {entry.source: entry for entry in log if isinstance(entry, MergeRequested)}
    return [
        entry for source, entry in requests.items() if source not in resolved and entry.pull == pull
    ]


def _required_state(pending: PendingWrites) -> str | None:
    status = pending.required_status(pending.head)
    return status.state if status else None


def _obstacle(pending: PendingWrites, commit: str, request: MergeRequested) -> str | None:
    """Return why the request can no longer succeed, or None if it still can."""
    settings, state = pending.job.policy.settings, pending.state()
    if not pending.snapshot.pull.open:
        return messages.CLOSED
    if commit != pending.head or request.base_key != pending.snapshot.base_key:
        return messages.MOVED
    if settings.merge == "off":
        problem = pending.job.policy.problem
        return messages.bad_settings(problem) if problem else messages.MERGE_IS_OFF
    if state and state.phase != "running" and _required_state(pending) != "success":
        return messages.not_green(settings.mention, state.shown.text)
    return None
