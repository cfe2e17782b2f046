"""The one comment that shows how a pull request stands."""

from dataclasses import replace

from drcompile.gate.reconcile import runs
from drcompile.gate.reconcile.draft import PendingWrites
from drcompile.gate.reconcile.overrides import ActiveOverride
from drcompile.gate.state import blocking_rows, comment_data, gate_state
from drcompile.gate.state.comment_data import CommentMetadata, ReportComment
from drcompile.gate.state.log import HeadSeen, OverrideGranted, RunFinished, RunStarted
from drcompile.gate.state.snapshot import first_with_key
from drcompile.models.report import BLOCKING, Outcome
from drcompile.render.context import RenderContext
from drcompile.render.markdown import messages
from drcompile.render.markdown.comment import advice_of, headline_of, results
from drcompile.render.markdown.syntax import folded
from drcompile.render.totals import Totals

# For the headline, an override's reason and earlier sizes, which can change while the rows stay.
_SPARE = 8000
_EARLIER_ROWS = 100


def update(draft: PendingWrites, standing: ActiveOverride | None) -> None:
    verdict, old = draft.verdict(), draft.snapshot.sticky
    if verdict is None or draft.result_is_coming():
        return
    exists = first_with_key(draft.snapshot.comments, comment_data.KEY) is not None
    if isinstance(verdict.fact, HeadSeen) and not (exists or standing or draft.job.delivery):
        return  # The status says all there is to say.
    shown = _with_delivery(
        draft, ReportComment(_remember(draft, verdict, standing), old.rows), standing
    )
    needed = {shown.memory.result_sizes, *(standing[1].accepted if standing else ())}
    memory = shown.memory.model_copy(update={"sizes": _sizes_to_keep(draft, needed)})
    parts = [
        comment_data.report_marker(memory),
        *_words(draft, verdict, ReportComment(memory, shown.rows)),
    ]
    body = "\n\n".join(parts)
    if len(body) > comment_data.MAX_CHARACTERS:  # Somebody has edited the rows.
        memory = memory.model_copy(update={"result": ""})
        parts = [comment_data.report_marker(memory), *_words(draft, verdict, ReportComment(memory))]
        body = "\n\n".join(parts)
    draft.write(comment_data.KEY, body)


def _sizes_to_keep(draft: PendingWrites, needed: set[str]) -> list[blocking_rows.BlockingRows]:
    """Newest first. Some earlier ones too, since a push can go back to a measured commit."""
    memory, delivery = draft.snapshot.sticky.memory, draft.job.delivery
    new = [delivery.sizes] if delivery and delivery.sizes not in memory.sizes else []
    kept, room = [], _EARLIER_ROWS
    for digest, each in {
        blocking_rows.digest(each): each for each in [*new, *memory.sizes]
    }.items():
        if digest in needed:
            kept.append(each)
        elif 0 < len(each) <= room:
            kept.append(each)
            room -= len(each)
    return kept


def _remember(
    draft: PendingWrites, verdict: gate_state.GateState, standing: ActiveOverride | None
) -> CommentMetadata:
    memory, order = draft.snapshot.sticky.memory, draft.job.order
    reasons = [memory.reason, comment_data.kept_reason(order.reason or "") if order else ""]
    whole = standing[1].whole if standing else ""
    return memory.model_copy(
        update={
            "awaiting": verdict.fact.run if isinstance(verdict.fact, RunStarted) else None,
            "overridden": standing[0] if standing else None,
            "reason": next(
                (each for each in reasons if comment_data.reason_digest(each) == whole), ""
            ),
        }
    )


def _with_delivery(
    draft: PendingWrites, old: ReportComment, standing: ActiveOverride | None
) -> ReportComment:
    """A result is shown if it decides its commit, and nothing newer is shown already."""
    delivery, head = draft.job.delivery, draft.verdict()
    verdict = delivery and draft.verdict(delivery.head)
    if not delivery or not verdict or not head or not delivery.tells_of(verdict.fact):
        return old
    assert isinstance(verdict.fact, RunFinished)
    newer = isinstance(head.fact, RunFinished) or old.memory.run > delivery.fact.run
    if delivery.head != draft.head and newer:
        return old
    accepted = old.memory.accepted_by(standing[1]) if standing else []
    memory = old.memory.model_copy(
        update={
            "result": comment_data.result_name(delivery.head, verdict.fact),
            "run": delivery.fact.run,
            "result_sizes": delivery.fact.sizes,
            "tally": dict(delivery.totals.tally),
            "checked": delivery.totals.checked,
            "unmeasured": delivery.totals.unmeasured,
            "same_commit": delivery.totals.same_commit,
            "sizes": [delivery.sizes, *(each for each in accepted if each != delivery.sizes)],
        }
    )
    if old.memory.result == memory.result and old.rows:
        return ReportComment(memory, old.rows)
    room = comment_data.MAX_CHARACTERS - _SPARE - len(comment_data.report_marker(memory))
    if delivery.report is None:
        return ReportComment(memory)
    return ReportComment(memory, results(delivery.report, delivery.context, room))


def _words(draft: PendingWrites, verdict: gate_state.GateState, shown: ReportComment) -> list[str]:
    fact, settings = verdict.fact, draft.job.policy.settings
    override = verdict.shown if isinstance(verdict.shown, OverrideGranted) else None
    current = isinstance(fact, RunFinished) and shown.memory.result == comment_data.result_name(
        draft.head, fact
    )
    parts = [f"## {_headline(draft, verdict, override, shown.memory if current else None)}"]
    if override:
        reason, carries = shown.memory.reason_for(override), shown.memory.accepted_by(override)
        link = _link_to(draft, override) if reason.endswith("…") else None
        parts.append(messages.override_terms(reason, link, bool(carries)))
    if isinstance(fact, RunStarted):
        merge_base = draft.snapshot.comparison.merge_base or ""
        parts.append(messages.measuring(draft.head, merge_base, settings.shards, fact.url))
    elif verdict.stage == "waiting":
        ask = messages.not_measured(draft.head, settings.mention, draft.snapshot.pull.fork)
        parts.append(f"{_why_no_result(draft)} {ask}".strip())
    elif not (current and shown.rows):
        parts.append(messages.standing(draft.head, fact.text, fact.url))
    if shown.rows:
        advice = _advice(draft, verdict, override, shown.memory) if current else None
        rows = comment_data.enclose(shown.rows, advice)
        parts.append(rows if current else folded(messages.EARLIER, [rows]))
    return parts


def _advice(
    draft: PendingWrites,
    verdict: gate_state.GateState,
    override: OverrideGranted | None,
    memory: CommentMetadata,
) -> str | None:
    if verdict.stage not in ("blocked", "error"):
        return None
    return advice_of(verdict.stage, memory.totals, _context(draft, verdict, override))


def _context(
    draft: PendingWrites, verdict: gate_state.GateState, override: OverrideGranted | None
) -> RenderContext:
    policy = draft.job.policy
    return RenderContext(
        mention=policy.settings.mention,
        report_only=policy.mode != "block",
        overridden_by=override.by if override else None,
        pending=policy.settings.shards if verdict.stage == "running" else 0,
    )


def _link_to(draft: PendingWrites, override: OverrideGranted) -> str:
    """The comment that gave it."""
    anchor = f"issuecomment-{override.source.removeprefix('comment-')}"
    return f"{draft.job.repository_url}/pull/{override.pull}#{anchor}"


def _why_no_result(draft: PendingWrites) -> str:
    """For a commit that once had one."""
    if runs.is_outdated(draft):
        return messages.SETTINGS_CHANGED
    logged = any(isinstance(fact, RunFinished) for fact in draft.log(draft.head))
    expired = draft.snapshot.sticky.memory.is_of(draft.head) and not logged
    return messages.RESULT_EXPIRED if expired else ""


def _headline(
    draft: PendingWrites,
    verdict: gate_state.GateState,
    override: OverrideGranted | None,
    memory: CommentMetadata | None,
) -> str:
    stage = verdict.stage
    if stage in ("waiting", "running") and override:
        return messages.unmeasured_headline(override.by)
    if stage in messages.HEADLINES:
        return messages.HEADLINES[stage]
    totals = memory.totals if memory else None
    if totals is None and stage == "pass":
        return messages.PASSED  # The rows are gone, and the line below says what was checked.
    totals = totals or Totals()
    if stage == "blocked" and not any(totals.tally.get(each) for each in BLOCKING):
        return messages.blocked_headline(override.by if override else None)
    outcome: Outcome = "error" if stage == "error" else "blocked" if stage == "blocked" else "pass"
    if stage == "pass":  # Anyone who can write may have edited the tally.
        totals = replace(totals, tally={v: n for v, n in totals.tally.items() if v not in BLOCKING})
    return headline_of(outcome, totals, _context(draft, verdict, override))
