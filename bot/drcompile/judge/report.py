"""Builds the report from every shard's measurements."""

import statistics
from collections import Counter
from collections.abc import Sequence
from typing import get_args

from drcompile.config import Settings
from drcompile.explain.annotate import with_causes
from drcompile.judge.environments import joined
from drcompile.judge.verdict import UnfinishedError, judge_row
from drcompile.models.measurements import BenchmarkSamples, Environment, Measurements
from drcompile.models.report import Drift, Outcome, PackageChange, Reach, Report, Row, Verdict
from drcompile.text import some

# Drift needs this median change, this share of benchmarks rising, and this many benchmarks.
DRIFT_PERCENT, DRIFT_SHARE, DRIFT_ROWS = 0.25, 0.75, 4
_MAX_NAMES = 10
_WORST_FIRST = {verdict: rank for rank, verdict in enumerate(get_args(Verdict))}


def judge(shards: Sequence[Measurements], settings: Settings) -> Report:
    """Give each benchmark its verdict, and the comparison its outcome.

    If the shard results are incomplete or inconsistent, the outcome is "error".
    """
    if not shards:
        return Report(base=None, head=None, outcome="error", error="No measurements arrived.")
    if not settings.environments:
        return judge_environment(shards, settings)
    reports = {}
    for name in settings.environments:
        own = [shard for shard in shards if shard.environment == name]
        if not own:
            error = "No measurements arrived. Re-run the failed jobs."
            reports[name] = Report(base=None, head=None, outcome="error", error=error)
        elif not all(shard.left_out for shard in own):
            reports[name] = judge_environment(own, settings)
    report = joined(shards, reports, settings)
    return report.model_copy(update={"rows": _sorted(report.rows), "drift": _drift(report.rows)})


def _sorted(rows: Sequence[Row]) -> list[Row]:
    return sorted(
        rows, key=lambda x: (_WORST_FIRST[x.verdict], -abs(x.change_percent or 0), x.name)
    )


def judge_environment(shards: Sequence[Measurements], settings: Settings) -> Report:
    """Judge the shards of one environment, as if the settings had no other."""
    first = shards[0]
    settings = settings.for_names(first.exact_tables)
    error = _why_not_comparable(shards)
    rows: list[Row] = []
    if error is None:
        for shard in shards:
            for benchmark in shard.runs:
                try:
                    row = judge_row(benchmark, settings.rules(benchmark.name), len(first.selected))
                except UnfinishedError:
                    continue
                rows.append(with_causes(row, benchmark, shard))
        error = _why_uncountable(shards, rows, settings) or _what_is_missing(shards, rows)
    rows = _sorted(rows)
    outcome: Outcome = (
        "error" if error else "blocked" if any(row.blocks for row in rows) else "pass"
    )
    return Report(
        base=first.base or None,
        head=first.head or None,
        outcome=outcome,
        rows=rows,
        error=error,
        dirty=first.dirty,
        suite_size=max(first.suite_size, len(first.selected)),
        reach=_reach(shards),
        probe_only=any(run.probe_only for run in first.runs),
        environment=first.head_environment,
        packages=_package_changes(first.base_environment, first.head_environment),
        drift=_drift(rows),
        changed_suite=first.changed_suite,
        unmeasured=list(dict.fromkeys(file for shard in shards for file in shard.unmeasured)),
        changed_settings=first.changed_settings,
        notes=list(dict.fromkeys(note for shard in shards for note in shard.notes)),
        base_setup_log=next(filter(None, (shard.base_setup_log for shard in shards)), None),
    )


def _why_not_comparable(shards: Sequence[Measurements]) -> str | None:
    for shard in shards:
        if shard.error:
            return shard.error
        base, head = shard.base_environment, shard.head_environment
        if base is None or head is None:
            return "The measurements do not say where they were taken. Measure again."
        if (base.machine, base.counter) != (head.machine, head.counter):
            return (
                f"The merge base was counted by {base.counter} on {base.machine}, and head by "
                f"{head.counter} on {head.machine}. Measure both on one machine."
            )
    if len({(shard.base, shard.head, shard.shards, tuple(shard.selected)) for shard in shards}) > 1:
        return "The shards disagree on the commits or on the list of benchmarks. Re-run all jobs."
    names = Counter(benchmark.name for shard in shards for benchmark in shard.runs)
    repeated = [name for name, times in names.items() if times > 1]
    if unexpected := sorted(repeated or names.keys() - shards[0].selected):
        return f"Measured twice, or not selected: {some(unexpected, _MAX_NAMES)}. Re-run all jobs."
    return None


def _why_uncountable(
    shards: Sequence[Measurements], rows: Sequence[Row], settings: Settings
) -> str | None:
    """Return an error if a benchmark cannot be counted.

    It would otherwise pass as `broken_trunk` for ever.
    """
    benchmarks = (benchmark for shard in shards for benchmark in shard.runs)
    names = {
        benchmark.name
        for benchmark in benchmarks
        if benchmark.head.refused or (benchmark.edited and benchmark.edited.refused)
    }
    refused = [
        row
        for row in rows
        if row.name in names and row.verdict in ("broken_trunk", "failure")
        if not settings.rules(row.name).unstable
    ]
    if not refused:
        return None
    return f"Cannot count {some([row.name for row in refused], _MAX_NAMES)}. {refused[0].error}"


def _what_is_missing(shards: Sequence[Measurements], rows: Sequence[Row]) -> str | None:
    shard_count, judged = shards[0].shards, {row.name for row in rows}
    missing = [name for name in shards[0].selected if name not in judged]
    arrived = {shard.shard for shard in shards}
    expected = range(1, min(shard_count, 256) + 1)
    if lost := [str(number) for number in expected if number not in arrived]:
        with_benchmarks = f", with {some(missing, _MAX_NAMES)}" if missing else ""
        return (
            f"Shard {some(lost, _MAX_NAMES)} of {shard_count} is missing{with_benchmarks}. "
            "Re-run the failed jobs."
        )
    if missing:
        return f"There are too few samples to judge {some(missing, _MAX_NAMES)}. Measure again."
    if not rows:
        return "No benchmark was measured. Check `suite` in [tool.drcompile]."
    runs = {run.name: run for shard in shards for run in shard.runs}
    if all(_was_not_measured(row, runs[row.name]) for row in rows):
        return (
            "Nothing was measured: every benchmark fails on both sides or was skipped. "
            "Fix them on the base branch, or run on a machine that has what they need."
        )
    informative = any(shard.informative for shard in shards)
    if not informative and not any(row.blocks and row.error for row in rows):
        return (
            "No benchmark loaded any code from the checkout, and both sides have the same "
            "packages, so the comparison is meaningless. Point `suite` at benchmarks that import "
            "this project, or set `setup` or `overlay`. If the library is in the suite's folder, "
            "set `helpers`."
        )
    return None


def _was_not_measured(row: Row, run: BenchmarkSamples) -> bool:
    ran = any(side.samples or side.probes for side in (run.base, run.head))
    never_ran = row.verdict in ("removed", "not_counted") and not ran
    return never_ran or row.verdict in ("broken_trunk", "skipped")


def _reach(shards: Sequence[Measurements]) -> Reach | None:
    if not all(shard.may_skip for shard in shards):
        return None
    runs = (run for shard in shards for run in shard.runs)
    # A shard with no benchmarks has not looked at the change.
    lists = [shard.not_run for shard in shards if shard.runs]
    first, *others = [functions or [] for functions in lists] or [[]]
    not_run = sorted(set(first).intersection(*others), key=lambda each: (each.file, each.line))
    return Reach(
        benchmarks=sum(not run.unaffected and not run.skipped for run in runs),
        not_run=None if None in lists and [] not in lists else not_run,
    )


def _package_changes(base: Environment | None, head: Environment | None) -> list[PackageChange]:
    if base is None or head is None:
        return []
    before, after = ({**side.packages, "Python": side.python} for side in (base, head))
    changes = [
        PackageChange(name=name, base=before.get(name), head=after.get(name))
        for name in before.keys() | after.keys()
        if before.get(name) != after.get(name)
    ]
    return sorted(changes, key=lambda c: (c.name != "torch", None in (c.base, c.head), c.name))


def _drift(rows: Sequence[Row]) -> Drift | None:
    # A benchmark whose compile statistics changed has its own reason to move, so it is left out.
    changes = [
        row.change_percent or 0 for row in rows if row.verdict == "unchanged" and not row.work
    ]
    rising = sum(change > 0 for change in changes)
    reached = sum(row.verdict != "unaffected" for row in rows)
    if len(changes) < max(DRIFT_ROWS, reached / 2) or rising < DRIFT_SHARE * len(changes):
        return None
    median = statistics.median(changes)
    if median < DRIFT_PERCENT:
        return None
    return Drift(percent=round(median, 2), rising=rising, rows=len(changes))
