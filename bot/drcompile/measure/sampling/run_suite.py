"""Sampling benchmarks with the same version of the suite's files on both sides."""

import functools
import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from drcompile.config import Rules
from drcompile.measure.environment.side import Side
from drcompile.measure.reach.coverage import Coverage
from drcompile.measure.reach.prober import ProbePlan, Prober
from drcompile.measure.reach.side_diff import diff_sides
from drcompile.measure.sampling.rounds import sample_until_decided, try_edited
from drcompile.measure.sampling.sampler import Sampler
from drcompile.measure.suite.changes import Suites
from drcompile.measure.suite.install import Suite, SuiteInstaller, shared_versions
from drcompile.measure.suite.selection import SelectedBenchmark
from drcompile.models.measurements import BenchmarkSamples
from drcompile.reach.decide import Changes

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class SuiteRunner:
    """Runs the merge base's benchmarks with its suite, and those that head adds with head's."""

    sides: Sequence[Side]
    suites: Suites
    installer: SuiteInstaller
    sampler: Sampler
    rules: Mapping[str, Rules]
    """The rules of every benchmark in the report, by name."""
    profile_all: bool
    probe_plan: ProbePlan
    reaches_all: str | None
    """A change that is known to affect every benchmark."""
    coverage: Coverage

    def run(
        self, benchmarks: Sequence[SelectedBenchmark]
    ) -> tuple[list[BenchmarkSamples], set[str]]:
        """Return the samples, and the files that a side ran in another version or went without."""
        (base, head), suites = self.sides, self.suites
        existing = [benchmark for benchmark in benchmarks if not benchmark.added]
        runs, replaced = self._run_with_suite(existing, base, suites.base, suites.head)
        # If nothing was replaced and nothing failed, head's own version has just run already.
        untested = replaced or any(run.base.errors or run.head.errors for run in runs)
        edited = [benchmark.edited for benchmark in existing if benchmark.edited and untested]

        added = [benchmark for benchmark in benchmarks if benchmark.added]
        added_runs, used = self._run_with_suite(added, head, suites.head, suites.base)
        # A new file or benchmark has no earlier version, so no edit to it goes unmeasured.
        replaced |= (used & base.files.keys() & head.files.keys()) - {*suites.head.files}

        if edited:
            self.installer.install(head, dict.fromkeys(suites.head.files_and_helpers, suites.head))
            head.sandboxes.note_checkout()  # So that a later sampling can remove what these leave.
            tried = try_edited(self.sampler, head, edited)
            runs = [run.model_copy(update={"edited": tried.get(run.name)}) for run in runs]
        return runs + added_runs, replaced

    def _run_with_suite(
        self, benchmarks: Sequence[SelectedBenchmark], owner: Side, suite: Suite, other: Suite
    ) -> tuple[list[BenchmarkSamples], set[str]]:
        """Sample with the owner's suite. Return the samples, and the replaced files that were used.

        The owner's code cannot name a file that only the other side has. If it still opens one, it
        found it by listing a folder, or the file shadows a module. Sampling then starts again
        without that file.
        """
        suite_paths = suite.files_and_helpers.keys()
        left_out: set[str] = set()
        while benchmarks:
            versions = shared_versions(suite, other, {*owner.files, *suite_paths}, left_out)
            for side in self.sides:
                self.installer.install(side, versions)
            # Comparing the sides opens their files, so it comes before the watch.
            probe = functools.partial(self._probe, self._changes(benchmarks))
            with self.installer.watching_replaced() as used:
                runs = sample_until_decided(
                    self.sampler,
                    self.sides,
                    benchmarks,
                    self.rules,
                    probe,
                    profile_all=self.profile_all,
                )
            foreign = {path for side_name, path in used if side_name == owner.name} - suite_paths
            if not foreign:
                return runs, {path for _, path in used} | left_out
            logger.debug("Restarting without %s, which %s does not have", foreign, owner.name)
            left_out |= foreign
        return [], set()

    def _changes(self, benchmarks: Sequence[SelectedBenchmark]) -> Changes:
        if not any(self.probe_plan.may_skip(benchmark.name) for benchmark in benchmarks):
            return Changes(reaches_all="every benchmark is to be counted")
        return diff_sides(self.sides, self.reaches_all)

    def _probe(
        self, changes: Changes, benchmarks: Sequence[SelectedBenchmark]
    ) -> list[BenchmarkSamples]:
        prober = Prober(self.sampler, self.sides, changes, self.probe_plan, self.rules)
        probed = prober.probe(benchmarks)
        self.coverage.add(changes, probed)
        return [each.run for each in probed]
