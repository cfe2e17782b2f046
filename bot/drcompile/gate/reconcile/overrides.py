"""`-f`: granting an override, carrying it to a new commit, and ending it."""

import re

from drcompile.gate.reconcile.draft import PendingWrites
from drcompile.gate.reconcile.writes import AppendLog, SetLabel
from drcompile.gate.state import blocking_rows, comment_data, gate_state
from drcompile.gate.state.log import OverrideGranted, OverrideRevoked, RunFinished, log_description
from drcompile.gate.state.snapshot import OVERRIDE_LABEL, IssueEvent
from drcompile.render.markdown import messages

ActiveOverride = tuple[str, OverrideGranted]
"""An override in force, and the commit whose log holds it."""

# Each has its digest in the status's link, and its rows in the comment.
_MOST_ACCEPTED = 8


def reconcile(draft: PendingWrites) -> ActiveOverride | None:
    """Bring the log and the label into line, and return the override that still stands."""
    _withdraw(draft)
    order = draft.order
    if order and order.reason:
        newest = max((event.id for event in draft.snapshot.events), default=0)
        _grant(draft, order.by, order.reason, order.source, order.at, newest)
    found = active_override(draft)
    while found and (refusal := _lost_right(draft, found[1].by)):
        source = found[1].source
        _withdraw(draft, source)
        if (found := active_override(draft)) is None:
            _take_off(draft, f"lapse-{source}", refusal)
            return None
    event = draft.snapshot.labelling(OVERRIDE_LABEL)
    if event and found is None:
        if refusal := _refuse_label(draft, event):
            _take_off(draft, f"label-{event.id}", refusal)
            return None
        _grant(draft, event.actor, messages.BY_LABEL, f"label-{event.id}", event.at, event.id)
        found = active_override(draft)
    if found is None:
        return None
    if lapse := _carry(draft, found):
        _take_off(draft, f"lapse-{found[1].source}", lapse)
        _withdraw(draft, found[1].source)
        return None
    if OVERRIDE_LABEL not in draft.snapshot.pull.labels:
        draft.steps.append(SetLabel(OVERRIDE_LABEL, on=True))
    return active_override(draft)


def _lost_right(draft: PendingWrites, login: str) -> str | None:
    """Why an override of this person's no longer counts, if `override-role` has been raised."""
    policy, role = draft.job.policy, draft.snapshot.roles.get(login)
    if role is None or not policy.rechecks_overrides or policy.may_override(role):
        return None
    return messages.lacks_role(login, "Overriding", policy.settings.override_role)


def _ended(draft: PendingWrites, override: OverrideGranted) -> bool:
    """Whether its label has come off. A lapse reaches the logs of only the latest commits."""
    snapshot = draft.snapshot
    removals = [event for event in snapshot.override_removals() if event.id > override.after]
    if any(event.actor != snapshot.bot for event in removals):
        return True
    kind, _, number = override.source.partition("-")
    if not removals or kind == "label":
        return bool(removals)
    # A job that is late may take the label off after a newer command, which must not end that.
    keys = (comment_data.key_of(comment.body) or "" for comment in snapshot.comments)
    lapses = (re.fullmatch(rf"lapse-{kind}-(\d+)", key) for key in keys)
    return any(lapse and int(lapse[1]) >= int(number) for lapse in lapses)


def _withdraw(draft: PendingWrites, lapsed: str | None = None) -> None:
    """End the overrides whose label has come off, and the one from the source `lapsed`."""
    for commit in draft.snapshot.logs:
        live = gate_state.live_overrides(draft.log(commit), draft.snapshot.pull.number)
        for source, override in {each.source: each for each in live}.items():
            if source == lapsed or _ended(draft, override):
                text = messages.withdrawn(override.by)
                draft.append(commit, OverrideRevoked, text, late=source == lapsed, source=source)


def active_override(draft: PendingWrites) -> ActiveOverride | None:
    verdict = draft.verdict()
    if verdict and verdict.override:
        return draft.head, verdict.override
    # A push can overtake a command before the comment has learned of its override.
    order = draft.job.order
    just_given = order.head if order and order.reason else None
    for commit in (just_given, draft.snapshot.sticky.memory.overridden, draft.head):
        if commit is not None and commit in draft.snapshot.logs:
            live = gate_state.live_overrides(draft.log(commit), draft.snapshot.pull.number)
            if live:
                return commit, live[-1]
    return None


def _refuse_label(draft: PendingWrites, event: IssueEvent) -> str | None:
    snapshot, policy = draft.snapshot, draft.job.policy
    again = messages.command_line(
        policy.settings.mention, "benchmark", draft.head, (), messages.EXAMPLE_REASON
    )
    used = any(getattr(fact, "source", "") == f"label-{event.id}" for fact in draft.log(draft.head))
    by_person = event.actor != snapshot.bot and not used
    if by_person and not policy.may_override(snapshot.roles[event.actor]):
        return messages.lacks_role(event.actor, "Overriding", policy.settings.override_role)
    retargeted = snapshot.retargeted_since(event.at)
    if by_person and not retargeted and snapshot.was_head(event.at):
        return None
    if _has_expired(draft):
        return messages.override_expired(again)
    if not by_person:
        return messages.no_override_behind_label(again)
    return messages.retargeted(again) if retargeted else messages.unpinned(draft.head, again)


def _has_expired(draft: PendingWrites) -> bool:
    """The comment knows of an override that the log has lost. Only GitHub deletes statuses."""
    commit = draft.snapshot.sticky.memory.overridden
    return commit is not None and not any(isinstance(f, OverrideGranted) for f in draft.log(commit))


def _grant(draft: PendingWrites, by: str, reason: str, source: str, at: int, after: int) -> None:
    if any(isinstance(f, OverrideGranted) and f.source == source for f in draft.log(draft.head)):
        return
    # Only a result that was there to be read can have been accepted.
    earlier = [fact for fact, time in draft.snapshot.logs[draft.head].entries if time <= at]
    seen = gate_state.deciding_run(earlier, draft.snapshot.subject, draft.snapshot.settings)
    digests = [seen.sizes] if isinstance(seen, RunFinished) and seen.outcome == "blocked" else []
    # A second override adds to the first, and never takes from it.
    if (before := active_override(draft)) and not _lost_right(draft, before[1].by):
        digests += before[1].accepted
    draft.append(
        draft.head,
        OverrideGranted,
        messages.overridden(by, reason),
        by=by,
        source=source,
        after=after,
        accepts=".".join(_widest(digests, draft.snapshot.sticky.memory)),
        short_reason=log_description(reason),
        whole=""
        if log_description(reason) == reason
        else comment_data.reason_digest(comment_data.kept_reason(reason)),
    )


def _widest(digests: list[str], memory: comment_data.CommentMetadata) -> list[str]:
    """Those that no other covers, newest first, and as many as the comment has room for."""
    kept: dict[str, blocking_rows.BlockingRows] = {}
    for digest in digests:
        rows = memory.recall(digest) or {}
        if rows and any(blocking_rows.covers(each, rows) for each in kept.values()):
            continue
        rest = {
            key: each
            for key, each in kept.items()
            if not each or not blocking_rows.covers(rows, each)
        }
        room = blocking_rows.MAX_ROWS - sum(map(len, rest.values()))
        if not rest or (len(rows) <= room and len(rest) < _MOST_ACCEPTED):
            kept = rest | {digest: rows}
    return list(kept)


def _carry(draft: PendingWrites, given: ActiveOverride) -> str | None:
    """Extend the override to head if head is within it. Returns why it ends, if it does."""
    commit, override = given
    verdict, memory = draft.verdict(), draft.snapshot.sticky.memory
    if verdict is None or verdict.override:
        return None
    mention = draft.job.policy.settings.mention
    if not override.accepts:
        return messages.lapsed_without_result(override.by, commit, mention)
    accepted = memory.accepted_by(override)
    if not accepted:
        return messages.lapsed_unknown(override.by, mention)
    run, delivery = verdict.fact, draft.job.delivery
    if not isinstance(run, RunFinished) or run.outcome != "blocked":
        return None
    found = delivery.sizes if delivery and delivery.tells_of(run) else memory.recall(run.sizes)
    if found is None:
        return None if draft.result_is_coming() else messages.lapsed_unknown(override.by, mention)
    if worse := blocking_rows.count_exceeding(accepted, found):
        return messages.lapsed_worse(override.by, draft.head, worse, mention)
    # It keeps the sizes first accepted, so that small steps cannot add up.
    here = {"subject": draft.snapshot.subject, "settings": draft.snapshot.settings}
    carried = override.model_copy(update=here)
    draft.steps.append(AppendLog(draft.head, carried))
    return None


def _take_off(draft: PendingWrites, key: str, why: str) -> None:
    draft.reply(key, messages.label_removed(OVERRIDE_LABEL, why))
    if OVERRIDE_LABEL in draft.snapshot.pull.labels:
        draft.steps.append(SetLabel(OVERRIDE_LABEL, on=False))
