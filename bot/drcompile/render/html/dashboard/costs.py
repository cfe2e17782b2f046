"""A benchmark's other costs, for its page: each one's total, its plot and its steps."""

import itertools
from typing import NamedTuple

from drcompile.config import Rules
from drcompile.models.costs import Measure
from drcompile.models.history import LandedCommit
from drcompile.render.html.dashboard.timeline import commits_behind, entry_at
from drcompile.trend.chain import Trend
from drcompile.trend.cost_chain import CostPoint, CostSeries
from drcompile.trend.cost_creep import Standing, standings
from drcompile.trend.measures import followed

WIDTH, HEIGHT = 180, 28


class CostStep(NamedTuple):
    """A change in one measure, and the commits that may have caused it."""

    measure: Measure
    point: CostPoint
    base: str
    commits: int
    changes: list[LandedCommit]


class CostRow(NamedTuple):
    """One measure in the table."""

    measure: Measure
    amount: float
    standing: Standing | None
    """None if it has not moved since the anchor."""
    blocks: bool
    line: str
    """The SVG points of its plot since the anchor."""


def cost_rows(trend: Trend, name: str, rules: Rules) -> list[CostRow]:
    """List each measure that was ever recorded for a benchmark that is still in the suite."""
    if (benchmark := trend.summary.benchmarks.get(name)) is None:
        return []
    series, anchor = trend.costs.get(name, {}), entry_at(trend.entries, benchmark.anchor.position)
    moved = {standing.name: standing for standing in standings(benchmark, rules)}
    return [
        CostRow(
            measure,
            series[key].amount,
            moved.get(key),
            measure.cost in rules.block_on,
            _line(series[key], anchor, len(trend.entries) - 1),
        )
        for key, measure in followed().items()
        if key in series
    ]


def cost_steps(trend: Trend, name: str) -> list[CostStep]:
    """List the changes in a benchmark's other costs that are larger than noise, newest first."""
    series = trend.costs.get(name, {})
    steps = [
        CostStep(
            measure, point, point.since.commit, *commits_behind(trend, point.since, point.entry)
        )
        for key, measure in followed().items()
        if key in series
        for point in series[key].points
        if point.since
    ]
    return sorted(steps, key=lambda step: -step.point.entry)


def _line(series: CostSeries, anchor: int, last: int) -> str:
    """Draw the levels as steps, from the anchor's entry to the last."""
    corners, level = [(float(anchor), 0.0)], 0.0
    for point in series.points:
        if point.entry > anchor:
            corners.append((point.entry - 0.5, level))
            level = point.level - series.anchor_level
            corners.append((point.entry - 0.5, level))
    corners.append((max(last, anchor + 1), level))
    low, high = (bound(level for _, level in corners) for bound in (min, max))
    x_scale, y_scale = WIDTH / max(last - anchor, 1), (HEIGHT - 4) / (high - low or 1)
    pixels = (
        f"{(entry - anchor) * x_scale:.0f},{HEIGHT - 2 - (level - low) * y_scale:.0f}"
        for entry, level in corners
    )
    return " ".join(pixel for pixel, _ in itertools.groupby(pixels))
