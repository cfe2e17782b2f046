"""Matching up the benchmarks of the two sides, and choosing which of them to run."""

from collections.abc import Sequence
from dataclasses import dataclass

from drcompile.config import Settings
from drcompile.measure.suite.checks import check_names
from drcompile.measure.suite.collect import BenchmarkInfo, CollectedSuite
from drcompile.measure.suite.install import Suite
from drcompile.models.measurements import BenchmarkSamples, is_import_failure
from drcompile.name_patterns import matching
from drcompile.suite_files import builtin_label


@dataclass(frozen=True)
class SelectedBenchmark:
    """A benchmark of a comparison, and what the change does to it."""

    info: BenchmarkInfo
    """The version that runs on both sides: the merge base's, unless only head has one."""
    added: bool = False
    deleted: bool = False
    edited: BenchmarkInfo | None = None
    """Head's own version, which is run only to see that it works."""

    @property
    def name(self) -> str:
        return self.info.name

    def no_samples(self) -> BenchmarkSamples:
        """Its result before anything has run."""
        return BenchmarkSamples(
            name=self.name,
            metric=self.info.metric,
            added=self.added,
            deleted=self.deleted,
            skipped=self.info.skipped,
        )


def match_benchmarks(
    base: CollectedSuite, head: CollectedSuite, base_suite: Suite, head_suite: Suite
) -> list[SelectedBenchmark]:
    """List the benchmarks of both sides. A file that does not import may count as a benchmark."""
    # Any file of the suite may be a helper to any other.
    suite_changed = base_suite.files_and_helpers != head_suite.files_and_helpers
    benchmarks = []
    for name, info in base.benchmarks.items():
        at_head = head.benchmarks.get(name) or (info if head.is_unknown(info.file) else None)
        if info.unproven and not at_head:
            continue  # It fails on the merge base, and head shows it to be no benchmark.
        if info.pytest and at_head and at_head.skipped and not info.skipped:
            at_head = None
        own = at_head and (at_head.pytest or at_head.file in head_suite.files)
        # If the tests are as they were, head's code or settings have made this one drop out.
        deleted = at_head is None and (suite_changed or not info.pytest)
        benchmarks.append(
            SelectedBenchmark(info, False, deleted, at_head if suite_changed and own else None)
        )
    for name, info in head.benchmarks.items():
        if name not in base.benchmarks and not info.unproven:
            # The benchmarks of a file that the merge base cannot import are not new.
            existed = base.is_unknown(info.file)
            edited = info if existed and suite_changed else None
            benchmarks.append(SelectedBenchmark(info, added=not existed, edited=edited))
    # A benchmark that has moved to another file does not test the file that it left.
    infos = [benchmark.info for benchmark in benchmarks]
    covered = {
        info.file for info in infos if head.benchmarks.get(info.name, info).file == info.file
    }
    at_head_now = {*head_suite.paths(), *head_suite.files, *head.files}
    for file in dict.fromkeys([*base.broken, *head.broken]):
        if file not in covered and (file in head.broken or file not in at_head_now):
            # Neither side could list this file's benchmarks, so the file takes their place.
            name = builtin_label(file) if file.startswith("/") else file
            added, deleted = not base.is_unknown(file), file not in head.broken
            prefix, pytest = base_suite.prefix, (base.files | head.files).get(file, ())
            info = BenchmarkInfo(prefix + name, file, pytest=pytest, prefix=prefix)
            benchmarks.append(SelectedBenchmark(info, added, deleted))
    return benchmarks


def select_by_name(
    benchmarks: Sequence[SelectedBenchmark], patterns: Sequence[str], settings: Settings
) -> tuple[list[SelectedBenchmark], list[str]]:
    """Return the benchmarks that `-k` patterns select, and what `check_names` leaves to check.

    If they select none, return the files that do not import, which may hold what was asked for.
    """
    every = [benchmark.name for benchmark in benchmarks]
    names = set(matching(every, patterns, settings.environments))
    broken_files = set(filter(is_import_failure, every))
    unmatched = [] if broken_files and not names else check_names(settings, every, patterns)
    return [each for each in benchmarks if each.name in (names or broken_files)], unmatched


def shard_of(
    benchmarks: Sequence[SelectedBenchmark], shard: int, shards: int
) -> list[SelectedBenchmark]:
    """Return the benchmarks of one shard. Every shard computes the same split by itself.

    The slowest benchmark is assigned first, and each goes to the shard with the least work so far.
    """
    loads = [0.0] * shards
    assigned = []
    for benchmark in sorted(benchmarks, key=lambda item: (-item.info.seconds, item.name)):
        lightest = loads.index(min(loads))
        loads[lightest] += benchmark.info.seconds
        if lightest == shard - 1:
            assigned.append(benchmark)
    return assigned
