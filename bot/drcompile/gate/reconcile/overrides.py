"""Grants an override (`-f`), carries it over to new commits, and ends it."""

import re

from drcompile.gate.reconcile.pending_writes import PendingWrites
from drcompile.gate.reconcile.writes import SetLabel
from drcompile.gate.state import blocking_rows, comment_data, gate_state
from drcompile.gate.state.log import OverrideGranted, OverrideRevoked, RunFinished, log_description
from drcompile.gate.state.snapshot import OVERRIDE_LABEL, IssueEvent
from drcompile.render.markdown import messages

ActiveOverride = tuple[str, OverrideGranted]
"""The commit whose log holds an override that has not ended, and that override."""

# Each has its digest in the status's link, and its rows in the comment.
_MAX_ACCEPTED = 8
# Starts the key of a comment that announces an expiry. Open pull requests hold it, so it stays.
_EXPIRY_KEY = "lapse"


def reconcile(pending: PendingWrites) -> ActiveOverride | None:
    """Make the log and the override label agree, and return the active override."""
    _revoke(pending)
    authorized = pending.authorized
    if authorized and authorized.override_reason:
        newest = max((event.id for event in pending.snapshot.events), default=0)
        _grant(
            pending,
            authorized.by,
            authorized.override_reason,
            authorized.source,
            authorized.at,
            newest,
        )
    active = active_override(pending)
    while active and (refusal := _lost_role(pending, active[1].by)):
        source = active[1].source
        _revoke(pending, source)
        if (active := active_override(pending)) is None:
            _remove_label(pending, f"{_EXPIRY_KEY}-{source}", refusal)
            return None
    event = pending.snapshot.label_event(OVERRIDE_LABEL)
    if event and active is None:
        if refusal := _refuse_label(pending, event):
            _remove_label(pending, f"label-{event.id}", refusal)
            return None
        _grant(pending, event.actor, messages.BY_LABEL, f"label-{event.id}", event.at, event.id)
        active = active_override(pending)
    if active is None:
        return None
    if why_expired := _carry(pending, active):
        _remove_label(pending, f"{_EXPIRY_KEY}-{active[1].source}", why_expired)
        _revoke(pending, active[1].source)
        return None
    if OVERRIDE_LABEL not in pending.snapshot.pull.labels:
        pending.writes.append(SetLabel(OVERRIDE_LABEL, on=True))
    return active_override(pending)


def _lost_role(pending: PendingWrites, login: str) -> str | None:
    """Return why this person's override no longer counts, if `override-role` has been raised."""
    policy, role = pending.job.policy, pending.snapshot.roles.get(login)
    if role is None or not policy.rechecks_overrides or policy.may_override(role):
        return None
    return messages.lacks_role(login, "Overriding", policy.settings.override_role)


def _label_was_removed(pending: PendingWrites, override: OverrideGranted) -> bool:
    """Whether the label has been removed since the override was granted.

    An expiry is logged on the latest commits only, so on older ones this is the only sign of it.
    """
    snapshot = pending.snapshot
    removals = [event for event in snapshot.override_removals() if event.id > override.after]
    if any(event.actor != snapshot.bot for event in removals):
        return True
    kind, _, number = override.source.partition("-")
    if not removals or kind == "label":
        return bool(removals)
    # A slow job may remove the label after a newer command, which must not end that override. So
    # the bot's removal counts only with an expiry comment for this command or a later one.
    keys = (comment_data.key_of(comment.body) or "" for comment in snapshot.comments)
    expiries = (re.fullmatch(rf"{_EXPIRY_KEY}-{kind}-(\d+)", key) for key in keys)
    return any(expiry and int(expiry[1]) >= int(number) for expiry in expiries)


def _revoke(pending: PendingWrites, expired: str | None = None) -> None:
    """Revoke the overrides whose label was removed, and the one whose source is `expired`."""
    for commit in pending.snapshot.logs:
        live = gate_state.live_overrides(pending.log(commit), pending.snapshot.pull.number)
        for source, override in {entry.source: entry for entry in live}.items():
            if source == expired or _label_was_removed(pending, override):
                fields = pending.entry_fields(messages.revoked(override.by))
                pending.append(
                    commit, OverrideRevoked(**fields, source=source), late=source == expired
                )


def active_override(pending: PendingWrites) -> ActiveOverride | None:
    """Return the override that covers head, or else one that may yet carry over to it."""
    state = pending.state()
    if state and state.override:
        return pending.head, state.override
    # A push can arrive before the report comment has recorded the command's override.
    authorized = pending.job.authorized
    just_given = authorized.head if authorized and authorized.override_reason else None
    for commit in (just_given, pending.snapshot.report_comment.metadata.overridden, pending.head):
        if commit is not None and commit in pending.snapshot.logs:
            live = gate_state.live_overrides(pending.log(commit), pending.snapshot.pull.number)
            if live:
                return commit, live[-1]
    return None


def _refuse_label(pending: PendingWrites, event: IssueEvent) -> str | None:
    """Return why the label does not grant an override, or None if it does."""
    snapshot, policy = pending.snapshot, pending.job.policy
    again = messages.command_line(
        policy.settings.mention, "benchmark", pending.head, (), messages.EXAMPLE_REASON
    )
    used = any(
        getattr(entry, "source", "") == f"label-{event.id}" for entry in pending.log(pending.head)
    )
    by_person = event.actor != snapshot.bot and not used
    if by_person and not policy.may_override(snapshot.roles[event.actor]):
        return messages.lacks_role(event.actor, "Overriding", policy.settings.override_role)
    retargeted = snapshot.retargeted_since(event.at)
    if by_person and not retargeted and snapshot.was_head(event.at):
        return None
    if _was_deleted_by_github(pending):
        return messages.override_expired(again)
    if not by_person:
        return messages.no_override_behind_label(again)
    return messages.retargeted(again) if retargeted else messages.unpinned(pending.head, again)


def _was_deleted_by_github(pending: PendingWrites) -> bool:
    """Whether the comment records an override that is gone from the log."""
    commit = pending.snapshot.report_comment.metadata.overridden
    return commit is not None and not any(
        isinstance(entry, OverrideGranted) for entry in pending.log(commit)
    )


def _grant(pending: PendingWrites, by: str, reason: str, source: str, at: int, after: int) -> None:
    if any(
        isinstance(entry, OverrideGranted) and entry.source == source
        for entry in pending.log(pending.head)
    ):
        return
    # An override accepts only a result that existed when it was given.
    earlier = [
        entry for entry, time in pending.snapshot.logs[pending.head].timed_entries if time <= at
    ]
    seen = gate_state.deciding_run(earlier, pending.snapshot.base_key, pending.snapshot.settings)
    digests = (
        [seen.rows_digest] if isinstance(seen, RunFinished) and seen.outcome == "blocked" else []
    )
    # A second override adds to the first, and never takes from it.
    if (before := active_override(pending)) and not _lost_role(pending, before[1].by):
        digests += before[1].accepted
    short_reason = log_description(reason)
    reason_digest = comment_data.reason_digest(comment_data.stored_reason(reason))
    granted = OverrideGranted(
        **pending.entry_fields(messages.overridden(by, reason)),
        by=by,
        source=source,
        after=after,
        accepts=".".join(_widest(digests, pending.snapshot.report_comment.metadata)),
        short_reason=short_reason,
        whole="" if short_reason == reason else reason_digest,
    )
    pending.append(pending.head, granted)


def _widest(digests: list[str], metadata: comment_data.CommentMetadata) -> list[str]:
    """Drop the digests whose rows another covers, and those that the comment has no room for."""
    kept: dict[str, blocking_rows.BlockingRows] = {}
    for digest in digests:
        rows = metadata.find_by_digest(digest) or {}
        if rows and any(blocking_rows.covers(other, rows) for other in kept.values()):
            continue
        rest = {
            key: other
            for key, other in kept.items()
            if not other or not blocking_rows.covers(rows, other)
        }
        room = blocking_rows.MAX_ROWS - sum(map(len, rest.values()))
        if not rest or (len(rows) <= room and len(rest) < _MAX_ACCEPTED):
            kept = rest | {digest: rows}
    return list(kept)


def _carry(pending: PendingWrites, given: ActiveOverride) -> str | None:
    """Extend the override to head if it covers head's result. Return why it expires, if it does."""
    commit, override = given
    state, metadata = pending.state(), pending.snapshot.report_comment.metadata
    if state is None or state.override:
        return None
    mention = pending.job.policy.settings.mention
    if not override.accepts:
        return messages.expired_without_result(override.by, commit, mention)
    accepted = metadata.accepted_by(override)
    if not accepted:
        return messages.expired_without_rows(override.by, mention)
    run, run_result = state.entry, pending.job.run_result
    if not isinstance(run, RunFinished) or run.outcome != "blocked":
        return None
    measured = (
        run_result.blocking_rows
        if run_result and run_result.entry.rows_digest == run.rows_digest
        else metadata.find_by_digest(run.rows_digest)
    )
    if measured is None:
        return (
            None
            if pending.result_is_being_posted()
            else messages.expired_without_rows(override.by, mention)
        )
    if worse := blocking_rows.count_exceeding(accepted, measured):
        return messages.expired_by_worse_result(override.by, pending.head, worse, mention)
    # It keeps the rows first accepted, so that small slowdowns cannot add up.
    here = {"base_key": pending.snapshot.base_key, "settings": pending.snapshot.settings}
    carried = override.model_copy(update=here)
    pending.append(pending.head, carried)
    return None


def _remove_label(pending: PendingWrites, key: str, why: str) -> None:
    pending.reply(key, messages.label_removed(OVERRIDE_LABEL, why))
    if OVERRIDE_LABEL in pending.snapshot.pull.labels:
        pending.writes.append(SetLabel(OVERRIDE_LABEL, on=False))
