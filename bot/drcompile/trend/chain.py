"""The chain of ratios: from trunk's records to each benchmark's level, and to the summary.

A level is that of the commit it was compared with, times the ratio. So records that overlap,
as when two writers start from the same one, never count a step twice.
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
from drcompile.models.history_summary import BenchmarkTrend, Rise, Summary
from drcompile.models.report import BLOCKING
from drcompile.trend import health
from drcompile.trend.small_changes import SMALLEST_PERCENT

MOST_RISES, MOST_CHANGES = 10, 5


class Point(NamedTuple):
    """One benchmark at one record. A record where it fails or is flaky has no point."""

    entry: int
    """Its place in `Trend.entries`."""
    level: float
    step_percent: float = 0.0
    """What the commits since the point before added."""
    margin: float = 0.0
    clear: bool = False
    """The step is not noise."""
    gap: bool = False
    """Some commits since the point before could not be compared, and count as no change."""
    checked: bool = False
    """The level comes from a re-measurement against the anchor."""
    count: int | None = None  # type: ignore[assignment]  # Nobody needs `tuple.count`.
    cause: RecordedCause | None = None
    since: CommitRef | None = None
    """For a clear step, the commit that it is counted from."""


class TrendRecord(NamedTuple):
    """One record, less its steps."""

    at: CommitRef
    subject: str
    changes: list[LandedCommit]
    """What landed since the entry before. No commit is in two entries."""
    platform: Platform | None
    moved: list[str]
    """How the platform differs from the one before, as in "python: 3.12.3 → 3.13.1"."""
    blocked: list[str]
    broken: list[str]
    error: str | None


@dataclass
class Trend:
    summary: Summary = field(default_factory=Summary)
    entries: list[TrendRecord] = field(default_factory=list)
    points: dict[str, list[Point]] = field(default_factory=dict)
    """Also of benchmarks that have since been removed."""
    anchors: Sequence[Anchor] = ()


class NeedsRecordsError(Exception):
    """The summary does not hold the level that a record builds on."""


def trend(records: Iterable[Record], anchors: Sequence[Anchor] = ()) -> Trend:
    """`records` come oldest first, and are read once."""
    chain = _Chain(Summary())
    moves = defaultdict(list)
    for at, anchor in enumerate(anchors):
        moves[anchor.at.commit].append(at)
    for record in records:
        chain.add(record)
        for at in moves.get(record.at.commit, ()):
            chain.move(anchors[at], anchors[at + 1 :])
    return Trend(chain.summary(), chain.entries, dict(chain.points), anchors)


def extended(summary: Summary, record: Record) -> Summary:
    """As `trend` would have it with one more record, if that follows on from the tip."""
    if summary.tip and record.at.position <= summary.tip.position:
        raise NeedsRecordsError
    chain = _Chain(summary)
    chain.add(record)
    return chain.summary()


class _Chain:
    def __init__(self, start: Summary) -> None:
        self.entries: list[TrendRecord] = []
        self.points: dict[str, list[Point]] = defaultdict(list)
        self._earlier, self._tip, self._platform = start.records, start.tip, start.platform
        self._tracks = {name: copy.copy(track) for name, track in start.benchmarks.items()}
        self._places: dict[str, int] = {}
        self._origins: dict[str, tuple[str, int]] = {}

    def summary(self) -> Summary:
        return Summary(
            records=self._earlier + len(self.entries),
            tip=self._tip,
            platform=self._platform,
            benchmarks=dict(sorted(self._tracks.items())),
        )

    def add(self, record: Record) -> None:
        fresh = record.at.position - self._tip.position if self._tip else len(record.changes)
        changes = record.changes[-max(fresh, 1) :]
        absent = self._tracks.keys() - record.steps.keys()
        hidden = health.hidden(absent, record) if absent else absent
        for name in absent:
            if name in hidden:
                health.note_absence(self._tracks[name], record)
                self._tracks[name].unmeasured = _some(self._tracks[name].unmeasured + changes)
            else:
                del self._tracks[name]
        for name, step in record.steps.items():
            if step.verdict == "removed":
                self._tracks.pop(name, None)
            else:
                self._advance(name, step, record, changes)
        steps = record.steps.items()
        self._places[record.at.commit] = len(self.entries)
        self.entries.append(
            TrendRecord(
                record.at,
                record.subject,
                changes,
                record.platform,
                _differences(self._platform, record.platform),
                [name for name, step in steps if step.verdict in BLOCKING],
                [name for name, step in steps if health.fails(step)],
                record.error,
            )
        )
        self._tip, self._platform = record.at, record.platform or self._platform

    def move(self, anchor: Anchor, later: Sequence[Anchor]) -> None:
        """A later move back to an earlier commit undoes this one."""
        undoing = [each for each in later if each.at.position < anchor.at.position]
        for name, track in self._tracks.items():
            if anchor.covers(name) and not any(each.covers(name) for each in undoing):
                track.anchor = track.footing = track.last
                track.anchor_level = track.footing_level = track.level
                track.unchecked, track.checked_percent, track.rises = 0, None, []

    def _advance(
        self, name: str, step: RecordedResult, record: Record, changes: list[LandedCommit]
    ) -> None:
        track = self._tracks.get(name)
        if track is None:
            start = record.at if step.verdict == "new" else record.previous
            track = self._tracks[name] = BenchmarkTrend(anchor=start, last=start, footing=start)
            self._origins[name] = start.commit, len(self.points.get(name, ()))
        health.note(track, step, record.at)
        if step.change_percent is not None:
            point = self._stepped(name, track, step, step.base or record.previous.commit)
        elif step.verdict in ("changed", "fixed", "new"):
            point = Point(len(self.entries), track.level, gap=True, count=step.head_count)
            if track.count is None:  # It has never worked, so this is where it starts.
                track.anchor = record.at
            track.footing, track.footing_level = record.at, track.level
        else:
            track.unmeasured = _some(track.unmeasured + changes)
            return
        if point.clear:
            base = record.previous if point.gap else track.last
            point = point._replace(since=base)
            _rank(track, point, base, record.at, changes)
        track.last, track.level, track.count = record.at, point.level, step.head_count
        track.unchecked += 1
        track.unmeasured = []
        if name in record.checks:
            point = self._checked(name, track, record.checks[name], point)
        self.points[name].append(point)

    def _stepped(self, name: str, track: BenchmarkTrend, step: RecordedResult, base: str) -> Point:
        change, margin, clear = step.change_percent or 0.0, step.margin, step.clear
        start, between = (track.level, []) if base == track.last.commit else self._since(name, base)
        level = _times(track.level if start is None else start, change)
        if between:
            # Other records have measured a part of this range, and the rest is this one's.
            change = 100 * (level / track.level - 1)
            margin = math.hypot(margin, *(point.margin for point in between))
            shared = any(point.clear for point in between)
            bar = max(SMALLEST_PERCENT, 1.5 * margin if shared else margin)
            clear = (clear or shared) and abs(change) > bar
        cause = step.cause if clear and not any(point.clear for point in between) else None
        gap = start is None
        return Point(
            len(self.entries), level, change, margin, clear, gap, False, step.head_count, cause
        )

    def _checked(
        self, name: str, track: BenchmarkTrend, check: RecordedResult, point: Point
    ) -> Point:
        own = check.base == track.footing.commit
        start = track.footing_level if own else self._since(name, check.base or "")[0]
        if check.change_percent is not None and start is not None:
            track.level = _times(start, check.change_percent)
            point = point._replace(level=track.level, checked=True)
        elif own and check.verdict != "flaky":
            # The anchor no longer builds, or its benchmark no longer runs. The chain must do.
            track.footing, track.footing_level = track.last, track.level
        else:
            return point
        if own:
            track.unchecked, track.checked_percent = 0, round(track.creep_percent, 4)
        return point

    def _since(self, name: str, commit: str) -> tuple[float | None, list[Point]]:
        """The level at an earlier commit, if it has one, and the points after it."""
        if self._earlier:
            raise NeedsRecordsError
        origin, first = self._origins[name]
        points, entry = self.points[name], self._places.get(commit, math.inf)
        for at in range(len(points) - 1, first - 1, -1):
            if points[at].entry == entry:
                return points[at].level, points[at + 1 :]
            if points[at].entry < entry and commit != origin:
                break
        return (1.0, points[first:]) if commit == origin else (None, [])


def _rank(
    track: BenchmarkTrend, point: Point, base: CommitRef, at: CommitRef, changes: list[LandedCommit]
) -> None:
    if point.step_percent > 0:
        rise = Rise(
            at=at,
            base=base.commit,
            percent=round(point.step_percent, 4),
            margin=round(point.margin, 4),
            commits=max(at.position - base.position, 1),
            changes=_some(changes if point.gap else track.unmeasured + changes),
            cause=point.cause,
        )
        track.rises = sorted([*track.rises, rise], key=lambda each: -each.percent)[:MOST_RISES]
        return
    # A revert takes the newest rise of its size off the list.
    undoes = 100 * (1 / (1 + point.step_percent / 100) - 1)
    alike = [r for r in track.rises if abs(r.percent - undoes) <= r.margin + point.margin]
    undone = max(alike, key=lambda each: each.at.position, default=None)
    track.rises = [rise for rise in track.rises if rise is not undone]


def _times(level: float, percent: float) -> float:
    return min(max(round(level * (1 + percent / 100), 10), 1e-10), 1e100)


def _some(changes: list[LandedCommit]) -> list[LandedCommit]:
    ranked = sorted(range(len(changes)), key=lambda at: (changes[at].override is not None, at))
    return [changes[at] for at in sorted(ranked[-MOST_CHANGES:])]


def _differences(before: Platform | None, after: Platform | None) -> list[str]:
    if before is None or after is None or before == after:
        return []
    pairs = zip(before, after, strict=True)
    return [f"{key}: {a or 'none'} → {b or 'none'}" for (key, a), (_, b) in pairs if a != b]
