"""Writes the report comment: the one comment that shows a pull request's current state."""

from dataclasses import replace

from drcompile.gate.merge_bot import comment_parts
from drcompile.gate.reconcile import runs
from drcompile.gate.reconcile.overrides import ActiveOverride
from drcompile.gate.reconcile.pending_writes import PendingWrites
from drcompile.gate.state import blocking_rows, comment_data, gate_state
from drcompile.gate.state.comment_data import CommentMetadata, ReportComment
from drcompile.gate.state.log import (
    HeadSeen,
    OverrideGranted,
    RunFinished,
    RunStarted,
    RunSuperseded,
)
from drcompile.gate.state.snapshot import first_with_key
from drcompile.models.report import BLOCKING, Outcome
from drcompile.render.context import RenderContext
from drcompile.render.markdown import messages
from drcompile.render.markdown.comment import advice_of, results
from drcompile.render.markdown.headline import headline_of, with_checks
from drcompile.render.markdown.merge_bot import reverts
from drcompile.render.markdown.syntax import folded
from drcompile.render.totals import Totals

# Room for the headline, an override's reason and earlier blocking rows, which can change while the
# results stay.
_SPARE = 8000
_EARLIER_ROWS = 100
_EARLIER_TREES = 20


def update(pending: PendingWrites, active: ActiveOverride | None) -> None:
    """Post or edit the report comment, if it is missing or out of date."""
    state, old = pending.state(), pending.snapshot.report_comment
    if state is None or pending.result_is_being_posted():
        return
    exists = first_with_key(pending.snapshot.comments, comment_data.KEY) is not None
    if isinstance(state.entry, HeadSeen) and not (
        exists or active or pending.job.run_result or comment_parts.has_news(pending)
    ):
        return  # The status says all there is to say.
    shown = _with_run_result(
        pending, ReportComment(_updated_metadata(pending, state, active), old.rows), active
    )
    needed = {shown.metadata.result_sizes, *(active[1].accepted if active else ())}
    changes_of = pending.head if _shows_result(pending, state, shown.metadata) else None
    metadata = shown.metadata.model_copy(
        update={"sizes": _rows_to_keep(pending, needed), "changes_of": changes_of}
    )
    parts = [
        comment_data.report_marker(metadata),
        *_sections(pending, state, ReportComment(metadata, shown.rows)),
    ]
    body = "\n\n".join(parts)
    if len(body) > comment_data.MAX_CHARACTERS:  # Somebody has edited the rows.
        metadata = metadata.model_copy(update={"result": ""})
        parts = [
            comment_data.report_marker(metadata),
            *_sections(pending, state, ReportComment(metadata)),
        ]
        body = "\n\n".join(parts)
    pending.upsert_comment(comment_data.KEY, body)


def _rows_to_keep(pending: PendingWrites, needed: set[str]) -> list[blocking_rows.BlockingRows]:
    """Return the blocking rows to store, newest first.

    Some that are not needed now are kept too, since a push can go back to a measured commit.
    """
    metadata, run_result = pending.snapshot.report_comment.metadata, pending.job.run_result
    new = (
        [run_result.blocking_rows]
        if run_result and run_result.blocking_rows not in metadata.sizes
        else []
    )
    kept, room = [], _EARLIER_ROWS
    by_digest = {blocking_rows.digest(rows): rows for rows in [*new, *metadata.sizes]}
    for digest, rows in by_digest.items():
        if digest in needed:
            kept.append(rows)
        elif 0 < len(rows) <= room:
            kept.append(rows)
            room -= len(rows)
    return kept


def _updated_metadata(
    pending: PendingWrites, state: gate_state.GateState, active: ActiveOverride | None
) -> CommentMetadata:
    metadata, authorized = pending.snapshot.report_comment.metadata, pending.job.authorized
    reasons = [
        metadata.reason,
        comment_data.stored_reason(authorized.override_reason or "") if authorized else "",
    ]
    whole = active[1].whole if active else ""
    return metadata.model_copy(
        update={
            "awaiting": state.entry.run if isinstance(state.entry, RunStarted) else None,
            "measuring": _measuring(pending),
            "measured": _measured(pending, state),
            "superseded": _superseded(pending),
            "overridden": active[0] if active else None,
            **comment_parts.metadata(pending),
            "reason": next(
                (reason for reason in reasons if comment_data.reason_digest(reason) == whole), ""
            ),
        }
    )


def _measuring(pending: PendingWrites) -> str | None:
    """Return the commit being measured for head, or else one whose run has yet to be cancelled."""
    if run := pending.run_under_way(pending.head):
        return run.reused_from or pending.head
    earlier = pending.snapshot.report_comment.metadata.measuring
    return earlier if earlier and pending.run_under_way(earlier) else None


def _measured(pending: PendingWrites, state: gate_state.GateState) -> dict[str, str]:
    measured, trees = pending.snapshot.report_comment.metadata.measured, pending.snapshot.trees
    if isinstance(state.entry, HeadSeen) or not trees or not pending.snapshot.pull.open:
        return measured
    others = [(key, commit) for key, commit in measured.items() if key != trees]
    return dict([*others[-_EARLIER_TREES:], (trees, state.entry.reused_from or pending.head)])


def _superseded(pending: PendingWrites) -> tuple[int, int] | None:
    metadata = pending.snapshot.report_comment.metadata
    log = pending.log(metadata.measuring) if metadata.measuring else []
    runs = [(entry.run, entry.attempt) for entry in log if isinstance(entry, RunSuperseded)]
    return runs[-1] if runs else metadata.superseded


def _with_run_result(
    pending: PendingWrites, old: ReportComment, active: ActiveOverride | None
) -> ReportComment:
    """Show the job's result, if it decides its commit and nothing newer is shown already."""
    run_result, head = pending.job.run_result, pending.state()
    state = run_result and pending.state(run_result.head)
    if not run_result or not state or not head or not run_result.matches(state.entry):
        return old
    assert isinstance(state.entry, RunFinished)
    newer = isinstance(head.entry, RunFinished) or old.metadata.run > run_result.entry.run
    reused = isinstance(head.entry, RunFinished) and head.entry.reused_from == run_result.head
    if run_result.head != pending.head and newer and not reused:
        return old
    accepted = old.metadata.accepted_by(active[1]) if active else []
    metadata = old.metadata.model_copy(
        update={
            "result": comment_data.result_name(run_result.head, state.entry),
            "run": run_result.entry.run,
            "result_sizes": run_result.entry.rows_digest,
            "tally": dict(run_result.totals.tally),
            "checked": run_result.totals.checked,
            "unmeasured": run_result.totals.unmeasured,
            "same_commit": run_result.totals.same_commit,
            "warnings": run_result.totals.warnings,
            "changes": run_result.changes,
            "sizes": [
                run_result.blocking_rows,
                *(rows for rows in accepted if rows != run_result.blocking_rows),
            ],
        }
    )
    if old.metadata.result == metadata.result and old.rows:
        return ReportComment(metadata, old.rows)
    room = comment_data.MAX_CHARACTERS - _SPARE - len(comment_data.report_marker(metadata))
    room -= comment_parts.room_needed(pending)
    if run_result.report is None:
        return ReportComment(metadata)
    return ReportComment(metadata, results(run_result.report, run_result.context, room))


def _shows_result(
    pending: PendingWrites, state: gate_state.GateState, metadata: CommentMetadata
) -> bool:
    """Whether the comment has the result that decides head."""
    entry = state.entry
    return isinstance(entry, RunFinished) and metadata.result == comment_data.result_name(
        pending.head, entry
    )


def _sections(
    pending: PendingWrites, state: gate_state.GateState, shown: ReportComment
) -> list[str]:
    entry, settings = state.entry, pending.job.policy.settings
    override = state.shown if isinstance(state.shown, OverrideGranted) else None
    current = _shows_result(pending, state, shown.metadata)
    parts = [f"## {_headline(pending, state, override, shown.metadata if current else None)}"]
    if current and isinstance(entry, RunFinished) and entry.reverts:
        parts.append(reverts.exact_note(entry.reverts))
    if override:
        reason, carries = shown.metadata.reason_for(override), shown.metadata.accepted_by(override)
        link = _link_to(pending, override) if reason.endswith("…") else None
        parts.append(messages.override_terms(reason, link, bool(carries)))
    if isinstance(entry, RunStarted):
        merge_base = pending.snapshot.comparison.merge_base or ""
        parts.append(messages.measuring(pending.head, merge_base, settings.jobs, entry.url))
    elif state.phase == "waiting":
        how_to_measure = messages.not_measured(
            pending.head, settings.mention, pending.snapshot.pull.fork
        )
        parts.append(f"{_why_no_result(pending)} {how_to_measure}".strip())
    elif not (current and shown.rows):
        parts.append(messages.latest_status(pending.head, entry.text, entry.url))
    if not isinstance(entry, HeadSeen) and entry.reused_from:
        parts.append(messages.same_trees(pending.head, entry.reused_from))
        if gate_state.is_conclusive(entry):
            fork = pending.snapshot.pull.fork
            parts[-1] += f" {messages.not_measured(pending.head, settings.mention, fork)}"
    if shown.rows:
        advice = _advice(pending, state, override, shown.metadata) if current else None
        rows = comment_data.enclose(shown.rows, advice)
        parts.append(rows if current else folded(messages.EARLIER, [rows]))
    return [*parts, *comment_parts.sections(pending, shown.metadata.changes if current else None)]


def _advice(
    pending: PendingWrites,
    state: gate_state.GateState,
    override: OverrideGranted | None,
    metadata: CommentMetadata,
) -> str | None:
    if state.phase not in ("blocked", "error"):
        return None
    return advice_of(state.phase, metadata.totals, _context(pending, state, override))


def _context(
    pending: PendingWrites, state: gate_state.GateState, override: OverrideGranted | None
) -> RenderContext:
    policy = pending.job.policy
    return RenderContext(
        mention=policy.settings.mention,
        report_only=policy.mode != "block",
        overridden_by=override.by if override else None,
        pending=policy.settings.jobs if state.phase == "running" else 0,
        checks=comment_parts.tally(pending.snapshot),
    )


def _link_to(pending: PendingWrites, override: OverrideGranted) -> str:
    """Return the URL of the comment that granted the override."""
    anchor = f"issuecomment-{override.source.removeprefix('comment-')}"
    return f"{pending.job.repository_url}/pull/{override.pull}#{anchor}"


def _why_no_result(pending: PendingWrites) -> str:
    """Explain why head's earlier result no longer counts. Empty if it never had one."""
    if runs.is_outdated(pending):
        return messages.SETTINGS_CHANGED
    logged = any(isinstance(entry, RunFinished) for entry in pending.log(pending.head))
    expired = pending.snapshot.report_comment.metadata.is_of(pending.head) and not logged
    return messages.RESULT_EXPIRED if expired else ""


def _headline(
    pending: PendingWrites,
    state: gate_state.GateState,
    override: OverrideGranted | None,
    metadata: CommentMetadata | None,
) -> str:
    phase, checks = state.phase, comment_parts.tally(pending.snapshot)
    if phase in ("waiting", "running") and override:
        return with_checks(*messages.unmeasured_headline(override.by), checks)
    if phase in messages.HEADLINES:
        return with_checks(*messages.HEADLINES[phase], checks)
    if isinstance(state.entry, RunFinished) and state.entry.reverts:
        return with_checks("✅", reverts.EXACT_HEADLINE, checks)
    if pending.snapshot.comparison.squashed_parent and not override:
        return with_checks(*messages.NEEDS_REBASE, checks)
    totals = metadata.totals if metadata else None
    if totals is None and phase == "pass":
        # The rows are gone, and the line below says what was checked.
        return with_checks(*messages.PASSED, checks)
    totals = totals or Totals()
    if phase == "blocked" and not any(totals.tally.get(verdict) for verdict in BLOCKING):
        return with_checks(*messages.blocked_headline(override.by if override else None), checks)
    outcome: Outcome = "error" if phase == "error" else "blocked" if phase == "blocked" else "pass"
    if phase == "pass":  # Anyone who can write may have edited the tally.
        totals = replace(totals, tally={v: n for v, n in totals.tally.items() if v not in BLOCKING})
    return headline_of(outcome, totals, _context(pending, state, override))
