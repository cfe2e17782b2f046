"""Pure: from what each side declares to the rows of a comparison, and whose files each runs."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

from drcompile.measure.suite.collect import BenchmarkInfo, CollectedSuite
from drcompile.measure.suite.install import Suite


@dataclass(frozen=True)
class SelectedBenchmark:
    entry: BenchmarkInfo
    added: bool = False
    deleted: bool = False
    edited: BenchmarkInfo | None = None
    """Head's own version, to be tried once."""


def match_benchmarks(
    base: CollectedSuite, head: CollectedSuite, base_suite: Suite, head_suite: Suite
) -> list[SelectedBenchmark]:
    # Any file may be a helper to any other.
    touched = base_suite.pinned != head_suite.pinned
    lineup = []
    for name, entry in base.entries.items():
        own = head.entries.get(name) or (entry if entry.file in head.broken else None)
        edited = own if touched and own and own.file in head_suite.files else None
        lineup.append(SelectedBenchmark(entry, deleted=own is None, edited=edited))
    for name, entry in head.entries.items():
        if name not in base.entries:
            # A file that the merge base cannot import still has its benchmarks there.
            known = entry.file in base.broken
            edited = entry if known and touched else None
            lineup.append(SelectedBenchmark(entry, added=not known, edited=edited))
    # A row whose benchmark has moved says nothing of the file that it left.
    covered = {
        each.entry.file
        for each in lineup
        if head.entries.get(each.entry.name, each.entry).file == each.entry.file
    }
    for file in dict.fromkeys([*base.broken, *head.broken]):
        if file not in covered and (file in head.broken or file not in head_suite.paths()):
            # No side could name its benchmarks, so the file stands for them.
            name = f"builtin/{PurePosixPath(file).name}" if file.startswith("/") else file
            deleted = file not in head.broken
            lineup.append(
                SelectedBenchmark(BenchmarkInfo(name, file), file not in base.broken, deleted)
            )
    return lineup


def shard_of(
    lineup: Sequence[SelectedBenchmark], shard: int, shards: int
) -> list[SelectedBenchmark]:
    """Dearest first, each to the lightest shard. Every shard works out the same split."""
    loads = [0.0] * shards
    mine = []
    for each in sorted(lineup, key=lambda each: (-each.entry.seconds, each.entry.name)):
        lightest = loads.index(min(loads))
        loads[lightest] += each.entry.seconds
        if lightest == shard - 1:
            mine.append(each)
    return mine
