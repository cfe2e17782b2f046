"""The data for one benchmark's plot: its levels, steps and events."""

import bisect
import itertools
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from drcompile.models.history import CommitRef, LandedCommit
from drcompile.text import one_line
from drcompile.trend.chain import Point, Trend, TrendRecord


class TrendStep(NamedTuple):
    """A significant change, and the commits that may have caused it."""

    point: Point
    base: str
    commits: int
    changes: list[LandedCommit]


class TimelineMark(NamedTuple):
    """An event that the plot marks, such as a breakage, from entry `first` to entry `last`."""

    kind: str
    first: int
    last: int
    description: str


def trend_steps(trend: Trend, name: str) -> Iterator[TrendStep]:
    """Yield a benchmark's significant changes, oldest first."""
    for point in trend.points.get(name, []):
        if base := point.since:
            yield TrendStep(point, base.commit, *commits_behind(trend, base, point.entry))


def commits_behind(trend: Trend, base: CommitRef, index: int) -> tuple[int, list[LandedCommit]]:
    """Return how many commits follow `base` up to an entry, and those that the records list."""
    entries = trend.entries
    first = min(entry_at(entries, base.position) + 1, index)
    changes = [change for entry in entries[first : index + 1] for change in entry.changes]
    return max(entries[index].at.position - base.position, 1), changes


def entry_at(entries: Sequence[TrendRecord], position: int) -> int:
    """Return the index of the newest entry at or before a commit position, or else -1."""
    return bisect.bisect_right(entries, position, key=lambda entry: entry.at.position) - 1


class Timeline:
    """One benchmark's points, with a slot for every record from its first to its last."""

    def __init__(self, trend: Trend, name: str) -> None:
        self._trend, self._name = trend, name
        self._points, self._benchmark = (
            trend.points.get(name, []),
            trend.summary.benchmarks.get(name),
        )
        entries = trend.entries
        # It may have been failing since before its first count.
        failures = (index for index, entry in enumerate(entries) if name in entry.broken)
        starts = [*itertools.islice(failures, 1), *(point.entry for point in self._points[:1])]
        self._first = min(starts, default=len(entries) - 1)
        self._last = len(entries) - 1 if self._benchmark else self._points[-1].entry
        self._slots: list[Point | None] = [None] * (self._last + 1 - self._first)
        for point in self._points:
            self._slots[point.entry - self._first] = point

    def numbers(self, budget: float) -> dict[str, object]:
        """Return the JSON for the plot.

        It has one array per field, in whole hundredths of a percent, which keeps the page small.
        """
        zero, slots = self._benchmark.anchor_level if self._benchmark else 1.0, self._slots
        least = min((point.count for point in self._points if point.count), default=1)
        unit = 10 ** max(int(math.log10(least)) - 3, 0)
        anchor = self._benchmark and entry_at(self._trend.entries, self._benchmark.anchor.position)
        return {
            "first": self._first,
            "level": [point and round(1e4 * (point.level / zero - 1)) for point in slots],
            "change": [point and round(100 * point.step_percent) for point in slots],
            "margin": [point and round(100 * point.margin) for point in slots],
            "count": [point and point.count and round(point.count / unit) for point in slots],
            "unit": unit,
            "steps": [point.entry for point in self._points if point.clear],
            "checks": [point.entry for point in self._points if point.checked],
            "events": [
                event._replace(description=one_line(event.description))
                for event in (*self._missing_ranges(), *self._marks())
            ],
            "anchor": anchor,
            "budget": round(100 * budget),
        }

    def _missing_ranges(self) -> Iterator[TimelineMark]:
        """Yield the ranges of records in which the benchmark has no count."""
        missing = (index for index, point in enumerate(self._slots, self._first) if point is None)
        # Consecutive records have the same difference between their index and their rank.
        runs = itertools.groupby(
            enumerate(missing), lambda item: (item[1] - item[0], self._why_missing(item[1]))
        )
        for (_, (kind, description)), run in runs:
            indices = [index for _, index in run]
            yield TimelineMark(kind, indices[0], indices[-1], description)

    def _why_missing(self, index: int) -> tuple[str, str]:
        entry, benchmark = self._trend.entries[index], self._benchmark
        if entry.error:
            return "unmeasured", f"Could not measure: {entry.error}"
        since = (
            benchmark.broken_since.position if benchmark and benchmark.broken_since else math.inf
        )
        until = benchmark.fixed_at.position if benchmark and benchmark.fixed_at else math.inf
        if self._name in entry.broken or since <= entry.at.position < until:
            return "broken", "Broken"
        return "unmeasured", "No count: flaky, skipped or not in the suite"

    def _marks(self) -> Iterator[TimelineMark]:
        for point in self._points[1:]:
            if point.gap:
                description = "Not comparable with earlier commits, so counted as no change"
                yield TimelineMark("gap", point.entry, point.entry, description)
        for anchor in self._trend.anchors:
            index = entry_at(self._trend.entries, anchor.at.position)
            if anchor.covers(self._name) and self._first <= index <= self._last:
                reason = f": {anchor.reason}" if anchor.reason else ""
                yield TimelineMark(
                    "anchor", index, index, f"Anchor moved here by {anchor.by}{reason}"
                )
