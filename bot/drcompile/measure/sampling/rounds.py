"""Sampling a lineup in rounds, until the judge wants no more."""

import itertools
import threading
from collections.abc import Sequence

from drcompile.config import Settings
from drcompile.judge import collisions
from drcompile.judge.verdict import TRIES, judge_row, pairs_wanted
from drcompile.measure.environment.side import Side
from drcompile.measure.sampling.profile_merge import PASSES
from drcompile.measure.sampling.sampler import Round, Sampler, SampleTask
from drcompile.measure.suite.collect import BenchmarkInfo
from drcompile.measure.suite.selection import SelectedBenchmark
from drcompile.models.measurements import BenchmarkSamples, SideSamples
from drcompile.worker.collect.decorator import GUARDS


def sample_until_decided(
    sampler: Sampler,
    sides: Sequence[Side],
    lineup: Sequence[SelectedBenchmark],
    settings: Settings,
    rows: int,
    *,
    profile_all: bool = False,
) -> list[BenchmarkSamples]:
    """`rows` is the size of the whole report. Regressions are profiled, or all rows if asked.

    If samples turn out to have left files for each other, all are taken again, one at a time.
    """
    for side in sides:
        side.sandboxes.note_checkout()
    while True:
        runs = _sample_rounds(sampler, sides, lineup, settings, rows, profile_all)
        if not keep_apart(sides):
            return runs
        sampler.progress.stage("Starting again, since samples left files for each other")


def keep_apart(sides: Sequence[Side]) -> bool:
    """Clean the checkouts. True if what was left there means that samples must now take turns."""
    shared = [side.sandboxes.clean_checkout() for side in sides]
    if not any(shared) or sides[0].sandboxes.exclusive:
        return False
    for side in sides:
        side.sandboxes.exclusive = threading.Lock()
    return True


def _sample_rounds(
    sampler: Sampler,
    sides: Sequence[Side],
    lineup: Sequence[SelectedBenchmark],
    settings: Settings,
    rows: int,
    profile_all: bool,
) -> list[BenchmarkSamples]:
    entries = {each.entry.name: each.entry for each in lineup}
    runs = {each.entry.name: _empty_run(each) for each in lineup}
    tries = dict.fromkeys(runs, 1)

    def wanted(name: str) -> int:
        return pairs_wanted(runs[name], settings.rules(name), rows)

    def to_explain(name: str) -> bool:
        row = judge_row(runs[name], settings.rules(name), rows)
        return row.change_percent is not None and (profile_all or row.verdict == "regression")

    def start_again_if_disturbed(name: str) -> None:
        run, rules = runs[name], settings.rules(name)
        flaky = not wanted(name) and judge_row(run, rules, rows).verdict == "flaky"
        needed = collisions.tries_needed(run, tries[name], rules.threshold, flaky=flaky)
        if needed > tries[name] and (flaky or wanted(name)):
            tries[name] = needed
            base, head = (s.model_copy(update={"samples": []}) for s in (run.base, run.head))
            runs[name] = run.model_copy(update={"base": base, "head": head})

    def profiling(entry: BenchmarkInfo, side: Side) -> SampleTask:
        return SampleTask(
            entry, side, len(PASSES), profiled=runs[entry.name].head.samples[-1].count
        )

    def take(current: Round, stage: str, jobs: list[SampleTask], *, decides: bool = False) -> None:
        for job, new in zip(jobs, current.run(stage, jobs), strict=True):
            run = runs[job.entry.name]
            # A profile or a timing that fails must not change a verdict.
            new = new if decides else new.model_copy(update={"errors": [], "refused": False})
            merged = _joined(getattr(run, job.side.name), new)
            runs[run.name] = run.model_copy(update={job.side.name: merged})

    for number in itertools.count():
        pairs = {name: count for name in runs if (count := wanted(name))}
        if not pairs:
            break
        with sampler.round(number) as current:
            stage = "Confirming in new processes" if number else "Counting"
            jobs = [
                SampleTask(entries[name], side, pairs[name], tries=tries[name])
                for name in pairs
                for side in sides
            ]
            take(current, stage, jobs, decides=True)
            for name in pairs:
                start_again_if_disturbed(name)
            settled = [entries[name] for name in pairs if not wanted(name)]
            slower = [entry for entry in settled if to_explain(entry.name)]
            take(current, "Profiling", [profiling(e, side) for e in slower for side in sides])
            guards = [entry for entry in settled if entry.metric == GUARDS]
            take(
                current,
                "Timing guards",
                [SampleTask(e, s, counted=False) for e in guards for s in sides],
            )
    return list(runs.values())


def try_edited(
    sampler: Sampler, head: Side, entries: Sequence[BenchmarkInfo]
) -> dict[str, SideSamples]:
    """Run head's own version of each benchmark. Only failure matters, so it is not counted."""
    results = {entry.name: SideSamples() for entry in entries}
    waiting = [entry for entry in entries if not entry.skipped]
    for number in range(TRIES):
        with sampler.round(number) as current:
            jobs = [SampleTask(entry, head, counted=False) for entry in waiting]
            tried = current.run("Trying the edited benchmarks", jobs)
        for entry, series in zip(waiting, tried, strict=True):
            results[entry.name] = _joined(results[entry.name], series)
        waiting = [entry for entry, series in zip(waiting, tried, strict=True) if series.errors]
    return results


def _empty_run(each: SelectedBenchmark) -> BenchmarkSamples:
    entry = each.entry
    return BenchmarkSamples(
        name=entry.name,
        metric=entry.metric,
        added=each.added,
        deleted=each.deleted,
        skipped=entry.skipped,
    )


def _joined(old: SideSamples, new: SideSamples) -> SideSamples:
    return SideSamples(
        samples=old.samples + new.samples,
        errors=old.errors + new.errors,
        refused=old.refused or new.refused,
        profile=new.profile or old.profile,
        guard_latency_us=new.guard_latency_us or old.guard_latency_us,
    )
