"""What follows a merge: closing a landed pull request, its revert, its labels, and bad news."""

from drcompile.gate.merge_bot.conventions import MERGED, MERGING, REVERTED
from drcompile.gate.reconcile.pending_writes import PendingWrites
from drcompile.gate.reconcile.writes import SetLabel, SetOpen
from drcompile.gate.state import comment_data, merge_state
from drcompile.gate.state.log import Landed, MergeRequested, MergeResolved, Reverted
from drcompile.render.markdown.merge_bot import replies, reverts


def log_landing(pending: PendingWrites) -> None:
    """Log a landing that the default branch shows, whichever job pushed it."""
    pull, stack = pending.snapshot.pull, pending.snapshot.stack
    found = next((x for x in stack.landings if x.pull == pull.number), None) if stack else None
    logged = {entry.commit for entry in pending.log(pull.head) if isinstance(entry, Landed)}
    keys = {comment_data.key_of(comment.body) for comment in pending.snapshot.comments}
    if found and found.commit not in logged and _landed_key(found.commit) not in keys:
        fields = pending.entry_fields(replies.landed(found.commit))
        pending.append(pull.head, Landed(**fields, commit=found.commit, head=found.head))


def announce_landing(pending: PendingWrites) -> None:
    """Close a pull request that has landed, and say so. After that, a person may reopen it."""
    pull, log = pending.snapshot.pull, pending.log(pending.head)
    landing = merge_state.landing(log, pull)
    if landing is None or landing.commit in merge_state.resolved(log):
        return
    if pull.open and landing.head == pull.head:
        pending.writes.append(SetOpen(open=False))
    newer = None if landing.head == pull.head else pull.head
    pending.reply(
        _landed_key(landing.commit), replies.has_landed(landing.head, landing.commit, newer)
    )
    answered = MergeResolved(**pending.entry_fields(landing.text), source=landing.commit)
    pending.append(pull.head, answered, late=True)


def _landed_key(commit: str) -> str:
    return f"landed-{commit[:12]}"


def log_revert(pending: PendingWrites) -> None:
    """Tell the author of a revert that the job has opened, and of one that has been merged."""
    pull, opened = pending.snapshot.pull, pending.job.revert
    if opened and opened.pull == pull.number:
        logged = merge_state.last_revert(pending.log(pull.head), pull.number)
        if logged is None or logged.revert != opened.revert:
            pending.append(pull.head, opened, late=True)
        text = reverts.opened(pull.author, opened.by, opened.reason, opened.kind, opened.revert)
        pending.reply(f"revert-{opened.revert}", text)
    waiting = merge_state.open_reverts(pending.log(pull.head), pull.number)
    if revert := next((x for x in waiting if x.revert in pending.snapshot.merged_reverts), None):
        # GitHub can reopen only a pull request that it did not merge itself.
        if not pull.merged and not pull.open:
            pending.writes.append(SetOpen(open=True))
        pending.reply(f"reverted-{revert.revert}", reverts.merged(revert.revert, not pull.merged))
        entry = Reverted(
            **pending.entry_fields(reverts.logged(revert.revert)), commit=revert.commit
        )
        pending.append(pull.head, entry, late=True)


def set_labels(pending: PendingWrites) -> None:
    """Make `merging`, `Merged` and `Reverted` follow the state, where the bot had a part in it."""
    snapshot, pull, log = pending.snapshot, pending.snapshot.pull, pending.log(pending.head)
    landing, wanted = merge_state.landing(log, pull), {}
    landed_as = merge_state.merged_as(log, pull)
    undone = merge_state.reverted(log, pull.number)
    keys = (comment_data.key_of(comment.body) or "" for comment in snapshot.comments)
    asked = any(isinstance(entry, MergeRequested) for entry in log)
    if pending.job.policy.settings.other_checks:
        if asked or any(key.startswith("merge-") for key in keys):
            standing = merge_state.standing_requests(log, pull.number)
            waiting = any(each in standing for each in merge_state.open_requests(log, pull.number))
            wanted[MERGING] = pull.open and (waiting or bool(standing and pull.queued))
        if landed_as and (asked or landing):
            wanted |= {MERGED: True, REVERTED: False}
    if undone and (landed_as is None or landed_as in undone):
        wanted |= {MERGED: False, REVERTED: True}
    for name, on in wanted.items():
        if on != (name.lower() in pull.labels):
            pending.writes.append(SetLabel(name, on))


def report_late_regression(pending: PendingWrites) -> None:
    """Post a new comment if the job's result blocks a pull request that is merged already."""
    snapshot, result, state = pending.snapshot, pending.job.run_result, pending.state()
    if not (snapshot.merged and result and state and result.matches(state.entry)):
        return
    if result.entry.outcome == "blocked":
        forced_by = state.override.by if state.override else None
        mention = pending.job.policy.settings.mention
        text = replies.late_regression(
            snapshot.pull.author, forced_by, result.entry.text, result.entry.url, mention
        )
        pending.reply(f"late-{pending.head[:12]}", text)
