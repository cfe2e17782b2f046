"""Multiplies the records' ratios into a level for each benchmark, and builds the summary.

A commit's level is the level of the commit that it was compared with, times the measured ratio. So
overlapping records, as when two jobs start from the same record, never count a change twice.
"""

import copy
import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from drcompile.models.history import (
    Anchor,
    CommitRef,
    LandedCommit,
    Platform,
    Record,
    RecordedCause,
    RecordedResult,
)
from drcompile.models.history_summary import BenchmarkTrend, Landing, Rise, Summary
from drcompile.models.report import BLOCKING
from drcompile.trend import health
from drcompile.trend.cost_chain import CostChain, CostSeries, move_footing
from drcompile.trend.small_changes import SMALLEST_PERCENT

MAX_RISES, MAX_COMMITS = 10, 5


class Point(NamedTuple):
    """One benchmark's level at one record. There is no point where it fails or is flaky."""

    entry: int
    """The record's index in `Trend.entries`."""
    level: float
    step_percent: float = 0.0
    """The change since the previous point."""
    margin: float = 0.0
    clear: bool = False
    """That change is significant."""
    gap: bool = False
    """Some commits since the previous point could not be compared, and count as no change."""
    checked: bool = False
    """The level comes from a re-measurement against the anchor."""
    count: int | None = None  # type: ignore[assignment]  # Nobody needs `tuple.count`.
    cause: RecordedCause | None = None
    since: CommitRef | None = None
    """For a significant change, the commit that it is counted from."""


class TrendRecord(NamedTuple):
    """One record, without its per-benchmark results."""

    at: CommitRef
    subject: str
    changes: list[LandedCommit]
    """The commits since the previous entry. No commit is in two entries."""
    platform: Platform | None
    moved: list[str]
    """How the platform differs from the previous one, as in "python: 3.12.3 → 3.13.1"."""
    blocked: list[str]
    broken: list[str]
    error: str | None


@dataclass
class Trend:
    """The whole history: its summary, its records, and each benchmark's points."""

    summary: Summary = field(default_factory=Summary)
    entries: list[TrendRecord] = field(default_factory=list)
    points: dict[str, list[Point]] = field(default_factory=dict)
    """By benchmark, including those that have since been removed."""
    anchors: Sequence[Anchor] = ()
    costs: dict[str, dict[str, CostSeries]] = field(default_factory=dict)
    """The other costs, by benchmark and then by measure."""


class NeedsRecordsError(Exception):
    """The summary lacks the level that a record builds on, so all records must be read."""


def trend(records: Iterable[Record], anchors: Sequence[Anchor] = ()) -> Trend:
    """Compute the trend from all records, which come oldest first and are read once."""
    chain = _Chain(Summary())
    moves = defaultdict(list)
    for index, anchor in enumerate(anchors):
        moves[anchor.at.commit].append(index)
    for record in records:
        chain.add(record)
        for index in moves.get(record.at.commit, ()):
            chain.move_anchor(anchors[index], anchors[index + 1 :])
    return Trend(
        chain.summary(), chain.entries, dict(chain.points), anchors, dict(chain.costs.series)
    )


def extended(summary: Summary, record: Record) -> Summary:
    """Add one newer record to a summary, with the same result as `trend` over all records.

    Raises `NeedsRecordsError` if the summary alone is not enough.
    """
    if summary.tip and record.at.position <= summary.tip.position:
        raise NeedsRecordsError
    chain = _Chain(summary)
    chain.add(record)
    return chain.summary()


class _Chain:
    """Accumulates records, oldest first, on top of a summary."""

    def __init__(self, start: Summary) -> None:
        self.entries: list[TrendRecord] = []
        self.points: dict[str, list[Point]] = defaultdict(list)
        self.costs = CostChain()
        self._earlier_records, self._tip, self._platform = start.records, start.tip, start.platform
        self._benchmarks = {
            name: copy.copy(benchmark) for name, benchmark in start.benchmarks.items()
        }
        self._entry_of_commit: dict[str, int] = {}
        self._origins: dict[str, tuple[str, int]] = {}

    def summary(self) -> Summary:
        return Summary(
            records=self._earlier_records + len(self.entries),
            tip=self._tip,
            platform=self._platform,
            benchmarks=dict(sorted(self._benchmarks.items())),
        )

    def add(self, record: Record) -> None:
        new_commits = record.at.position - self._tip.position if self._tip else len(record.changes)
        changes = record.changes[-max(new_commits, 1) :]
        absent = self._benchmarks.keys() - record.steps.keys()
        still_in_suite = health.still_in_suite(absent, record) if absent else absent
        for name in absent:
            if name in still_in_suite:
                health.update_absent(self._benchmarks[name], record)
                self._benchmarks[name].unmeasured = _few_commits(
                    self._benchmarks[name].unmeasured + changes
                )
            else:
                del self._benchmarks[name]
        for name, result in record.steps.items():
            if result.verdict == "removed":
                self._benchmarks.pop(name, None)
            else:
                self._advance(name, result, record, changes)
        results = record.steps.items()
        self._entry_of_commit[record.at.commit] = len(self.entries)
        self.entries.append(
            TrendRecord(
                record.at,
                record.subject,
                changes,
                record.platform,
                _differences(self._platform, record.platform),
                [name for name, result in results if result.verdict in BLOCKING],
                [name for name, result in results if health.fails(result)],
                record.error,
            )
        )
        self._tip, self._platform = record.at, record.platform or self._platform

    def move_anchor(self, anchor: Anchor, later: Sequence[Anchor]) -> None:
        """Move the anchor to this record, unless a later move goes back to an earlier one."""
        undoing = [move for move in later if move.at.position < anchor.at.position]
        for name, benchmark in self._benchmarks.items():
            if anchor.covers(name) and not any(move.covers(name) for move in undoing):
                benchmark.anchor = benchmark.footing = benchmark.last
                benchmark.anchor_level = benchmark.footing_level = benchmark.level
                benchmark.unchecked, benchmark.checked_percent, benchmark.rises = 0, None, []
                self.costs.move_anchor(name, benchmark)

    def _advance(
        self, name: str, result: RecordedResult, record: Record, changes: list[LandedCommit]
    ) -> None:
        """Apply one benchmark's result to its state, and add its point if it has a level."""
        benchmark = self._benchmarks.get(name)
        if benchmark is None:
            start = record.at if result.verdict == "new" else record.previous
            benchmark = self._benchmarks[name] = BenchmarkTrend(
                anchor=start, last=start, footing=start
            )
            self._origins[name] = start.commit, len(self.points.get(name, ()))
        health.update(benchmark, result, record.at)
        if result.change_percent is not None:
            compared_with = result.base or record.previous.commit
            point = self._next_point(name, benchmark, result, compared_with)
            if result.costs or benchmark.costs:
                self._add_costs(name, result, record, changes, gap=point.gap)
        elif result.verdict in ("changed", "fixed", "new"):
            point = Point(len(self.entries), benchmark.level, gap=True, count=result.head_count)
            if benchmark.count is None:  # It has never worked, so this is where it starts.
                benchmark.anchor = record.at
            benchmark.footing, benchmark.footing_level = record.at, benchmark.level
            move_footing(benchmark)
        else:
            benchmark.unmeasured = _few_commits(benchmark.unmeasured + changes)
            return
        if point.clear:
            base, landing = _landing(benchmark, record, changes, gap=point.gap)
            point = point._replace(since=base)
            _update_rises(benchmark, point, landing)
        if result.verdict == "unaffected" and point.count is None:
            point = point._replace(count=benchmark.count)
        benchmark.last, benchmark.level, benchmark.count = record.at, point.level, point.count
        benchmark.unchecked += 1
        benchmark.unmeasured = []
        if name in record.checks:
            point = self._apply_check(name, benchmark, record.checks[name], point)
        self.points[name].append(point)

    def _next_point(
        self, name: str, benchmark: BenchmarkTrend, result: RecordedResult, base: str
    ) -> Point:
        """Return the point for a result that was compared with the commit `base`."""
        change, margin, clear = result.change_percent or 0.0, result.margin, result.clear
        start, between = (
            (benchmark.level, []) if base == benchmark.last.commit else self._since(name, base)
        )
        level = _apply_change(benchmark.level if start is None else start, change)
        if between:
            # Other records have measured some of this range, so this one gets only the remainder.
            change = 100 * (level / benchmark.level - 1)
            margin = math.hypot(margin, *(point.margin for point in between))
            shared = any(point.clear for point in between)
            smallest = max(SMALLEST_PERCENT, 1.5 * margin if shared else margin)
            clear = (clear or shared) and abs(change) > smallest
        cause = result.cause if clear and not any(point.clear for point in between) else None
        gap = start is None
        return Point(
            len(self.entries), level, change, margin, clear, gap, False, result.head_count, cause
        )

    def _add_costs(
        self,
        name: str,
        result: RecordedResult,
        record: Record,
        changes: list[LandedCommit],
        *,
        gap: bool,
    ) -> None:
        benchmark, base = self._benchmarks[name], result.base or record.previous.commit
        between = [] if base == benchmark.last.commit else self._since(name, base)[1]
        since, landing = _landing(benchmark, record, changes, gap=gap)
        self.costs.add(
            name,
            benchmark,
            result,
            landing,
            entry=len(self.entries),
            since=since,
            overlap=between[0].entry if between else None,
        )

    def _apply_check(
        self, name: str, benchmark: BenchmarkTrend, check: RecordedResult, point: Point
    ) -> Point:
        """Correct the level with a re-measurement against the anchor."""
        against_anchor = check.base == benchmark.footing.commit
        start = (
            benchmark.footing_level if against_anchor else self._since(name, check.base or "")[0]
        )
        if against_anchor:
            self.costs.check(name, benchmark, check.costs, len(self.entries))
        if check.change_percent is not None and start is not None:
            benchmark.level = _apply_change(start, check.change_percent)
            point = point._replace(level=benchmark.level, checked=True)
        elif against_anchor and check.verdict != "flaky":
            # The anchor no longer builds, or its benchmark no longer runs. Keep the multiplied
            # level, and re-measure against this commit from now on.
            benchmark.footing, benchmark.footing_level = benchmark.last, benchmark.level
            move_footing(benchmark, checked=True)
        else:
            return point
        if against_anchor:
            benchmark.unchecked, benchmark.checked_percent = 0, round(benchmark.creep_percent, 4)
        return point

    def _since(self, name: str, commit: str) -> tuple[float | None, list[Point]]:
        """Return the level at an earlier commit, if it has one, and the points after it."""
        if self._earlier_records:
            raise NeedsRecordsError
        origin, first = self._origins[name]
        points, entry = self.points[name], self._entry_of_commit.get(commit, math.inf)
        for index in range(len(points) - 1, first - 1, -1):
            if points[index].entry == entry:
                return points[index].level, points[index + 1 :]
            if points[index].entry < entry and commit != origin:
                break
        return (1.0, points[first:]) if commit == origin else (None, [])


def _landing(
    benchmark: BenchmarkTrend, record: Record, changes: list[LandedCommit], *, gap: bool
) -> tuple[CommitRef, Landing]:
    """Return the commit that a record's change is counted from, and the commits behind it."""
    base = record.previous if gap else benchmark.last
    return base, Landing(
        at=record.at,
        base=base.commit,
        commits=max(record.at.position - base.position, 1),
        changes=_few_commits(changes if gap else benchmark.unmeasured + changes),
    )


def _update_rises(benchmark: BenchmarkTrend, point: Point, landing: Landing) -> None:
    """Add an increase to the benchmark's largest, or remove the one that a decrease reverts."""
    if point.step_percent > 0:
        rise = Rise(
            **dict(landing),
            percent=round(point.step_percent, 4),
            margin=round(point.margin, 4),
            cause=point.cause,
        )
        benchmark.rises = sorted([*benchmark.rises, rise], key=lambda rise: -rise.percent)[
            :MAX_RISES
        ]
        return
    # A decrease is taken for a revert of the newest increase of the same size.
    undoes = 100 * (1 / (1 + point.step_percent / 100) - 1)
    alike = [r for r in benchmark.rises if abs(r.percent - undoes) <= r.margin + point.margin]
    undone = max(alike, key=lambda rise: rise.at.position, default=None)
    benchmark.rises = [rise for rise in benchmark.rises if rise is not undone]


def _apply_change(level: float, percent: float) -> float:
    return min(max(round(level * (1 + percent / 100), 10), 1e-10), 1e100)


def _few_commits(changes: list[LandedCommit]) -> list[LandedCommit]:
    """Keep a few commits, in order, preferring overridden ones and then the newest."""
    ranked = sorted(
        range(len(changes)), key=lambda index: (changes[index].override is not None, index)
    )
    return [changes[index] for index in sorted(ranked[-MAX_COMMITS:])]


def _differences(before: Platform | None, after: Platform | None) -> list[str]:
    if before is None or after is None or before == after:
        return []
    pairs = zip(before, after, strict=True)
    return [
        f"{key}: {old or 'none'} → {new or 'none'}" for (key, old), (_, new) in pairs if old != new
    ]
