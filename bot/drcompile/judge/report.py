"""From every shard's measurements to the report."""

import statistics
from collections import Counter
from collections.abc import Sequence
from typing import get_args

from drcompile.config import Settings
from drcompile.explain.annotate import with_causes
from drcompile.judge.verdict import UnfinishedError, judge_row
from drcompile.models.measurements import Environment, Measurements
from drcompile.models.report import Drift, Outcome, PackageChange, Report, Row, Verdict
from drcompile.text import some

# A drift is a median of this many percent, with most of at least this many rows rising.
DRIFT_PERCENT, DRIFT_SHARE, DRIFT_ROWS = 0.25, 0.75, 4
_MAX_NAMES = 10
_WORST_FIRST = {verdict: place for place, verdict in enumerate(get_args(Verdict))}


def judge(parts: Sequence[Measurements], settings: Settings) -> Report:
    """`parts` has one entry per shard. Whatever is wrong with them ends in the outcome "error"."""
    if not parts:
        return Report(base=None, head=None, outcome="error", error="No measurements arrived.")
    first = parts[0]
    settings = settings.for_names(first.exact_tables)
    error = _why_not_comparable(parts)
    rows: list[Row] = []
    if error is None:
        for part in parts:
            for run in part.runs:
                try:
                    row = judge_row(run, settings.rules(run.name), len(first.selected))
                except UnfinishedError:
                    continue
                rows.append(with_causes(row, run, part.changed_lines))
        error = _why_refused(parts, rows, settings) or _what_is_missing(parts, rows)
    rows.sort(key=lambda row: (_WORST_FIRST[row.verdict], -abs(row.change_percent or 0), row.name))
    outcome: Outcome = "error" if error else "blocked" if any(r.blocks for r in rows) else "pass"
    return Report(
        base=first.base or None,
        head=first.head or None,
        outcome=outcome,
        rows=rows,
        error=error,
        dirty=first.dirty,
        suite_size=max(first.suite_size, len(first.selected)),
        environment=first.head_environment,
        packages=_package_changes(first.base_environment, first.head_environment),
        drift=_drift(rows),
        changed_suite=first.changed_suite,
        unmeasured=list(dict.fromkeys(file for part in parts for file in part.unmeasured)),
        changed_settings=first.changed_settings,
        notes=list(dict.fromkeys(note for part in parts for note in part.notes)),
        base_setup_log=next(filter(None, (part.base_setup_log for part in parts)), None),
    )


def _why_not_comparable(parts: Sequence[Measurements]) -> str | None:
    for part in parts:
        if part.error:
            return part.error
        base, head = part.base_environment, part.head_environment
        if base is None or head is None:
            return "The measurements do not say where they were taken. Measure again."
        if (base.machine, base.counter) != (head.machine, head.counter):
            return (
                f"The merge base was counted by {base.counter} on {base.machine}, and head by "
                f"{head.counter} on {head.machine}. Measure both on one machine."
            )
    if len({(p.base, p.head, p.shards, tuple(p.selected)) for p in parts}) > 1:
        return "The shards disagree on the commits or on the list of benchmarks. Re-run all jobs."
    names = Counter(run.name for part in parts for run in part.runs)
    if odd := [name for name, n in names.items() if n > 1] or names.keys() - parts[0].selected:
        return f"Measured twice, or not selected: {some(sorted(odd), _MAX_NAMES)}. Re-run all jobs."
    return None


def _why_refused(
    parts: Sequence[Measurements], rows: Sequence[Row], settings: Settings
) -> str | None:
    """A benchmark that cannot be counted would otherwise pass as `broken_trunk` for ever."""
    runs = (run for part in parts for run in part.runs)
    names = {run.name for run in runs if run.head.refused or (run.edited and run.edited.refused)}
    refused = [
        row
        for row in rows
        if row.name in names and row.verdict in ("broken_trunk", "failure")
        if not settings.rules(row.name).unstable
    ]
    if not refused:
        return None
    return f"Cannot count {some([row.name for row in refused], _MAX_NAMES)}. {refused[0].error}"


def _what_is_missing(parts: Sequence[Measurements], rows: Sequence[Row]) -> str | None:
    shards, judged = parts[0].shards, {row.name for row in rows}
    missing = [name for name in parts[0].selected if name not in judged]
    arrived = {part.shard for part in parts}
    if lost := [str(shard) for shard in range(1, min(shards, 256) + 1) if shard not in arrived]:
        held = f", with {some(missing, _MAX_NAMES)}" if missing else ""
        return (
            f"Shard {some(lost, _MAX_NAMES)} of {shards} is missing{held}. Re-run the failed jobs."
        )
    if missing:
        return f"There are too few samples to judge {some(missing, _MAX_NAMES)}. Measure again."
    if not rows:
        return "No benchmark was measured. Check `suite` in [tool.drcompile]."
    if all(_says_nothing(row) for row in rows):
        return (
            "Nothing was measured: every benchmark fails on both sides or was skipped. "
            "Fix them on the target branch, or run on a machine that has what they need."
        )
    if not any(part.informative for part in parts) and not any(r.blocks and r.error for r in rows):
        return (
            "No benchmark loaded any code from the checkout, and both sides have the same "
            "packages, so the comparison is meaningless. Point `suite` at benchmarks that import "
            "this project, or set `setup` or `overlay`. If the library is in the suite's folder, "
            "set `helpers`."
        )
    return None


def _says_nothing(row: Row) -> bool:
    never_ran = row.verdict == "removed" and not row.base_samples and not row.head_samples
    return never_ran or row.verdict in ("broken_trunk", "skipped")


def _package_changes(base: Environment | None, head: Environment | None) -> list[PackageChange]:
    if base is None or head is None:
        return []
    before, after = ({**side.packages, "Python": side.python} for side in (base, head))
    changes = [
        PackageChange(name=name, base=before.get(name), head=after.get(name))
        for name in before.keys() | after.keys()
        if before.get(name) != after.get(name)
    ]
    return sorted(changes, key=lambda c: (c.name != "torch", None in (c.base, c.head), c.name))


def _drift(rows: Sequence[Row]) -> Drift | None:
    # A row that fell for a reason of its own, as with skipped work, says nothing of the rest.
    changes = [r.change_percent or 0 for r in rows if r.verdict == "unchanged" and not r.work]
    rising = sum(change > 0 for change in changes)
    if len(changes) < max(DRIFT_ROWS, len(rows) / 2) or rising < DRIFT_SHARE * len(changes):
        return None
    median = statistics.median(changes)
    if median < DRIFT_PERCENT:
        return None
    return Drift(percent=round(median, 2), rising=rising, rows=len(changes))
