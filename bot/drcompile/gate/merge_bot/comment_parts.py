"""What the other checks, the stack and a waiting merge add to the report comment."""

import itertools
from collections.abc import Mapping

from drcompile.gate.reconcile.pending_writes import PendingWrites
from drcompile.gate.state import merge_state
from drcompile.gate.state.snapshot import Snapshot
from drcompile.models.checks import CheckTally
from drcompile.models.report import Report
from drcompile.render.markdown.merge_bot import checks, stack

_MOST_CHANGES, _SMALLEST_PERCENT = 40, 0.1
_MOST_FINDINGS, _FINDING_CHARACTERS = 40, 200


def largest_changes(report: Report) -> dict[str, float] | None:
    """The changes to keep for a stack's total. None if the report has no result."""
    changes = [
        (row.name[:100], round(row.change_percent, 2))
        for row in report.rows
        if row.change_percent and row.verdict != "flaky"
        if -99.99 < row.change_percent < 1e6 and abs(row.change_percent) >= _SMALLEST_PERCENT
    ]
    changes.sort(key=lambda change: -abs(change[1]))
    return None if report.outcome == "error" else dict(changes[:_MOST_CHANGES])


def tally(snapshot: Snapshot) -> CheckTally:
    others = snapshot.others
    if others is None or others.unread:
        return CheckTally()
    new = len(others.new)
    return CheckTally(new, len(others.pending), len(others.failures) - new, _may_land(snapshot))


def _may_land(snapshot: Snapshot) -> bool:
    """Whether its stack, if it has one, is no obstacle. A plain one always is."""
    if not (own := snapshot.stack):
        return True
    return bool(own.commits) and all(layer.state in ("success", "landed") for layer in own.below)


def has_news(pending: PendingWrites) -> bool:
    """Whether there is reason for a comment before there is a run."""
    snapshot, others = pending.snapshot, pending.snapshot.others
    return bool(
        (others and (others.checks or others.unread))
        or (snapshot.stack and snapshot.stack.below)
        or snapshot.comparison.squashed_parent
        or (others and metadata(pending)["merging"])
    )


def metadata(pending: PendingWrites) -> dict[str, object]:
    """The fields of the comment's hidden data."""
    others, pull = pending.snapshot.others, pending.snapshot.pull
    waiting = merge_state.open_requests(pending.log(pull.head), pull.number)
    fields: dict[str, object] = {"merging": pull.head if waiting else None}
    if others and not others.unread:
        fields["failing"] = pull.head if others.new else None
        fields["logs"] = dict(itertools.islice(others.findings.items(), _MOST_FINDINGS))
    return fields


def room_needed(pending: PendingWrites) -> int:
    """The characters to keep free beside the results, which are rendered only once."""
    for_checks = checks.MAX_CHARACTERS + _MOST_FINDINGS * _FINDING_CHARACTERS
    for_stack = stack.MAX_CHARACTERS if pending.snapshot.stack else 0
    return for_checks * pending.job.policy.settings.other_checks + for_stack


def sections(pending: PendingWrites, changes: Mapping[str, float] | None) -> list[str]:
    """The sections below the results. `changes` are head's own, if it has a result."""
    snapshot = pending.snapshot
    parts = [
        snapshot.others and checks.section(snapshot.others),
        snapshot.stack and stack.section(snapshot.stack, changes),
    ]
    return [part for part in parts if part]
