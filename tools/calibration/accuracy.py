"""Pure: the tables of docs/internals/validation.md, each with the targets that it misses."""

import math
import statistics
from collections.abc import Mapping, Sequence

from drcompile.judge.report import judge
from drcompile.models.measurements import Measurements
from drcompile.models.report import Report
from drcompile.render.markdown.syntax import code, table
from drcompile.render.numbers import count
from tools.calibration.cases.case import THRESHOLDS, Case
from tools.calibration.simulation import SCENARIOS, Counts, noise_of

Summary = tuple[str, list[str]]

# Of 42 honest 95% intervals, fewer than this share hold zero once in 200 runs.
LEAST_COVERAGE = 0.85
# So many of the plain workloads must have a standard deviation of at most this.
LEAST_STEADY, STEADY = 8, 0.0015


def reports_by_threshold(
    cases: Sequence[Case], measured: Mapping[str, Measurements]
) -> dict[float, list[Report]]:
    reports: dict[float, list[Report]] = {}
    for case in cases:
        report = judge([measured[case.name]], case.settings)
        reports.setdefault(case.settings.threshold, []).append(report)
    return reports


def harmless_summary(title: str, reports: Mapping[float, Sequence[Report]]) -> Summary:
    columns, missed = [], []
    for threshold, group in reports.items():
        rows = [row for report in group for row in report.rows]
        covered = sum(row.interval[0] <= 0 <= row.interval[1] for row in rows if row.interval)
        blocked = sum(report.outcome != "pass" for report in group)
        problems = [f"{row.name} was {row.verdict}" for row in rows if row.verdict != "unchanged"]
        problems += [f"{row.name} warned of {cost}" for row in rows for cost in row.warnings]
        problems += ["a pull request did not pass"] * bool(blocked)
        problems += ["too few intervals hold zero"] * (covered < LEAST_COVERAGE * len(rows))
        missed += [f"{title} at {threshold:g}%: {problem}" for problem in problems]
        largest = max((row.change_percent or 0 for row in rows), key=abs)
        shares = {
            "Rows flaky": sum(row.verdict == "flaky" for row in rows),
            "Rows with a warning": sum(bool(row.warnings) for row in rows),
            "Rows decided by one pair": sum(row.pairs == 1 for row in rows),
            "Rows decided by two pairs": sum(row.pairs == 2 for row in rows),
            "95% intervals that hold zero": covered,
        }
        columns.append(
            {"Pull requests blocked": f"{blocked} of {len(group)}"}
            | {label: f"{part} of {len(rows)}" for label, part in shares.items()}
            | {"Largest change": f"{largest:+.2f}%"}
        )
    lines = [[label, *(column[label] for column in columns)] for label in columns[0]]
    return table([title, *map(_heading, reports)], lines), missed


def step_summary(reports: Mapping[float, Sequence[Report]]) -> Summary:
    caught, changes, missed = [], [], []
    for threshold, group in reports.items():
        rows = [row for report in group for row in report.rows]
        passed = [row.name for row in rows if row.verdict != "regression"]
        missed += [f"the step in {name} was not blocked at {threshold:g}%" for name in passed]
        caught.append(f"{len(rows) - len(passed)} of {len(rows)}")
        seen = [row.change_percent or 0 for row in rows]
        changes.append(f"{min(seen):+.2f}% to {max(seen):+.2f}%")
    lines = [["Rows blocked", *caught], ["Measured change", *changes]]
    return table(["1.5% more work", *map(_heading, reports)], lines), missed


def _heading(threshold: float) -> str:
    return f"Threshold {threshold:g}%"


def noise_summary(counts: Counts, least_steady: int = 0) -> Summary:
    lines, steady = [], 0
    for name, noise in noise_of(counts).items():
        pairs = counts[name]
        stdev, spread = map(statistics.pstdev, (noise.residuals, noise.offsets))
        explained = stdev**2 * statistics.fmean(1 / len(b) + 1 / len(h) for b, h in pairs)
        offset = math.sqrt(max(spread**2 - explained, 0) / 2)
        figures = count(pairs[0][0][0]), str(2 * len(pairs)), f"{stdev:.2%}", f"{offset:.2%}"
        lines.append([code(name), *figures])
        steady += max(stdev, offset) <= STEADY
    header = [
        "Benchmark",
        "Instructions",
        "Processes",
        "Standard deviation of a sample",
        "Offset of a process",
    ]
    missed = [f"only {steady} benchmarks vary by {STEADY:.2%} or less"] * (steady < least_steady)
    return table(header, lines), missed


def simulation_summary(counts: Counts) -> Summary:
    noises = list(noise_of(counts).values())
    lines, missed = [], []
    for scenario in SCENARIOS:
        cells = []
        for threshold in THRESHOLDS:
            default = threshold == THRESHOLDS[0]
            # A tighter threshold takes more rounds, and has no target that needs the precision.
            reports = scenario.reports if default else scenario.reports // 5
            found = scenario.count(noises, reports, threshold)
            cells.append(f"{found:,} of {reports:,}")
            if default and not scenario.holds(found, reports):
                missed.append(scenario.title)
        target = f"{scenario.low:.1%} or more" if scenario.low else f"under {scenario.high:.1%}"
        lines.append([scenario.title, target.replace(".0%", "%"), *cells])
    header = ["Simulated reports blocked", "Target at 1%", *map(_heading, THRESHOLDS)]
    return table(header, lines), missed
