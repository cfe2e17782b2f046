"""The overrides that were merged into the default branch, and what each cost."""

from collections import defaultdict
from typing import NamedTuple

from drcompile.models.history import LandedCommit
from drcompile.render.html.dashboard.timeline import trend_steps
from drcompile.trend.chain import Trend, TrendRecord


class Cost(NamedTuple):
    """The increase in one benchmark."""

    name: str
    percent: float
    commits: int = 1
    """How many commits share it."""


class OverrideRow(NamedTuple):
    """One commit that was merged with an override."""

    entry: TrendRecord
    change: LandedCommit
    costs: list[Cost]
    """The accepted increases, or the measured ones if those are unknown. Largest first."""
    broke: list[str]
    """The benchmarks that began to fail at this record."""


def override_log(trend: Trend) -> list[OverrideRow]:
    """List the overrides, newest first."""
    measured: dict[str, list[Cost]] = defaultdict(list)
    for name in trend.points:
        for step in trend_steps(trend, name):
            for change in step.changes:
                if change.override and step.point.step_percent > 0:
                    measured[change.commit].append(
                        Cost(name, step.point.step_percent, step.commits)
                    )
    log = []
    for entry in trend.entries:
        for change in entry.changes:
            if change.override:
                accepted = [Cost(*item) for item in change.override.cost.items()]
                costs = sorted(accepted or measured[change.commit], key=lambda cost: -cost.percent)
                broke = sorted({*entry.blocked} & {*entry.broken})
                log.append(OverrideRow(entry, change, costs, broke))
    return log[::-1]
