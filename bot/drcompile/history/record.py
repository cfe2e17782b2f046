"""Measuring everything that one record holds. This runs the project's code, and stores nothing."""

import contextlib
import logging
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from drcompile.config import Settings
from drcompile.errors import UserError, in_environment
from drcompile.git.run import resolve
from drcompile.history import commits
from drcompile.history.comparisons import Comparisons, rows_at_precision
from drcompile.history.store import Store, StoreContents
from drcompile.judge.report import judge_environment
from drcompile.measure.compare import Request
from drcompile.measure.counter.choose import choose_counter
from drcompile.measure.progress import Progress
from drcompile.models.history import Record, RecordedCost, RecordedResult
from drcompile.models.history_summary import BenchmarkTrend, Summary
from drcompile.models.measurements import Measurements
from drcompile.models.report import Row
from drcompile.trend.creep import checks_due
from drcompile.trend.records import (
    bridged,
    checked_costs,
    clipped,
    merged,
    platform_of,
    recounted,
    result_of,
    with_unmeasured,
)
from drcompile.trend.small_changes import CLOSE_PERCENT, needs_confirmation

logger = logging.getLogger(__name__)

Results = dict[str, RecordedResult]
"""By the name of the benchmark."""


def measure_record(
    store: Store,
    commit: str,
    settings: Settings,
    progress: Progress,
    *,
    target: str | None = None,
    environment: str = "",
    shard: int = 1,
    shards: int = 1,
    listed: Callable[[list[str]], None] = lambda _: None,
) -> Record | None:
    """Measure one environment of a commit. None if it is recorded, and no creep check is due.

    A commit that is older than the suite runs the benchmarks of `target`. `listed` is called with
    the benchmarks of all shards together.
    """
    contents, commit = store.contents(), resolve(store.repo, commit)
    previous, current, changes = commits.locate(
        store.repo, commit, contents.positions, contents.summary.tip
    )
    # A benchmark is counted until the history has a count of it.
    trends = contents.summary_at(previous.position).benchmarks
    trends = {x: trend for x, trend in trends.items() if settings.environment_of(x) == environment}
    request = Request(
        store.repo,
        previous.commit,
        commit,
        settings,
        target,
        shard=shard,
        shards=shards,
        skippable={name for name, trend in trends.items() if trend.count},
        one_pair=False,
        environment=environment,
    )
    with contextlib.closing(Comparisons(request, progress)) as comparisons:
        recorder = _Recorder(comparisons, commit, settings, environment, progress)
        record = old = contents.record(commit)
        if old is None or old.error or old.previous.position < previous.position:
            # Raises if this machine cannot count, which must not be recorded as the commit's fault.
            choose_counter()
            subject = changes[-1].subject
            blank = Record(at=current, previous=previous, subject=subject, changes=changes)
            record = recorder.compare(blank, trends, contents, listed)
        elif shard > 1:
            return None
        assert record is not None
        summary = contents.summary_with([] if record is old else [merged(old, record)])
        checks = recorder.check_creep(summary, record) if summary.tip == current else {}
    if record is old and not checks:
        logger.debug("%s is recorded already, and no creep check is due", commit)
        return None
    return record.model_copy(update={"checks": checks})


@dataclass(frozen=True)
class _Recorder:
    """Measures one commit against earlier ones."""

    comparisons: Comparisons
    commit: str
    settings: Settings
    environment: str
    progress: Progress

    def compare(
        self,
        blank: Record,
        trends: Mapping[str, BenchmarkTrend],
        contents: StoreContents,
        listed: Callable[[list[str]], None],
    ) -> Record:
        """Fill in a record with each benchmark's change since the last commit that has counts."""
        previous = blank.previous.commit
        measurements = self.comparisons.sample((previous, self.commit))
        if measurements.left_out:
            return blank
        report = judge_environment([measurements], self.settings)
        # One shard alone is always incomplete, and failing benchmarks are recorded as such.
        complete = measurements.shards == 1 and not any(row.error for row in report.rows)
        if report.error and (measurements.error or complete):
            if self.settings.is_quarantined(self.environment):
                # The others are still recorded, and this one resumes from its last counts.
                listed(list(trends))
                own = list(trends)[measurements.shard - 1 :: measurements.shards]
                return with_unmeasured(blank, own)
            error = in_environment(self.environment, report.error)
            if not contents.positions:  # Most likely the settings are at fault.
                raise UserError(error)
            return blank.model_copy(update={"error": clipped(error, 2000)})
        listed(measurements.selected)
        results = _results(report.rows, measurements, self.settings)
        results |= self._confirm(previous, results)

        # What landed while a benchmark was broken or flaky shows against its last good commit.
        gaps = defaultdict(list)
        for name, result in results.items():
            works = result.verdict == "fixed" or result.change_percent is not None
            if works and name in trends and trends[name].last.commit != previous:
                gaps[trends[name].last.commit].append(name)
        latest = contents.summary.benchmarks
        check_bases = {
            latest[name].footing.commit if name in latest else previous for name in results
        }
        for base, names in gaps.items():
            self._keep_only(check_bases)
            across = self._measure("Measuring across a gap", base, names)
            results |= {name: bridged(results[name], across[name]) for name in names}
            compared = {name: results[name] for name in names if results[name].base == base}
            results |= self._confirm(base, compared)

        platform = measurements.head_environment and platform_of(measurements.head_environment)
        return blank.model_copy(update={"platform": platform, "steps": results})

    def check_creep(self, summary: Summary, record: Record) -> Results:
        """Measure the total creep directly, for the benchmarks where that is due."""
        groups = defaultdict(list)
        for name, trend in checks_due(summary, self.settings).items():
            if name in record.steps and self.settings.environment_of(name) == self.environment:
                groups[trend.footing.commit, self.settings.rules(name).creep_budget].append(name)
        checks: Results = {}
        for base, budget in list(groups):
            self._keep_only(base for base, _ in groups)
            names = groups.pop((base, budget))
            checks |= self._measure("Checking the creep", base, names, budget)
            comparable = [
                name
                for name in names
                if checks[name].change_percent is not None or checks[name].verdict == "flaky"
            ]
            for name, costs in self._check_costs(base, comparable, summary).items():
                checks[name] = replace(checks[name], costs=costs)
        return checks

    def _check_costs(
        self, base: str, names: Sequence[str], summary: Summary
    ) -> dict[str, dict[str, RecordedCost]]:
        """Measure the costs in `block-on` against `base`, for the benchmarks that have any."""
        settings = self.settings.for_names(summary.benchmarks)
        if not (blocking := [name for name in names if settings.rules(name).block_on]):
            return {}
        self.progress.stage(f"Checking the creep of other costs, against {base[:7]}")
        measurements = self.comparisons.sample((base, self.commit), blocking)
        rows = {row.name: row for row in judge_environment([measurements], self.settings).rows}
        return {
            run.name: checked_costs(
                rows[run.name], run, settings.rules(run.name), summary.benchmarks[run.name].costs
            )
            for run in measurements.runs
            if run.name in rows and run.name in blocking
        }

    def _confirm(self, base: str, results: Mapping[str, RecordedResult]) -> Results:
        """Measure small changes more precisely than the gate needs to, before blaming a commit."""
        names = [name for name, result in results.items() if needs_confirmation(result)]
        if not names:
            return {}
        precise = self._measure("Confirming small changes", base, names, CLOSE_PERCENT)
        return {
            name: replace(recounted(results[name], result), base=results[name].base)
            for name, result in precise.items()
            if result.change_percent is not None
        }

    def _measure(
        self, stage: str, base: str, names: Sequence[str], precision: float | None = None
    ) -> Results:
        """Measure these benchmarks against `base`. One that gives no result is "changed"."""
        self.progress.stage(f"{stage}, against {base[:7]}")
        measurements = self.comparisons.sample((base, self.commit), names, precision)
        if precision is None:
            rows = judge_environment([measurements], self.settings).rows
            results = _results(rows, measurements, self.settings)
        else:
            precise = _results(rows_at_precision(measurements, precision), measurements)
            # These samples have the compile statistics, but none of the other costs.
            results = {name: replace(each, warnings=(), costs={}) for name, each in precise.items()}
        missing = RecordedResult("changed")
        return {name: replace(results.get(name, missing), base=base) for name in names}

    def _keep_only(self, bases: Iterable[str]) -> None:
        self.comparisons.close(keep={(base, self.commit) for base in bases})


def _results(
    rows: Sequence[Row], measurements: Measurements, settings: Settings | None = None
) -> Results:
    """Convert rows for a record. Without `settings`, no benchmark is marked unstable."""
    runs = {run.name: run for run in measurements.runs}
    settings = (settings or Settings()).for_names(measurements.exact_tables)
    return {
        clipped(row.name): result_of(row, runs[row.name], settings.rules(row.name).unstable)
        for row in rows
    }
