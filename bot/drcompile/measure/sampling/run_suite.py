"""Sampling a lineup with the same suite on both sides, and noting what that left unmeasured."""

from collections.abc import Callable, Sequence

from drcompile.measure.environment.side import Side
from drcompile.measure.sampling.rounds import try_edited
from drcompile.measure.sampling.sampler import Sampler
from drcompile.measure.suite.changes import Suites
from drcompile.measure.suite.install import Suite, SuiteInstaller, shared_versions
from drcompile.measure.suite.selection import SelectedBenchmark
from drcompile.models.measurements import BenchmarkSamples


class SuiteRuns:
    """Runs the merge base's benchmarks with its suite, and those that head adds with head's."""

    def __init__(
        self,
        sides: Sequence[Side],
        suites: Suites,
        installer: SuiteInstaller,
        sample: Callable[[Sequence[SelectedBenchmark]], list[BenchmarkSamples]],
    ) -> None:
        self._sides, self._suites, self._installer, self._sample = sides, suites, installer, sample
        self.replaced: set[str] = set()
        """Files that a side used in a version other than its own, or had to do without."""

    def run(self, lineup: Sequence[SelectedBenchmark], sampler: Sampler) -> list[BenchmarkSamples]:
        (base, head), suites = self._sides, self._suites
        old = [each for each in lineup if not each.added]
        runs, self.replaced = self._with_suite(old, base, suites.base, suites.head)
        # Otherwise head has just run all that its own version of these benchmarks would.
        differs = self.replaced or any(run.base.errors or run.head.errors for run in runs)
        edited = [each.edited for each in old if each.edited and differs]

        added = [each for each in lineup if each.added]
        more, used = self._with_suite(added, head, suites.head, suites.base)
        # What is new has nothing to be compared with.
        self.replaced |= (used & base.files.keys() & head.files.keys()) - {*suites.head.files}

        self._installer.install(head, dict.fromkeys(suites.head.pinned, suites.head))
        tried = try_edited(sampler, head, edited)
        return [run.model_copy(update={"edited": tried.get(run.name)}) for run in runs + more]

    def _with_suite(
        self, group: Sequence[SelectedBenchmark], owner: Side, suite: Suite, other: Suite
    ) -> tuple[list[BenchmarkSamples], set[str]]:
        """The runs, and the replaced files that they used.

        The owner's code cannot name a file that only the other side has. So if it opens one, it
        found it by listing a folder or in place of a module, and the file has to go.
        """
        left_out: set[str] = set()
        while group:
            versions = shared_versions(suite, other, {*owner.files, *suite.pinned}, left_out)
            for side in self._sides:
                self._installer.install(side, versions)
            with self._installer.watching_replaced() as used:
                runs = self._sample(group)
            found = {path for name, path in used if name == owner.name} - suite.pinned.keys()
            if not found:
                return runs, {path for _, path in used} | left_out
            left_out |= found
        return [], set()
