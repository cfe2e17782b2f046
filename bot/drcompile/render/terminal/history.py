"""The output of the `drcompile history` commands."""

from collections.abc import Sequence
from datetime import datetime

from rich.console import RenderableType
from rich.text import Text

from drcompile.config import Settings
from drcompile.models.history import LandedCommit, Record, RecordedCause, RecordedResult
from drcompile.models.history_summary import BenchmarkTrend, Landing, Rise, Summary
from drcompile.render import cost_totals, numbers
from drcompile.render.context import location
from drcompile.render.terminal.compare import plain_table
from drcompile.text import counted, one_line, some
from drcompile.trend import creep, health
from drcompile.trend.chain import Point, Trend
from drcompile.trend.cost_creep import Standing, creeping_costs, notable_costs, standings
from drcompile.trend.replay import blockers

THRESHOLDS = (0.5, 1.0, 2.0, 5.0, 10.0)
_BARS, _WIDTH = "▁▂▃▄▅▆▇█", 30
_MAX_PLATFORM_CHANGES = 5


def commit_line(change: LandedCommit) -> str:
    """Format a commit's short SHA, subject and pull request number."""
    subject = one_line(change.subject, 80)
    number = f" (#{change.pull})" if change.pull and f"#{change.pull}" not in subject else ""
    return f"{change.commit[:7]} {subject}{number}"


def record_lines(record: Record) -> list[str]:
    """Show a recorded commit, and under it each benchmark with something to report."""
    lines = [
        f"{one_line(name)}: {words}"
        for name, result in record.steps.items()
        if (words := _notable(result))
    ]
    if record.error:
        lines.append(f"not measured: {one_line(record.error)}")
    for name, check in record.checks.items():
        comparable = check.change_percent is not None
        outcome = (
            _change(check.change_percent or 0, check.margin) if comparable else "not comparable"
        )
        lines.append(f"{one_line(name)}: re-measured against {(check.base or '')[:7]}, {outcome}")
    span = record.at.position - record.previous.position
    title = f"{record.at.commit[:7]} {one_line(record.subject, 80)}"
    title += f" (and {counted(span - 1, 'commit')} before it)" if span > 1 else ""
    return [title, *(f"    {line}" for line in lines)]


def replay(records: Sequence[Record], settings: Settings) -> list[RenderableType]:
    """Show how many commits the gate would have blocked, at several thresholds.

    Only a commit that was compared with its own parent can be judged.
    """
    single = [
        record
        for record in records
        if record.at.position - record.previous.position == 1 and not record.error
    ]
    if not single:
        return []
    blocked = [record for record in single if blockers(record, settings)]
    parts: list[RenderableType] = [
        f"\nThe gate would have blocked {len(blocked)} of {counted(len(single), 'commit')}"
        + (f": {some([record.at.commit[:7] for record in blocked], 10)}." if blocked else ".")
    ]
    if others := len(records) - len(single):
        parts.append(f"That leaves out {others}, which could not be compared with a parent.")
    if len(single) == 1:
        return parts
    table = plain_table([], ["Threshold", "Blocked", "As regressions", "For other reasons"])
    for_other_reasons = sum(bool(blockers(record, settings, float("inf"))) for record in single)
    for threshold in sorted({*THRESHOLDS, settings.threshold}):
        count = sum(bool(blockers(record, settings, threshold)) for record in single)
        table.add_row(
            f"{threshold:g}%", str(count), str(count - for_other_reasons), str(for_other_reasons)
        )
    return [*parts, "", table]


def alarms(summary: Summary, settings: Settings, now: datetime) -> list[str]:
    """List the benchmarks that are over their creep budget or not gating."""
    lines = []
    for name, benchmark in creep.creeping(summary, settings).items():
        budget = settings.rules(name).creep_budget
        lines += [
            f"\nCreep: {one_line(name)} has risen {benchmark.creep_percent:+.2f}% since "
            f"{benchmark.anchor.commit[:7]}, over its budget of {budget:g}%.",
            *_contributions(benchmark),
        ]
    for name, over in creeping_costs(summary, settings).items():
        anchor, budget = summary.benchmarks[name].anchor, settings.rules(name).creep_budget
        for cost in over:
            lines += [
                f"\nCreep: {one_line(name)} has risen in {_total(cost)} since "
                f"{anchor.commit[:7]}, over its budget of {budget:g}%.",
                *_cost_contributions(cost),
            ]
    if lines:
        lines.append("To accept it, run `drcompile history anchor`.")
    for name, benchmark in creep.silent(summary, now).items():
        since = benchmark.silent_since and f"{benchmark.silent_since.date:%Y-%m-%d}"
        lines.append(
            f"\n{one_line(name)} has not been gating since {since}: it is {benchmark.silence}."
        )
    return lines


def overview(
    trend: Trend, names: Sequence[str], settings: Settings, now: datetime, *, detailed: bool
) -> list[RenderableType]:
    """Show the trend, creep and state of each named benchmark."""
    summary, tip = trend.summary, trend.entries[-1].at
    benchmarks = {name: summary.benchmarks[name] for name in names}
    selected = summary.model_copy(update={"benchmarks": benchmarks})
    over, over_in_costs = creep.creeping(summary, settings), creeping_costs(selected, settings)
    table = plain_table(["Benchmark", "Trend"], ["Count", "Anchor", "Creep", "Budget", "State"])
    for name, benchmark in sorted(benchmarks.items(), key=lambda item: -item[1].creep_percent):
        table.add_row(
            Text(one_line(name)),
            _sparkline(trend.points.get(name, [])),
            numbers.count(benchmark.count),
            benchmark.anchor.commit[:7],
            Text(f"{benchmark.creep_percent:+z.2f}%", style="bold red" if name in over else ""),
            f"{settings.rules(name).creep_budget:g}%",
            _state(
                benchmark, name in over or name in over_in_costs, settings.rules(name).creep_budget
            ),
        )
    parts: list[RenderableType] = [
        f"{counted(summary.records, 'record')}, up to {tip.commit[:7]} of {tip.date:%Y-%m-%d}.\n",
        table,
        *_other_costs(selected, settings),
        *alarms(selected, settings, now),
    ]
    for name, benchmark in benchmarks.items():
        if detailed and benchmark.rises and name not in over:
            parts += [
                f"\n{one_line(name)} since {benchmark.anchor.commit[:7]}:",
                *_contributions(benchmark),
            ]
        for cost in standings(benchmark, settings.rules(name)) if detailed else ():
            if cost.rises and not cost.creeping:
                parts += [
                    f"\n{one_line(name)} since {benchmark.anchor.commit[:7]}, in {_total(cost)}:",
                    *_cost_contributions(cost),
                ]
    if moves := [entry for entry in trend.entries if entry.moved]:
        parts.append(f"\nThe environment changed {counted(len(moves), 'time')}, last at:")
        parts += [
            f"  {entry.at.commit[:7]} {one_line('; '.join(entry.moved))}"
            for entry in moves[-_MAX_PLATFORM_CHANGES:]
        ]
    return parts


def _other_costs(summary: Summary, settings: Settings) -> list[RenderableType]:
    """Tabulate the costs that are over their budget, or that a commit clearly raised."""
    if not (notable := notable_costs(summary, settings)):
        return []
    table = plain_table(["Benchmark", "Other cost", "Since the anchor", "Most from", "State"])
    for name, costs in notable.items():
        for cost in costs:
            table.add_row(
                Text(one_line(name)),
                cost_totals.name_of(cost.measure),
                cost_totals.since_anchor(cost),
                _short_span(cost.rises[0]) if cost.rises else numbers.NOTHING,
                cost_totals.state(cost),
            )
    return ["", table]


def _total(cost: Standing) -> str:
    return f"{cost_totals.name_of(cost.measure)}, {cost_totals.since_anchor(cost)}"


def _state(benchmark: BenchmarkTrend, confirmed: bool, budget: float) -> str:
    if benchmark.broken and benchmark.broken_since:
        return f"broken since {benchmark.broken_since.commit[:7]}"
    over = "over, not yet re-measured" if benchmark.creep_percent > budget else ""
    return benchmark.silence or (
        "creeping" if confirmed else over if benchmark.count else "skipped"
    )


def _contributions(benchmark: BenchmarkTrend) -> list[str]:
    return _largest([line for rise in benchmark.rises for line in _rise(rise)])


def _cost_contributions(cost: Standing) -> list[str]:
    sizes = (cost_totals.added(rise.added[cost.name], cost.measure.unit) for rise in cost.rises)
    pairs = zip(cost.rises, sizes, strict=True)
    return _largest([line for rise, size in pairs for line in _landing(rise, size)])


def _largest(lines: Sequence[str]) -> list[str]:
    if not lines:
        return ["  No single commit stands out from the noise."]
    return ["  The commits that added most:", *lines]


def _rise(rise: Rise) -> list[str]:
    return _landing(rise, _change(rise.percent, rise.margin), rise.cause)


def _short_span(rise: Landing) -> str:
    return rise.at.commit[:7] if rise.commits == 1 else f"{rise.base[:7]}..{rise.at.commit[:7]}"


def _landing(rise: Landing, size: str, cause: RecordedCause | None = None) -> list[str]:
    span = f"{rise.base[:7]}..{rise.at.commit[:7]}, {counted(rise.commits, 'commit')}"
    what = commit_line(rise.changes[-1]) if rise.commits == 1 and rise.changes else span
    under = [_cause(cause)] if cause else []
    under += [
        f"{change.commit[:7]} was overridden by {one_line(override.by)}: "
        f"{one_line(override.reason)}"
        for change in rise.changes
        if (override := change.override)
    ]
    return [
        f"  {size:>15}  {what}",
        *(" " * 21 + line for line in under),
    ]


def _notable(result: RecordedResult) -> str:
    ordinary = result.verdict in ("unchanged", "unaffected", "skipped")
    words = [] if ordinary else [result.verdict.replace("_", " ")]
    if result.clear and result.change_percent is not None and not health.fails(result):
        since = f" since {result.base[:7]}" if result.base else ""
        words.append(_change(result.change_percent, result.margin) + since)
        words += [_cause(result.cause)] if result.cause else []
    return ", ".join([*words, *cost_totals.clear_rises(result)])


def _change(percent: float, margin: float) -> str:
    return f"{percent:+z.2f}% ± {margin:.2f}"


def _cause(cause: RecordedCause) -> str:
    return one_line(f"in {cause.function}, {location(cause.file, cause.line)}")


def _sparkline(points: Sequence[Point]) -> str:
    """Draw the levels. The scale is at least 2%, so that noise does not look like a trend."""
    shown = min(len(points), _WIDTH)
    levels = [points[(index + 1) * len(points) // shown - 1].level for index in range(shown)]
    low = min(levels, default=1)
    span = max(max(levels, default=1) - low, 0.02 * low)
    return "".join(_BARS[round((level - low) / span * (len(_BARS) - 1))] for level in levels)
