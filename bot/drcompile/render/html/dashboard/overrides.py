"""The overrides that reached trunk, and what each cost."""

from collections import defaultdict
from typing import NamedTuple

from drcompile.models.history import LandedCommit
from drcompile.render.html.dashboard.timeline import trend_steps
from drcompile.trend.chain import Trend, TrendRecord


class Cost(NamedTuple):
    name: str
    percent: float
    commits: int = 1
    """How many commits share it."""


class Logged(NamedTuple):
    entry: TrendRecord
    change: LandedCommit
    costs: list[Cost]
    """Largest first: what was accepted or, where that is not known, what trunk then measured."""
    broke: list[str]


def override_log(trend: Trend) -> list[Logged]:
    """Newest first."""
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
                accepted = [Cost(*each) for each in change.override.cost.items()]
                costs = sorted(accepted or measured[change.commit], key=lambda c: -c.percent)
                broke = sorted({*entry.blocked} & {*entry.broken})
                log.append(Logged(entry, change, costs, broke))
    return log[::-1]
