"""Adds up the records' changes in the costs other than instructions.

The changes are added, not multiplied, because many of these costs start from zero.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from drcompile.models.costs import EXACT_THRESHOLD, NOISY_THRESHOLD, Measure
from drcompile.models.history import CommitRef, RecordedCost, RecordedResult
from drcompile.models.history_summary import BenchmarkTrend, CostIncrease, CostTotal, Landing
from drcompile.trend.measures import followed

MAX_INCREASES = 10
# A change in an exact measure is put down to a commit from this share of the least that warns.
_NOTABLE_SHARE = 0.25
# A fall is taken for the revert of a rise whose size is within this share of its own.
_ALIKE = 0.2
_NO_TOTAL = CostTotal(amount=0)


class CostPoint(NamedTuple):
    """A record at which a measure moved by more than its noise."""

    entry: int
    """The record's index in `Trend.entries`."""
    level: float
    """The sum of all changes since the first record."""
    change: float = 0.0
    """What this record's commits added. 0 for a correction, or for small changes that added up."""
    clear: bool = False
    """It is a rise that warns."""
    since: CommitRef | None = None
    """The commit that `change` is counted from."""


@dataclass(slots=True)
class CostSeries:
    """One measure of one benchmark, over all records."""

    amount: float
    """The newest reading."""
    anchor_level: float = 0.0
    points: list[CostPoint] = field(default_factory=list)

    def level_before(self, entry: float) -> float:
        return next((point.level for point in reversed(self.points) if point.entry < entry), 0.0)


class CostChain:
    """Updates the benchmarks' totals record by record, and keeps the points for plots."""

    def __init__(self) -> None:
        self.series: dict[str, dict[str, CostSeries]] = defaultdict(dict)
        """By benchmark, then by measure."""
        self._measures = followed()

    def add(
        self,
        name: str,
        benchmark: BenchmarkTrend,
        result: RecordedResult,
        landing: Landing,
        *,
        entry: int,
        since: CommitRef,
        overlap: int | None,
    ) -> None:
        """Apply one result. From entry `overlap` on, other records cover the same commits."""
        added, clear = {}, []
        for key, cost, change in self._changes(name, benchmark, result, overlap):
            measure, total = self._measures[key], benchmark.costs.get(key, _NO_TOTAL)
            series = self._series(name, key, cost.head)
            notable = abs(change) > _noise(measure, cost.base)
            rose = cost.rose and change > 0 and (notable or overlap is None)
            if measure.noisy and not rose:
                # Only a rise is confirmed by more runs, and one disturbed run of the base looks
                # like a fall. So a fall must also end below the last rise, and can only undo rises.
                fell = min(-change, total.amount - cost.head) > _noise(measure, total.amount)
                change, notable = max(change, -total.added) if fell else 0.0, fell
            if not change:
                continue
            total = replace(total, amount=cost.head, added=round(total.added + change, 4))
            _set_total(benchmark, key, total)
            level = series.anchor_level + total.added
            if notable or rose:
                series.points.append(CostPoint(entry, level, change, rose, since))
            elif abs(level - series.level_before(math.inf)) > _noise(measure, cost.base):
                series.points.append(CostPoint(entry, level))
            if rose or (notable and change > 0):
                added[key] = round(change, 4)
                clear += [key] if rose else []
            elif notable:
                _revert(benchmark, key, -change)
        if added:
            increase = CostIncrease(**dict(landing), added=added, clear=clear)
            benchmark.cost_rises = _largest([*benchmark.cost_rises, increase])
        if result.clear and (result.change_percent or 0) < 0:
            # Some measures are taken only if the count rose, so their fall shows only in a check.
            for key in benchmark.costs.keys() - result.costs.keys():
                _set_total(benchmark, key, replace(benchmark.costs[key], checked=None))

    def check(
        self, name: str, benchmark: BenchmarkTrend, costs: Mapping[str, RecordedCost], entry: int
    ) -> None:
        """Correct the totals with a re-measurement against the benchmark's footing."""
        for key, cost in costs.items():
            if measure := self._measures.get(key):
                old = benchmark.costs.get(key, _NO_TOTAL)
                change = cost.head - cost.base if cost.rose or not measure.noisy else 0.0
                amount = cost.head if cost.head or cost.base else old.amount
                total = replace(old, amount=amount, added=round(old.at_footing + change, 4))
                _set_total(benchmark, key, _as_checked(total))
                if abs(total.added - old.added) > _noise(measure, total.start):
                    series = self._series(name, key, amount)
                    series.points.append(CostPoint(entry, series.anchor_level + total.added))

    def move_anchor(self, name: str, benchmark: BenchmarkTrend) -> None:
        """Accept the totals so far."""
        for key, total in benchmark.costs.items():
            self._series(name, key, total.amount).anchor_level += total.added
        benchmark.costs, benchmark.cost_rises = {}, []

    def _series(self, name: str, key: str, amount: float) -> CostSeries:
        series = self.series[name]
        if key not in series:
            series[key] = CostSeries(amount)
        return series[key]

    def _changes(
        self, name: str, benchmark: BenchmarkTrend, result: RecordedResult, overlap: int | None
    ) -> Iterator[tuple[str, RecordedCost, float]]:
        """Yield each measure that this release knows, with the change that is still to be added."""
        costs = {key: cost for key, cost in result.costs.items() if key in self._measures}
        for key, cost in costs.items():
            self._series(name, key, cost.head).amount = cost.head
        if overlap is None or not (costs or result.verdict == "unaffected"):
            yield from ((key, cost, cost.head - cost.base) for key, cost in costs.items())
            return
        for key, series in self.series[name].items():
            total = benchmark.costs.get(key, _NO_TOTAL)
            counted = series.level_before(math.inf) - series.level_before(overlap)
            same = max(total.amount - counted, 0)
            cost = costs.get(key) or RecordedCost(same, same, self._measures[key].unit)
            yield key, cost, cost.head - cost.base - counted


def move_footing(benchmark: BenchmarkTrend, *, checked: bool = False) -> None:
    """Keep the totals so far, when later checks must start from the present record."""
    moved = {key: replace(total, at_footing=total.added) for key, total in benchmark.costs.items()}
    benchmark.costs = {key: _as_checked(each) if checked else each for key, each in moved.items()}


def _as_checked(total: CostTotal) -> CostTotal:
    return replace(total, checked=(total.start, total.added))


def _noise(measure: Measure, base: float) -> float:
    """The largest change that is put down to no commit."""
    if measure.noisy:
        return max(measure.floor, base * NOISY_THRESHOLD / 100 / (1 + NOISY_THRESHOLD / 100))
    # A measure needs no floor if it repeats exactly.
    return measure.floor and _NOTABLE_SHARE * max(measure.floor, base * EXACT_THRESHOLD / 100)


def _set_total(benchmark: BenchmarkTrend, key: str, total: CostTotal) -> None:
    # The dict is replaced, because the summary that this one was copied from still holds it.
    others = {other: each for other, each in benchmark.costs.items() if other != key}
    # An alert ends only with a re-measurement.
    matters = total.added or total.at_footing or (total.checked and total.checked[1] > 0)
    benchmark.costs = others | {key: total} if matters else others
    if total.added <= 0 and benchmark.cost_rises:
        benchmark.cost_rises = _without(benchmark.cost_rises, key, benchmark.cost_rises)


def _revert(benchmark: BenchmarkTrend, key: str, fall: float) -> None:
    rises = benchmark.cost_rises
    alike = [rise for rise in rises if abs(rise.added.get(key, 0) - fall) <= _ALIKE * fall]
    newest = sorted(alike, key=lambda rise: rise.at.position)[-1:]
    benchmark.cost_rises = _without(rises, key, newest)


def _without(
    rises: Sequence[CostIncrease], key: str, undone: Sequence[CostIncrease]
) -> list[CostIncrease]:
    """Take one measure out of the increases in `undone`."""
    left = []
    for rise in rises:
        if key not in rise.added or rise not in undone:
            left.append(rise)
        elif added := {other: amount for other, amount in rise.added.items() if other != key}:
            clear = [other for other in rise.clear if other != key]
            left.append(rise.model_copy(update={"added": added, "clear": clear}))
    return left


def _largest(rises: Sequence[CostIncrease]) -> list[CostIncrease]:
    """Keep a few increases, in order. Each measure's largest goes before any second largest."""

    def size(rise: CostIncrease, key: str) -> tuple[float, int]:
        return rise.added.get(key, 0), rise.at.position

    def rank(rise: CostIncrease) -> tuple[int, bool, int]:
        larger = (sum(size(other, key) > size(rise, key) for other in rises) for key in rise.added)
        return min(larger), not rise.clear, -rise.at.position

    return sorted(sorted(rises, key=rank)[:MAX_INCREASES], key=lambda rise: rise.at.position)
