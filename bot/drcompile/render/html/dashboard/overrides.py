"""The overrides that were merged into the default branch, what each cost, and the reverts."""

import bisect
from collections import defaultdict
from typing import NamedTuple

from drcompile.models.history import LandedCommit
from drcompile.render.html.dashboard.costs import CostStep, cost_steps
from drcompile.render.html.dashboard.timeline import TrendStep, trend_steps
from drcompile.trend.chain import Trend, TrendRecord


class Cost(NamedTuple):
    """What an override cost one benchmark, in percent."""

    name: str
    accepted: float | None
    """None if the override does not list the benchmark."""
    measured: float | None
    """The change on the default branch. None if it could not be compared."""
    commits: int = 1
    """How many commits share the measured change."""


class OverrideRow(NamedTuple):
    """One commit that was merged with an override."""

    entry: TrendRecord
    change: LandedCommit
    costs: list[Cost]
    """Every benchmark with an accepted increase or a significant one. Largest first."""
    broke: list[str]
    """The benchmarks that began to fail at this record."""
    other_costs: list[tuple[str, CostStep]]
    """Each clear rise in a cost other than instructions, with its benchmark."""


def override_log(trend: Trend) -> list[OverrideRow]:
    """List the overrides, newest first."""
    steps: dict[str, dict[str, TrendStep]] = defaultdict(dict)
    for name in trend.points:
        for step in trend_steps(trend, name):
            for change in step.changes:
                if change.override:
                    steps[change.commit].setdefault(name, step)
    other_costs: dict[str, list[tuple[str, CostStep]]] = defaultdict(list)
    for name in sorted(trend.costs):
        for rise in cost_steps(trend, name):
            for change in rise.changes:
                if change.override and rise.point.clear:
                    other_costs[change.commit].append((name, rise))
    log = []
    for index, entry in enumerate(trend.entries):
        for change in entry.changes:
            if change.override:
                costs = _costs(trend, index, change.override.cost, steps[change.commit])
                broke = sorted({*entry.blocked} & {*entry.broken})
                log.append(OverrideRow(entry, change, costs, broke, other_costs[change.commit]))
    return log[::-1]


def revert_log(trend: Trend) -> list[tuple[TrendRecord, LandedCommit]]:
    """List the commits that the command `revert` led to, newest first."""
    return [(x, change) for x in trend.entries for change in x.changes if change.revert][::-1]


def _costs(
    trend: Trend, index: int, accepted: dict[str, float], steps: dict[str, TrendStep]
) -> list[Cost]:
    """Pair the accepted increases of a commit in record `index` with its significant steps."""
    slower = {name for name, step in steps.items() if step.point.step_percent > 0}
    costs = []
    for name in sorted(accepted.keys() | slower):
        if step := steps.get(name):
            costs.append(Cost(name, accepted.get(name), step.point.step_percent, step.commits))
        else:
            costs.append(Cost(name, accepted[name], *_small_change(trend, name, index)))
    return sorted(costs, key=lambda cost: -max(cost.accepted or 0, cost.measured or 0))


def _small_change(trend: Trend, name: str, index: int) -> tuple[float | None, int]:
    """Return a benchmark's change at a record with no significant step, and its commits."""
    points = trend.points.get(name, [])
    found = bisect.bisect_left(points, index, key=lambda point: point.entry)
    if found == len(points) or points[found].entry != index or points[found].gap:
        return None, 1
    first = points[found - 1].entry + 1 if found else index
    commits = sum(len(entry.changes) for entry in trend.entries[first : index + 1])
    return points[found].step_percent, commits
