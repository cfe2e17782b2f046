"""Sampling benchmarks in rounds, until each has a verdict."""

import itertools
import logging
import threading
from collections.abc import Callable, Mapping, Sequence

from drcompile.config import Rules
from drcompile.judge import collisions
from drcompile.judge.decision_rule import expected_verdict
from drcompile.judge.probe_evidence import call_changes
from drcompile.judge.verdict import TRIES, Assessment, assess, pairs_wanted
from drcompile.measure.environment.side import Side
from drcompile.measure.sampling.counted_costs import follow_up_costs
from drcompile.measure.sampling.sampler import Round, Sampler
from drcompile.measure.sampling.tasks import SampleTask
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
    probe: Callable[[Sequence[SelectedBenchmark]], list[BenchmarkSamples]],
    *,
    profile_all: bool = False,
) -> list[BenchmarkSamples]:
    """Probe and sample until each benchmark has a verdict. Profile regressions, or all if asked.

    `rules` covers every benchmark of the report, including those of other shards. If samples turn
    out to have left files for each other, all are taken again, one at a time.
    """
    for side in sides:
        side.sandboxes.note_checkout()
    while True:
        probed = zip(benchmarks, probe(benchmarks), strict=True)
        starts = [(benchmark.info, run) for benchmark, run in probed]
        runs = _sample_rounds(sampler, sides, starts, rules, profile_all)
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
            results[info.name] = results[info.name].joined(result)
        pending = [info for info, result in tried if result.errors]
    return results


class _Sampling:
    """One benchmark's samples so far, and what it needs next."""

    def __init__(
        self, info: BenchmarkInfo, probed: BenchmarkSamples, rules: Rules, report_size: int
    ) -> None:
        self._probed, self._rules, self._report_size = probed, rules, report_size
        self.info = info
        self.by_side = {"base": probed.base, "head": probed.head}
        self.tries = 1

    @property
    def run(self) -> BenchmarkSamples:
        return self._probed.model_copy(update=self.by_side)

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
        # A regression that the probes expect is profiled at once, which saves a second warm-up.
        expected = expected_verdict(call_changes(self.run), self._rules.threshold)
        profile = expected == "regression" and not self.by_side[side.name].samples
        return SampleTask(self.info, side, self.pairs_wanted(), profile=profile, tries=self.tries)

    def needs_second_pair(self) -> bool:
        """Whether a single pair of samples was taken, and did not decide."""
        single = all(len(side.samples) == 1 for side in self.by_side.values())
        return single and self.pairs_wanted() == 1

    def profile_tasks(self, sides: Sequence[Side]) -> list[SampleTask]:
        expected_count = self.by_side["head"].samples[-1].count
        return [
            SampleTask(self.info, side, 0, profile=True, expected_count=expected_count)
            for side in sides
            if not self.by_side[side.name].profile
        ]

    def traced_work_tasks(self, sides: Sequence[Side]) -> list[SampleTask]:
        """The runs that complete its profiles, if those have lines of the project."""
        results = self.by_side.values()
        wanted = all(each.profile and each.profile.source for each in results)
        return [SampleTask(self.info, side, kind="traced_work") for side in sides if wanted]

    def replace_run(self, run: BenchmarkSamples) -> None:
        self._probed, self.by_side = run, {"base": run.base, "head": run.head}

    def drop_profiles(self) -> None:
        for side, result in self.by_side.items():
            self.by_side[side] = result.without_profile()


def _sample_rounds(
    sampler: Sampler,
    sides: Sequence[Side],
    probed: Sequence[tuple[BenchmarkInfo, BenchmarkSamples]],
    rules: Mapping[str, Rules],
    profile_all: bool,
) -> list[BenchmarkSamples]:
    states = {info.name: _Sampling(info, run, rules[info.name], len(rules)) for info, run in probed}

    def take(current: Round, stage: str, tasks: list[SampleTask], *, keep_errors: bool) -> None:
        for task, result in zip(tasks, current.run(stage, tasks), strict=True):
            if not keep_errors:
                result = result.model_copy(update={"errors": [], "refused": False})
            by_side = states[task.benchmark.name].by_side
            by_side[task.side.name] = by_side[task.side.name].joined(result)

    for number in itertools.count():
        undecided = [state for state in states.values() if state.pairs_wanted()]
        if not undecided:
            break
        with sampler.round(number) as current:
            stage = "Confirming in new processes" if number else "Counting"
            counts = [state.count_task(side) for state in undecided for side in sides]
            take(current, stage, counts, keep_errors=True)
            short = [state for state in undecided if state.needs_second_pair()]
            counts = [state.count_task(side) for state in short for side in sides]
            take(current, "Counting a second pair", counts, keep_errors=True)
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
                    profiles += state.profile_tasks(sides)
                else:
                    state.drop_profiles()
                if state.info.metric == GUARDS:
                    timings += [SampleTask(state.info, side, kind="uncounted") for side in sides]
            # A profile or a timing that fails must not change a verdict.
            take(current, "Profiling", profiles, keep_errors=False)
            decided = [state for state in undecided if not state.pairs_wanted()]
            lines = [task for state in decided for task in state.traced_work_tasks(sides)]
            take(current, "Tracing the model's lines", lines, keep_errors=False)
            take(current, "Timing guards", timings, keep_errors=False)
            compared = [state for state in decided if sampler.costs and state.assess().observed]
            rows = [(state.info, state.run) for state in compared]
            runs = follow_up_costs(current, sides, rows, rules)
            for state, run in zip(compared, runs, strict=True):
                state.replace_run(run)
    return [state.run for state in states.values()]
