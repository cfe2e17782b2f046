"""The first line of a report. It vouches for a merge only if the other checks were read."""

from collections import Counter
from collections.abc import Sequence

from drcompile.models.checks import CheckTally
from drcompile.models.report import Outcome, Report, Verdict
from drcompile.render.context import RenderContext
from drcompile.render.markdown.syntax import escape
from drcompile.render.totals import Totals, totals_of
from drcompile.text import counted

_NOUNS: dict[Verdict, str] = {
    "regression": "Regression",
    "failure": "New Failure",
    "changed": "Changed Benchmark",
}
_UNRELATED: tuple[Verdict, ...] = ("flaky", "broken_trunk", "unstable")
_MAY_MERGE = "✅ You can merge normally!"


def headline(report: Report, context: RenderContext) -> str:
    """Sum up a report in one line."""
    return headline_of(report.outcome, totals_of(report), context)


def headline_of(outcome: Outcome, totals: Totals, context: RenderContext) -> str:
    """Write the headline from the totals, which are all that a posted comment keeps."""
    tally, checks = Counter(totals.tally), context.checks
    tally["failure"] += checks.new
    blocking = [counted(tally[verdict], noun) for verdict, noun in _NOUNS.items() if tally[verdict]]
    unrelated = sum(tally[verdict] for verdict in _UNRELATED)
    rest = [counted(totals.warnings, "Warning")] if totals.warnings else []
    rest += _others(context.pending, unrelated, checks)
    failed = outcome == "error" and not context.pending
    summary = ", ".join([*(["Could not measure"] if failed else []), *blocking, *rest])
    if not blocking and not failed:
        return f"⏳ {summary}" if context.pending else _passing(totals, rest, context)
    if checks.new:  # Neither an override nor report mode applies to those.
        return f"❌ {summary}"
    if context.overridden_by:
        return f"⚠️ Overridden by {escape(context.overridden_by, 60)}: {summary}"
    if context.report_only:
        return f"⚠️ {summary} (report only)"
    return f"{'🚧' if failed else '❌'} {summary}"


def _passing(totals: Totals, asides: Sequence[str], context: RenderContext) -> str:
    if totals.same_commit:
        return "⚠️ Head and the merge base are the same commit. Are the arguments swapped?"
    if not_counted := totals.tally.get("not_counted"):
        return f"🔎 Nothing blocks so far ({', '.join([f'{not_counted:,} Not Counted', *asides])})"
    if 0 < totals.checked < totals.rows:
        asides = [f"{totals.checked:,} of {totals.rows:,} Checked", *asides]
    if totals.unmeasured:
        asides = [*asides, f"{counted(totals.unmeasured, 'Changed File')} Not Measured"]
    if not totals.checked:
        claim = "⚠️ No benchmark was checked"
    elif context.selection:
        claim = "🔎 No regression in this selection"
    elif context.checks.pending:
        claim = "⏳ No failures so far"
    else:
        claim = _MAY_MERGE if context.checks.complete else "✅ No benchmark regressed"
    return f"{claim} ({', '.join(asides)})" if asides else claim


def with_checks(icon: str, claim: str, checks: CheckTally) -> str:
    """Write the headline of a pull request that has no result to count."""
    rest = _others(0, 0, checks)
    if checks.new:
        return f"❌ {', '.join([counted(checks.new, _NOUNS['failure']), *rest])} ({claim})"
    if icon == "✅" and checks.complete and not checks.pending:
        return f"{_MAY_MERGE} ({', '.join([claim, *rest])})"
    icon = "⏳" if icon == "✅" and checks.pending else icon
    return f"{icon} {claim}" + (f" ({', '.join(rest)})" if rest else "")


def _others(pending: int, unrelated: int, checks: CheckTally) -> list[str]:
    """Count the benchmarks and the other checks that do not block, or not yet."""
    pending, unrelated = pending + checks.pending, unrelated + checks.unrelated
    failures = counted(unrelated, "Unrelated Failure")
    parts = [f"{pending:,} Pending", failures if checks.unrelated else f"{unrelated:,} Unrelated"]
    return [part for part, count in zip(parts, (pending, unrelated), strict=True) if count]
