"""Trunk's record for the terminal."""

from collections.abc import Sequence
from datetime import datetime

from rich.console import RenderableType
from rich.text import Text

from drcompile.config import Settings
from drcompile.models.history import LandedCommit, Record, RecordedCause, RecordedResult
from drcompile.models.history_summary import BenchmarkTrend, Rise, Summary
from drcompile.render import numbers
from drcompile.render.context import place_of
from drcompile.render.terminal.compare import plain_table
from drcompile.text import counted, one_line, some
from drcompile.trend import creep, health
from drcompile.trend.chain import Point, Trend
from drcompile.trend.replay import blockers

THRESHOLDS = (0.5, 1.0, 2.0, 5.0, 10.0)
_BARS, _WIDTH = "▁▂▃▄▅▆▇█", 30
_MOST_MOVES = 5


def commit_line(change: LandedCommit) -> str:
    subject = one_line(change.subject, 80)
    number = f" (#{change.pull})" if change.pull and f"#{change.pull}" not in subject else ""
    return f"{change.commit[:7]} {subject}{number}"


def record_lines(record: Record) -> list[str]:
    """The commit, and under it each benchmark that has something to say."""
    said = [f"{one_line(n)}: {words}" for n, s in record.steps.items() if (words := _news(s))]
    if record.error:
        said.append(f"not measured: {one_line(record.error)}")
    for name, check in record.checks.items():
        known = check.change_percent is not None
        found = _change(check.change_percent or 0, check.margin) if known else "not comparable"
        said.append(f"{one_line(name)}: re-measured against {(check.base or '')[:7]}, {found}")
    span = record.at.position - record.previous.position
    title = f"{record.at.commit[:7]} {one_line(record.subject, 80)}"
    title += f" (and {counted(span - 1, 'commit')} before it)" if span > 1 else ""
    return [title, *(f"    {line}" for line in said)]


def replay(records: Sequence[Record], settings: Settings) -> list[RenderableType]:
    """Only a commit that was compared with its own parent says what the gate would have done."""
    single = [r for r in records if r.at.position - r.previous.position == 1 and not r.error]
    if not single:
        return []
    blocked = [record for record in single if blockers(record, settings)]
    parts: list[RenderableType] = [
        f"\nThe gate would have blocked {len(blocked)} of {counted(len(single), 'commit')}"
        + (f": {some([r.at.commit[:7] for r in blocked], 10)}." if blocked else ".")
    ]
    if others := len(records) - len(single):
        parts.append(f"That leaves out {others}, which could not be compared with a parent.")
    if len(single) == 1:
        return parts
    table = plain_table([], ["Threshold", "Blocked", "As regressions", "For other reasons"])
    anyway = sum(bool(blockers(record, settings, float("inf"))) for record in single)
    for threshold in sorted({*THRESHOLDS, settings.threshold}):
        count = sum(bool(blockers(record, settings, threshold)) for record in single)
        table.add_row(f"{threshold:g}%", str(count), str(count - anyway), str(anyway))
    return [*parts, "", table]


def alarms(summary: Summary, settings: Settings, now: datetime) -> list[str]:
    lines = []
    for name, track in creep.creeping(summary, settings).items():
        budget = settings.rules(name).creep_budget
        lines += [
            f"\nCreep: {one_line(name)} has risen {track.creep_percent:+.2f}% since "
            f"{track.anchor.commit[:7]}, over its budget of {budget:g}%.",
            *_contributions(track),
        ]
    if lines:
        lines.append("To accept it, run `drcompile history anchor`.")
    for name, track in creep.silent(summary, now).items():
        since = track.silent_since and f"{track.silent_since.date:%Y-%m-%d}"
        lines.append(
            f"\n{one_line(name)} has not been gating since {since}: it is {track.silence}."
        )
    return lines


def overview(
    trend: Trend, names: Sequence[str], settings: Settings, now: datetime, *, detailed: bool
) -> list[RenderableType]:
    summary, tip = trend.summary, trend.entries[-1].at
    tracks = {name: summary.benchmarks[name] for name in names}
    over = creep.creeping(summary, settings)
    table = plain_table(["Benchmark", "Trend"], ["Count", "Anchor", "Creep", "Budget", "State"])
    for name, track in sorted(tracks.items(), key=lambda each: -each[1].creep_percent):
        table.add_row(
            Text(one_line(name)),
            _sparkline(trend.points.get(name, [])),
            numbers.count(track.count),
            track.anchor.commit[:7],
            Text(f"{track.creep_percent:+z.2f}%", style="bold red" if name in over else ""),
            f"{settings.rules(name).creep_budget:g}%",
            _state(track, name in over, settings.rules(name).creep_budget),
        )
    parts: list[RenderableType] = [
        f"{counted(summary.records, 'record')}, up to {tip.commit[:7]} of {tip.date:%Y-%m-%d}.\n",
        table,
        *alarms(summary.model_copy(update={"benchmarks": tracks}), settings, now),
    ]
    for name, track in tracks.items():
        if detailed and track.rises and name not in over:
            parts += [
                f"\n{one_line(name)} since {track.anchor.commit[:7]}:",
                *_contributions(track),
            ]
    if moves := [entry for entry in trend.entries if entry.moved]:
        parts.append(f"\nThe environment changed {counted(len(moves), 'time')}, last at:")
        parts += [
            f"  {entry.at.commit[:7]} {one_line('; '.join(entry.moved))}"
            for entry in moves[-_MOST_MOVES:]
        ]
    return parts


def _state(track: BenchmarkTrend, alarmed: bool, budget: float) -> str:
    if track.broken and track.broken_since:
        return f"broken since {track.broken_since.commit[:7]}"
    over = "over, not yet re-measured" if track.creep_percent > budget else ""
    return track.silence or ("creeping" if alarmed else over if track.count else "skipped")


def _contributions(track: BenchmarkTrend) -> list[str]:
    lines = [line for rise in track.rises for line in _rise(rise)]
    if not lines:
        return ["  No single commit stands out from the noise."]
    return ["  Largest increases:", *lines]


def _rise(rise: Rise) -> list[str]:
    span = f"{rise.base[:7]}..{rise.at.commit[:7]}, {counted(rise.commits, 'commit')}"
    what = commit_line(rise.changes[-1]) if rise.commits == 1 and rise.changes else span
    under = [_culprit(rise.cause)] if rise.cause else []
    under += [
        f"{change.commit[:7]} was overridden by {one_line(given.by)}: {one_line(given.reason)}"
        for change in rise.changes
        if (given := change.override)
    ]
    return [f"  {_change(rise.percent, rise.margin):>15}  {what}", *(" " * 21 + u for u in under)]


def _news(step: RecordedResult) -> str:
    words = [step.verdict.replace("_", " ")] * (step.verdict not in ("unchanged", "skipped"))
    if step.clear and step.change_percent is not None and not health.fails(step):
        since = f" since {step.base[:7]}" if step.base else ""
        words.append(_change(step.change_percent, step.margin) + since)
        words += [_culprit(step.cause)] if step.cause else []
    return ", ".join(words)


def _change(percent: float, margin: float) -> str:
    return f"{percent:+z.2f}% ± {margin:.2f}"


def _culprit(cause: RecordedCause) -> str:
    return one_line(f"in {cause.function}, {place_of(cause.file, cause.line)}")


def _sparkline(points: Sequence[Point]) -> str:
    """Never scaled to less than 2%, at which noise would look like a trend."""
    shown = min(len(points), _WIDTH)
    levels = [points[(at + 1) * len(points) // shown - 1].level for at in range(shown)]
    low = min(levels, default=1)
    span = max(max(levels, default=1) - low, 0.02 * low)
    return "".join(_BARS[round((level - low) / span * (len(_BARS) - 1))] for level in levels)
