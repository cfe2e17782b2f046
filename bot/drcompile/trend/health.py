"""Since when a benchmark has been broken on trunk, and since when it has gated nothing."""

from collections.abc import Set

from drcompile.models.history import CommitRef, Record, RecordedResult
from drcompile.models.history_summary import BenchmarkTrend, NotGatingReason
from drcompile.models.measurements import is_import_failure


def fails(step: RecordedResult) -> bool:
    quarantined_failure = step.verdict == "unstable" and step.change_percent is None
    return quarantined_failure or step.verdict in ("failure", "broken_trunk")


def hidden(absent: Set[str], record: Record) -> Set[str]:
    """Which of the names that the record lacks may still be in the suite.

    A file that imports on neither side has a row in place of its benchmarks.
    """
    if record.error:
        return absent
    if not any(is_import_failure(name) and fails(step) for name, step in record.steps.items()):
        return set()
    return {name for name in absent if not is_import_failure(name)}


def note(track: BenchmarkTrend, step: RecordedResult, at: CommitRef) -> None:
    if fails(step):
        _break(track, at)
        return
    # Even if it is skipped: on a runner with no GPU, nothing else would ever end the spell.
    if track.broken:
        track.fixed_at = at
    flaky: NotGatingReason | None = "flaky" if step.verdict == "flaky" else None
    _silence(track, "quarantined" if step.quarantined else flaky, at)


def note_absence(track: BenchmarkTrend, record: Record) -> None:
    if record.error:
        _silence(track, track.silence or "broken", record.at)
    else:
        _break(track, record.at)


def _break(track: BenchmarkTrend, at: CommitRef) -> None:
    if not track.broken:
        track.broken_since, track.fixed_at = at, None
    _silence(track, "broken", at)


def _silence(track: BenchmarkTrend, why: NotGatingReason | None, at: CommitRef) -> None:
    track.silence, track.silent_since = why, (track.silent_since or at) if why else None
