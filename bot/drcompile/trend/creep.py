"""What trunk's summary calls for: an alarm, a re-measurement, or a word on a silent benchmark."""

from datetime import datetime, timedelta

from drcompile.config import Settings
from drcompile.models.history_summary import BenchmarkTrend, Summary

# The chain's error grows like a random walk: to about 1% after this many steps of 0.14%.
CHECK_EVERY = 50
WEEK = timedelta(days=7)


def creeping(summary: Summary, settings: Settings) -> dict[str, BenchmarkTrend]:
    """Those that a re-measurement found over their budget, worst first."""
    settings = settings.for_names(summary.benchmarks)
    over = [
        (name, track)
        for name, track in summary.benchmarks.items()
        if _alarmed(track, settings.rules(name).creep_budget)
    ]
    return dict(sorted(over, key=lambda each: (-each[1].creep_percent, each[0])))


def silent(summary: Summary, now: datetime) -> dict[str, BenchmarkTrend]:
    """Those that have gated nothing for a week, longest first."""
    spells = [
        (track.silent_since.date, name)
        for name, track in summary.benchmarks.items()
        if track.silent_since and now - track.silent_since.date >= WEEK
    ]
    return {name: summary.benchmarks[name] for _, name in sorted(spells)}


def checks_due(summary: Summary, settings: Settings) -> dict[str, BenchmarkTrend]:
    """Those to re-measure at the tip. The chain alone neither raises an alarm nor ends one."""
    settings = settings.for_names(summary.benchmarks)

    def due(track: BenchmarkTrend, budget: float) -> bool:
        crossed = (track.creep_percent > budget) != _alarmed(track, budget)
        return track.last == summary.tip and (crossed or track.unchecked >= CHECK_EVERY)

    return {
        name: track
        for name, track in summary.benchmarks.items()
        if due(track, settings.rules(name).creep_budget)
    }


def _alarmed(track: BenchmarkTrend, budget: float) -> bool:
    return track.checked_percent is not None and track.checked_percent > budget
