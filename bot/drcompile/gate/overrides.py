"""`-f`: granting an override, carrying it to a new commit, and ending it."""

from drcompile.gate import fold, sizes
from drcompile.gate.facts import Finished, Override, Withdrawn
from drcompile.gate.snapshot import OVERRIDE_LABEL, Event
from drcompile.gate.steps import Append, Draft, Label
from drcompile.render import messages

Standing = tuple[str, Override]
"""An override in force, and the commit whose log holds it."""


def review(draft: Draft) -> Standing | None:
    """Bring the log and the label into line, and return the override that still stands."""
    _withdraw(draft)
    order = draft.order
    if order and order.reason:
        newest = max((event.id for event in draft.snapshot.events), default=0)
        _grant(draft, order.by, order.reason, order.source, order.at, newest)
    standing = _standing(draft)
    event = draft.snapshot.labelling(OVERRIDE_LABEL)
    if event and standing is None:
        if refusal := _refuse_label(draft, event):
            _take_off(draft, f"label-{event.id}", refusal)
            return None
        _grant(draft, event.actor, messages.BY_LABEL, f"label-{event.id}", event.at, event.id)
        standing = _standing(draft)
    if standing is None:
        return None
    if lapse := _carry(draft, standing):
        _take_off(draft, f"lapse-{standing[1].source}", lapse)
        _withdraw(draft, standing[1].source)
        return None
    if OVERRIDE_LABEL not in draft.snapshot.pull.labels:
        draft.steps.append(Label(OVERRIDE_LABEL, on=True))
    return _standing(draft)


def _ended(draft: Draft, override: Override) -> bool:
    return any(
        event.kind == "unlabeled" and event.label == OVERRIDE_LABEL and event.id > override.after
        for event in draft.snapshot.events
    )


def _withdraw(draft: Draft, lapsed: str | None = None) -> None:
    for commit in draft.snapshot.logs:
        live = fold.live_overrides(draft.log(commit), draft.snapshot.pull.number)
        for source, override in {each.source: each for each in live}.items():
            if source == lapsed or _ended(draft, override):
                draft.append(commit, Withdrawn, messages.withdrawn(override.by), source=source)


def _standing(draft: Draft) -> Standing | None:
    verdict = draft.verdict()
    if verdict and verdict.override:
        return draft.head, verdict.override
    for commit in (draft.snapshot.sticky.memory.overridden, draft.head):
        if commit is not None and commit in draft.snapshot.logs:
            live = fold.live_overrides(draft.log(commit), draft.snapshot.pull.number)
            if live:
                return commit, live[-1]
    return None


def _refuse_label(draft: Draft, event: Event) -> str | None:
    snapshot, policy = draft.snapshot, draft.job.policy
    again = messages.command_line(policy.settings.mention, "benchmark", draft.head, (), "why")
    used = any(getattr(fact, "source", "") == f"label-{event.id}" for fact in draft.log(draft.head))
    if event.actor == draft.job.bot or used:
        return messages.no_override_behind_label(again)
    if not policy.may_override(snapshot.roles[event.actor]):
        return messages.lacks_role(event.actor, "Overriding", policy.settings.override_role)
    if snapshot.retargeted_since(event.at):
        return messages.retargeted(again)
    return None if snapshot.was_head(event.at) else messages.unpinned(draft.head, again)


def _grant(draft: Draft, by: str, reason: str, source: str, at: int, after: int) -> None:
    if any(isinstance(f, Override) and f.source == source for f in draft.log(draft.head)):
        return
    # Only a result that was there to be read can have been accepted.
    earlier = [fact for fact, time in draft.snapshot.logs[draft.head].entries if time <= at]
    seen = fold.deciding_run(earlier, draft.snapshot.subject)
    accepts = seen.sizes if isinstance(seen, Finished) and seen.outcome == "blocked" else ""
    fields = {"by": by, "source": source, "after": after, "accepts": accepts}
    draft.append(draft.head, Override, messages.overridden(by, reason), **fields)


def _carry(draft: Draft, standing: Standing) -> str | None:
    """Extend the override to head if head is within it. Returns why it ends, if it does."""
    commit, override = standing
    verdict, memory = draft.verdict(), draft.snapshot.sticky.memory
    if verdict is None or verdict.override:
        return None
    mention = draft.job.policy.settings.mention
    if not override.accepts:
        return messages.lapsed_without_result(override.by, commit, mention)
    accepted = memory.recall(override.accepts)
    if accepted is None:
        return messages.lapsed_unknown(override.by, mention)
    run, delivery = verdict.fact, draft.job.delivery
    if not isinstance(run, Finished) or run.outcome != "blocked":
        return None
    found = delivery.sizes if delivery and delivery.fact == run else memory.recall(run.sizes)
    if found is None:
        # That run's report job may be between its two writes, and will then decide this itself.
        coming = memory.awaiting == run.run
        return None if coming else messages.lapsed_unknown(override.by, mention)
    if worse := sizes.beyond(accepted, found):
        return messages.lapsed_worse(override.by, draft.head, worse, mention)
    # It keeps the sizes first accepted, so that small steps cannot add up.
    carried = override.model_copy(update={"subject": draft.snapshot.subject})
    draft.steps.append(Append(draft.head, carried))
    return None


def _take_off(draft: Draft, key: str, why: str) -> None:
    draft.reply(key, messages.label_removed(OVERRIDE_LABEL, why))
    if OVERRIDE_LABEL in draft.snapshot.pull.labels:
        draft.steps.append(Label(OVERRIDE_LABEL, on=False))
