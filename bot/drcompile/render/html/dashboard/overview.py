"""The dashboard's front page: the state of each benchmark."""

import bisect
from collections import Counter
from typing import NamedTuple

from drcompile.config import Settings
from drcompile.models.history_summary import BenchmarkTrend
from drcompile.render.html.dashboard.timeline import entry_at
from drcompile.trend.chain import Trend
from drcompile.trend.cost_creep import Standing, notable_costs
from drcompile.trend.creep import creeping

OVER, UNCONFIRMED, WITHIN, REMOVED = "over budget", "unconfirmed", "within budget", "removed"
_PROBLEMS = (OVER, "broken", UNCONFIRMED, "flaky", "quarantined")
SPARK_WIDTH, SPARK_HEIGHT, _SPARK_COLUMNS = 120, 24, 30


class OverviewRow(NamedTuple):
    """One benchmark in the table."""

    name: str
    benchmark: BenchmarkTrend | None
    """None once the benchmark has been removed."""
    budget: float
    states: list[str]
    costs: list[Standing]
    """Its other costs that are over their budget, or that a commit clearly raised."""


def overview_rows(trend: Trend, settings: Settings) -> list[OverviewRow]:
    """List every benchmark that the history knows, worst first."""
    benchmarks, over = trend.summary.benchmarks, creeping(trend.summary, settings)
    rows, notable = [], notable_costs(trend.summary, settings)
    for name in benchmarks.keys() | {name for name, points in trend.points.items() if points}:
        benchmark, budget = benchmarks.get(name), settings.rules(name).creep_budget
        costs = notable.get(name, [])
        states = _states(benchmark, budget, name in over, costs)
        rows.append(OverviewRow(name, benchmark, budget, states, costs))
    return sorted(rows, key=_urgency)


def headline(rows: list[OverviewRow]) -> str:
    """Sum up the rows in one line."""
    tally = Counter(state for row in rows for state in row.states)
    problems = [f"{tally[state]:,} {state.title()}" for state in _PROBLEMS if tally[state]]
    if problems:
        return f"{'❌' if tally[OVER] else '⚠️'} {', '.join(problems)}"
    return "✅ No Creep Over Budget" if tally[WITHIN] else "⚠️ Nothing Measured"


def spent(benchmark: BenchmarkTrend, budget: float) -> float:
    """Return the percentage of its budget that a benchmark has used."""
    return 100 * benchmark.creep_percent / (budget or 1)


def sort_keys(row: OverviewRow) -> dict[str, str | float]:
    """Return the values that the columns sort a row by. An empty cell has none."""
    keys: dict[str, str | float] = {"name": row.name}
    if (benchmark := row.benchmark) and benchmark.count:
        keys["creep"], keys["count"] = benchmark.creep_percent, benchmark.count
        keys["spent"] = spent(benchmark, row.budget)
        if benchmark.rises:
            keys["rise"] = benchmark.rises[0].percent
    return keys


def spark(trend: Trend, row: OverviewRow) -> str:
    """Return the SVG points of a sparkline since the anchor.

    Each column keeps its lowest and highest level, so that no spike is lost.
    """
    if row.benchmark is None:
        return ""
    points, zero = trend.points.get(row.name, []), row.benchmark.anchor_level
    anchor = entry_at(trend.entries, row.benchmark.anchor.position)
    since = bisect.bisect_right(points, anchor, key=lambda point: point.entry)
    levels = [zero, *(point.level for point in points[since:])]
    if len(levels) == 1:
        return ""
    low, high = min(levels), max(*levels, zero * (1 + row.budget / 100))
    size, kept = -(-len(levels) // _SPARK_COLUMNS), {0, len(levels) - 1}
    for start in range(0, len(levels), size):
        column = range(start, min(start + size, len(levels)))
        kept |= {min(column, key=levels.__getitem__), max(column, key=levels.__getitem__)}
    x_scale, y_scale = SPARK_WIDTH / (len(levels) - 1), (SPARK_HEIGHT - 2) / (high - low or 1)
    return " ".join(
        f"{index * x_scale:.0f},{1 + (high - levels[index]) * y_scale:.0f}"
        for index in sorted(kept)
    )


def _states(
    benchmark: BenchmarkTrend | None, budget: float, confirmed: bool, costs: list[Standing]
) -> list[str]:
    if benchmark is None:
        return [REMOVED]
    confirmed = confirmed or any(cost.creeping for cost in costs)
    unconfirmed = benchmark.creep_percent > budget or any(cost.unconfirmed for cost in costs)
    creep = [OVER] if confirmed else [UNCONFIRMED] if unconfirmed else []
    states = [*creep, benchmark.silence] if benchmark.silence else creep
    return states or [WITHIN if benchmark.count else "skipped"]


def _urgency(row: OverviewRow) -> tuple[int, float, str]:
    rank = (*_PROBLEMS, WITHIN, "skipped", REMOVED).index(row.states[0])
    return rank, -row.benchmark.creep_percent if row.benchmark else 0, row.name
