"""Finds the benchmarks that are over their creep budget, due a re-measurement, or not gating."""

from datetime import datetime, timedelta

from drcompile.config import Rules, Settings
from drcompile.models.history_summary import BenchmarkTrend, Summary
from drcompile.trend.cost_creep import has_crossed

# The error of a level grows like a random walk, to about 1% after this many records of 0.14%.
CHECK_EVERY = 50
WEEK = timedelta(days=7)


def creeping(summary: Summary, settings: Settings) -> dict[str, BenchmarkTrend]:
    """Return the benchmarks that a re-measurement found over their budget, worst first."""
    settings = settings.for_names(summary.benchmarks)
    over = [
        (name, benchmark)
        for name, benchmark in summary.benchmarks.items()
        if _confirmed_over(benchmark, settings.rules(name).creep_budget)
    ]
    return dict(sorted(over, key=lambda item: (-item[1].creep_percent, item[0])))


def silent(summary: Summary, now: datetime) -> dict[str, BenchmarkTrend]:
    """Return the benchmarks that have not been gating for a week or more, longest first."""
    start_dates = [
        (benchmark.silent_since.date, name)
        for name, benchmark in summary.benchmarks.items()
        if benchmark.silent_since and now - benchmark.silent_since.date >= WEEK
    ]
    return {name: summary.benchmarks[name] for _, name in sorted(start_dates)}


def checks_due(summary: Summary, settings: Settings) -> dict[str, BenchmarkTrend]:
    """Return the benchmarks to re-measure against their anchor at the newest record.

    Multiplied ratios are too imprecise to raise or end an alert without that.
    """
    settings = settings.for_names(summary.benchmarks)

    def due(benchmark: BenchmarkTrend, rules: Rules) -> bool:
        budget = rules.creep_budget
        crossed = (benchmark.creep_percent > budget) != _confirmed_over(benchmark, budget)
        crossed = crossed or has_crossed(benchmark, rules)
        return benchmark.last == summary.tip and (crossed or benchmark.unchecked >= CHECK_EVERY)

    return {
        name: benchmark
        for name, benchmark in summary.benchmarks.items()
        if due(benchmark, settings.rules(name))
    }


def _confirmed_over(benchmark: BenchmarkTrend, budget: float) -> bool:
    return benchmark.checked_percent is not None and benchmark.checked_percent > budget
