"""Pure: the tables of docs/verdicts.md, each with the targets that it misses."""

import math
import statistics
from collections.abc import Mapping

from calibrate.case import SETTINGS
from calibrate.simulation import SCENARIOS, Counts, noise_of
from drcompile.formats.measurements import Measurements
from drcompile.judge.report import judge
from drcompile.render.figures import count
from drcompile.render.markdown import code, table

Summary = tuple[str, list[str]]

# Of 42 honest 95% intervals, fewer than this share hold zero once in 200 runs.
LEAST_COVERAGE = 0.85


def harmless_summary(measured: Mapping[str, Measurements]) -> Summary:
    reports = {name: judge([each], SETTINGS) for name, each in measured.items()}
    rows = [row for report in reports.values() for row in report.rows]
    missed = [f"{name} did not pass" for name, r in reports.items() if r.outcome != "pass"]
    missed += [f"{row.name} was {row.verdict}" for row in rows if row.verdict != "unchanged"]
    covered = sum(row.interval[0] <= 0 <= row.interval[1] for row in rows if row.interval)
    if covered < LEAST_COVERAGE * len(rows):
        missed.append("too few intervals hold zero")

    def share(part: int) -> str:
        return f"{part} of {len(rows)}"

    blocked = sum(report.outcome == "blocked" for report in reports.values())
    lines = [
        ["Pull requests blocked", f"{blocked} of {len(reports)}"],
        ["Rows flaky", share(sum(row.verdict == "flaky" for row in rows))],
        ["Rows settled by two pairs", share(sum(row.pairs == 2 for row in rows))],
        ["95% intervals that hold zero", share(covered)],
        ["Largest change", f"{max((row.change_percent or 0 for row in rows), key=abs):+.2f}%"],
    ]
    return table(["Harmless pull requests", "Result"], lines), missed


def noise_summary(counts: Counts) -> Summary:
    lines = []
    for name, noise in noise_of(counts).items():
        pairs = counts[name]
        scatter, spread = map(statistics.pstdev, (noise.residuals, noise.offsets))
        explained = scatter**2 * statistics.fmean(1 / len(b) + 1 / len(h) for b, h in pairs)
        offset = math.sqrt(max(spread**2 - explained, 0) / 2)
        figures = count(pairs[0][0][0]), str(2 * len(pairs)), f"{scatter:.2%}", f"{offset:.2%}"
        lines.append([code(name), *figures])
    header = [
        "Benchmark",
        "Instructions",
        "Processes",
        "Scatter of a sample",
        "Offset of a process",
    ]
    return table(header, lines), []


def simulation_summary(counts: Counts) -> Summary:
    noises = list(noise_of(counts).values())
    lines, missed = [], []
    for scenario in SCENARIOS:
        blocked, reports = scenario.blocked(noises, scenario.reports), scenario.reports
        target = f"{scenario.low:.1%} or more" if scenario.low else f"under {scenario.high:.1%}"
        lines.append([scenario.title, f"{blocked:,} of {reports:,}", target.replace(".0%", "%")])
        if not scenario.holds(blocked, reports):
            missed.append(scenario.title)
    return table(["Simulated reports", "Blocked", "Target"], lines), missed
