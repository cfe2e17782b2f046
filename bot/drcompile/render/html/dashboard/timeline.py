"""One benchmark's history: the numbers to plot, its steps, and what else befell it."""

import bisect
import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from drcompile.models.history import LandedCommit
from drcompile.text import one_line
from drcompile.trend.chain import Point, Trend, TrendRecord


class TrendStep(NamedTuple):
    """A step that is clear of the noise, and the commits that it may belong to."""

    point: Point
    base: str
    commits: int
    changes: list[LandedCommit]


class TimelineMark(NamedTuple):
    kind: str
    first: int
    last: int
    words: str


def trend_steps(trend: Trend, name: str) -> Iterator[TrendStep]:
    entries = trend.entries
    for point in trend.points.get(name, []):
        if base := point.since:
            first = min(entry_at(entries, base.position) + 1, point.entry)
            changes = [each for entry in entries[first : point.entry + 1] for each in entry.changes]
            commits = max(entries[point.entry].at.position - base.position, 1)
            yield TrendStep(point, base.commit, commits, changes)


def entry_at(entries: Sequence[TrendRecord], position: int) -> int:
    """The newest entry that is no later than a place on trunk; -1 if that is before them all."""
    return bisect.bisect_right(entries, position, key=lambda entry: entry.at.position) - 1


class Timeline:
    def __init__(self, trend: Trend, name: str) -> None:
        self._trend, self._name = trend, name
        self._points, self._track = trend.points.get(name, []), trend.summary.benchmarks.get(name)
        entries = trend.entries
        # It may have been failing since before its first count.
        failures = (at for at, entry in enumerate(entries) if name in entry.broken)
        known = [*itertools.islice(failures, 1), *(point.entry for point in self._points[:1])]
        self._first = min(known, default=len(entries) - 1)
        self._last = len(entries) - 1 if self._track else self._points[-1].entry
        self._slots: list[Point | None] = [None] * (self._last + 1 - self._first)
        for point in self._points:
            self._slots[point.entry - self._first] = point

    def numbers(self, budget: float) -> dict[str, Any]:
        """A column for each field, in whole hundredths of a percent, which keeps a page small."""
        zero, slots = self._track.anchor_level if self._track else 1.0, self._slots
        least = min((point.count for point in self._points if point.count), default=1)
        unit = 10 ** max(int(math.log10(least)) - 3, 0)
        anchor = self._track and entry_at(self._trend.entries, self._track.anchor.position)
        return {
            "first": self._first,
            "level": [each and round(1e4 * (each.level / zero - 1)) for each in slots],
            "change": [each and round(100 * each.step_percent) for each in slots],
            "margin": [each and round(100 * each.margin) for each in slots],
            "count": [each and each.count and round(each.count / unit) for each in slots],
            "unit": unit,
            "steps": [point.entry for point in self._points if point.clear],
            "checks": [point.entry for point in self._points if point.checked],
            "events": [
                event._replace(words=one_line(event.words))
                for event in (*self._stretches(), *self._marks())
            ],
            "anchor": anchor,
            "budget": round(100 * budget),
        }

    def _stretches(self) -> Iterator[TimelineMark]:
        missing = (at for at, point in enumerate(self._slots, self._first) if point is None)
        # Neighbours have the same difference between their place and their rank.
        runs = itertools.groupby(enumerate(missing), lambda e: (e[1] - e[0], self._why(e[1])))
        for (_, (kind, words)), run in runs:
            places = [at for _, at in run]
            yield TimelineMark(kind, places[0], places[-1], words)

    def _why(self, at: int) -> tuple[str, str]:
        entry, track = self._trend.entries[at], self._track
        if entry.error:
            return "unmeasured", f"Could not measure: {entry.error}"
        since = track.broken_since.position if track and track.broken_since else math.inf
        until = track.fixed_at.position if track and track.fixed_at else math.inf
        if self._name in entry.broken or since <= entry.at.position < until:
            return "broken", "Broken"
        return "unmeasured", "No count: flaky, skipped or not in the suite"

    def _marks(self) -> Iterator[TimelineMark]:
        for point in self._points[1:]:
            if point.gap:
                words = "Not comparable with earlier commits, so counted as no change"
                yield TimelineMark("gap", point.entry, point.entry, words)
        for anchor in self._trend.anchors:
            at = entry_at(self._trend.entries, anchor.at.position)
            if anchor.covers(self._name) and self._first <= at <= self._last:
                reason = f": {anchor.reason}" if anchor.reason else ""
                yield TimelineMark("anchor", at, at, f"Anchor moved here by {anchor.by}{reason}")
