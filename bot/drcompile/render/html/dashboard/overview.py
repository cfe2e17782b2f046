"""Where each benchmark stands, worst first."""

import bisect
from collections import Counter
from typing import NamedTuple

from drcompile.config import Settings
from drcompile.models.history_summary import BenchmarkTrend
from drcompile.render.html.dashboard.timeline import entry_at
from drcompile.trend.chain import Trend
from drcompile.trend.creep import creeping

OVER, UNCONFIRMED, WITHIN, REMOVED = "over budget", "unconfirmed", "within budget", "removed"
_WORRIES = (OVER, "broken", UNCONFIRMED, "flaky", "quarantined")
SPARK_WIDTH, SPARK_HEIGHT, _SPARK_COLUMNS = 120, 24, 30


class OverviewRow(NamedTuple):
    name: str
    track: BenchmarkTrend | None
    """None once the benchmark has been removed."""
    budget: float
    states: list[str]


def overview_rows(trend: Trend, settings: Settings) -> list[OverviewRow]:
    tracks, over = trend.summary.benchmarks, creeping(trend.summary, settings)
    found = []
    for name in tracks.keys() | {name for name, points in trend.points.items() if points}:
        track, budget = tracks.get(name), settings.rules(name).creep_budget
        found.append(OverviewRow(name, track, budget, _states(track, budget, name in over)))
    return sorted(found, key=_urgency)


def headline(rows: list[OverviewRow]) -> str:
    tally = Counter(state for row in rows for state in row.states)
    worries = [f"{tally[state]:,} {state.title()}" for state in _WORRIES if tally[state]]
    if worries:
        return f"{'❌' if tally[OVER] else '⚠️'} {', '.join(worries)}"
    return "✅ No Creep Over Budget" if tally[WITHIN] else "⚠️ Nothing Measured"


def spark(trend: Trend, row: OverviewRow) -> str:
    """The corners of a small line since the anchor. Each column keeps its two extremes."""
    if row.track is None:
        return ""
    points, zero = trend.points.get(row.name, []), row.track.anchor_level
    anchor = entry_at(trend.entries, row.track.anchor.position)
    since = bisect.bisect_right(points, anchor, key=lambda point: point.entry)
    levels = [zero, *(point.level for point in points[since:])]
    if len(levels) == 1:
        return ""
    low, high = min(levels), max(*levels, zero * (1 + row.budget / 100))
    size, kept = -(-len(levels) // _SPARK_COLUMNS), {0, len(levels) - 1}
    for start in range(0, len(levels), size):
        column = range(start, min(start + size, len(levels)))
        kept |= {min(column, key=levels.__getitem__), max(column, key=levels.__getitem__)}
    across, down = SPARK_WIDTH / (len(levels) - 1), (SPARK_HEIGHT - 2) / (high - low or 1)
    return " ".join(
        f"{at * across:.0f},{1 + (high - levels[at]) * down:.0f}" for at in sorted(kept)
    )


def _states(track: BenchmarkTrend | None, budget: float, confirmed: bool) -> list[str]:
    if track is None:
        return [REMOVED]
    creep = [OVER] if confirmed else [UNCONFIRMED] if track.creep_percent > budget else []
    states = [*creep, track.silence] if track.silence else creep
    return states or [WITHIN if track.count else "skipped"]


def _urgency(row: OverviewRow) -> tuple[int, float, str]:
    rank = (*_WORRIES, WITHIN, "skipped", REMOVED).index(row.states[0])
    return rank, -row.track.creep_percent if row.track else 0, row.name
