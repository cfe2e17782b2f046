"""Tracks since when a benchmark has been broken, and since when it has not been gating."""

from collections.abc import Set

from drcompile.models.history import CommitRef, Record, RecordedResult
from drcompile.models.history_summary import BenchmarkTrend, NotGatingReason
from drcompile.models.measurements import is_import_failure


def fails(result: RecordedResult) -> bool:
    """Whether the benchmark fails at the recorded commit, quarantined or not."""
    quarantined_failure = result.verdict == "unstable" and result.change_percent is None
    return quarantined_failure or result.verdict in ("failure", "broken_trunk")


def still_in_suite(absent: Set[str], record: Record) -> Set[str]:
    """Return which of the benchmarks missing from a record may still be in the suite.

    A file that imports on neither side has one result in place of all its benchmarks.
    """
    if record.error:
        return absent
    if not any(is_import_failure(name) and fails(result) for name, result in record.steps.items()):
        return set()
    return {name for name in absent if not is_import_failure(name)}


def update(benchmark: BenchmarkTrend, result: RecordedResult, at: CommitRef) -> None:
    """Update a benchmark's health from its result at one commit."""
    if fails(result):
        _mark_broken(benchmark, at)
        return
    # A skip counts as a fix too: on a runner with no GPU, nothing else would end the breakage.
    if benchmark.broken:
        benchmark.fixed_at = at
    flaky: NotGatingReason | None = "flaky" if result.verdict == "flaky" else None
    _set_not_gating(benchmark, "quarantined" if result.quarantined else flaky, at)


def update_absent(benchmark: BenchmarkTrend, record: Record) -> None:
    """Update the health of a benchmark that is in the suite but missing from the record."""
    if record.error:
        _set_not_gating(benchmark, benchmark.silence or "broken", record.at)
    else:
        _mark_broken(benchmark, record.at)


def _mark_broken(benchmark: BenchmarkTrend, at: CommitRef) -> None:
    if not benchmark.broken:
        benchmark.broken_since, benchmark.fixed_at = at, None
    _set_not_gating(benchmark, "broken", at)


def _set_not_gating(
    benchmark: BenchmarkTrend, reason: NotGatingReason | None, at: CommitRef
) -> None:
    benchmark.silence, benchmark.silent_since = (
        reason,
        (benchmark.silent_since or at) if reason else None,
    )
