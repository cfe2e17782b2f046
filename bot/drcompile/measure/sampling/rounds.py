"""Sampling benchmarks in rounds, until each has a verdict."""

import itertools
import logging
import threading
from collections.abc import Mapping, Sequence

from drcompile.config import Rules
from drcompile.judge import collisions
from drcompile.judge.verdict import TRIES, Assessment, assess, pairs_wanted
from drcompile.measure.environment.side import Side
from drcompile.measure.sampling.profile_merge import PASSES
from drcompile.measure.sampling.sampler import Round, Sampler, SampleTask
from drcompile.measure.suite.collect import BenchmarkInfo
from drcompile.measure.suite.selection import SelectedBenchmark
from drcompile.models.measurements import BenchmarkSamples, SideSamples
from drcompile.worker.collect.decorator import GUARDS

logger = logging.getLogger(__name__)


def sample_until_decided(
    sampler: Sampler,
    sides: Sequence[Side],
    benchmarks: Sequence[SelectedBenchmark],
    rules: Mapping[str, Rules],
    *,
    profile_all: bool = False,
) -> list[BenchmarkSamples]:
    """Sample the benchmarks until each has a verdict. Profile the regressions, or all if asked.

    `rules` covers every benchmark of the report, including those of other shards. If samples turn
    out to have left files for each other, all are taken again, one at a time.
    """
    for side in sides:
        side.sandboxes.note_checkout()
    while True:
        runs = _sample_rounds(sampler, sides, benchmarks, rules, profile_all)
        if not clean_checkouts(sides):
            return runs
        sampler.progress.stage("Starting again, since samples left files for each other")


def clean_checkouts(sides: Sequence[Side]) -> bool:
    """Remove the files that benchmarks left. If there were any, later samples run one at a time.

    Returns True if this call made that switch, in which case earlier samples cannot be trusted.
    """
    dirty = [side.name for side in sides if side.sandboxes.clean_checkout()]
    if not dirty or sides[0].sandboxes.exclusive:
        return False
    logger.debug("Benchmarks left files on %s, so samples now run one at a time", dirty)
    for side in sides:
        side.sandboxes.exclusive = threading.Lock()
    return True


def try_edited(
    sampler: Sampler, head: Side, benchmarks: Sequence[BenchmarkInfo]
) -> dict[str, SideSamples]:
    """Run head's own version of each benchmark, uncounted, to see whether it fails."""
    results = {info.name: SideSamples() for info in benchmarks}
    pending = [info for info in benchmarks if not info.skipped]
    for number in range(TRIES):
        with sampler.round(number) as current:
            tasks = [SampleTask(info, head, kind="uncounted") for info in pending]
            tried = list(
                zip(pending, current.run("Trying the edited benchmarks", tasks), strict=True)
            )
        for info, result in tried:
            results[info.name] = _joined(results[info.name], result)
        pending = [info for info, result in tried if result.errors]
    return results


class _Sampling:
    """One benchmark's samples so far, and what it needs next."""

    def __init__(self, benchmark: SelectedBenchmark, rules: Rules, report_size: int) -> None:
        self._benchmark, self._rules, self._report_size = benchmark, rules, report_size
        self.info = benchmark.info
        self.by_side = {"base": SideSamples(), "head": SideSamples()}
        self.tries = 1

    @property
    def run(self) -> BenchmarkSamples:
        return BenchmarkSamples(
            name=self.info.name,
            metric=self.info.metric,
            base=self.by_side["base"],
            head=self.by_side["head"],
            added=self._benchmark.added,
            deleted=self._benchmark.deleted,
            skipped=self.info.skipped,
        )

    def pairs_wanted(self) -> int:
        return pairs_wanted(self.run, self._rules, self._report_size)

    def assess(self) -> Assessment:
        return assess(self.run, self._rules, self._report_size)

    def restart_if_disturbed(self) -> None:
        """Drop the samples if collisions disturbed them, and use more runs for each new one."""
        undecided = self.pairs_wanted() > 0
        flaky = not undecided and self.assess().verdict == "flaky"
        needed = collisions.tries_needed(self.run, self.tries, self._rules.threshold, flaky=flaky)
        if needed > self.tries and (flaky or undecided):
            logger.debug("%s is noisy, and restarts with %d runs a sample", self.info.name, needed)
            self.tries = needed
            for side, result in self.by_side.items():
                self.by_side[side] = result.model_copy(update={"samples": []})

    def count_task(self, side: Side) -> SampleTask:
        return SampleTask(self.info, side, self.pairs_wanted(), tries=self.tries)

    def profile_task(self, side: Side) -> SampleTask:
        expected_count = self.by_side["head"].samples[-1].count
        return SampleTask(
            self.info, side, len(PASSES), kind="profile", expected_count=expected_count
        )


def _sample_rounds(
    sampler: Sampler,
    sides: Sequence[Side],
    benchmarks: Sequence[SelectedBenchmark],
    rules: Mapping[str, Rules],
    profile_all: bool,
) -> list[BenchmarkSamples]:
    states = {
        benchmark.name: _Sampling(benchmark, rules[benchmark.name], len(rules))
        for benchmark in benchmarks
    }

    def take(current: Round, stage: str, tasks: list[SampleTask], *, keep_errors: bool) -> None:
        for task, result in zip(tasks, current.run(stage, tasks), strict=True):
            if not keep_errors:
                result = result.model_copy(update={"errors": [], "refused": False})
            by_side = states[task.benchmark.name].by_side
            by_side[task.side.name] = _joined(by_side[task.side.name], result)

    for number in itertools.count():
        undecided = [state for state in states.values() if state.pairs_wanted()]
        if not undecided:
            break
        with sampler.round(number) as current:
            stage = "Confirming in new processes" if number else "Counting"
            counts = [state.count_task(side) for state in undecided for side in sides]
            take(current, stage, counts, keep_errors=True)
            profiles: list[SampleTask] = []
            timings: list[SampleTask] = []
            for state in undecided:
                state.restart_if_disturbed()
                if pairs := state.pairs_wanted():
                    logger.debug("Round %d: %s needs %d more pairs", number, state.info.name, pairs)
                    continue
                result = state.assess()
                logger.debug("Round %d: %s is %s", number, state.info.name, result.verdict)
                if result.observed and (profile_all or result.verdict == "regression"):
                    profiles += [state.profile_task(side) for side in sides]
                if state.info.metric == GUARDS:
                    timings += [SampleTask(state.info, side, kind="uncounted") for side in sides]
            # A profile or a timing that fails must not change a verdict.
            take(current, "Profiling", profiles, keep_errors=False)
            take(current, "Timing guards", timings, keep_errors=False)
    return [state.run for state in states.values()]


def _joined(old: SideSamples, new: SideSamples) -> SideSamples:
    return SideSamples(
        samples=old.samples + new.samples,
        errors=old.errors + new.errors,
        refused=old.refused or new.refused,
        profile=new.profile or old.profile,
        guard_latency_us=new.guard_latency_us or old.guard_latency_us,
    )
