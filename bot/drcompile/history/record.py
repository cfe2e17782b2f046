"""Measuring all that one record holds. This runs the project's code, and writes nothing."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

from drcompile.config import BenchmarkSettings, Settings
from drcompile.errors import UserError
from drcompile.git.run import resolve
from drcompile.history import commits
from drcompile.history.store import Store, StoreContents
from drcompile.judge.report import judge
from drcompile.measure.compare import Request, measure
from drcompile.measure.counter.choose import choose_counter
from drcompile.measure.progress import Progress
from drcompile.models.history import Record, RecordedResult
from drcompile.models.history_summary import Summary
from drcompile.models.measurements import Measurements
from drcompile.models.report import Report
from drcompile.trend.creep import checks_due
from drcompile.trend.records import bridged, clipped, merged, platform_of, recounted, result_of
from drcompile.trend.small_changes import CLOSE_PERCENT, needs_confirmation


def measure_record(
    store: Store,
    commit: str,
    settings: Settings,
    progress: Progress,
    *,
    target: str | None = None,
    shard: int = 1,
    shards: int = 1,
    listed: Callable[[list[str]], None] = lambda _: None,
) -> Record | None:
    """None if the commit is recorded already, and no re-measurement is due.

    The benchmarks of `target` serve commits that are older than the suite. `listed` is told the
    benchmarks of all shards together.
    """
    contents, commit = store.contents(), resolve(store.repo, commit)
    previous, at, changes = commits.place(
        store.repo, commit, contents.positions, contents.summary.tip
    )
    request = Request(store.repo, previous.commit, commit, settings, target)
    meter = _Recorder(request, progress, listed)
    record = old = contents.record(commit)
    if old is None or old.error or old.previous.position < previous.position:
        # A machine that cannot count says nothing of the commit, so that is not recorded.
        choose_counter()
        blank = Record(at=at, previous=previous, subject=changes[-1].subject, changes=changes)
        record = meter.compare(blank, contents, shard, shards)
    elif shard > 1:
        return None
    assert record is not None
    summary = contents.summary_with([] if record is old else [merged(old, record)])
    checks = meter.check(summary, record) if summary.tip == at else {}
    if record is old and not checks:
        return None
    return record.model_copy(update={"checks": checks})


def with_thresholds(settings: Settings, thresholds: Mapping[str, float]) -> Settings:
    """Sampling stops once a benchmark is plainly on one side of its threshold."""
    tables = {key: table for key, table in settings.benchmarks.items() if key not in thresholds}
    for name, threshold in thresholds.items():
        own = {"threshold": threshold, "block_on": (), "unstable": False}
        tables[name] = BenchmarkSettings().model_copy(update=own)
    return settings.model_copy(update={"benchmarks": tables})


@dataclass(frozen=True)
class _Recorder:
    request: Request
    progress: Progress
    listed: Callable[[list[str]], None]

    def compare(self, blank: Record, contents: StoreContents, shard: int, shards: int) -> Record:
        part, report, steps = self._measure(replace(self.request, shard=shard, shards=shards))
        self.listed(part.selected)
        # That every benchmark fails is no error here: it is what there is to record.
        whole = shards == 1 and not any(row.error for row in report.rows)
        if report.error and (part.error or whole):
            if not contents.positions:  # Most likely the settings are at fault.
                raise UserError(report.error)
            return blank.model_copy(update={"error": clipped(report.error, 2000)})
        # What landed while a benchmark was broken or flaky shows against its last good commit.
        tracks = contents.summary_at(blank.previous.position).benchmarks
        bases = {
            name: tracks[name].last.commit
            for name, step in steps.items()
            if name in tracks and tracks[name].last.commit != blank.previous.commit
            if step.verdict == "fixed" or step.change_percent is not None
        }
        bridges = self._against(bases, self.request, "Measuring across a gap")
        steps |= {name: bridged(steps[name], bridge) for name, bridge in bridges.items()}
        steps |= self._confirm(steps)
        platform = part.head_environment and platform_of(part.head_environment)
        return blank.model_copy(update={"platform": platform, "steps": steps})

    def check(self, summary: Summary, record: Record) -> dict[str, RecordedResult]:
        settings = self.request.settings
        due = {n: t for n, t in checks_due(summary, settings).items() if n in record.steps}
        budgets = {name: settings.rules(name).creep_budget for name in due}
        request = replace(self.request, settings=with_thresholds(settings, budgets))
        bases = {name: track.footing.commit for name, track in due.items()}
        return self._against(bases, request, "Checking the creep")

    def _confirm(self, steps: Mapping[str, RecordedResult]) -> dict[str, RecordedResult]:
        """The gate stops once a row is under its threshold, which is too soon to name a commit."""
        bases = {n: s.base or self.request.base for n, s in steps.items() if needs_confirmation(s)}
        settings = with_thresholds(self.request.settings, dict.fromkeys(bases, CLOSE_PERCENT))
        closer = self._against(bases, replace(self.request, settings=settings), "Confirming steps")
        return {
            name: replace(recounted(steps[name], step), base=steps[name].base)
            for name, step in closer.items()
            if step.change_percent is not None
        }

    def _against(
        self, bases: Mapping[str, str], request: Request, stage: str
    ) -> dict[str, RecordedResult]:
        groups = defaultdict(list)
        for name, base in bases.items():
            groups[base].append(name)
        found = {}
        for base, names in groups.items():
            self.progress.stage(f"{stage}, against {base[:7]}")
            _, _, steps = self._measure(replace(request, base=base, patterns=tuple(names)))
            for name in names:
                found[name] = replace(steps.get(name, RecordedResult("changed")), base=base)
        return found

    def _measure(self, request: Request) -> tuple[Measurements, Report, dict[str, RecordedResult]]:
        part = measure(request, self.progress)
        report = judge([part], request.settings)
        runs = {run.name: run for run in part.runs}
        settings = request.settings.for_names(part.exact_tables)
        steps = {
            clipped(row.name): result_of(row, runs[row.name], settings.rules(row.name).unstable)
            for row in report.rows
        }
        return part, report, steps
