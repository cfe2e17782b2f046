"""Carries out `merge`. The request waits in the log until a job finds it ready, so none polls."""

from drcompile.gate.commands.command_types import (
    CancelMergeCommand,
    ForceMergeCommand,
    MergeCommand,
)
from drcompile.gate.merge_bot import readiness
from drcompile.gate.reconcile.inputs import MergeResult
from drcompile.gate.reconcile.pending_writes import PendingWrites
from drcompile.gate.reconcile.writes import LeaveQueue, Merge, StopAutoMerge
from drcompile.gate.state import comment_data, merge_state, released
from drcompile.gate.state.log import MergeCancelled, MergeRequested, MergeResolved
from drcompile.gate.state.snapshot import first_with_key
from drcompile.render.markdown import messages
from drcompile.render.markdown.merge_bot import replies

_AUTO_MERGE_TAG = "auto"


def log_request(pending: PendingWrites) -> None:
    """Log the job's `merge` or `merge --cancel`, if that is not logged yet."""
    authorized = pending.job.authorized
    if not authorized or not authorized.is_about_merging:
        return
    command, source, snapshot = authorized.command, authorized.source, pending.snapshot
    # A request for a head that a push has just replaced is logged too, so that it gets an answer.
    commit = pending.head if isinstance(command, CancelMergeCommand) else authorized.head
    log = pending.log(commit)
    if any(isinstance(x, MergeRequested | MergeCancelled) and x.source == source for x in log):
        return
    if isinstance(command, CancelMergeCommand):
        _cancel(pending, authorized.by, source)
        return
    ignores = isinstance(command, MergeCommand) and command.ignore_current
    ignored = readiness.failing_at(snapshot, authorized.at) if ignores else []
    fields = pending.entry_fields(replies.merge_asked(authorized.by))
    fields["base_key"] = authorized.base_key
    request = MergeRequested(
        **fields,
        source=source,
        forced=isinstance(command, ForceMergeCommand),
        ignored=".".join(ignored[: readiness.MAX_IGNORED]),
        below=readiness.heads_digest(snapshot),
    )
    pending.append(commit, request)


def _cancel(pending: PendingWrites, by: str, source: str) -> None:
    pull = pending.snapshot.pull
    waiting = merge_state.open_requests(pending.log(pull.head), pull.number)
    asked = merge_state.standing_requests(pending.log(pull.head), pull.number)
    handed_over = asked and (pull.queued or pull.auto_merge_by == pending.snapshot.bot)
    if asked and pull.queued:
        pending.writes.append(LeaveQueue())
    nothing = replies.NO_REQUEST_HERE if pull.listed_above else replies.NO_REQUEST
    pending.reply(source, replies.cancelled(by) if waiting or handed_over else nothing)
    entry = MergeCancelled(**pending.entry_fields(replies.merge_withdrawn(by)), source=source)
    pending.append(pull.head, entry, late=True)


def reconcile(pending: PendingWrites) -> Merge | None:
    """Reply to the open requests, and return one that is ready to merge."""
    snapshot, due = pending.snapshot, None
    if snapshot.pull.open:
        _stop_unwanted_auto_merge(pending)
        _leave_queue_on_failure(pending)
    for commit in sorted(snapshot.logs):
        log = pending.log(commit)
        for request in merge_state.open_requests(log, snapshot.pull.number):
            if merge_state.is_cancelled(request, log, snapshot.pull.number):
                _resolve(pending, commit, request, replies.WITHDRAWN)
            elif snapshot.stack and snapshot.stack.may_recover:
                _update_reply(pending, commit, request, replies.STACK_UNREAD)
            elif result := _result(pending, commit, request):
                _finish(pending, commit, request, result)
            elif awaited := _awaited(pending, request):
                if pending.job.policy.settings.other_checks or not _reply_to(pending, request):
                    _update_reply(pending, commit, request, replies.waits_for(awaited))
            elif pending.job.may_merge:
                due = due or Merge(commit, request.source, request.forced)
    return due


def _result(pending: PendingWrites, commit: str, request: MergeRequested) -> MergeResult | None:
    """Return how the request has ended, or None if it still may succeed."""
    snapshot = pending.snapshot
    landing = merge_state.landing(pending.log(pending.head), snapshot.pull)
    undone = merge_state.reverted(pending.log(pending.head), snapshot.pull.number)
    if landing and landing.head == commit and landing.commit not in undone:
        return MergeResult(True, replies.landed(landing.commit))
    if snapshot.pull.merged and commit == pending.head:
        into = snapshot.pull.base_branch
        return MergeResult(True, replies.merged(None if into == snapshot.default_branch else into))
    if result := pending.job.merges.get(request.source):
        return result
    obstacles = _obstacles(pending, commit, request)
    return MergeResult(False, "\n\n".join(obstacles)) if obstacles else None


def _obstacles(pending: PendingWrites, commit: str, request: MergeRequested) -> list[str]:
    snapshot, policy, state = pending.snapshot, pending.job.policy, pending.state()
    if not snapshot.pull.open:
        return [messages.CLOSED]
    if commit != pending.head or request.base_key != snapshot.base_key:
        return [replies.MOVED]
    if policy.settings.merge == "off":
        return [messages.bad_settings(policy.problem) if policy.problem else replies.MERGE_IS_OFF]
    if snapshot.stack and snapshot.stack.commits and not pending.job.may_merge:
        return []  # This job has not read the pull requests below.
    found = readiness.readiness(snapshot, request, policy).obstacles
    if not found and request.below != readiness.heads_digest(snapshot):
        return [replies.MOVED_BELOW]
    if state and state.phase != "running" and not _is_green(pending):
        found.insert(0, replies.not_green(policy.settings.mention, state.shown.text))
    return found


def _awaited(pending: PendingWrites, request: MergeRequested) -> list[str]:
    if not pending.job.may_merge:
        return []
    others = readiness.readiness(pending.snapshot, request, pending.job.policy).awaited
    return others if _is_green(pending) else [replies.benchmarks_of(None), *others]


def _is_green(pending: PendingWrites) -> bool:
    status = pending.required_status(pending.head)
    return status is not None and status.state == "success"


def _finish(
    pending: PendingWrites, commit: str, request: MergeRequested, result: MergeResult
) -> None:
    if result.accepted:
        _update_reply(pending, commit, request, result.text, auto_merge=result.auto_merge)
    else:
        # A new comment, since an edit notifies nobody.
        pending.reply(f"merge-failed-{request.source}", replies.merge_failed(result.text))
    _resolve(pending, commit, request, result.text if result.accepted else replies.MERGE_FAILED)


def _resolve(pending: PendingWrites, commit: str, request: MergeRequested, text: str) -> None:
    entry = MergeResolved(**pending.entry_fields(text), source=request.source)
    pending.append(commit, entry, late=True)


def _reply_to(pending: PendingWrites, request: MergeRequested) -> str:
    return first_with_key(pending.snapshot.comments, f"merge-{request.source}") or ""


def _update_reply(
    pending: PendingWrites,
    commit: str,
    request: MergeRequested,
    progress: str,
    *,
    auto_merge: bool = False,
) -> None:
    key, reads_others = f"merge-{request.source}", pending.job.policy.settings.other_checks
    marker = comment_data.marker(key, _AUTO_MERGE_TAG if auto_merge else "")
    ignored = len(request.ignored.split(".")) if request.ignored else 0
    terms = replies.terms(reads_others, request.forced, ignored)
    pending.upsert_comment(key, f"{marker}\n{replies.merge_started(commit, progress, terms)}")


def _leave_queue_on_failure(pending: PendingWrites) -> None:
    """The queue heeds only the required checks, so it could go past a new failure."""
    snapshot = pending.snapshot
    for request in merge_state.standing_requests(pending.log(pending.head), snapshot.pull.number):
        key, new = f"merge-failed-{request.source}", readiness.new_failures(snapshot, request)
        # After the reply, a person may put it back.
        untold = first_with_key(snapshot.comments, key) is None
        queued = snapshot.pull.queued and replies.MERGE_QUEUED in _reply_to(pending, request)
        if new and queued and untold:
            pending.writes.append(LeaveQueue())
            pending.reply(key, replies.merge_failed(replies.new_failures(new, None)))


def _stop_unwanted_auto_merge(pending: PendingWrites) -> None:
    """GitHub keeps auto-merge on when a writer pushes or retargets, which nobody asked to merge."""
    snapshot, log = pending.snapshot, pending.log(pending.head)
    standing = merge_state.standing_requests(log, snapshot.pull.number)
    if any(request.base_key == snapshot.base_key for request in standing):
        return
    enabled_auto_merge = [
        comment_data.data_of(comment.body) == _AUTO_MERGE_TAG
        or released.enabled_auto_merge(comment.body)
        for comment in snapshot.comments
        if (comment_data.key_of(comment.body) or "").startswith("merge-")
    ]
    # Other workflows turn auto-merge on under the same name, Dependabot's for one.
    enabled_by_gate = snapshot.pull.auto_merge_by == snapshot.bot and any(enabled_auto_merge)
    if enabled_by_gate:
        pending.writes.append(StopAutoMerge())
    if any(isinstance(entry, MergeCancelled) for entry in log):
        return
    # If our latest merge comment says that auto-merge is on, post a correction, even if auto-merge
    # has already been turned off.
    if enabled_by_gate or (enabled_auto_merge and enabled_auto_merge[-1]):
        pending.reply(f"merge-moved-{pending.head[:12]}", replies.merge_failed(replies.MOVED))
